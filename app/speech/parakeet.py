"""NVIDIA's Parakeet TDT on onnxruntime. One greedy pass gives the words, their times and their confidences."""

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples

_HOP, _TAPER, _FFT = 160, 400, 512
_PRE_EMPHASIS = 0.97
_FRAMES_A_STEP = 8
_STEP_S = _FRAMES_A_STEP * _HOP / RATE
Floats = NDArray[np.float32]


class _Token(NamedTuple):
    text: str
    start: int  # In the encoder's steps.
    end: int
    probability: float


class Parakeet:
    def __init__(self, folder: Path) -> None:
        from faster_whisper.feature_extractor import FeatureExtractor
        from tokenizers import Tokenizer

        from app.speech.sessions import open_session

        self._encoder = open_session(folder / "encoder.onnx")
        self._decoder = open_session(folder / "decoder.onnx")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._config = json.loads((folder / "config.json").read_text())
        bands = self._config["encoder_config"]["num_mel_bins"]
        self._mel_filters = FeatureExtractor.get_mel_filters(RATE, _FFT, bands).astype(np.float32)

    def pieces(self, samples: Samples) -> list[dict[str, Any]]:
        """Words with `start`, `end` and `probability`, as Whisper's alignment gives them."""
        words: list[list[_Token]] = []
        for token in self._decode(self._encode(self._features(samples))):
            if token.text.startswith(" ") or not words:
                words.append([])
            words[-1].append(token)
        return [_piece(tokens) for tokens in words]

    def _features(self, samples: Samples) -> Floats:
        """Log mel power, with each band standardised over the window."""
        samples = np.pad(samples, (0, max(0, _FRAMES_A_STEP * _HOP - len(samples))))
        emphasised = np.append(samples[:1], samples[1:] - _PRE_EMPHASIS * samples[:-1])
        frames = sliding_window_view(np.pad(emphasised, _TAPER // 2), _TAPER)[::_HOP][: len(samples) // _HOP]
        power = np.abs(np.fft.rfft(frames * np.hanning(_TAPER).astype(np.float32), _FFT)) ** 2
        bands = np.log(power @ self._mel_filters.T + 2**-24)
        return np.asarray((bands - bands.mean(axis=0)) / (bands.std(axis=0, ddof=1) + 1e-5), np.float32)

    def _encode(self, features: Floats) -> Floats:
        config, count = self._config["encoder_config"], math.ceil(len(features) / _FRAMES_A_STEP)
        rates = 10000 ** -np.linspace(0, 1, config["hidden_size"] // 2, endpoint=False)
        angles = np.outer(np.arange(1 - count, count), rates)
        distances = np.stack([np.sin(angles), np.cos(angles)], axis=-1).reshape(len(angles), -1)
        of_pair = np.subtract.outer(np.arange(count), np.arange(count)) + count - 1
        inputs = {
            "features": features,
            "distances": distances.astype(np.float32),
            "distance_of_pair": np.tile(of_pair, (config["num_attention_heads"], 1, 1)),
        }
        return np.asarray(self._encoder.run(None, inputs)[0])

    def _decode(self, steps: Floats) -> Iterator[_Token]:
        """At each step the model gives a token or a blank, and how many steps that lasts."""
        config = self._config
        last = blank = config["blank_token_id"]
        state = np.zeros((1, 2 * config["num_decoder_layers"] * config["decoder_hidden_size"]), np.float32)
        at = said_here = 0
        while at < len(steps):
            inputs = {"token": np.array([last]), "state": state, "step": steps[at : at + 1]}
            scores, next_state = self._decoder.run(None, inputs)
            of_tokens, of_durations = np.split(scores[0], [config["vocab_size"]])
            token, duration = int(of_tokens.argmax()), config["durations"][of_durations.argmax()]
            said_here += 1
            if token == blank or said_here == config["max_symbols_per_step"]:
                duration = max(1, duration)
            if token != blank:
                last, state = token, next_state
                probability = 1 / float(np.exp(of_tokens - of_tokens[token]).sum())
                text = str(self._tokenizer.id_to_token(token)).replace("▁", " ")
                yield _Token(text, at, at + max(1, duration), probability)
            if duration:
                at, said_here = at + duration, 0


def _piece(tokens: list[_Token]) -> dict[str, Any]:
    """Punctuation takes no time, and doubt about it is none about the word."""
    spoken = [token for token in tokens if any(map(str.isalnum, token.text))] or tokens
    return {
        "word": "".join(token.text for token in tokens),
        "start": tokens[0].start * _STEP_S,
        "end": spoken[-1].end * _STEP_S,
        "probability": math.prod(token.probability for token in spoken),
    }
