"""Where in a video's speech a query matches."""

from bisect import bisect_left
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from rapidfuzz import process
from rapidfuzz.distance import OSA

from app.search.dsl import last_forms
from app.search.query import All, AnyOf, Near, Not, Query, Text
from app.search.speech import Speech

_CONTEXT_CHARACTERS = 50
Span = tuple[int, int]  # The first and last term.


@dataclass(frozen=True, slots=True)
class Moment:
    start_s: float
    end_s: float
    text: str
    before: str
    quote: str
    after: str
    confidence: float
    url: str


class Moments:
    """Every place where something that the query asks for is said. Matches that touch or overlap are one moment."""

    def __init__(self, query: Query, document: Mapping[str, Any], base_url: str) -> None:
        self._speech = Speech(document)
        self._document = document
        self._base_url = base_url
        self._spans: list[Span] = []
        for first, last in sorted(self._matches(query, negated=False)):
            if self._spans and first <= self._spans[-1][1] + 1:
                self._spans[-1] = (self._spans[-1][0], max(last, self._spans[-1][1]))
            else:
                self._spans.append((first, last))

    def __len__(self) -> int:
        return len(self._spans)

    def first(self, limit: int | None = None) -> list[Moment]:
        return [self._moment(*span) for span in self._spans[:limit]]

    def _matches(self, query: Query, *, negated: bool) -> Iterator[Span]:
        match query:
            case Not(part):
                yield from self._matches(part, negated=not negated)
            case All(parts) | AnyOf(parts):
                for part in parts:
                    yield from self._matches(part, negated=negated)
            case Text() if "said" in query.fields and not negated:
                yield from self._text(query)
            case Near() if "said" in query.fields and not negated:
                left, right = (
                    sorted(s for text in side for s in self._text(text)) for side in (query.left, query.right)
                )
                yield from _followed_by(left, right, query.distance)
                yield from _followed_by(right, left, query.distance)

    def _text(self, text: Text) -> Iterator[Span]:
        said, (*leading, last) = self._speech.terms, text.terms
        endings = last_forms(text, self._document.get("language"))
        if text.prefix:
            endings = frozenset(term for term in set(said) if term.startswith(last))
        elif text.edits:
            close = process.extract(last, set(said), scorer=OSA.distance, score_cutoff=text.edits, limit=None)
            endings = frozenset(term for term, _, _ in close)
        if len(endings) > 4:
            ends = [at for at, term in enumerate(said) if term in endings]
        else:
            ends = [at for ending in endings for at in _places(said, ending)]
        return ((end - len(leading), end) for end in ends if said[max(0, end - len(leading)) : end] == leading)

    def _moment(self, first_term: int, last_term: int) -> Moment:
        speech, texts = self._speech, self._speech.texts
        first, last = speech.word_holding(first_term), speech.word_holding(last_term)
        start_s, end_s, confidence = speech.span(first, last)
        before = "".join(reversed(_context(texts[max(0, first - _CONTEXT_CHARACTERS) : first][::-1])))
        quote = "".join(texts[first : last + 1])
        after = "".join(_context(texts[last + 1 : last + 1 + _CONTEXT_CHARACTERS]))
        if quote.startswith(" "):
            before, quote = before + " ", quote[1:]
        before = before.lstrip()
        url = link(self._document, self._base_url, start_s)
        return Moment(start_s, end_s, before + quote + after, before, quote, after, confidence, url)


def _places(said: list[str], term: str) -> Iterator[int]:
    at = -1
    with suppress(ValueError):
        while True:
            yield (at := said.index(term, at + 1))


def _followed_by(earlier: list[Span], later: list[Span], distance: int) -> Iterator[Span]:
    for first, last in earlier:
        following = bisect_left(later, (last + 1, 0))
        if following < len(later) and later[following][0] - last - 1 <= distance:
            yield first, later[following][1]


def _context(texts: list[str]) -> list[str]:
    characters = 0
    for count, text in enumerate(texts):
        if (characters := characters + len(text)) > _CONTEXT_CHARACTERS:
            return texts[:count]
    return texts


def link(document: Mapping[str, Any], base_url: str, start_s: float) -> str:
    """An address that opens the video at a time: the publisher's own where it takes one, and otherwise our copy."""
    page, media = document.get("page_url"), document.get("media_url")
    if page:
        host = urlsplit(page).hostname or ""
        joiner = "&" if "?" in page else "?"
        if document.get("source_kind") == "youtube" or f".{host}".endswith((".youtube.com", ".youtu.be")):
            return f"{page.partition('#')[0]}{joiner}t={int(start_s)}s"
        if document.get("source_kind") == "peertube":
            return f"{page.partition('#')[0]}{joiner}start={int(start_s)}s"
        if f".{host}".endswith(".vimeo.com"):
            return f"{page.partition('#')[0]}#t={int(start_s)}s"
    playable = media.partition("#")[0] if media and document.get("direct") else None
    return f"{playable or base_url + '/v1/videos/' + document['id'] + '/media'}#t={start_s:.2f}"
