"""Which videos an alert is about: one definition for its webhook, its feed and its preview."""

from app.models import clock
from app.models.messages import Alert
from app.search.document import Document
from app.search.dsl import Json, compile_query
from app.search.filters import SHOWN, FilterValues, time_ago
from app.search.query import parse_saved
from app.search.reader import UNUSED, IndexReader, documents_in
from app.search.tree import Query, tracks_in

_AGE_MS = "doc['finished_at'].value.toInstant().toEpochMilli() - doc['date'].value.toInstant().toEpochMilli()"


def alert_query(query: Query, values: FilterValues) -> Json:
    """A time such as 24h is counted back from when each video was finished."""
    clauses = []
    for name, comparison in (("since", "<="), ("until", ">")):
        if (ago := time_ago(getattr(values, name) or "")) is not None:
            source = f"doc['finished_at'].size() > 0 && doc['date'].size() > 0 && {_AGE_MS} {comparison} params.ms"
            clauses.append({"script": {"script": {"source": source, "params": {"ms": ago.total_seconds() * 1000}}}})
            values = values.model_copy(update={name: None})
    clauses += [compile_query(query), *values.at(clock.now()).narrowing()]
    return {"bool": {"filter": clauses, "must_not": {"term": {"back_catalogue": True}}}}


def query_of(alert: Alert) -> Json:
    return alert_query(parse_saved(alert.query), FilterValues.model_validate(alert.filters))


def tracks_of(alert: Alert) -> set[str]:
    return tracks_in(parse_saved(alert.query))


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
