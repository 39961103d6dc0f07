"""Parakeet's hearing of the windows that need nothing more. It takes no prompt, and names no language."""

from collections.abc import Sequence
from statistics import fmean

from app.models.messages import Word
from app.speech.drafts import is_hum, leaves_out_speech
from app.speech.gate import SHORTEST_INPUT_S
from app.speech.models import Model
from app.speech.parakeet import Parakeet
from app.speech.switching import Choice, Heard, Request, Run, languages_of
from app.speech.whisper import Whisper
from app.speech.words import words_of
from app.text.lexicon import FUNCTION_WORDS
from app.text.respelling import worth_listening_for
from app.text.transcripts import language_of

LANGUAGES = frozenset("bg cs da de el en es et fi fr hr hu it lt lv mt nl pl pt ro ru sk sl sv uk".split())  # noqa: SIM905
# The mean of a window's words.
_LEAST_CONFIDENCE, _LEAST_IN_A_DISPUTED_LANGUAGE = 0.7, 0.9


class FirstPass:
    def __init__(self, parakeet: Model, language_model: Model, vocabulary: Sequence[str]) -> None:
        self._parakeet = Parakeet(parakeet.folder)
        self._language_model = Whisper(language_model)
        self._vocabulary = [tuple(name.split()) for name in vocabulary]

    def hear(self, request: Request) -> Heard | None:
        """None for a window that Whisper should hear."""
        window, language = request.window, request.language
        if request.names or language not in LANGUAGES:
            return None
        choice = self._choice(request)
        if choice is None or choice.languages != (language,):
            return None
        pieces = self._parakeet.pieces(window.samples)
        words = words_of(pieces, window, language)
        least_confidence = _LEAST_IN_A_DISPUTED_LANGUAGE if choice.is_disputed else _LEAST_CONFIDENCE
        is_doubtful = (
            is_hum(words)
            or fmean(word.confidence for word in words) < least_confidence
            or not _reads_as(words, language, choice.is_clear)
            or leaves_out_speech(pieces, window)
            or any("<" in word.text for word in words)  # <unk>, for a character that it lacks.
            or worth_listening_for(words, self._vocabulary)
        )
        return None if is_doubtful else [Run(language, words, choice.is_clear)]

    def _choice(self, request: Request) -> Choice | None:
        if request.certainty == "fixed":
            return Choice((request.language,), is_clear=True)
        input_s = max(SHORTEST_INPUT_S, request.window.seconds + 1)
        encoded = self._language_model.encode([request.window.samples], [input_s])
        return languages_of(self._language_model, encoded, [request])[0]


def _reads_as(words: list[Word], language: str, is_clear: bool) -> bool:
    """Parakeet writes the language that it hears, so its words can show that Whisper tiny named the wrong one."""
    written = language_of(words)
    if written is None:
        return is_clear or language not in FUNCTION_WORDS
    return written == language
