"""Parakeet's words for a window. It names no language, so Whisper is asked about any window whose words leave doubt."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from itertools import groupby, takewhile
from statistics import fmean

from app.media.pcm import RATE
from app.models.messages import Word
from app.models.subtitles import text_of
from app.speech.gate import SHORTEST_INPUT_S
from app.speech.models import PARAKEET_LANGUAGES, Model, beside
from app.speech.parakeet.model import STEP_MS, Floats, Parakeet
from app.speech.switching import Choice, Request, Run, languages_of
from app.speech.voice import LIKELY, Window
from app.speech.whisper import Whisper
from app.speech.words import is_noise, sentences_of, words_of
from app.text.lexicon import FUNCTION_WORDS
from app.text.transcripts.names import Name
from app.text.transcripts.reading import language_of
from app.text.transcripts.respelling import with_names_that_fit

# Of the words' mean confidence. In a language that it lacks, Parakeet writes nonsense at about 0.35.
_SURE, _FAIR, _SUSPECT, _NONSENSE = 0.85, 0.7, 0.6, 0.5
_WORDS_IN_A_RUN, _FEWEST_TO_SUSPECT = 6, 3
_BLANK_PENALTY = 2  # Enough to start a decoder that has stalled. With twice as much it makes words up.
_MORE_WORDS_THAN_MUSIC_GIVES = 8
_PROOF_OF_SPEECH = ((_MORE_WORDS_THAN_MUSIC_GIVES, 0.45), (4, 0.65), (2, 0.85))
_LEAST_FOR_WHISPER_S = 2
_MARGIN_MS = 240
_GUESSED, _ENDING_MS = 0.35, 500
_SCRIPTS = dict.fromkeys(("bg", "ru", "uk"), re.compile("[а-я]")) | {"el": re.compile("[α-ω]")}
_LATIN = re.compile("[a-z]")


class ParakeetTranscriber:
    def __init__(self, model: Model, vocabulary: Sequence[str]) -> None:
        self._model = model
        self._parakeet = Parakeet(model.folder)
        self._vocabulary = [tuple(name.split()) for name in vocabulary]

    @cached_property
    def _language_model(self) -> Whisper:
        return Whisper(beside(self._model, "base"))

    def transcribe(self, request: Request) -> list[Run | Request]:
        """The window's parts in order: words, or a request to pass on to Whisper."""
        window, expected = request.window, request.language
        if expected not in PARAKEET_LANGUAGES and request.certainty != "unsure":
            return [request]
        steps = self._parakeet.encode(window.samples)
        words = words_of(self._parakeet.pieces(steps), window, "en")
        if not words and (window.has_sure_speech or request.insists):
            words = words_of(self._parakeet.pieces(steps, _BLANK_PENALTY), window, "en")
            if words and min(_confidence(words), _confidence(words[:_FEWEST_TO_SUSPECT])) < _NONSENSE:
                words = []  # When it is deaf to a short window, it says "Yeah, yeah" or the like.
        words = _without_guessed_ending(words, window)

        def as_run(own: list[Word], language: str, *, is_clear: bool = True) -> Run:
            named = self._with_names(own, [*request.names, *self._vocabulary], steps, window)
            return Run(language, named, self._model.name, is_clear)

        if parts := _sure_and_suspect_parts(words, request):
            results: list[Run | Request] = []
            for part in parts:
                if isinstance(part, Window):
                    results += self.transcribe(replace(request, window=part))
                else:
                    results.append(as_run(part, expected))
            return results
        choice = self._language_of(request)
        if choice is None:
            return [part for half in window.halves() for part in self.transcribe(replace(request, window=half))]
        is_speech = bool(words) and (request.insists or not is_noise(words, window, _PROOF_OF_SPEECH))
        if is_speech and (language := _fitting_language(words, choice, request)):
            return [as_run(words, language, is_clear=choice.is_clear)]
        return [_for_whisper(request, choice)] if _is_worth_whisper(request, choice, words) else []

    def _language_of(self, request: Request) -> Choice | None:
        if request.certainty == "fixed":
            return Choice((request.language,), is_clear=True)
        input_s = max(SHORTEST_INPUT_S, request.window.seconds + 1)
        encoded = self._language_model.encode([request.window.samples], [input_s])
        return languages_of(self._language_model, encoded, [request])[0]

    def _with_names(self, words: list[Word], names: list[Name], steps: Floats, window: Window) -> list[Word]:
        """A name takes the place of words like it if the sound suits it nearly as well."""

        def loss_of(start: int, end: int, name: list[Word]) -> float:
            # With a word on each side, since the edges of misheard ones are doubtful too.
            first, last = max(0, start - 1), min(len(words) - 1, end)
            offset_ms = window.start * 1000 // RATE
            end_ms = words[last + 1].start_ms if last + 1 < len(words) else words[last].end_ms + _MARGIN_MS
            start_ms = words[first].start_ms - (0 if start else _MARGIN_MS)
            sound = steps[max(0, start_ms - offset_ms) // STEP_MS : (end_ms - offset_ms) // STEP_MS]
            before = text_of(words[:first])
            as_written = text_of(words[first : end + 1])
            with_name = text_of([*words[first:start], *name, *words[end : end + 1]])
            written, named = (self._parakeet.log_probability(sound, before, text) for text in (as_written, with_name))
            return (written - named) / len(self._parakeet.tokens_of(text_of(name)))

        return with_names_that_fit(words, names, loss_of)


def _without_guessed_ending(words: list[Word], window: Window) -> list[Word]:
    """Where speech breaks off, it finishes the sentence for the speaker. Only the first such word is doubtful."""
    if not words or window.voice[-1] < LIKELY:
        return words
    ending_ms = (window.start + len(window.samples)) * 1000 // RATE - _ENDING_MS
    return list(takewhile(lambda word: word.start_ms < ending_ms or word.confidence >= _GUESSED, words))


def _confidence(words: list[Word]) -> float:
    return fmean(word.confidence for word in words)


def _sure_and_suspect_parts(words: list[Word], request: Request) -> list[list[Word] | Window]:
    """Words that show themselves to be in the expected language, and the sound of sentences that may be in another.

    There are no parts if nothing is sure.
    """
    sentences, language = list(sentences_of(words)), request.language
    are_suspect = [_is_suspect(sentence, language) for sentence in sentences]
    if any(are_suspect):  # Then a sentence that shows no language may be in either.
        are_suspect = [one or not _reads_as(own, language) for one, own in zip(are_suspect, sentences, strict=True)]
    runs = groupby(zip(are_suspect, sentences, strict=True), lambda pair: pair[0])
    groups = [(is_suspect, [word for _, sentence in own for word in sentence]) for is_suspect, own in runs]
    if not _is_surely_in([word for is_suspect, own in groups if not is_suspect for word in own], request):
        return []
    window = request.window
    starts = [0, *(window.frame_at(own[-1].end_ms) for _, own in groups[:-1])]
    ends = [*(window.frame_at(own[0].start_ms) for _, own in groups[1:]), len(window.voice)]
    return [
        window.cut(start, end) if is_suspect and 0 < end - start < len(window.voice) else own
        for (is_suspect, own), start, end in zip(groups, starts, ends, strict=True)
    ]


def _is_suspect(sentence: list[Word], language: str) -> bool:
    runs = (sentence[at : at + _WORDS_IN_A_RUN] for at in range(max(1, len(sentence) - _WORDS_IN_A_RUN + 1)))
    is_nonsense = len(sentence) >= _FEWEST_TO_SUSPECT and min(map(_confidence, runs)) < _SUSPECT
    reads_as_another = language in FUNCTION_WORDS and language_of(sentence) not in (None, language)
    return is_nonsense or reads_as_another or not _could_be(sentence, language)


def _is_surely_in(words: list[Word], request: Request) -> bool:
    if not words or _confidence(words) < _SURE or is_noise(words, request.window, _PROOF_OF_SPEECH):
        return False
    return _reads_as(words, request.language) and (request.language in FUNCTION_WORDS or request.certainty != "unsure")


def _reads_as(words: list[Word], language: str) -> bool:
    """True of any words, for a language whose commonest ones are not known."""
    return language not in FUNCTION_WORDS or language_of(words) == language


def _could_be(words: list[Word], language: str) -> bool:
    """Parakeet cannot be told a language, and sometimes drifts into English or into another script."""
    text = text_of(words).lower()
    has_its_script = 2 * len(_SCRIPTS.get(language, _LATIN).findall(text)) >= sum(map(str.isalpha, text))
    has_drifted = language != "en" and text.isascii() and language_of(words) == "en"
    return language in PARAKEET_LANGUAGES and has_its_script and not has_drifted and "<unk>" not in text


def _fitting_language(words: list[Word], choice: Choice, request: Request) -> str | None:
    """The language that the words can be kept in. None if Whisper must hear the window."""
    confidence, written, expected = _confidence(words), language_of(words), request.language
    if written and confidence >= _SURE and _could_be(words, written):
        # Whisper takes an accent for another language, and is unsure of a few seconds. Confident words outweigh that.
        is_a_change = expected in FUNCTION_WORDS and written != "en" and not choice.is_clear
        if is_a_change or written in (expected, *choice.languages):
            return written
    only, *others = choice.languages
    is_brief = request.window.speech_s < _LEAST_FOR_WHISPER_S
    least = _FAIR if only != expected else 0 if choice.is_clear or is_brief else _NONSENSE
    return only if not others and confidence >= least and _could_be(words, only) else None


def _is_worth_whisper(request: Request, choice: Choice, words: list[Word]) -> bool:
    """Whisper makes words of music, and may have to be downloaded first. So there must be a sign of speech."""
    window = request.window
    if request.insists or len({word.text for word in words}) >= _MORE_WORDS_THAN_MUSIC_GIVES:
        return True
    if request.certainty == "fixed":
        return window.has_sure_speech and window.speech_s >= _LEAST_FOR_WHISPER_S
    is_foreign = choice.is_clear and choice.languages[0] not in PARAKEET_LANGUAGES
    return window.has_sure_speech or (is_foreign and window.speech_s >= _LEAST_FOR_WHISPER_S)


def _for_whisper(request: Request, choice: Choice) -> Request:
    """The language decides which Whisper."""
    if choice.is_clear and request.certainty != "fixed":
        alternatives = tuple({request.language, *request.alternatives} - {choice.languages[0]})
        return replace(request, language=choice.languages[0], certainty="sure", alternatives=alternatives)
    return request
