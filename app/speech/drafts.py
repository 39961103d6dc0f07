"""One pass of the decoder over encoded windows, and the signs that it went wrong."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise
from typing import Any

from app.models.messages import Word
from app.speech.models import UNLIKELY_SCORE
from app.speech.voice import FRAMES_PER_S, Window
from app.speech.whisper import Encoded, Whisper
from app.speech.words import words_of

_MAX_TOKENS = 224
_MAX_PROMPT_TOKENS = 120
_LONGEST_WORD_S = 1.8
_SAME_WORDS = 0.8
# All that a model makes of a growl, a laugh or a held note.
_HUM = re.compile(
    r"\W*(h*m+|m+h+m*|huh|[aou]+h+|(ha)+|[嗯啊哈んあ하]+|[хм]+|(?P<held>[^\W\d])(?P=held){4,})\W*", re.IGNORECASE
)
# A loop is stopped at this many tokens a second. Speech that is really so fast is heard again in halves.
_TOKENS_PER_S = {"en": 6} | dict.fromkeys(("es", "fr", "de", "it", "pt", "nl"), 8)
_MOST_TOKENS_PER_S = 40


@dataclass(frozen=True)
class Draft:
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

    def agrees_with(self, other: "Draft") -> bool:
        ours = _bare_words(self.words)
        theirs = _bare_words(other.words)
        return bool(ours) and SequenceMatcher(None, ours, theirs).ratio() > _SAME_WORDS

    def merit(self, bonus: float = 0) -> tuple[bool, bool, bool, float]:
        is_complete = bool(self.words) and not self.left_out
        return not self.ran_on, not self.repeats, is_complete, self.score + bonus


class Drafter:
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

    def draft(
        self, encoded: Encoded, windows: Sequence[Window], languages: Sequence[str], names: tuple[str, ...]
    ) -> list[Draft]:
        """All languages in one call, because each step of the decoder has a large fixed cost."""
        tokenizers = [self._whisper.tokenizer(language) for language in languages]
        context = self._context(names)
        prompts = [[*context, *one.sot_sequence, one.no_timestamps] for one in tokenizers]
        limit = max(map(_token_limit, windows, languages))
        attended = encoded if self._ending is None else self._whisper.followed_by(encoded, self._ending)
        results = self._whisper.engine.generate(
            attended,
            prompts,
            beam_size=self._beam_size,
            max_length=max(2 * limit, limit + len(prompts[0])),  # CTranslate2 generates at most half of this.
            suppress_tokens=self._suppressed,
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = [[token for token in result.sequences_ids[0] if token < tokenizers[0].eot] for result in results]
        rows_of = defaultdict(list)
        for row, language in enumerate(languages):
            rows_of[language].append(row)
        aligned: dict[int, Any] = {}
        for language, rows in rows_of.items():
            said = [tokens[row] or tokenizers[0].encode(" ") for row in rows]  # It needs a token in every row.
            clips = [windows[row].samples for row in rows]
            pieces = self._whisper.align(self._whisper.rows(encoded, rows), language, said, clips)
            aligned.update(zip(rows, pieces, strict=True))

        def judged(row: int) -> Draft:
            result = results[row]
            words = words_of(aligned[row], windows[row], languages[row])
            is_brief = len(words) <= 2 or (windows[row].voice > 0.5).sum() < FRAMES_PER_S
            is_faint = result.scores[0] < UNLIKELY_SCORE and (result.no_speech_prob > 0.5 or is_brief)
            return Draft(
                languages[row],
                words,
                result.scores[0],
                ran_on=len(tokens[row]) >= limit - 1 or _repeated_share(tokens[row]) > 0.4,
                repeats=_repeated_share(tokens[row]) > 0.15,
                left_out=bool(words) and leaves_out_speech(aligned[row], windows[row]),
                made_up=_piles_up(aligned[row]),
                is_noise=is_faint or is_hum(words),
            )

        return [judged(row) for row in range(len(windows))]


def is_hum(words: list[Word]) -> bool:
    """True of no words too."""
    return all(_HUM.fullmatch(word.text) for word in words)


def _bare_words(words: list[Word]) -> list[str]:
    return [re.sub(r"\W", "", word.text.lower()) for word in words]


def _token_limit(window: Window, language: str) -> int:
    return min(_MAX_TOKENS, int(window.seconds * _TOKENS_PER_S.get(language, _MOST_TOKENS_PER_S)) + 16)


def _repeated_share(tokens: list[int]) -> float:
    """Four tokens at a time: other scripts spell common letters with the same two or three."""
    runs = [tuple(tokens[at : at + 4]) for at in range(len(tokens) - 3)]
    return 1 - len(set(runs)) / len(runs) if len(runs) > 12 else 0


def leaves_out_speech(pieces: Any, window: Window) -> bool:
    """Alignment stretches one word over what was left out."""
    edges = [0, *(round(piece["end"] * FRAMES_PER_S) for piece in pieces), len(window.voice)]
    voiced = max(int((window.voice[start:end] > 0.5).sum()) for start, end in pairwise(edges))
    return voiced > _LONGEST_WORD_S * FRAMES_PER_S


def _piles_up(pieces: Any) -> bool:
    """Words that were made up take no time."""
    is_instant = (piece["end"] <= piece["start"] and piece["word"][-1:].isalnum() for piece in pieces)
    return any(instant and len(list(run)) >= 3 for instant, run in groupby(is_instant))
