"""Whisper on CTranslate2, for a GPU and for the gate. Word times take a second pass of the decoder."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
from ctranslate2 import Device, StorageView, get_supported_compute_types, models
from faster_whisper.tokenizer import Tokenizer
from numpy.typing import NDArray

from app.speech.models import Model, load_cublas
from app.speech.whisper.engine import Decoded, Job, Steps

_SILENT_STEPS = 25


def gpu_compute_type(supported: Collection[str]) -> str:
    """CTranslate2 refuses float16 on GPUs before Volta, and int8 on most before Pascal."""
    return next((kind for kind in ("float16", "int8_float32") if kind in supported), "float32")


class CTranslate2Engine:
    def __init__(self, model: Model, tokenizer: Tokenizer) -> None:
        compute_type = "int8"
        if model.device == "cuda":
            load_cublas()
            compute_type = gpu_compute_type(get_supported_compute_types("cuda", model.device_index))
        where = {"device": model.device, "device_index": model.device_index}
        self._model = models.Whisper(str(model.folder), **where, compute_type=compute_type, intra_threads=1)
        self._tokenizer = tokenizer
        self.mel_bands: int = self._model.n_mels
        self.is_multilingual: bool = self._model.is_multilingual

    def encode(self, spectrograms: Sequence[NDArray[Any]]) -> list[Steps]:
        """Each ends in silence, which is drawn out to the length of the longest."""
        longest = max(one.shape[1] for one in spectrograms)
        padded = np.stack([np.pad(one, ((0, 0), (0, longest - one.shape[1])), "edge") for one in spectrograms])
        encoded = self._model.encode(StorageView.from_array(np.ascontiguousarray(padded)))
        return list(np.array(encoded if encoded.device == "cpu" else encoded.to_device(Device.cpu)))

    def _stacked(self, windows: Sequence[Steps]) -> StorageView:
        """The decoder takes no lengths, so each window is made as long as the longest by repeating its end."""
        longest = max(map(len, windows))
        longest += longest == self.mel_bands  # Or it would be taken for a spectrogram, and encoded again.
        rests = (np.resize(steps[-_SILENT_STEPS:], (longest - len(steps), steps.shape[1])) for steps in windows)
        return StorageView.from_array(np.stack([np.concatenate(pair) for pair in zip(windows, rests, strict=True)]))

    def languages(self, windows: Sequence[Steps]) -> list[dict[str, float]]:
        return list(map(dict, self._model.detect_language(self._stacked(windows))))

    def decode(self, jobs: Sequence[Job], beam_size: int, most_tokens: int, suppressed: list[int]) -> list[Decoded]:
        prompts = [[*job.context, *job.start, self._tokenizer.no_timestamps] for job in jobs]
        results = self._model.generate(
            self._stacked([job.steps for job in jobs]),
            prompts,
            beam_size=beam_size,
            max_length=max(2 * most_tokens, most_tokens + len(prompts[0])),  # It generates at most half of this.
            suppress_tokens=suppressed,
            return_scores=True,
            return_no_speech_prob=True,
        )
        blank = self._tokenizer.encode(" ")  # Alignment needs a token in every row.
        said = [[one for one in result.sequences_ids[0] if one < self._tokenizer.eot] or blank for result in results]
        return [
            Decoded(tokens, aligned.text_token_probs, _edges(aligned), result.scores[0], result.no_speech_prob)
            for tokens, aligned, result in zip(said, self._align(jobs, said), results, strict=True)
        ]

    def _align(self, jobs: Sequence[Job], said: list[list[int]]) -> list[Any]:
        rows_of = defaultdict(list)
        for row, job in enumerate(jobs):
            rows_of[tuple(job.start)].append(row)
        aligned: dict[int, Any] = {}
        for start, rows in rows_of.items():
            steps = self._stacked([jobs[row].steps for row in rows])
            frames = [2 * jobs[row].speech_steps for row in rows]
            results = self._model.align(steps, list(start), [said[row] for row in rows], frames)
            aligned.update(zip(rows, results, strict=True))
        return [aligned[row] for row in range(len(jobs))]


def _edges(aligned: Any) -> list[int]:
    tokens, steps = np.transpose(aligned.alignments)
    return list(steps[np.diff(tokens, prepend=-1) > 0])
