"""One Whisper model on CTranslate2, driven directly: encode, name the language, decode, align."""

from collections.abc import Collection, Mapping, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from ctranslate2 import Device, StorageView, get_supported_compute_types
from numpy.typing import NDArray

from app.media.pcm import Samples
from app.speech.models import FULL_INPUT_S, Model, load_cublas

_HOP = 160
_STEPS_PER_S = 50
_SILENT_STEPS = 25
_ENDING_STEPS = 10
_ALIGNED_AT_ONCE = 4
_LATIN_ODDS = 0.02
Encoded = Any  # A ctranslate2.StorageView, one row a window.
Steps = NDArray[Any]  # The encoder's output, 50 vectors a second.


def gpu_compute_type(supported: Collection[str]) -> str:
    """CTranslate2 refuses float16 on GPUs before Volta, and int8 on most before Pascal."""
    return next((kind for kind in ("float16", "int8_float32") if kind in supported), "float32")


class Whisper:
    def __init__(self, model: Model) -> None:
        from faster_whisper import WhisperModel

        compute_type = "int8"
        if model.device == "cuda":
            load_cublas()
            compute_type = gpu_compute_type(get_supported_compute_types("cuda", model.device_index))
        self.model = model
        self._loaded = WhisperModel(
            str(model.folder),
            model.device,
            model.device_index,
            compute_type=compute_type,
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

    def encode(self, clips: Sequence[Samples], inputs_s: Sequence[float]) -> Encoded:
        """Pads each clip with silence to its input's length. The encoder's cost falls faster than that length."""
        inputs_s = [min(one, FULL_INPUT_S) if self.model.stands_short_input else FULL_INPUT_S for one in inputs_s]
        if self.model.device == "cuda":
            return self._loaded.encode(np.stack([self._features(clip, max(inputs_s)) for clip in clips]))
        # One window's attention fits the processor's cache, and a batch's does not. Only the decoder gains by batching.
        features = (self._features(clip, input_s) for clip, input_s in zip(clips, inputs_s, strict=True))
        rows = [np.array(self._loaded.encode(one))[0] for one in features]
        return self._encoded(_stacked(rows, [row[-_SILENT_STEPS:] for row in rows]))

    def ending(self) -> Steps:
        """The last steps of a full, silent input. Without them to attend to, the decoder says some windows twice."""
        return _on_cpu(self.encode([np.zeros(0, np.float32)], [FULL_INPUT_S]))[0, -_ENDING_STEPS:].copy()

    def followed_by(self, encoded: Encoded, steps: Steps) -> Encoded:
        rows = _on_cpu(encoded)
        return self._encoded(np.concatenate([rows, np.broadcast_to(steps, (len(rows), *steps.shape))], axis=1))

    def _encoded(self, rows: Steps) -> Encoded:
        """CTranslate2 takes rows of as many steps as it has mel bands for a spectrogram, and encodes them again."""
        if rows.shape[1] == self.engine.n_mels:
            rows = rows[:, :-1]
        return StorageView.from_array(np.ascontiguousarray(rows))

    def _features(self, clip: Samples, input_s: float) -> Any:
        frames = int(input_s * _STEPS_PER_S) * 2
        return self._loaded.feature_extractor(np.pad(clip, (0, max(0, frames * _HOP - len(clip)))))[:, :frames]

    def languages(self, encoded: Encoded) -> list[dict[str, float]]:
        """For each row, the probability of each language."""
        if not self.is_multilingual:
            return [{"en": 1.0}] * int(encoded.shape[0])
        return [_chances(row) for row in self.engine.detect_language(encoded)]

    def rows(self, encoded: Encoded, wanted: list[int]) -> Encoded:
        is_all = wanted == list(range(encoded.shape[0]))
        return encoded if is_all else self._encoded(_on_cpu(encoded)[wanted])

    def halves(self, encoded: Encoded, seconds_by_row: Mapping[int, float]) -> Encoded:
        """Two rows for each row that is named. Every second step is enough to tell the language, at half the cost."""
        rows = _on_cpu(encoded)
        speech = (rows[row, : int(seconds * _STEPS_PER_S) : 2] for row, seconds in seconds_by_row.items())
        halves = [half for whole in speech for half in np.array_split(whole, 2)]
        return self._encoded(_stacked(halves, halves))

    def align(self, encoded: Encoded, language: str, tokens: list[list[int]], clips: Sequence[Samples]) -> Any:
        """For each row, its words with `start`, `end` and `probability`."""
        frames = [max(8, len(clip) // _HOP) for clip in clips]
        align = partial(self._loaded.find_alignment, self.tokenizer(language))
        if self.model.device == "cuda":
            return align(tokens, encoded, frames)
        # It holds the vocabulary's scores for every token of a padded batch, and a CPU gains nothing by a big one.
        aligned: dict[int, Any] = {}
        all_rows = _on_cpu(encoded)
        order = sorted(range(len(tokens)), key=lambda row: len(tokens[row]))
        for at in range(0, len(order), _ALIGNED_AT_ONCE):
            rows = order[at : at + _ALIGNED_AT_ONCE]
            steps = max(frames[row] for row in rows) // 2 + _STEPS_PER_S
            few = self._encoded(all_rows[rows, :steps])
            pieces = align([tokens[row] for row in rows], few, [frames[row] for row in rows])
            aligned.update(zip(rows, pieces, strict=True))
        return [aligned[row] for row in range(len(tokens))]


def _chances(detected: list[tuple[str, float]]) -> dict[str, float]:
    """Whisper hears Latin in many an accent, and hardly any video is in it."""
    weights = {token[2:-2]: chance for token, chance in detected}
    weights["la"] *= _LATIN_ODDS
    total = sum(weights.values())
    return {language: weight / total for language, weight in weights.items()}


def _stacked(rows: list[Steps], fillers: list[Steps]) -> Steps:
    """The decoder takes no lengths, so each row is made as long as the longest by repeating its filler."""
    longest = max(map(len, rows))
    rests = (np.resize(filler, (longest - len(row), row.shape[1])) for row, filler in zip(rows, fillers, strict=True))
    return np.stack([np.concatenate(pair) for pair in zip(rows, rests, strict=True)])


def _on_cpu(encoded: Encoded) -> Steps:
    return np.asarray(encoded if encoded.device == "cpu" else encoded.to_device(Device.cpu))
