"""Speech in paragraphs, which are what a question is ranked against. An hour as a whole has every common word."""

import zlib
from bisect import bisect_left
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import pairwise
from typing import Any

from app.models.messages import Word
from app.search.query.tokens import is_acronym, is_content
from app.text import lexicon
from app.text.scripts import plain_terms
from app.text.stems import as_english_word, stem_in, stems_in_any_language
from app.text.term import Term
from app.text.transcripts.turns import is_named

# In terms.
_SHORTEST, _USUAL, _LONGEST = 25, 70, 160


def keyword_of(term: Term, language: str) -> str | None:
    """One token for all of a word's inflections. None for a word that says nothing of the subject."""
    return term.text if is_acronym(term, True) else _keyword(term.text, term.lower, language)


@lru_cache(maxsize=50_000)
def _keyword(text: str, lower: str, language: str) -> str | None:
    if not is_content(text) or text in lexicon.FUNCTION_WORDS.get(language, ()):
        return None
    stem = stem_in(lower, language) if text.isalpha() else None
    return (as_english_word(stem) or stem) if stem else text


def keywords_in_any_language(term: Term) -> tuple[str, ...]:
    """For a question, whose language is not known."""
    stems = stems_in_any_language(term.lower) if term.text.isalpha() else ()
    return tuple(dict.fromkeys([*(as_english_word(stem) or stem for stem in stems), *term.forms]))


def paragraphs_of(
    terms: Sequence[Term], words: Sequence[Word], speakers: Sequence[str], language: str
) -> Iterator[tuple[int, dict[str, Any]]]:
    """Each one's first word, and its nested document. `speakers` has a name for each word, or is empty."""
    for start, end in pairwise([0, *_ends(terms, words, speakers)]):
        own, first = terms[start:end], terms[start].first if start else 0
        names = dict.fromkeys(speakers[term.first] for term in own) if speakers else ()
        keywords = " ".join(filter(None, (keyword_of(term, language) for term in own)))
        fields = {
            "keywords": keywords,
            "checksum": zlib.crc32(keywords.encode()),
            "speakers": " ".join(piece for name in names if is_named(name) for piece in plain_terms(name)),
            "at_s": [words[first].start_ms // 1000, words[own[-1].last].end_ms // 1000],
        }
        yield first, fields


def _ends(terms: Sequence[Term], words: Sequence[Word], speakers: Sequence[str]) -> Iterator[int]:
    """A paragraph ends with its turn, unless that is too short to be read alone. A long turn is cut at sentences."""
    changes = (at for at in range(1, len(terms)) if speakers[terms[at].first] != speakers[terms[at - 1].first])
    turn_ends, start = [*(changes if speakers else ()), len(terms)], 0

    def pause_ms(at: int) -> int:
        before, after = terms[at - 1], terms[at]
        return words[after.first].start_ms - words[before.last].end_ms if before.last < after.first else -(2**31)

    while start < len(terms):
        end = turn_ends[bisect_left(turn_ends, min(start + _SHORTEST, len(terms)))]
        cuts = range(start + _USUAL, min(start + _LONGEST, end - _SHORTEST))
        stop = next((at for at in cuts if terms[at - 1].stop == "." and terms[at - 1].last < terms[at].first), None)
        if stop is None and end - start > _LONGEST:
            stop = max(cuts, key=pause_ms)
        start = stop or end
        yield start
