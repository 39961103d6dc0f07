"""One Whisper model, driven directly: encode, name the language, decode."""

import secrets
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cache
from itertools import accumulate, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from app.media.pcm import Samples
from app.speech.models import FULL_INPUT_S, Model
from app.speech.whisper.engine import STEPS_PER_S, Decoded, Engine, Steps

_HOP = 160
_ENDING_STEPS = 10
_LATIN_ODDS = 0.02
Encoded = list[Steps]  # One for each window.


def _engine(model: Model, tokenizer: Any, for_transcription: bool) -> Engine:
    """Just to name a language, CTranslate2 is as quick on a CPU, and takes less memory."""
    if for_transcription and model.device == "cpu":
        from app.speech.whisper.runtime import OnnxEngine

        return OnnxEngine(model, tokenizer)
    from app.speech.whisper.ctranslate import CTranslate2Engine

    return CTranslate2Engine(model, tokenizer)


class Whisper:
    def __init__(self, model: Model, *, for_transcription: bool = False) -> None:
        from faster_whisper.feature_extractor import FeatureExtractor
        from faster_whisper.tokenizer import Tokenizer
        from tokenizers import Tokenizer as Vocabulary

        self.model = model
        self._vocabulary = Vocabulary.from_file(str(model.folder / "tokenizer.json"))
        self.engine = _engine(model, Tokenizer(self._vocabulary, multilingual=False), for_transcription)
        self.is_multilingual = self.engine.is_multilingual
        self.tokenizer = cache(self._tokenizer)
        self._spectrogram = FeatureExtractor(self.engine.mel_bands)

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        # Older models lack Cantonese, and write it as Chinese.
        known = self._vocabulary.token_to_id(f"<|{language}|>") is not None
        return Tokenizer(self._vocabulary, self.is_multilingual, "transcribe", language if known else "zh")

    def encode(self, clips: Sequence[Samples], inputs_s: Sequence[float]) -> Encoded:
        """Pads each clip with silence to its input's length. The encoder's cost falls faster than that length."""
        inputs_s = [min(one, FULL_INPUT_S) if self.model.stands_short_input else FULL_INPUT_S for one in inputs_s]
        return self.engine.encode([self._features(*pair) for pair in zip(clips, inputs_s, strict=True)])

    def ending(self) -> Steps:
        """The last steps of a full, silent input. Without them to attend to, the decoder says some windows twice."""
        path = self.model.folder / "ending.npy"  # For a large model, making them takes twice as long as loading it.
        if path.exists():
            return np.asarray(np.load(path))
        steps = self.encode([np.zeros(0, np.float32)], [FULL_INPUT_S])[0][-_ENDING_STEPS:].astype(np.float32)
        with suppress(OSError):  # An image's models are read-only.
            np.save(unfinished := path.with_name(f"ending-{secrets.token_hex(4)}.npy"), steps)
            unfinished.replace(path)
        return steps

    def _features(self, clip: Samples, input_s: float) -> Any:
        frames = int(input_s * STEPS_PER_S) * 2
        return self._spectrogram(np.pad(clip, (0, max(0, frames * _HOP - len(clip)))))[:, :frames]

    def languages(self, encoded: Encoded) -> list[dict[str, float]]:
        """For each window, the probability of each language."""
        if not self.is_multilingual:
            return [{"en": 1.0}] * len(encoded)
        return list(map(_chances, self.engine.languages(encoded)))

    def pieces(self, decoded: Decoded, language: str) -> list[dict[str, Any]]:
        """Its words and punctuation, with `start`, `end` and `probability`."""
        texts, tokens = self.tokenizer(language).split_to_word_tokens(decoded.tokens)
        return [
            {
                "word": text,
                "start": decoded.edges[first] / STEPS_PER_S,
                "end": decoded.edges[end] / STEPS_PER_S,
                "probability": fmean(decoded.probabilities[first:end]),
            }
            for text, (first, end) in zip(texts, pairwise(accumulate(map(len, tokens), initial=0)), strict=True)
        ]


def halves(encoded: Encoded, seconds_by_row: Mapping[int, float]) -> Encoded:
    """Two for each row that is named. Every second step is enough to tell the language, at half the cost."""
    speech = (encoded[row][: int(seconds * STEPS_PER_S) : 2] for row, seconds in seconds_by_row.items())
    return [half for whole in speech for half in np.array_split(whole, 2)]


def _chances(detected: dict[str, float]) -> dict[str, float]:
    """Whisper hears Latin in many an accent, and hardly any video is in it."""
    weights = {token[2:-2]: chance for token, chance in detected.items()}
    weights["la"] *= _LATIN_ODDS
    total = sum(weights.values())
    return {language: weight / total for language, weight in weights.items()}
