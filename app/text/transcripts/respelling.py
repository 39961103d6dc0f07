"""A known name takes the place of what the model wrote for it. A name that nobody says has nothing to replace.

Spelling alone mends only near misses. For the rest, the model is asked about the sound.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from difflib import SequenceMatcher

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import OSA

from app.models.messages import Word
from app.text import lexicon
from app.text.scripts import plain_terms
from app.text.sounds import keys_of, likeness
from app.text.stems import stem_in
from app.text.transcripts.names import PARTICLES, Name, bare, is_spelt

_SENTENCE_ENDS = (".", "?", "!")
_LONGEST_RUN = 5
# In the model's confidence: it is left alone where it was sure, and an ordinary word must be little more than a guess.
_DOUBTED_NAME, _DOUBTED_WORD = 0.9, 0.6
# In likeness. Chance makes short names alike, but seldom next to the rest of the name.
_LEAST_BY_LENGTH = ((10, 0.62), (6, 0.66), (0, 0.75))
_LEAST_BESIDE_THE_REST = 0.55
_MORE_FOR_ORDINARY_WORDS = 0.08
_MORE_FOR_TENFOLD_PAIRS, _FEW_PAIRS = 0.06, 20
_LESS_FOR_SECOND_PASS = 0.3
_LEAST_IN_SECOND_PASS = 0.25
_LEAST_OF_OUTLINES = 0.6  # To be worth a closer look.
_RUNS_AT_ONCE = 2000
_MOST_IN_A_PROMPT = 3
# How much less likely the sound is, in nats a token, if a slice of the words is replaced by those others.
Loss = Callable[[int, int, list[Word]], float]
# The likenesses between which a name may lose from nothing up to that much.
_MOST_LOSS, _MOST_LOSS_IF_SURE = ((0.5, 0.8), (0, 3)), ((0.75, 0.9), (0, 3))


@dataclass(frozen=True)
class _Fit:
    merit: float
    start: int
    end: int
    name: Name


def respelt(words: list[Word], names: list[Name]) -> list[Word]:
    """By spelling alone."""
    return _with_fits(words, _best_fits(words, names, 0))


def with_names_that_fit(words: list[Word], names: list[Name], loss_of: Loss) -> list[Word]:
    """For a model that can weigh a spelling against the sound, which makes it safe to question any name."""

    def fits_sound(fit: _Fit) -> bool:
        written = words[fit.start : fit.end]
        alike = likeness(plain_terms("".join(word.text for word in written)), plain_terms(" ".join(fit.name)))
        was_sure = min(word.confidence for word in written) >= _DOUBTED_NAME
        most = float(np.interp(alike, *_MOST_LOSS_IF_SURE if was_sure else _MOST_LOSS))
        return most > 0 and loss_of(fit.start, fit.end, _written_as(fit.name, written)) < most

    return _with_fits(words, _best_fits(words, names, _LESS_FOR_SECOND_PASS, fits_sound)) if names else words


def _with_fits(words: list[Word], fits: list[_Fit]) -> list[Word]:
    result, at = [], 0
    for fit in sorted(fits, key=lambda fit: fit.start):
        result += [*words[at : fit.start], *_written_as(fit.name, words[fit.start : fit.end])]
        at = fit.end
    return [*result, *words[at:]]


def worth_listening_for(words: list[Word], names: list[Name]) -> tuple[str, ...]:
    """The names that something doubtful is roughly like, each in full."""
    parts = [fit.name for fit in _best_fits(words, names, _LESS_FOR_SECOND_PASS)[:_MOST_IN_A_PROMPT]]
    in_full = (max((name for name in names if set(part) <= set(name)), key=len) for part in parts)
    return tuple(dict.fromkeys(map(" ".join, in_full)))


def with_names_from(again: list[Word], words: list[Word], prompt: tuple[str, ...]) -> list[Word]:
    """A prompt can change anything, so all that is taken from the second hearing is where it has one of the names."""
    named = {term for name in prompt for term in plain_terms(name)} - lexicon.ANY_FUNCTION_WORD - PARTICLES
    first, second = ([tuple(plain_terms(bare(word.text))) for word in one] for one in (words, again))
    result = []
    for change, start, end, new_start, new_end in SequenceMatcher(None, first, second, autojunk=False).get_opcodes():
        original = [term for terms in first[start:end] for term in terms]
        new = [term for terms in second[new_start:new_end] for term in terms]
        is_mended = change == "replace" and not named.isdisjoint(new) and not _is_inflection(original, new)
        is_close = (
            is_mended
            and max(len(original), len(new)) <= 2 * _LONGEST_RUN
            and likeness(original, new) >= _LEAST_IN_SECOND_PASS
        )
        result += _in_place_of(words[start:end], again[new_start:new_end]) if is_close else words[start:end]
    return result


def _best_fits(
    words: list[Word], names: list[Name], slack: float, fits_sound: Callable[[_Fit], bool] | None = None
) -> list[_Fit]:
    """The best first. None overlaps another, or a word of a name that is right already."""
    terms = [plain_terms(bare(word.text)) for word in words]
    right = [plain_terms(word) for name in names for word in name if len(name) == 1]
    taken = {at for at, word in enumerate(words) if word.heard is not None or terms[at] in right}
    chosen = []
    doubted_name = math.inf if fits_sound else _DOUBTED_NAME
    for fit in sorted(_fits(words, terms, names, slack, doubted_name), key=lambda fit: -fit.merit):
        if taken.isdisjoint(range(fit.start, fit.end)) and (fits_sound is None or fits_sound(fit)):
            taken.update(range(fit.start, fit.end))
            chosen.append(fit)
    return chosen


def _fits(
    words: list[Word], terms: list[list[str]], names: list[Name], slack: float, doubted_name: float
) -> Iterator[_Fit]:
    are_names = [_is_written_as_a_name(words, at) for at in range(len(words))]
    runs = list(_doubted_runs(words, terms, are_names, doubted_name))
    spellings = [plain_terms(" ".join(name)) for name in names]
    outlines = [keys_of(spelling)[2] for spelling in spellings]
    # The more that is compared, the likelier it is that something is alike by chance.
    caution = _MORE_FOR_TENFOLD_PAIRS * math.log10(max(1, len(runs) * len(names) / _FEW_PAIRS))
    least_of_outlines = _LEAST_OF_OUTLINES + caution - slack
    for first in range(0, len(runs) if names else 0, _RUNS_AT_ONCE):
        some = runs[first : first + _RUNS_AT_ONCE]
        texts = [[term for one in terms[start:end] for term in one] for start, end in some]
        close = process.cdist([keys_of(one)[2] for one in texts], outlines, scorer=OSA.normalized_similarity)
        for row, column in np.argwhere(close >= least_of_outlines).tolist():
            (start, end), name, length = some[row], names[column], len("".join(spellings[column]))
            least = caution + next(least for fewest, least in _LEAST_BY_LENGTH if length >= fewest)
            if not any(are_names[start:end]):
                least += _MORE_FOR_ORDINARY_WORDS
            if _is_beside_the_rest(words, start, end, name, names):
                least = min(least, _LEAST_BESIDE_THE_REST)
            margin = likeness(texts[row], spellings[column]) + slack - least
            if margin >= 0 and texts[row] != spellings[column] and not _is_inflection(texts[row], spellings[column]):
                yield _Fit(margin * length, start, end, name)


def _is_written_as_a_name(words: list[Word], at: int) -> bool:
    text = bare(words[at].text)
    starts_sentence = at == 0 or words[at - 1].text.endswith(_SENTENCE_ENDS)
    is_common = len(text) < 4 or text.lower() in lexicon.ANY_FUNCTION_WORD
    return text != text.lower() and not (starts_sentence and is_common)


def _doubted_runs(
    words: list[Word], terms: list[list[str]], are_names: list[bool], doubted_name: float
) -> Iterator[tuple[int, int]]:
    """Words in a row that the model doubted, or that are part of a name that it did."""
    doubted = [
        word.confidence < (doubted_name if is_name else _DOUBTED_WORD)
        for word, is_name in zip(words, are_names, strict=True)
    ]
    for start in range(len(words)):
        for at in range(start, min(start + _LONGEST_RUN, len(words))):
            may_end = are_names[at] or doubted[at]
            may_link = at > start and words[at].text.strip() in PARTICLES
            if not (may_end or may_link) or not is_spelt(terms[at]):
                break
            if may_end and any(doubted[start : at + 1]):
                yield start, at + 1
            if words[at].text.endswith(_SENTENCE_ENDS):
                break


def _is_beside_the_rest(words: list[Word], start: int, end: int, name: Name, names: list[Name]) -> bool:
    follows = start > 0 and (bare(words[start - 1].text), *name) in names
    return follows or (end < len(words) and (*name, bare(words[end].text)) in names)


def _is_inflection(original: list[str], spelling: list[str]) -> bool:
    """A title's Markets is not what was meant by market."""
    return [stem_in(term, "en") or term for term in original] == [stem_in(term, "en") or term for term in spelling]


