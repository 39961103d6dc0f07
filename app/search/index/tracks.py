"""Tracks as the index holds them. All share one field, so each token starts with its track's name."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from app.models.messages import TrackSpan
from app.models.tracks import kind_of
from app.search.index.document import StoredTrack
from app.search.query import tokens
from app.search.query.match import Either, Fuzzy, InOrder, OneOf, Pattern, Prefix
from app.search.query.syntax import unquoted
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.entities import key_of
from app.text.scripts import plain_terms

FIELD = "tracks.terms"
MAX_LABEL, _MOST_LABELS, _MOST_NAMES = 40, 50, 1000
_WHOLE = "|||||"  # Before a span's whole text. No fuzzy word is near it.
_BETWEEN_SPANS = "|"  # No phrase is found across it.


def terms_of(name: str, spans: Sequence[TrackSpan]) -> str:
    stacks = []
    for span in spans:
        own = tokens.tokens_of(analyse(span.text.split(), DEFAULT_LANGUAGE), DEFAULT_LANGUAGE)
        if whole := whole_token(name, span.text):
            own = [[*own[0], whole], *own[1:]] if own else []
        stacks += [*([f"{name}:{token}" for token in stack] for stack in own), [_BETWEEN_SPANS]]
    return tokens.as_text(stacks)


def whole_token(name: str, text: str) -> str | None:
    """What finds a name or a label as a whole, so that `negative` is not `very negative`."""
    holds = kind_of(name).holds
    if holds == "names":
        return _WHOLE + key_of(text)
    is_a_label = holds == "labels" and len(text) <= MAX_LABEL and plain_terms(text)
    return _WHOLE + "_".join(unquoted(text).casefold().split()) if is_a_label else None


def facets_of(name: str, spans: Sequence[TrackSpan]) -> dict[str, list[str]]:
    """A track with many different texts is prose, and not labels."""
    if kind_of(name).holds == "names":
        return _name_facets(spans)
    labels = {" ".join(span.text.casefold().split()) for span in spans if whole_token(name, span.text)}
    return {"labels": sorted(f"{name}:{label}" for label in labels)} if 0 < len(labels) <= _MOST_LABELS else {}


def _name_facets(spans: Sequence[TrackSpan]) -> dict[str, list[str]]:
    keys = [key_of(span.text) for span in spans]
    counts = dict(Counter(filter(None, keys)).most_common(_MOST_NAMES))
    shown = {key: (span.kind or "", " ".join(span.text.split())[:100]) for key, span in zip(keys, spans, strict=True)}
    forms = {key: "\t".join([shown[key][0], key, shown[key][1]]) for key in counts}
    return {
        "entities": list(counts),
        "entity_forms": list(forms.values()),
        "entity_mentions": [f"{counts[key]:05}\t{form}" for key, form in forms.items()],
    }


def in_track(name: str, pattern: Pattern) -> Pattern:
    start = f"{name}:"
    match pattern:
        case InOrder(parts):
            return InOrder(tuple(in_track(name, part) for part in parts))
        case Either(options):
            return Either(tuple(in_track(name, option) for option in options))
        case OneOf(forms, lesser):
            return OneOf(tuple(start + form for form in forms), tuple(start + token for token in lesser))
        case Prefix():
            return Prefix(start + pattern.start)
        case Fuzzy():
            return replace(pattern, term=start + pattern.term, fixed=len(start) + pattern.fixed)


class TrackText:
    def __init__(self, track: StoredTrack) -> None:
        self.track = track

    @cached_property
    def places(self) -> dict[str, list[int]]:
        """The positions of each token, without the track's name."""
        start = f"{self.track.name}:"
        return {token.removeprefix(start): places for token, places in tokens.places_of(self.track.terms).items()}

    def span_at(self, place: int) -> int:
        return bisect_left(self.places[_BETWEEN_SPANS], place)

    def quoted(self, first: int, last: int) -> tuple[str, str, str]:
        """The text of the span at `first`: before those positions, at them, and after them."""
        number, ends = self.span_at(first), self.places[_BETWEEN_SPANS]
        start = ends[number - 1] + 1 if number else 0
        words = self.track.spans[number][2].split()
        analysis = analyse(words, DEFAULT_LANGUAGE)
        terms = [*analysis.terms, *analysis.fillers][first - start : last + 1 - start]
        least, most = min(term.first for term in terms), max(term.last for term in terms) + 1
        before, after = "".join(f"{word} " for word in words[:least]), "".join(f" {word}" for word in words[most:])
        return before, " ".join(words[least:most]), after
