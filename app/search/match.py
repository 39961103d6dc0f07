"""What it is for a word to match. The index is asked by these patterns, and moments are found by the same ones."""

from collections.abc import Collection
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA

from app.search.query import Text
from app.text import plurals


@dataclass(frozen=True)
class OneOf:
    forms: tuple[str, ...]

    def among(self, vocabulary: Collection[str]) -> list[str]:
        return [form for form in self.forms if form in vocabulary]


@dataclass(frozen=True)
class Prefix:
    start: str

    def among(self, vocabulary: Collection[str]) -> list[str]:
        return [term for term in vocabulary if term.startswith(self.start)]


@dataclass(frozen=True)
class Fuzzy:
    term: str
    edits: int

    def among(self, vocabulary: Collection[str]) -> list[str]:
        close = process.extract(self.term, list(vocabulary), scorer=OSA.distance, score_cutoff=self.edits, limit=None)
        return [term for term, _, _ in close]


TermRule = OneOf | Prefix | Fuzzy
Pattern = tuple[TermRule, ...]  # A rule for each of some terms that stand next to each other.

AS_TYPED = "und"  # A language in which no word has other forms.


def pattern_of(text: Text, language: str | None) -> Pattern:
    """In a video whose speech is in `language`."""
    *leading, last = text.terms
    rule: TermRule
    if text.prefix:
        rule = Prefix(last)
    elif text.edits:
        rule = Fuzzy(last, text.edits)
    elif text.exact or len(last) < 2:
        rule = OneOf((last,))
    else:
        rule = OneOf(tuple(sorted(plurals.forms(last, language))))
    return (*(OneOf((term,)) for term in leading), rule)
