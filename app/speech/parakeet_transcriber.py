"""Parakeet's words for a window. It names no language, so Whisper is asked about any window whose words leave doubt."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from statistics import fmean

from app.media.pcm import RATE
from app.models.messages import Word
from app.speech.gate import SHORTEST_INPUT_S
from app.speech.models import PARAKEET_LANGUAGES, Model, language_model_for
from app.speech.parakeet import STEP_MS, Floats, Parakeet
from app.speech.switching import Choice, Request, Run, languages_of
from app.speech.voice import Window
from app.speech.whisper import Whisper
from app.speech.words import is_noise, sentences_of, words_of
from app.text.lexicon import FUNCTION_WORDS
from app.text.names import Name
from app.text.respelling import with_names_that_fit
from app.text.transcripts import language_of

# Of the words' mean confidence. In a language that it lacks, Parakeet writes nonsense at about 0.35.
_SURE, _FAIR, _NONSENSE = 0.85, 0.7, 0.5
_WORDS_IN_A_RUN = 6
_LEAST_FOR_WHISPER_S = 2
_MOST_NATS_A_TOKEN = 3  # That a known name may lose against what the model wrote.
_SCRIPTS = dict.fromkeys(("bg", "ru", "uk"), re.compile("[а-я]")) | {"el": re.compile("[α-ω]")}
_LATIN = re.compile("[a-z]")


class ParakeetTranscriber:
    def __init__(self, model: Model, vocabulary: Sequence[str]) -> None:
        self._model = model
        self._parakeet = Parakeet(model.folder)
        self._vocabulary = [tuple(name.split()) for name in vocabulary]

    @cached_property
    def _language_model(self) -> Whisper:
        return Whisper(language_model_for(self._model))

    def hear(self, request: Request) -> list[Run | Request]:
        """The window's parts in order: words, or a request to pass on to Whisper."""
        window, expected = request.window, request.language
        if expected not in PARAKEET_LANGUAGES and request.certainty != "unsure":
            return [request]
        steps = self._parakeet.encode(window.samples)
        words = words_of(self._parakeet.pieces(steps), window, "en")
        choice = Choice((expected,), is_clear=True) if _is_surely_in(words, request) else self._language_of(request)
        if choice is None:
            return [part for half in window.halves() for part in self.hear(replace(request, window=half))]
        is_speech = bool(words) and (request.insists or not is_noise(words, window))
        if is_speech and (language := _fitting_language(words, choice, request)):
            named = self._with_names(words, [*request.names, *self._vocabulary], steps, window)
            return [Run(language, named, self._model.name, choice.is_clear)]
        return [_for_whisper(request, choice)] if _is_worth_whisper(request, choice) else []

    def _language_of(self, request: Request) -> Choice | None:
        if request.certainty == "fixed":
            return Choice((request.language,), is_clear=True)
        input_s = max(SHORTEST_INPUT_S, request.window.seconds + 1)
        encoded = self._language_model.encode([request.window.samples], [input_s])
        return languages_of(self._language_model, encoded, [request])[0]

    def _with_names(self, words: list[Word], names: list[Name], steps: Floats, window: Window) -> list[Word]:
        """A name takes the place of doubted words if the sound suits it nearly as well."""

        def fits(start: int, end: int, name: list[Word]) -> bool:
            # With a word on each side, since the edges of the doubted ones are doubtful too.
            first, last = max(0, start - 1), min(len(words) - 1, end)
            offset_ms = window.start * 1000 // RATE
            first_step = (words[first].start_ms - offset_ms) // STEP_MS if start else 0
            following = words[last + 1 : last + 2]
            sound = steps[first_step : (following[0].start_ms - offset_ms) // STEP_MS if following else None]
            before = _text(words[:first])
            written, named = (
                self._parakeet.log_probability(sound, before, _text([*words[first:start], *one, *words[end : end + 1]]))
                for one in (words[start:end], name)
            )
            return written - named < _MOST_NATS_A_TOKEN * len(self._parakeet.tokens_of(_text(name)))

        return with_names_that_fit(words, names, fits)


def _text(words: list[Word]) -> str:
    return "".join(word.text for word in words).strip()


def _confidence(words: list[Word]) -> float:
    return fmean(word.confidence for word in words)


def _is_surely_in(words: list[Word], request: Request) -> bool:
    """Whether the words alone show that all of the window is in the expected language."""
    if not words or _confidence(words) < _SURE or not _could_be(words, request.language):
        return False
    runs = (words[at : at + _WORDS_IN_A_RUN] for at in range(max(1, len(words) - _WORDS_IN_A_RUN + 1)))
    if min(map(_confidence, runs)) < _NONSENSE:
        return False
    if any(language_of(sentence) not in (None, request.language) for sentence in sentences_of(words)):
        return False
    if request.language in FUNCTION_WORDS:
        return language_of(words) == request.language
    return request.certainty != "unsure"


def _could_be(words: list[Word], language: str) -> bool:
    """Parakeet cannot be told a language, and sometimes drifts into another."""
    text = _text(words).lower()
    has_its_script = 2 * len(_SCRIPTS.get(language, _LATIN).findall(text)) >= sum(map(str.isalpha, text))
    is_written_in_it = language not in FUNCTION_WORDS or language_of(words) in (None, language)
    is_english = language_of(words) == "en" and language != "en"
    return language in PARAKEET_LANGUAGES and has_its_script and is_written_in_it and not is_english


def _fitting_language(words: list[Word], choice: Choice, request: Request) -> str | None:
    """The language that the words can be kept in. None if Whisper must hear the window."""
    confidence, written = _confidence(words), language_of(words)
    if "<" in _text(words):  # <unk>, for a character that it lacks.
        return None
    # Whisper takes an accent for another language, which confident words disprove.
    if written and confidence >= _SURE and (written in choice.languages or written == request.language):
        return written
    only, *others = choice.languages
    least = 0 if only == "en" == request.language else _FAIR
    return only if not others and confidence >= least and _could_be(words, only) else None


def _is_worth_whisper(request: Request, choice: Choice) -> bool:
    """Whisper makes words of music, and may have to be downloaded first. So there must be a sign of speech."""
    window = request.window
    if request.insists or (choice.is_clear and choice.languages[0] not in PARAKEET_LANGUAGES):
        return True
    is_brief_aside = request.certainty == "fixed" and window.speech_s < _LEAST_FOR_WHISPER_S
    return window.has_sure_speech and not is_brief_aside


def _for_whisper(request: Request, choice: Choice) -> Request:
    """The language decides which Whisper."""
    if choice.is_clear and request.certainty != "fixed":
        rivals = tuple({request.language, *request.rivals} - {choice.languages[0]})
        return replace(request, language=choice.languages[0], certainty="sure", rivals=rivals)
    return request
