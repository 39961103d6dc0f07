"""One pass of the decoder over encoded windows, and the signs that it went wrong."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from app.models.messages import Word
from app.speech.models import UNLIKELY_SCORE
from app.speech.voice import FRAMES_PER_S, Window
from app.speech.whisper import Encoded, Whisper
from app.speech.whisper.engine import STEPS_PER_S, Decoded, Job
from app.speech.words import is_noise, words_of

_MAX_TOKENS = 224
_MAX_PROMPT_TOKENS = 120
_FEWEST_STEPS = 4
_LONGEST_WORD_S = 1.8
_SAME_WORDS = 0.8
# Of music, Whisper makes a confident "Thanks for watching", or a subtitler's credit.
_PROOF_OF_SPEECH, _PROOF_WITH_NO_VOICE = ((8, 0.45), (5, 0.65)), ((9, 0.7),)
# A loop is stopped at this many tokens a second. Speech that is really so fast is heard again in halves.
_TOKENS_PER_S = {"en": 6} | dict.fromkeys(("es", "fr", "de", "it", "pt", "nl"), 8)
_MOST_TOKENS_PER_S = 40


@dataclass(frozen=True)
class Hypothesis:
    language: str
    words: list[Word]
    score: float  # The mean log probability of its tokens.
    ran_on: bool  # It hit the token limit, or is mostly repetition.
    repeats: bool
    left_out: bool
    made_up: bool
    is_noise: bool

    @property
    def is_unlikely(self) -> bool:
        return self.score < UNLIKELY_SCORE

    def is_suspect(self, least_score: float) -> bool:
        return (
            self.ran_on or self.repeats or self.left_out or self.made_up or self.score < least_score or not self.words
        )

    def agrees_with(self, other: "Hypothesis") -> bool:
        ours = _bare_words(self.words)
        theirs = _bare_words(other.words)
        return bool(ours) and SequenceMatcher(None, ours, theirs).ratio() > _SAME_WORDS

    def merit(self, bonus: float = 0) -> tuple[bool, bool, bool, float]:
        is_complete = bool(self.words) and not self.left_out
        return not self.ran_on, not self.repeats, is_complete, self.score + bonus


class HypothesisDecoder:
    def __init__(self, whisper: Whisper, beam_size: int, vocabulary: Sequence[str]) -> None:
        from faster_whisper.transcribe import get_suppressed_tokens

        self._whisper = whisper
        self._beam_size = beam_size
        self._ending = whisper.ending() if whisper.model.stands_short_input else None
        tokenizer = whisper.tokenizer("en")
        self._suppressed = list(get_suppressed_tokens(tokenizer, [-1]))
        self._vocabulary = tuple(vocabulary)

    def _context(self, names: tuple[str, ...]) -> list[int]:
        tokenizer, expected = self._whisper.tokenizer("en"), names or self._vocabulary
        terms = tokenizer.encode(f" {', '.join(expected)}.")[:_MAX_PROMPT_TOKENS]
        return [tokenizer.sot_prev, *terms] if expected else []

    def decode(
        self, encoded: Encoded, windows: Sequence[Window], languages: Sequence[str], names: tuple[str, ...]
    ) -> list[Hypothesis]:
        """All languages in one call, because each step of the decoder has a large fixed cost."""
        context, limit = self._context(names), max(map(_token_limit, windows, languages))
        jobs = [
            Job(
                steps if self._ending is None else np.concatenate([steps, self._ending], dtype=steps.dtype),
                max(_FEWEST_STEPS, int(window.seconds * STEPS_PER_S)),
                context,
                self._whisper.tokenizer(language).sot_sequence,
            )
            for steps, window, language in zip(encoded, windows, languages, strict=True)
        ]
        decoded = self._whisper.engine.decode(jobs, self._beam_size, limit, self._suppressed)
        return [self._judged(*one, limit) for one in zip(decoded, windows, languages, strict=True)]

    def _judged(self, decoded: Decoded, window: Window, language: str, limit: int) -> Hypothesis:
        pieces = self._whisper.pieces(decoded, language)
        words = words_of(pieces, window, language)
        is_brief = len(words) <= 2 or window.speech_s < 1
        is_faint = decoded.score < UNLIKELY_SCORE and (decoded.no_speech_probability > 0.5 or is_brief)
        proof = _PROOF_OF_SPEECH if window.speech_s >= 1 else _PROOF_WITH_NO_VOICE
        repeated_share = _repeated_share(decoded.tokens)
        return Hypothesis(
            language,
            words,
            decoded.score,
            ran_on=len(decoded.tokens) >= limit - 1 or repeated_share > 0.4,
            repeats=repeated_share > 0.15,
            left_out=bool(words) and _leaves_out_speech(pieces, window),
            made_up=_piles_up(pieces),
            is_noise=is_faint or is_noise(words, window, proof),
        )


def _bare_words(words: list[Word]) -> list[str]:
    return [re.sub(r"\W", "", word.text.lower()) for word in words]


def _token_limit(window: Window, language: str) -> int:
    return min(_MAX_TOKENS, int(window.seconds * _TOKENS_PER_S.get(language, _MOST_TOKENS_PER_S)) + 16)


def _repeated_share(tokens: list[int]) -> float:
    """Four tokens at a time: other scripts spell common letters with the same two or three."""
    runs = [tuple(tokens[at : at + 4]) for at in range(len(tokens) - 3)]
    return 1 - len(set(runs)) / len(runs) if len(runs) > 12 else 0


def _leaves_out_speech(pieces: Any, window: Window) -> bool:
    """Alignment stretches one word over what was left out."""
    edges = [0, *(round(piece["end"] * FRAMES_PER_S) for piece in pieces), len(window.voice)]
    voiced = max(int((window.voice[start:end] > 0.5).sum()) for start, end in pairwise(edges))
    return voiced > _LONGEST_WORD_S * FRAMES_PER_S


def _piles_up(pieces: Any) -> bool:
    """Words that were made up take no time."""
    is_instant = (piece["end"] <= piece["start"] and piece["word"][-1:].isalnum() for piece in pieces)
    return any(instant and len(list(run)) >= 3 for instant, run in groupby(is_instant))