def _written_as(name: Name, original: list[Word]) -> list[Word]:
    """With the punctuation that was around it."""
    before = original[0].text.partition(bare(original[0].text))[0]
    after = original[-1].text.rpartition(bare(original[-1].text))[2]
    texts = [before + name[0], *(f" {word}" for word in name[1:])]
    texts[-1] += after
    start_ms, length_ms = original[0].start_ms, original[-1].end_ms - original[0].start_ms
    edges = [start_ms + length_ms * number // len(texts) for number in range(len(texts) + 1)]
    confidence = min(word.confidence for word in original)
    words = [
        Word(text=text, start_ms=edges[n], end_ms=edges[n + 1], confidence=confidence) for n, text in enumerate(texts)
    ]
    return _in_place_of(original, words)


def _in_place_of(original: list[Word], words: list[Word]) -> list[Word]:
    """They keep what the model wrote, and stay within its times: word for word if they can, and else on the first."""
    if len(original) == len(words):
        pairs = zip(original, words, strict=True)
        return [
            old if old.text == new.text else old.model_copy(update={"text": new.text, "heard": old.text})
            for old, new in pairs
        ]
    start_ms, end_ms = original[0].start_ms, original[-1].end_ms
    written = "".join(word.text for word in original)
    return [
        Word(
            text=word.text,
            start_ms=min(max(word.start_ms, start_ms), end_ms),
            end_ms=min(max(word.end_ms, start_ms), end_ms),
            confidence=word.confidence,
            heard="" if number else written,
            voice=original[0].voice,
        )
        for number, word in enumerate(words)
    ]
