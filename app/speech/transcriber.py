"""Windows of sound to words with times. Each goes to the model for its language, and skipped speech is heard again."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean

from app.errors import TransientError
from app.speech import voice
from app.speech.models import NOT_DOWNLOADED, PARAKEET, Model, whisper_for
from app.speech.parakeet.transcriber import ParakeetTranscriber
from app.speech.switching import Heard, Request, Run, words_in
from app.speech.voice import Window
from app.speech.whisper.transcriber import WhisperTranscriber
from app.text.transcripts.omissions import is_echo

_LEAST_GAP_S = 0.7
_GAP_ROUNDS = 2
_LEAST_FOR_OWN_LANGUAGE_S = 2.5
_FEW_WORDS, _LEAST_CONFIDENCE_OF_FEW = 4, 0.6


class Transcriber:
    """With Parakeet, a Whisper takes only the windows that it passes on, and is not loaded until there are some."""

    def __init__(self, model: Model, beam_size: int, vocabulary: Sequence[str]) -> None:
        self._model = model
        self._beam_size = beam_size
        self._vocabulary = vocabulary
        self._whispers: dict[Model, WhisperTranscriber] = {}
        self._parakeet = ParakeetTranscriber(model, vocabulary) if model.name == PARAKEET else None
        if self._parakeet is None:
            self._whisper(model)

    def hear(self, requests: Sequence[Request]) -> list[Heard]:
        """Raises a TransientError whose cause is NOT_DOWNLOADED, and whose detail is a model that must be got first."""
        results = self._transcribe_once(requests)
        gaining = [row for row in range(len(requests)) if results[row]]
        for _ in range(_GAP_ROUNDS):
            gaps = [
                (row, _for_gap(requests[row], results[row], gap))
                for row in gaining
                for gap in voice.gaps(requests[row].window, words_in(results[row]), _LEAST_GAP_S)
            ]
            found = zip(gaps, self._transcribe_once([request for _, request in gaps]), strict=True)
            gains = [(row, runs) for (row, _), runs in found if _is_new_speech(runs, results[row])]
            for row, runs in gains:
                results[row] = _merged(results[row], runs)
            gaining = sorted({row for row, _ in gains})
        return results

    def _transcribe_once(self, requests: Sequence[Request]) -> list[Heard]:
        parts = [self._parakeet.transcribe(request) if self._parakeet else [request] for request in requests]
        left = [part for own in parts for part in own if isinstance(part, Request)]
        by_whisper = iter(self._by_whisper(left))
        return [
            [run for part in own for run in (next(by_whisper) if isinstance(part, Request) else [part])]
            for own in parts
        ]

    def _by_whisper(self, requests: list[Request]) -> list[Heard]:
        models = [whisper_for(self._model, request.language) for request in requests]
        results: dict[int, Heard] = {}
        for model in dict.fromkeys(models):
            rows = [row for row, own in enumerate(models) if own == model]
            results.update(zip(rows, self._whisper(model).transcribe([requests[row] for row in rows]), strict=True))
        return [results[row] for row in range(len(requests))]

    def _whisper(self, model: Model) -> WhisperTranscriber:
        if not model.folder.exists():
            raise TransientError(NOT_DOWNLOADED, model.name)
        if model not in self._whispers:
            self._whispers[model] = WhisperTranscriber(model, self._beam_size, self._vocabulary)
        return self._whispers[model]


def _for_gap(request: Request, runs: Heard, gap: Window) -> Request:
    """A long one may have been skipped for its language. A short one shows none."""
    if gap.speech_s < _LEAST_FOR_OWN_LANGUAGE_S:
        request = replace(request, language=runs[0].language, certainty="fixed")
    return replace(request, window=gap, insists=False)


def _is_new_speech(found: Heard, runs: Heard) -> bool:
    words = words_in(found)
    if not words:
        return False
    if len(words) <= _FEW_WORDS and fmean(word.confidence for word in words) < _LEAST_CONFIDENCE_OF_FEW:
        return False
    return not is_echo(words, words_in(runs))


def _merged(runs: Heard, found: Heard) -> Heard:
    """A run that has the gap inside it becomes two."""
    start_ms = found[0].words[0].start_ms

    def side(is_before: bool) -> list[Run]:
        return [
            run._replace(words=[word for word in run.words if (word.start_ms < start_ms) == is_before]) for run in runs
        ]

    return [run for run in (*side(True), *found, *side(False)) if run.words]
