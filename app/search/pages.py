"""One page of a search."""

from dataclasses import dataclass

from opensearchpy import NotFoundError

from app.errors import RefusedError
from app.search.cursors import MOST_LISTED, Cursor
from app.search.index.document import Document
from app.search.query.dsl import Json
from app.search.query.filters import SHOWN, Filters
from app.search.query.tree import Query
from app.search.reader import SNAPSHOT_LIFE, SORTS, SPEECH, TERMS, UNUSED, IndexReader, documents_in, matching_query

MAX_COPIES = 20
FACET_SIZE, MAX_FACET_SIZE = 10, 200
FACETS = {
    "language": "languages",
    "source": "source",
    "source_kind": "source_kind",
    "channel": "channel",
    "tag": "tags",
}
# These are narrowed by a query, and not by a filter.
QUERIED_FACETS = {"meta": "metadata_pairs", "label": "tracks.labels", "entity": "tracks.entities"}
NAME_FORMS = "entity_forms"  # No facet. It says how each name is written.
Facets = dict[str, list[tuple[str, int]]]
Copies = dict[str, tuple[int, list[Document]]]  # By the original's ID: how many of its copies match, and some of them.


@dataclass(frozen=True)
class Page:
    total: int
    documents: list[Document]
    next_cursor: Cursor | None
    facets: Facets
    copies: Copies


def search_body(query: Query, filters: Filters, cursor: Cursor, limit: int, facet_size: int = FACET_SIZE) -> Json:
    """One hit more than `limit` shows whether there is a next page. Facets come with the first."""
    matching = matching_query(query, filters)
    body: Json = {"query": matching, "size": limit + 1, "sort": SORTS[cursor.sort], "_source": UNUSED}
    if cursor.shown:
        matching["bool"]["must_not"] = {"ids": {"values": cursor.shown}}
    if cursor.snapshot:
        body["pit"] = {"id": cursor.snapshot, "keep_alive": SNAPSHOT_LIFE}
    if cursor.after:
        key, video_id = cursor.after
        body["search_after"] = [key if cursor.sort == "relevance" else int(key), video_id]
    if not cursor.shown and not cursor.after:
        fields = FACETS | QUERIED_FACETS
        body["aggs"] = {name: {"terms": {"field": field, "size": facet_size}} for name, field in fields.items()}
        body["aggs"][NAME_FORMS] = {"terms": {"field": f"tracks.{NAME_FORMS}", "size": 5 * facet_size}}
    return body | {"track_total_hits": True}


async def page_of(
    index: IndexReader,
    query: Query,
    filters: Filters,
    cursor: Cursor,
    limit: int,
    *,
    collapse: bool,
    facet_size: int = FACET_SIZE,
) -> Page:
    if len(cursor.shown) >= MOST_LISTED and not cursor.snapshot:
        cursor = cursor.model_copy(update={"snapshot": await index.open_snapshot()})
    body = search_body(query, filters, cursor, limit, facet_size)
    try:
        # By each shard's own statistics, a good match in a new, small index would rank below a poor one elsewhere.
        reply = await index.ask(body, whole_index_scores=cursor.sort == "relevance")
    except NotFoundError:
        detail = f"The cursor has ended, or was left for more than {SNAPSHOT_LIFE}. Search again."
        raise RefusedError("invalid", detail) from None
    hits = reply["hits"]["hits"]
    documents = documents_in(reply)[:limit]
    if cursor.snapshot:
        if len(hits) <= limit:
            await index.close_snapshot(cursor.snapshot)
        still_shown = await index.passing([document.id for document in documents], [SHOWN])
        documents = [document for document in documents if document.id in still_shown]
    copies: Copies = {}
    if collapse and documents:
        documents, copies = await _collapsed(index, matching_query(query, filters), documents)
    return Page(
        reply["hits"]["total"]["value"] + len(cursor.shown),
        documents,
        _after(cursor, hits[:limit]) if len(hits) > limit > 0 else None,
        facets_in(reply),
        copies,
    )


def facets_in(reply: Json) -> Facets:
    counted = {name: found["buckets"] for name, found in reply.get("aggregations", {}).items()}
    return {name: [(bucket["key"], bucket["doc_count"]) for bucket in buckets] for name, buckets in counted.items()}


def _after(cursor: Cursor, hits: list[Json]) -> Cursor:
    if cursor.sort == "relevance" and not cursor.snapshot:
        return cursor.model_copy(update={"shown": [*cursor.shown, *(hit["_id"] for hit in hits)]})
    return cursor.model_copy(update={"after": tuple(hits[-1]["sort"])})


async def _collapsed(index: IndexReader, matching: Json, documents: list[Document]) -> tuple[list[Document], Copies]:
    """A copy is listed under its original if that matches too, on whichever page the original falls."""
    originals = sorted({document.copy_of for document in documents if document.copy_of})
    copies_here = {"terms": {"copy_of": [document.id for document in documents]}}
    related = {"bool": {"should": [{"ids": {"values": originals}}, copies_here]}}
    if not originals and not (await index.ask({"query": related, "size": 0}))["hits"]["total"]["value"]:
        return documents, {}  # As is usual, and that spares OpenSearch the query's work a second time.
    some = {"top_hits": {"size": MAX_COPIES, "sort": ["date", "id"], "_source": {"excludes": [*SPEECH, *TERMS]}}}
    aggs = {
        "originals": {"terms": {"field": "id", "include": originals, "size": len(documents)}},
        "copies": {"terms": {"field": "copy_of", "size": 2 * len(documents)}, "aggs": {"some": some}},
    }
    reply = await index.ask({"query": {"bool": {"filter": [related, matching]}}, "size": 0, "aggs": aggs})
    found = reply["aggregations"]
    shown_elsewhere = {bucket["key"] for bucket in found["originals"]["buckets"]} & set(originals)
    copies = {
        bucket["key"]: (bucket["doc_count"], documents_in(bucket["some"])) for bucket in found["copies"]["buckets"]
    }
    return [document for document in documents if document.copy_of not in shown_elsewhere], copies
