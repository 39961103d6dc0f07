"""What it is for words to match. The index is asked by these patterns, and moments are found by the same ones."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass

from rapidfuzz import process
from rapidfuzz.distance import OSA


@dataclass(frozen=True)
class OneOf:
    forms: tuple[str, ...]
    lesser: tuple[str, ...] = ()  # These match too, and score less: stems, and compounds with a neighbour.

    def among(self, vocabulary: Collection[str]) -> list[str]:
        return [token for token in (*self.forms, *self.lesser) if token in vocabulary]


@dataclass(frozen=True)
class Prefix:
    start: str

    def among(self, vocabulary: Collection[str]) -> list[str]:
        return [token for token in vocabulary if token.startswith(self.start)]


@dataclass(frozen=True)
class Fuzzy:
    term: str
    edits: int
    fixed: int = 0  # How many of its first characters no edit may change.

    def among(self, vocabulary: Collection[str]) -> list[str]:
        start, rest = self.term[: self.fixed], self.term[self.fixed :]
        rests = [token[self.fixed :] for token in vocabulary if token.startswith(start)]
        close = process.extract(rest, rests, scorer=OSA.distance, score_cutoff=self.edits, limit=None)
        return [start + found for found, _, _ in close]


@dataclass(frozen=True)
class InOrder:
    parts: tuple["Pattern", ...]  # With nothing between them.


@dataclass(frozen=True)
class Either:
    options: tuple["Pattern", ...]


Rule = OneOf | Prefix | Fuzzy  # For the tokens at one position.
Pattern = Rule | InOrder | Either
Span = tuple[int, int]  # The first and last position.


def in_order(*parts: Pattern) -> Pattern:
    flat = tuple(one for part in parts for one in (part.parts if isinstance(part, InOrder) else (part,)))
    return flat[0] if len(flat) == 1 else InOrder(flat)


def exactly(terms: Iterable[str]) -> Pattern:
    return in_order(*(OneOf((term,)) for term in terms))


def either(*options: Pattern) -> Pattern:
    flat = tuple(one for option in options for one in (option.options if isinstance(option, Either) else (option,)))
    return flat[0] if len(flat) == 1 else Either(flat)


def rules_of(pattern: Pattern) -> Iterator[Rule]:
    match pattern:
        case InOrder(parts) | Either(parts):
            for part in parts:
                yield from rules_of(part)
        case _:
            yield pattern


def size_of(pattern: Pattern) -> int:
    """In clauses, of which OpenSearch allows a query 1,024."""
    return sum(len(rule.forms) + bool(rule.lesser) if isinstance(rule, OneOf) else 1 for rule in rules_of(pattern))


def spans_of(pattern: Pattern, places: Mapping[str, list[int]]) -> set[Span]:
    """`places` has each token's positions."""
    match pattern:
        case Either(options):
            return set().union(*(spans_of(option, places) for option in options))
        case InOrder(parts):
            spans = spans_of(parts[0], places)
            for part in parts[1:]:
                spans = _extended(spans, spans_of(part, places)) if spans else spans
            return spans
    return {(place, place) for token in pattern.among(places) for place in places[token]}


def _extended(spans: set[Span], following: set[Span]) -> set[Span]:
    ends = defaultdict(list)
    for first, last in following:
        ends[first].append(last)
    return {(first, end) for first, last in spans for end in ends.get(last + 1, ())}
