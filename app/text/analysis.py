"""Words to terms. Transcripts, titles and queries all go through here, so OpenSearch does no analysis of its own."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby
from typing import NamedTuple

from app.text import numbers, numerals, spoken
from app.text.term import Term, written_terms

VERSION = 5  # An index that was made with another is rebuilt.
DEFAULT_LANGUAGE = "en"  # For a video that nobody has listened to yet, or in which nobody speaks.
LANGUAGES = numerals.LANGUAGES  # Each is read in its own way. Any other is read as OTHER_LANGUAGE is.
OTHER_LANGUAGE = "und"

_LONE_I = re.compile(r"\bI\b")


class Analysis(NamedTuple):
    terms: list[Term]
    fillers: list[Term]  # Apart, so that a phrase is found across them.
    is_cased: bool  # Its capitals mean something.


def analyse(words: Sequence[str], language: str, turn_starts: Sequence[int] = ()) -> Analysis:
    """No term has the words of two turns: what one person repeats of another is no stammer."""
    terms: list[Term] = []
    fillers: list[Term] = []
    for _, turn in groupby(written_terms(words), lambda term: bisect_right(turn_starts, term.first)):
        said, own_fillers = spoken.part_fillers(list(turn), language)
        spoken.write_in_full(said, language)
        terms += spoken.without_stammers(numbers.with_numbers(spoken.with_initials(said), language))
        fillers += own_fillers
    spoken.mark_beside(terms, fillers)
    _doubt_full_stops(terms, words, turn_starts)
    text = _LONE_I.sub("", " ".join(words))  # Automatic captions with no other capitals have this one.
    return Analysis(terms, fillers, text != text.lower() and text != text.upper())


def _doubt_full_stops(terms: list[Term], words: Sequence[str], turn_starts: Sequence[int]) -> None:
    """A model puts one where its window ends, even within a sentence. Then the next word has no capital."""
    turn_ends = {start - 1 for start in (*turn_starts, len(words))}
    stops = [term for term in terms if term.stop == "." and not term.attached and term.last not in turn_ends]
    doubted = [term for term in stops if words[term.last].endswith(".") and words[term.last + 1].islower()]
    if 2 * len(doubted) <= len(stops):  # Otherwise it is a text whose sentences start with no capital.
        for term in doubted:
            term.stop = ","
