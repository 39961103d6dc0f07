"""Every video, whatever its state, a page at a time in either direction."""

from dataclasses import dataclass, replace
from typing import Annotated, Literal

from pydantic import Field

from app.search.cursors import Id, Number, Place
from app.search.index.document import Document
from app.search.pages import FACETS, Facets, facets_in
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import Filters
from app.search.query.tree import EVERYTHING, Query
from app.search.reader import SPEECH, UNUSED, IndexReader, documents_in

Sort = Literal["added", "recency", "title", "channel", "duration", "state"]
Order = Literal["asc", "desc"]
# The field, its type, and what stands in for it in a video that lacks it.
_SORTS: dict[Sort, tuple[str, str, int | str]] = {
    "added": ("accepted_at", "date", 0),
    "recency": ("date", "date", 0),
    "duration": ("duration_s", "double", 0),
    "title": ("title", "keyword", ""),
    "channel": ("channel", "keyword", ""),
    "state": ("state", "keyword", ""),
}
_WITHDRAWN = {"exists": {"field": "withdrawn_at"}}
_VALUES_A_FACET = 100
_FACETS = FACETS | {"model": "model", "processing_version": "recipe"}


class LibraryCursor(Place):
    sort: Sort
    order: Order
    beyond: tuple[Number | Annotated[str, Field(max_length=2000)], Id] | None = None
    backwards: bool = False

    def fits(self) -> bool:
        return self.beyond is None or isinstance(self.beyond[0], str) == (_SORTS[self.sort][1] == "keyword")


@dataclass(frozen=True)
class LibraryPage:
    total: int
    documents: list[Document]
    next_cursor: LibraryCursor | None
    previous_cursor: LibraryCursor | None
    facets: Facets


def usual_order(sort: Sort) -> Order:
    return "asc" if _SORTS[sort][1] == "keyword" else "desc"


def library_query(query: Query, filters: Filters, stage: str | None) -> Json:
    """A withdrawn video is listed, but nothing finds it by its words."""
    state = filters.values.state
    clauses = [{"exists": {"field": "date"}}, compile_query(query)]
    if state == "withdrawn":
        filters = replace(filters, values=filters.values.model_copy(update={"state": None}))
        clauses.append(_WITHDRAWN)
    if stage:
        clauses.append({"term": {"stage": stage}})
    hides_withdrawn = query != EVERYTHING or (state and state != "withdrawn")
    return {"bool": {"filter": clauses + filters.narrowing(), "must_not": [_WITHDRAWN] if hides_withdrawn else []}}


async def removed_ids(index: IndexReader, after: str | None, limit: int) -> list[str]:
    body: Json = {"query": {"term": {"state": "removed"}}, "size": limit, "sort": ["id"], "_source": False}
    reply = await index.ask(body | ({"search_after": [after]} if after else {}))
    return [hit["_id"] for hit in reply["hits"]["hits"]]


async def library_page(index: IndexReader, matching: Json, cursor: LibraryCursor, limit: int) -> LibraryPage:
    field, kind, missing = _SORTS[cursor.sort]
    order = "asc" if (cursor.order == "asc") != cursor.backwards else "desc"
    body: Json = {
        "query": matching,
        "size": limit + 1,
        "sort": [{field: {"order": order, "missing": missing, "unmapped_type": kind}}, {"id": order}],
        "_source": {"excludes": UNUSED["excludes"] + SPEECH},
        "track_total_hits": True,
        "aggs": {name: {"terms": {"field": field, "size": _VALUES_A_FACET}} for name, field in _FACETS.items()},
    }
    if cursor.beyond:
        key, video_id = cursor.beyond
        body["search_after"] = [int(key) if kind == "date" else key, video_id]
    reply = await index.ask(body)
    hits, documents = reply["hits"]["hits"], documents_in(reply)[:limit]

    def from_hit(hit: Json, *, backwards: bool) -> LibraryCursor:
        return cursor.model_copy(update={"beyond": tuple(hit["sort"]), "backwards": backwards})

    onward = from_hit(hits[limit - 1], backwards=cursor.backwards) if len(hits) > limit else None
    back = from_hit(hits[0], backwards=not cursor.backwards) if hits and cursor.beyond else None
    total = reply["hits"]["total"]["value"]
    if cursor.backwards:
        return LibraryPage(total, documents[::-1], back, onward, facets_in(reply))
    return LibraryPage(total, documents, onward, back, facets_in(reply))
