"""Windows of speech to words with times, a batch at once."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby, pairwise
from typing import Any

import numpy as np

from app.models.messages import Word
from app.speech.models import Model
from app.speech.pcm import RATE
from app.speech.switching import Choice, Heard, Request, Run, languages_of
from app.speech.voice import FRAMES_PER_S, Window
from app.speech.whisper import FULL_INPUT_S, Encoded, Whisper

# The encoder's cost a second grows with the window, and shorter windows than this lose too much context.
WINDOW_S = 14
# With less silence after the speech, or a shorter input than this, the decoder loops.
_PAD_S, _SHORTEST_INPUT_S = 1, 8
_MAX_TOKENS = 224
_MAX_PROMPT_TOKENS = 120
_SHORTEST_SPLIT_S = 4
_UNLIKELY, _CLEARLY_BETTER = -1, 0.15  # In a draft's score.
_LONGEST_WORD_S = 1.8
# All that a model makes of a growl, a laugh or a held note.
_HUM = re.compile(r"\W*(h*m+|m+h+m*|huh|[aou]+h+|(ha)+|[嗯啊哈んあ하]+|[хм]+)\W*", re.IGNORECASE)
# Languages that take few tokens a second, so that a loop can be stopped early.
_TERSE = frozenset(("en", "es", "fr", "de", "it", "pt", "nl"))
_UNSPACED = frozenset(("zh", "ja", "th", "lo", "my", "yue"))


@dataclass(frozen=True)
class _Draft:
    language: str
    words: list[Word]
    score: float  # The mean log probability of its tokens.
    ran_on: bool  # It hit the token limit, or is mostly repetition.
    repeats: bool
    left_out: bool
    doubtful: bool
    is_noise: bool
    is_clear: bool = True


class Transcriber:
    def __init__(self, model: Model, beam_size: int, vocabulary: Sequence[str]) -> None:
        from faster_whisper.transcribe import get_suppressed_tokens

        self._whisper = Whisper(model)
        self._beam_size = beam_size
        tokenizer = self._whisper.tokenizer("en")
        self._suppressed = list(get_suppressed_tokens(tokenizer, [-1]))
        terms = tokenizer.encode(f" {', '.join(vocabulary)}.")[:_MAX_PROMPT_TOKENS]
        self._context = [tokenizer.sot_prev, *terms] if vocabulary else []

    def hear(self, requests: Sequence[Request]) -> list[Heard]:
        """One row a window: packing two videos into one window would leak words between them."""
        drafts = self._draft(requests)
        return [self._checked(request, draft) for request, draft in zip(requests, drafts, strict=True)]

    def _checked(self, request: Request, draft: _Draft | None) -> Heard:
        can_split = request.window.seconds > _SHORTEST_SPLIT_S
        # Speech is most often left out because it is in another language, so each half is asked about afresh.
        if draft is None or (can_split and (draft.ran_on or draft.left_out)):
            halves = self.hear([replace(request, window=half) for half in request.window.halves()])
            return [run for half in halves for run in half]
        is_clear, is_suspect = draft.is_clear, draft.ran_on or draft.repeats or draft.doubtful or draft.left_out
        if self._whisper.model.stands_short_input and is_suspect:
            encoded = self._whisper.encode([request.window.samples], [FULL_INPUT_S])
            draft = _better(self._decode(encoded, draft.language, [request.window])[0], draft)
        words = _before_the_loop(draft.words) if draft.ran_on else draft.words
        return [Run(draft.language, words, is_clear)] if words and not draft.is_noise else []

    def _draft(self, requests: Sequence[Request]) -> list[_Draft | None]:
        """None for a window whose language changes."""
        whisper, windows = self._whisper, [request.window for request in requests]
        inputs_s = [max(_SHORTEST_INPUT_S, window.seconds + _PAD_S) for window in windows]
        encoded = whisper.encode([window.samples for window in windows], inputs_s)
        rows_of = defaultdict(list)
        for row, choice in enumerate(choices := languages_of(whisper, encoded, requests)):
            for language in choice.languages if choice else ():
                rows_of[language].append(row)
        drafts: dict[tuple[int, str], _Draft] = {}
        for language, rows in rows_of.items():
            decoded = self._decode(whisper.rows(encoded, rows), language, [windows[row] for row in rows])
            drafts.update({(row, language): draft for row, draft in zip(rows, decoded, strict=True)})

        def chosen(row: int, choice: Choice) -> _Draft:
            favourite, *others = (drafts[row, language] for language in choice.languages)
            plausible = [other for other in others if other.score >= _UNLIKELY]
            best = _better(favourite, max(plausible, key=_merit)) if plausible else favourite
            return replace(best, is_clear=choice.is_clear)

        return [chosen(row, choice) if choice else None for row, choice in enumerate(choices)]

    def _decode(self, encoded: Encoded, language: str, windows: list[Window]) -> list[_Draft]:
        tokenizer = self._whisper.tokenizer(language)
        longest_s = max(window.seconds for window in windows)
        limit = min(_MAX_TOKENS, int(longest_s * (8 if language in _TERSE else 40)) + 16)
        prompt = [*self._context, *tokenizer.sot_sequence, tokenizer.no_timestamps]
        results = self._whisper.engine.generate(
            encoded,
            [prompt] * len(windows),
            beam_size=self._beam_size,
            max_length=max(2 * limit, limit + len(prompt)),  # CTranslate2 generates at most half of this.
            suppress_tokens=self._suppressed,
            return_scores=True,
            return_no_speech_prob=True,
        )
        tokens = [[token for token in result.sequences_ids[0] if token < tokenizer.eot] for result in results]
        space = tokenizer.encode(" ")  # Alignment needs a token in every row.
        aligned = self._whisper.align(encoded, language, [row or space for row in tokens], [w.samples for w in windows])
        drafts = []
        for window, result, row, pieces in zip(windows, results, tokens, aligned, strict=True):
            words, is_unlikely = _words(pieces, window, language), result.scores[0] < _UNLIKELY
            drafts.append(
                _Draft(
                    language,
                    words,
                    result.scores[0],
                    ran_on=len(row) >= limit - 1 or _repeated_share(row) > 0.4,
                    doubtful=is_unlikely or not words or _piles_up(pieces),
                    repeats=_repeated_share(row) > 0.15,
                    left_out=bool(words) and _leaves_out_speech(pieces, window),
                    is_noise=(is_unlikely and (result.no_speech_prob > 0.5 or len(words) <= 2))
                    or all(_HUM.fullmatch(w.text) for w in words),
                )
            )
        return drafts


def _merit(draft: _Draft, bonus: float = 0) -> tuple[bool, bool, bool, float]:
    return not draft.ran_on, not draft.repeats, bool(draft.words) and not draft.left_out, draft.score + bonus


def _better(favourite: _Draft, other: _Draft) -> _Draft:
    return favourite if _merit(favourite, _CLEARLY_BETTER) >= _merit(other) else other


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


def _before_the_loop(words: list[Word]) -> list[Word]:
    """A decoder that loops piles up words that take no time at all."""
    return [word for word in words if word.end_ms > word.start_ms]


def _words(pieces: Any, window: Window, language: str) -> list[Word]:
    words: list[Word] = []
    offset_ms = window.start * 1000 // RATE
    for piece in pieces:
        text, start_s, end_s = piece["word"], float(piece["start"]), min(float(piece["end"]), window.seconds)
        if not text.strip():
            continue
        start_s, end_s = _without_pauses(window, min(start_s, end_s), end_s)
        start_ms, end_ms = offset_ms + round(start_s * 1000), offset_ms + round(end_s * 1000)
        if words and _continues(words[-1].text, text, language):
            end_ms = end_ms if any(map(str.isalnum, text)) else words[-1].end_ms
            words[-1] = words[-1].model_copy(update={"text": words[-1].text + text, "end_ms": end_ms})
        else:
            text = text if words or language in _UNSPACED else f" {text.lstrip()}"
            words.append(Word(text=text, start_ms=start_ms, end_ms=end_ms, confidence=round(piece["probability"], 2)))
    return words if any(character.isalnum() for word in words for character in word.text) else []


def _continues(before: str, text: str, language: str) -> bool:
    """Whether `text` is the rest of a word: punctuation, or a later piece of a word in Latin letters or digits."""
    if text.startswith(" "):
        return False
    return language not in _UNSPACED or not any(map(str.isalnum, text)) or (before[-1] + text[0]).isascii()


def _without_pauses(window: Window, start_s: float, end_s: float) -> tuple[float, float]:
    """Alignment gives each pause to a word beside it. This keeps the word's longest stretch of voice."""
    first = int(start_s * FRAMES_PER_S)
    voiced = np.flatnonzero(window.voice[first : int(end_s * FRAMES_PER_S) + 1] >= 0.35)
    if not len(voiced):
        return start_s, end_s
    stretch = max(np.split(voiced, np.flatnonzero(np.diff(voiced) > 6) + 1), key=len)
    return max(start_s, (first + int(stretch[0]) - 1) / FRAMES_PER_S), min(
        end_s, (first + int(stretch[-1]) + 2) / FRAMES_PER_S
    )
