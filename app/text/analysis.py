"""Words to terms. Transcripts, titles and queries all go through here, so OpenSearch does no analysis of its own."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from app.text import numbers, numerals, spoken
from app.text.term import Term, written_terms

VERSION = 3  # An index that was made with another is rebuilt.
DEFAULT_LANGUAGE = "en"  # For a video that nobody has listened to yet, or in which nobody speaks.
LANGUAGES = numerals.LANGUAGES  # Each is read in its own way. Any other is read as OTHER_LANGUAGE is.
OTHER_LANGUAGE = "und"

_LONE_I = re.compile(r"\bI\b")


class Analysis(NamedTuple):
    terms: list[Term]
    fillers: list[Term]  # Apart, so that a phrase is found across them.
    is_cased: bool  # Its capitals mean something.


def analyse(words: Sequence[str], language: str) -> Analysis:
    terms, fillers = spoken.part_fillers(written_terms(words), language)
    spoken.write_in_full(terms, language)
    terms = spoken.with_initials(terms)
    terms = spoken.without_stammers(numbers.with_numbers(terms, language))
    spoken.mark_beside(terms, fillers)
    text = _LONE_I.sub("", " ".join(words))  # Automatic captions with no other capitals have this one.
    return Analysis(terms, fillers, text != text.lower() and text != text.upper())
