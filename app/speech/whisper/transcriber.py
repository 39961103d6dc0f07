"""Whisper's words for a batch of windows. A hypothesis that went wrong is decoded again another way."""

from collections.abc import Sequence
from dataclasses import replace

from app.speech.hypotheses import Hypothesis, HypothesisDecoder
from app.speech.models import Model
from app.speech.switching import MOST_ALTERNATIVES, Choice, Heard, Request, Run, languages_of, words_in
from app.speech.voice import Window
from app.speech.whisper import Encoded, Whisper
from app.text.transcripts.respelling import with_names_from, worth_listening_for

_PAD_S = 1  # With less silence after the speech, the decoder loops.
_AMPLE_PAD_S = 11
_SHORTEST_SPLIT_S = 4
# In a hypothesis's score.
_CLEARLY_BETTER = 0.15
_LEAST_FOR_A_NEW_LANGUAGE = -0.8


class WhisperTranscriber:
    def __init__(self, model: Model, beam_size: int, vocabulary: Sequence[str]) -> None:
        self._whisper = Whisper(model, for_transcription=True)
        self._profile = model.profile
        self._decoder = HypothesisDecoder(self._whisper, beam_size, vocabulary)

    def transcribe(self, requests: Sequence[Request]) -> list[Heard]:
        pairs = zip(requests, self._transcribe(requests), strict=True)
        return [[self._with_names(run, request) for run in runs] for request, runs in pairs]

    def _with_names(self, run: Run, request: Request) -> Run:
        """A prompt makes Whisper write names that were not said, so it gets one only for words that are like it."""
        prompt = worth_listening_for(run.words, list(request.names)) if request.names else ()
        if not prompt:
            return run
        (again,) = self._transcribe([Request(request.window, run.language, "fixed")], prompt)
        return run._replace(words=with_names_from(words_in(again), run.words, prompt))

    def _transcribe(self, requests: Sequence[Request], prompt: tuple[str, ...] = ()) -> list[Heard]:
        """One row a window: packing two videos into one window would leak words between them."""
        if not requests:
            return []
        windows = [request.window for request in requests]
        inputs_s = [max(self._profile.shortest_input_s, window.seconds + _PAD_S) for window in windows]
        encoded = self._whisper.encode([window.samples for window in windows], inputs_s)
        choices = {row: choice for row, choice in enumerate(languages_of(self._whisper, encoded, requests)) if choice}
        hypotheses = self._best_hypotheses(encoded, requests, choices, prompt)
        whole = {row: one for row, one in hypotheses.items() if not _needs_halving(windows[row], one)}
        suspects = {row: one for row, one in whole.items() if self._is_worth_another_try(windows[row], one)}
        whole |= self._with_more_silence(windows, suspects, prompt)
        results = {row: self._runs(hypothesis, choices[row], requests[row]) for row, hypothesis in whole.items()}
        split = [row for row in range(len(requests)) if row not in whole]
        halves = self._transcribe([half for row in split for half in _halves(requests[row], choices.get(row))], prompt)
        results |= {row: first + second for row, first, second in zip(split, halves[::2], halves[1::2], strict=True)}
        return [results[row] for row in range(len(requests))]

    def _is_worth_another_try(self, window: Window, hypothesis: Hypothesis) -> bool:
        is_likely_music = hypothesis.is_noise and not window.has_sure_speech
        return hypothesis.is_suspect(self._profile.doubtful_score) and not is_likely_music

    def _runs(self, hypothesis: Hypothesis, choice: Choice, request: Request) -> Heard:
        # A decoder that loops piles up words that take no time at all.
        words = [word for word in hypothesis.words if word.end_ms > word.start_ms or not hypothesis.ran_on]
        if not words or (hypothesis.is_noise and not request.insists):
            return []
        return [Run(hypothesis.language, words, self._whisper.model.shown_name, choice.is_clear, choice.languages)]

    def _best_hypotheses(
        self, encoded: Encoded, requests: Sequence[Request], choices: dict[int, Choice], prompt: tuple[str, ...]
    ) -> dict[int, Hypothesis]:
        if not choices:
            return {}
        rows = [row for row, choice in choices.items() for _ in choice.languages]
        languages = [language for choice in choices.values() for language in choice.languages]
        windows = [requests[row].window for row in rows]
        hypotheses = iter(self._decoder.decode([encoded[row] for row in rows], windows, languages, prompt))
        return {
            row: in_best_language(requests[row], *(next(hypotheses) for _ in choice.languages))
            for row, choice in choices.items()
        }

    def _with_more_silence(
        self, windows: list[Window], hypotheses: dict[int, Hypothesis], names: tuple[str, ...]
    ) -> dict[int, Hypothesis]:
        if not hypotheses or not self._whisper.model.stands_short_input:
            return {}
        again = [windows[row] for row in hypotheses]
        inputs_s = [window.seconds + _AMPLE_PAD_S for window in again]
        encoded = self._whisper.encode([window.samples for window in again], inputs_s)
        ampler = self._decoder.decode(encoded, again, [one.language for one in hypotheses.values()], names)
        return {row: _best(new, hypotheses[row]) for row, new in zip(hypotheses, ampler, strict=True)}


def _needs_halving(window: Window, hypothesis: Hypothesis) -> bool:
    """Speech is most often left out because it is in another language, so each half is asked about afresh."""
    may_be_speech = window.has_sure_speech or window.speech_s > window.seconds / 3 or not hypothesis.is_noise
    return (hypothesis.ran_on or hypothesis.left_out) and may_be_speech and window.seconds > _SHORTEST_SPLIT_S


def _halves(request: Request, choice: Choice | None) -> list[Request]:
    """A half shows its language less clearly, so it is also tried in each that the whole was."""
    tried = choice.languages if choice else ()
    others = [language for language in tried if language != request.language]
    alternatives = tuple(dict.fromkeys([*request.alternatives, *others]))[-MOST_ALTERNATIVES:]
    return [replace(request, window=half, alternatives=alternatives) for half in request.window.halves()]


def in_best_language(request: Request, favourite: Hypothesis, *others: Hypothesis) -> Hypothesis:
    # The same words under another language's name were not translated, so the better score names them.
    favourite = max((favourite, *filter(favourite.agrees_with, others)), key=Hypothesis.merit)
    # Any sound can be translated or spelt out in a foreign script with nothing left out, so only the score counts.
    has_failed = favourite.repeats or favourite.ran_on or not favourite.words
    challengers = [one for one in others if has_failed or one.score > favourite.score + _CLEARLY_BETTER]
    best = _best(favourite, *challengers)
    is_known_language = best.language in request.alternatives
    fits = not best.is_unlikely if is_known_language else best.score >= _LEAST_FOR_A_NEW_LANGUAGE
    if not fits and request.certainty == "sure":  # Drowned speech fits no language well, and is no sign of a change.
        return next((one for one in (favourite, *others) if one.language == request.language), best)
    return best


def _best(favourite: Hypothesis, *others: Hypothesis) -> Hypothesis:
    best = max((other for other in others if not other.is_unlikely), key=Hypothesis.merit, default=favourite)
    return best if best.merit() > favourite.merit(_CLEARLY_BETTER) else favourite
