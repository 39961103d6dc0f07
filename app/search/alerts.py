"""Which videos an alert is about. Its feed asks the index, and its webhook asks the same of one video."""

import operator
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, lru_cache
from typing import Any

from app.models import clock
from app.models.messages import Alert
from app.models.tracks import kind_of
from app.search.answers.moments import Moments, spans_by
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query import tree
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import ANNOTATED, SHOWN, FilterValues, time_ago
from app.search.query.match import OneOf, spans_of
from app.search.query.parser import parse_saved
from app.search.query.tokens import places_of, speaker_token
from app.search.reader import UNUSED, IndexReader, documents_in
from app.text.analysis import DEFAULT_LANGUAGE

_AGE_MS = "doc['finished_at'].value.toInstant().toEpochMilli() - doc['date'].value.toInstant().toEpochMilli()"
_SIDES = {"gte": operator.ge, "lte": operator.le, "lt": operator.lt}
_TEXTS = ("title", "description", "channel")


@dataclass(frozen=True)
class SavedQuery:
    query: tree.Query
    tracks: set[str]
    excluded_tracks: set[str]
    anchors: frozenset[str] | None  # If there are any, a video must have one of these tokens to match.


@lru_cache(maxsize=2048)
def saved_query(text: str) -> SavedQuery:
    query = parse_saved(text)
    rules = list(tree.rules_in(query))
    exact = [rule for rule in rules if isinstance(rule, OneOf)]
    leaves = tree.leaves_in(query)
    asks_for_words = not any(is_excluded or isinstance(leaf, tree.Is | tree.Speaks) for leaf, is_excluded in leaves)
    anchors = frozenset(token for rule in exact for token in (*rule.forms, *rule.lesser))
    has_anchors = anchors and asks_for_words and len(exact) == len(rules)
    excluded = tree.tracks_in(query, only_excluded=True)
    return SavedQuery(query, tree.tracks_in(query), excluded, anchors if has_anchors else None)


def _ruled_out(saved: SavedQuery, stages_off: Collection[str]) -> list[Json]:
    """An exclusion is true of any video that lacks the track, so it waits for the annotator."""
    clauses: list[Json] = [{"term": {"back_catalogue": True}}]
    for name in saved.excluded_tracks - set(stages_off):
        if annotates := kind_of(name).annotates:
            may_get_it = {"bool": {"should": [ANNOTATED[annotates], {"term": {"state": "processing"}}]}}
            clauses.append({"bool": {"filter": [may_get_it], "must_not": [{"term": {"tracks.name": name}}]}})
    return clauses


def alert_query(text: str, query: tree.Query, values: FilterValues, stages_off: Collection[str]) -> Json:
    """A time such as 24h is counted back from when each video was finished. `query` is the text's, resolved."""
    saved, clauses = saved_query(text), []
    for name, comparison in (("since", "<="), ("until", ">")):
        if (ago := time_ago(getattr(values, name) or "")) is not None:
            source = f"doc['finished_at'].size() > 0 && doc['date'].size() > 0 && {_AGE_MS} {comparison} params.ms"
            clauses.append({"script": {"script": {"source": source, "params": {"ms": ago.total_seconds() * 1000}}}})
            values = values.model_copy(update={name: None})
    clauses += [compile_query(query), *values.at(clock.now()).narrowing()]
    return {"bool": {"filter": clauses, "must_not": _ruled_out(saved, stages_off)}}


async def latest_matches(
    index: IndexReader, matching: Json, since_ms: int, limit: int, *, by_tracks: bool = False
) -> tuple[int, list[Document]]:
    """How many have been finished since then, or `by_tracks` have had one arrive; and the last of them."""
    times = ["finished_at", *(["tracks.at"] if by_tracks else [])]
    recent = {"bool": {"should": [{"range": {field: {"gte": since_ms}}} for field in times]}}
    scope = {"bool": {"filter": [SHOWN, recent, matching]}}
    body = {"query": scope, "size": limit, "sort": [{"finished_at": "desc"}], "_source": UNUSED}
    reply = await index.ask(body | {"track_total_hits": True})
    return reply["hits"]["total"]["value"], documents_in(reply)


class Matcher:
    """Matches one video, by the patterns that find its moments. So no limit of the index's applies."""

    def __init__(self, document: Document, stages_off: Collection[str] = ()) -> None:
        self.document = document
        self.speech = Speech(document)
        self._stages_off = stages_off
        self._places = {name: places_of(getattr(document, f"{name}_terms")) for name in _TEXTS}

    @cached_property
    def _vocabulary(self) -> set[str]:
        in_tracks = (track.places for track in self.speech.tracks.values())
        return set(self.speech.places).union(*self._places.values(), *in_tracks)

    def is_about(self, alert: Alert) -> bool:
        saved = saved_query(alert.query)
        if saved.anchors and saved.anchors.isdisjoint(self._vocabulary):
            return False
        filters = FilterValues.model_validate(alert.filters).at(self.document.finished_at or clock.now())
        allowed = {"bool": {"filter": filters.narrowing(), "must_not": _ruled_out(saved, self._stages_off)}}
        return self._passes(allowed) and self._matches(saved.query)

    def _matches(self, query: tree.Query) -> bool:
        match query:
            case tree.All(parts):
                return all(map(self._matches, parts))
            case tree.AnyOf(parts):
                return any(map(self._matches, parts))
            case tree.Not(part):
                return not self._matches(part)
            case tree.Sounds(exact, alike):
                return self._matches(exact) or self._matches(alike)
            case tree.Readings():
                return self._matches(query.in_language(self.document.language or DEFAULT_LANGUAGE))
            case tree.During():
                return len(Moments(query, self.document, "", self.speech)) > 0
            case tree.Is(field, value):
                return self._passes({"term": {field: value}})
            case tree.Speaks(names):
                return any(name in speaker_token(speaker) for name in names for _, speaker in self.document.turns)
        for places in (self._places[field] for field in query.fields if field in _TEXTS):
            if spans_by(query, lambda pattern: sorted(spans_of(pattern, places))):  # noqa: B023
                return True
        return len(Moments(query, self.document, "", self.speech)) > 0

    def _passes(self, clause: Json) -> bool:
        """Of the few kinds of clause that filters are made of."""
        ((kind, body),) = clause.items()
        if kind == "bool":
            has_one = "should" not in body or any(map(self._passes, body["should"]))
            is_ruled_out = any(map(self._passes, body.get("must_not", ())))
            return has_one and not is_ruled_out and all(map(self._passes, body.get("filter", ())))
        ((field, wanted),) = body.items()
        if kind == "range":
            ((side, limit),) = wanted.items()
            return any(_SIDES[side](value, limit) for value in self._values(field))
        return (wanted.lower() if field == "tags" else wanted) in self._values(field)

    def _values(self, field: str) -> list[Any]:
        if field == "tracks.name":
            return list(self.speech.tracks)
        value = getattr(self.document, field)
        if isinstance(value, list):
            return [one.lower() for one in value]
        return [] if value is None else [clock.to_ms(value) if isinstance(value, datetime) else value]
