"""One Whisper model on CTranslate2, driven directly: encode, name the language, decode, align."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
from ctranslate2 import Device, StorageView

from app.speech.models import Model, load_cublas
from app.speech.pcm import RATE, Samples

FULL_INPUT_S = 30
_HOP = 160
_STEPS_PER_S = 50
Encoded = Any  # A ctranslate2.StorageView, one row a window.


class Whisper:
    def __init__(self, model: Model) -> None:
        from faster_whisper import WhisperModel

        if model.device == "cuda":
            load_cublas()
        self.model = model
        self._loaded = WhisperModel(
            str(model.folder),
            model.device,
            model.device_index,
            compute_type="float16" if model.device == "cuda" else "int8",
            cpu_threads=1,  # Two processes of one thread do nearly twice the work of one with two.
        )
        self.engine = self._loaded.model
        self.is_multilingual: bool = self.engine.is_multilingual
        self.tokenizer = cache(self._tokenizer)

    def _tokenizer(self, language: str) -> Any:
        from faster_whisper.tokenizer import Tokenizer

        # Older models lack Cantonese, and write it as Chinese.
        known = self._loaded.hf_tokenizer.token_to_id(f"<|{language}|>") is not None
        return Tokenizer(self._loaded.hf_tokenizer, self.is_multilingual, "transcribe", language if known else "zh")

    def encode(self, clips: Sequence[Samples], input_s: float) -> Encoded:
        """Pads each clip with silence to `input_s`. The encoder's cost falls faster than its input's length."""
        input_s = min(input_s, FULL_INPUT_S) if self.model.stands_short_input else FULL_INPUT_S
        frames = int(input_s * RATE / _HOP / 2) * 2
        padded = (np.pad(clip, (0, max(0, frames * _HOP - len(clip)))) for clip in clips)
        features = np.stack([self._loaded.feature_extractor(clip)[:, :frames] for clip in padded])
        if self.model.device == "cuda":
            return self._loaded.encode(features)
        # One window's attention fits the processor's cache, and a batch's does not. Only the decoder gains by batching.
        return StorageView.from_array(np.concatenate([np.asarray(self._loaded.encode(row)) for row in features]))

    def languages(self, encoded: Encoded) -> list[dict[str, float]]:
        """For each row, the probability of each language."""
        if not self.is_multilingual:
            return [{"en": 1.0}] * int(encoded.shape[0])
        return [{token[2:-2]: chance for token, chance in row} for row in self.engine.detect_language(encoded)]

    def rows(self, encoded: Encoded, wanted: list[int]) -> Encoded:
        return encoded if len(wanted) == encoded.shape[0] else StorageView.from_array(_on_cpu(encoded)[wanted])

    def stretches(self, encoded: Encoded, spans: list[tuple[int, float]], seconds: float) -> Encoded:
        """A row for each pair of a row and a start in it."""
        steps, all_rows = int(seconds * _STEPS_PER_S), _on_cpu(encoded)
        starts = ((row, int(start_s * _STEPS_PER_S)) for row, start_s in spans)
        return StorageView.from_array(np.stack([all_rows[row, start : start + steps] for row, start in starts]))

    def align(self, encoded: Encoded, language: str, tokens: list[list[int]], clips: Sequence[Samples]) -> Any:
        """For each row, its words with `start`, `end` and `probability`."""
        frames = [max(8, len(clip) // _HOP) for clip in clips]
        return self._loaded.find_alignment(self.tokenizer(language), tokens, encoded, frames)


def _on_cpu(encoded: Encoded) -> Any:
    return np.asarray(encoded if encoded.device == "cpu" else encoded.to_device(Device.cpu))
