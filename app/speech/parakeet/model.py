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
_DITHER = 0.005  # Digital silence skews the bands' statistics so far that it hears nothing in the whole window.
_FRAMES_A_STEP = 8
STEP_MS = _FRAMES_A_STEP * _HOP * 1000 // RATE
_TOKENS_OF_CONTEXT = 8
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

        from app.speech.graph import open_session

        self._encoder = open_session(folder / "encoder.onnx")
        self._decoder = open_session(folder / "decoder.onnx")
        self._tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self._config = json.loads((folder / "config.json").read_text())
        bands = self._config["encoder_config"]["num_mel_bins"]
        self._mel_filters = FeatureExtractor.get_mel_filters(RATE, _FFT, bands).astype(np.float32)
        width = 2 * self._config["num_decoder_layers"] * self._config["decoder_hidden_size"]
        self._first_state = np.zeros((1, width), np.float32)

    def tokens_of(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False).ids)

    def pieces(self, steps: Floats, blank_penalty: float = 0) -> list[dict[str, Any]]:
        """Words with `start`, `end` and `probability`, as Whisper's alignment gives them."""
        words: list[list[_Token]] = []
        for token in self._decode(steps, blank_penalty):
            if token.text.startswith(" ") or not words:
                words.append([])
            words[-1].append(token)
        return [_piece(tokens) for tokens in words]

    def _features(self, samples: Samples) -> Floats:
        """Log mel power, with each band standardised over the window."""
        samples = np.pad(samples, (0, max(0, _FRAMES_A_STEP * _HOP - len(samples))))
        hiss = np.random.default_rng(0).standard_normal(len(samples), np.float32)
        samples = samples + hiss * samples.std() * _DITHER
        emphasised = np.append(samples[:1], samples[1:] - _PRE_EMPHASIS * samples[:-1])
        frames = sliding_window_view(np.pad(emphasised, _TAPER // 2), _TAPER)[::_HOP][: len(samples) // _HOP]
        power = np.abs(np.fft.rfft(frames * np.hanning(_TAPER).astype(np.float32), _FFT)) ** 2
        bands = np.log(power @ self._mel_filters.T + 2**-24)
        return np.asarray((bands - bands.mean(axis=0)) / (bands.std(axis=0, ddof=1) + 1e-5), np.float32)

    def encode(self, samples: Samples) -> Floats:
        features = self._features(samples)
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

    def _decode(self, steps: Floats, blank_penalty: float) -> Iterator[_Token]:
        """At each step the model gives a token or a blank, and how many steps that lasts."""
        config = self._config
        last = blank = config["blank_token_id"]
        state = self._first_state
        at = said_here = 0
        while at < len(steps):
            scores, next_state = self._scores(last, state, steps[at : at + 1])
            of_tokens, of_durations = np.split(scores[0], [config["vocab_size"]])
            of_tokens[blank] -= blank_penalty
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

    def log_probability(self, steps: Floats, before: str, text: str) -> float:
        """That these steps say just `text`, after `before`. It is the sum over every way to time its tokens."""
        config, count = self._config, len(steps)
        last = blank = config["blank_token_id"]
        state, durations = self._first_state, np.array(config["durations"])
        if not count:
            return -math.inf
        for token in self.tokens_of(before)[-_TOKENS_OF_CONTEXT:]:
            last, state = token, self._scores(last, state, steps[:1])[1]
        reached = np.full(count + durations.max(), -np.inf)  # For each step, having said the tokens so far.
        reached[0] = 0
        for token in (*self.tokens_of(text), blank):
            scores, next_state = self._scores(last, state, steps)
            of_tokens, of_durations = map(_log_softmax, np.split(scores, [config["vocab_size"]], axis=1))
            for at in range(count):
                waits = reached[at] + of_tokens[at, blank] + of_durations[at, durations > 0]
                np.logaddexp.at(reached, at + durations[durations > 0], waits)
            if token != blank:
                said = reached[:count, None] + of_tokens[:, token, None] + of_durations
                reached = np.full_like(reached, -np.inf)
                np.logaddexp.at(reached, np.arange(count)[:, None] + durations, said)
                last, state = token, next_state
        return float(np.logaddexp.reduce(reached[count:]))

    def _scores(self, last_token: int, state: Floats, steps: Floats) -> list[Floats]:
        """For each step, those of the next token and of its duration. Then the state after `last_token`."""
        return list(self._decoder.run(None, {"token": np.array([last_token]), "state": state, "step": steps}))


def _log_softmax(scores: Floats) -> Floats:
    lowered = scores - scores.max(axis=1, keepdims=True)
    return np.asarray(lowered - np.log(np.exp(lowered).sum(axis=1, keepdims=True)))


def _piece(tokens: list[_Token]) -> dict[str, Any]:
    """Punctuation takes no time, and doubt about it is none about the word."""
    spoken = [token for token in tokens if any(map(str.isalnum, token.text))] or tokens
    return {
        "word": "".join(token.text for token in tokens),
        "start": tokens[0].start * STEP_MS / 1000,
        "end": spoken[-1].end * STEP_MS / 1000,
        "probability": math.prod(token.probability for token in spoken),
    }
