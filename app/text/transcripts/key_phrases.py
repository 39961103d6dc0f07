"""What a transcript is about: its names, and the uncommon phrases that it repeats. It needs no model."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import groupby

from app.models.messages import Word
from app.text import lexicon
from app.text.frequency import rank_of
from app.text.scripts import PUNCTUATION, fold

_MOST = 10
_LONGEST_NAME = 4
# Ranks among a language's words: too common to be in a phrase, to carry a phrase, and to be worth showing alone.
_SLIGHT, _ORDINARY, _RARE = 200, 1500, 6000
_LONE_WORD = 0.4  # Against one of a phrase.
_ASIDES = lexicon.words("asides") | lexicon.words("months") | lexicon.words("not_names")
Phrase = tuple[str, ...]


def key_phrases(words: Sequence[Word], language: str) -> list[str]:
    counts: Counter[Phrase] = Counter()
    as_said: dict[Phrase, str] = {}
    for phrase, is_name in _candidates(words, language):
        key = tuple(map(str.lower, phrase))
        counts[key] += 2 if is_name else 1
        as_said.setdefault(key, " ".join(phrase))

    def weight(key: Phrase) -> float:
        rarity = sum(math.log(_rank(word, language) / _SLIGHT + 1) for word in key)
        is_lone_word = len(key) == 1 and as_said[key].islower()
        return math.log(counts[key]) * rarity * (_LONE_WORD if is_lone_word else 1)

    kept: list[Phrase] = []
    for key in sorted((key for key, count in counts.items() if count > 1), key=weight, reverse=True):
        if len(kept) < _MOST and not any(set(key) <= set(other) or set(other) <= set(key) for other in kept):
            kept.append(key)
    return [as_said[key] for key in kept]


@lru_cache(maxsize=50_000)
def _rank(lower: str, language: str) -> int:
    """0 for a word that can be in no phrase."""
    is_slight = len(lower) < 3 or not lower.replace("-", "").isalpha() or fold(lower) in lexicon.ANY_FUNCTION_WORD
    if is_slight or lower in _ASIDES or (language == "en" and len(lower) > 6 and lower.endswith("ly")):
        return 0
    rank = rank_of(lower, language)
    return rank if rank >= _SLIGHT else 0


def _candidates(words: Sequence[Word], language: str) -> Iterator[tuple[Phrase, bool]]:
    for run, starts_sentence in _runs(words, language):
        for is_name, group in groupby(run, lambda word: word[0].isupper()):
            own = tuple(group)
            ranks = [_rank(word.lower(), language) for word in own]
            is_only_a_start = starts_sentence and own == tuple(run[:1])
            if is_name and not is_only_a_start and len(own) <= _LONGEST_NAME and max(ranks) >= _ORDINARY:
                yield own, True
            for at in () if is_name else range(len(own)):
                if ranks[at] >= _RARE:
                    yield own[at : at + 1], False
                if at and max(ranks[at - 1 : at + 1]) >= _ORDINARY:
                    yield own[at - 1 : at + 1], False


def _runs(words: Sequence[Word], language: str) -> Iterator[tuple[list[str], bool]]:
    """Of words with no slight word or punctuation among them, and whether each starts a sentence."""
    run: list[str] = []
    starts_sentence = True
    for word in words:
        spoken = word.text.strip()
        bare = spoken.strip(PUNCTUATION)
        counts = _rank(bare.lower(), language) or bare == "New"
        if counts:
            run.append(bare)
        if not counts or not spoken.endswith(bare):
            if run:
                yield run, starts_sentence
            run, starts_sentence = [], spoken.endswith((".", "?", "!"))
    if run:
        yield run, starts_sentence
