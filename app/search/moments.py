"""Where in a video's speech a query matches."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import urlsplit

from app.search.document import Document
from app.search.match import pattern_of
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

    def __init__(self, query: Query, document: Document, base_url: str) -> None:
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
                left = sorted(span for text in query.left for span in self._text(text))
                right = sorted(span for text in query.right for span in self._text(text))
                yield from _followed_by(left, right, query.distance)
                yield from _followed_by(right, left, query.distance)

    @cached_property
    def _places(self) -> dict[str, list[int]]:
        places = defaultdict(list)
        for place, term in enumerate(self._speech.terms):
            places[term].append(place)
        return places

    def _text(self, text: Text) -> Iterator[Span]:
        pattern = pattern_of(text, self._document.language)
        starts: set[int] = set()
        for step, rule in enumerate(pattern):
            possible = {place - step for term in rule.among(self._places) for place in self._places[term]}
            starts = starts & possible if step else possible
        return ((start, start + len(pattern) - 1) for start in starts)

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


def _followed_by(earlier: list[Span], later: list[Span], distance: int) -> Iterator[Span]:
    for first, last in earlier:
        following = bisect_left(later, (last + 1, 0))
        if following < len(later) and later[following][0] - last - 1 <= distance:
            yield first, later[following][1]


def _context(texts: list[str]) -> list[str]:
    characters = 0
    for count, text in enumerate(texts):
        characters += len(text)
        if characters > _CONTEXT_CHARACTERS:
            return texts[:count]
    return texts


def link(document: Document, base_url: str, start_s: float) -> str:
    """An address that opens the video at a time: the publisher's own where it takes one, and otherwise our copy."""
    own_copy = f"{base_url}/v1/videos/{document.id}/media#t={start_s:.2f}"
    if document.private_address:
        return own_copy
    page = (document.page_url or "").partition("#")[0]
    host = f".{urlsplit(page).hostname}"
    joiner = "&" if "?" in page else "?"
    if page and (document.source_kind == "youtube" or host.endswith((".youtube.com", ".youtu.be"))):
        return f"{page}{joiner}t={int(start_s)}s"
    if page and document.source_kind == "peertube":
        return f"{page}{joiner}start={int(start_s)}s"
    if host.endswith(".vimeo.com"):
        return f"{page}#t={int(start_s)}s"
    if document.media_url and document.direct:
        return f"{document.media_url.partition('#')[0]}#t={start_s:.2f}"
    return own_copy
