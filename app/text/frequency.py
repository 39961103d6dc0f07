"""How common a word is, by pyspellchecker's counts of the words in subtitles."""

from collections import Counter
from functools import cache

from spellchecker import SpellChecker

RARE = 45_000
_UNCOUNTED = 50  # The count that it gives to a word that it knows only from a dictionary.


def rank_of(lower: str, language: str) -> int:
    """From 0 for the commonest, to RARE for any that is rarer than that or is in a language with no counts."""
    return _ranks(language).get(lower, RARE)


@cache
def _ranks(language: str) -> dict[str, int]:
    if language not in SpellChecker.languages():
        return {}
    commonest = Counter(SpellChecker(language).word_frequency.dictionary).most_common(RARE)
    return {word: rank for rank, (word, count) in enumerate(commonest) if count > _UNCOUNTED}
