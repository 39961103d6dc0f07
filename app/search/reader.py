"""Reads the index. Only an export holds anything on the server between requests."""

import asyncio
import base64
import json
import math
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from opensearchpy import AsyncOpenSearch, TransportError

from app.adapters.opensearch import outage, outages
from app.errors import DependencyDownError
from app.search.document import Document
from app.search.dsl import Json, compile_query
from app.search.filters import SHOWN, Filters
from app.search.query import Query, QueryError

Sort = Literal["relevance", "recency"]

_SORTS: dict[Sort, list[Json]] = {
    "relevance": [{"_score": "desc"}, {"id": "asc"}],
    "recency": [{"date": "desc"}, {"id": "asc"}],
}
_FACETS = {"language": "languages", "source": "source", "source_kind": "source_kind", "channel": "channel"}
_UNUSED = {"excludes": ["versions", "title_terms", "description_terms", "channel_terms"]}
_TOO_BROAD = ("too_many_clauses", "too_many_nested_clauses", "too many terms", "too_complex")
_SPEECH = ["said_terms", "words", "times"]
_EXPORT_PAGE = 100
MAX_COPIES = 20


@dataclass(frozen=True)
class Page:
    total: int
    documents: list[Document]
    next_cursor: str | None
    facets: dict[str, list[tuple[str, int]]]
    # By the original's ID: how many of its copies match, and some of them.
    copies: dict[str, tuple[int, list[Document]]]


@dataclass(frozen=True)
class Unfinished:
    from_people: int  # Uploads and submitted addresses.
    held: int


class IndexReader:
    def __init__(self, client: AsyncOpenSearch, alias: str) -> None:
        self._client = client
        self._alias = alias
        self._closing: set[asyncio.Task[None]] = set()

    async def get(self, video_id: str, *, with_speech: bool = False) -> Document | None:
        """The document as a search would see it now, so that `done` never runs ahead of being searchable."""
        unwanted = _UNUSED["excludes"] + ([] if with_speech else _SPEECH)
        body = {"query": {"ids": {"values": [video_id]}}, "_source": {"excludes": unwanted}}
        return next(iter(_documents(await self._ask(body))), None)

    async def refresh(self) -> None:
        with outages():
            await self._client.indices.refresh(index=self._alias)

    async def unfinished(self, held_cause: str) -> Unfinished:
        under_way = {"terms": {"state": ["queued", "processing", "retrying"]}}
        kinds = {"from_people": {"terms": {"source_kind": ["upload", "url"]}}, "held": {"term": {"cause": held_cause}}}
        body = {
            "query": {"bool": {"filter": [SHOWN, under_way]}},
            "size": 0,
            "aggs": {name: {"filter": kind} for name, kind in kinds.items()},
        }
        counted = (await self._ask(body))["aggregations"]
        return Unfinished(counted["from_people"]["doc_count"], counted["held"]["doc_count"])

    async def indexed(self, video_ids: list[str]) -> set[str]:
        return set(await self._ids({"ids": {"values": video_ids}}))

    async def withdrawn_before(self, time_ms: int) -> list[str]:
        return await self._ids({"range": {"withdrawn_at": {"lt": time_ms}}})

    async def _ids(self, query: Json) -> list[str]:
        """Of up to 10,000."""
        reply = await self._ask({"query": query, "size": 10_000, "_source": False, "track_total_hits": False})
        return [hit["_id"] for hit in reply["hits"]["hits"]]

    async def search(
        self,
        query: Query,
        filters: Filters,
        sort: Sort,
        limit: int,
        cursor: str | None,
        *,
        facets: bool,
        collapse: bool,
    ) -> Page:
        body = search_body(query, filters, sort, limit, cursor, facets=facets)
        # By each shard's own statistics, a good match in a new, small index would rank below a poor one elsewhere.
        reply = await self._ask(body, "dfs_query_then_fetch" if sort == "relevance" else "query_then_fetch")
        hits = reply["hits"]["hits"]
        documents = _documents(reply)[:limit]
        copies: dict[str, tuple[int, list[Document]]] = {}
        if collapse and documents:
            documents, copies = await self._collapse(body["query"], documents)
        counted = {name: found["buckets"] for name, found in reply.get("aggregations", {}).items()}
        return Page(
            reply["hits"]["total"]["value"],
            documents,
            _to_cursor(hits[limit - 1]["sort"], sort) if len(hits) > limit else None,
            {name: [(bucket["key"], bucket["doc_count"]) for bucket in buckets] for name, buckets in counted.items()},
            copies,
        )

    async def _collapse(
        self, matching: Json, documents: list[Document]
    ) -> tuple[list[Document], dict[str, tuple[int, list[Document]]]]:
        """A copy is listed under its original if that matches too, on whichever page the original falls."""
        originals = sorted({document.copy_of for document in documents if document.copy_of})
        copies_here = {"terms": {"copy_of": [document.id for document in documents]}}
        related = {"bool": {"should": [{"ids": {"values": originals}}, copies_here]}}
        some = {
            "top_hits": {
                "size": MAX_COPIES,
                "sort": ["date", "id"],
                "_source": {"excludes": _SPEECH},
            }
        }
        reply = await self._ask(
            {
                "query": {"bool": {"filter": [related, matching]}},
                "size": 0,
                "aggs": {
                    "originals": {"terms": {"field": "id", "include": originals, "size": len(documents)}},
                    "copies": {"terms": {"field": "copy_of", "size": 2 * len(documents)}, "aggs": {"some": some}},
                },
            }
        )
        found = reply["aggregations"]
        shown_elsewhere = {bucket["key"] for bucket in found["originals"]["buckets"]} & set(originals)
        copies = {
            bucket["key"]: (bucket["doc_count"], _documents(bucket["some"])) for bucket in found["copies"]["buckets"]
        }
        return [document for document in documents if document.copy_of not in shown_elsewhere], copies

    async def latest_finished(self, query: Query, since_ms: int, limit: int) -> list[Document]:
        finished = [{"range": {"finished_at": {"gte": since_ms}}}]
        scope = {"bool": {"filter": [SHOWN, *finished, compile_query(query)]}}
        body = {"query": scope, "size": limit, "sort": [{"finished_at": "desc"}], "_source": _UNUSED}
        return _documents(await self._ask(body))

    async def date_range(self, filters: Filters) -> tuple[int, int] | None:
        body = {
            "query": {"bool": {"filter": filters.clauses()}},
            "size": 0,
            "aggs": {"dates": {"stats": {"field": "date"}}},
        }
        dates = (await self._ask(body))["aggregations"]["dates"]
        return (int(dates["min"]), int(dates["max"])) if dates["count"] else None

    async def timeline(
        self, query: Query, filters: Filters, interval: str, span_ms: tuple[int, int]
    ) -> list[tuple[int, int, int]]:
        """For each period: its start, the videos that match, and all videos."""
        histogram = {
            "field": "date",
            "calendar_interval": interval,
            "extended_bounds": dict(zip(("min", "max"), span_ms, strict=True)),
        }
        aggs = {"periods": {"date_histogram": histogram}}
        matches, everything = [
            (await self._ask({"query": scope, "size": 0, "aggs": aggs}))["aggregations"]["periods"]["buckets"]
            for scope in (matching_query(query, filters), {"bool": {"filter": filters.clauses()}})
        ]
        counts = {bucket["key"]: bucket["doc_count"] for bucket in matches}
        return [(bucket["key"], counts.get(bucket["key"], 0), bucket["doc_count"]) for bucket in everything]

    async def export(self, query: Query, filters: Filters) -> AsyncGenerator[list[Document]]:
        """Every match as of one moment, newest first. The first page may be empty."""
        with outages():
            point = (await self._client.create_pit(index=self._alias, params={"keep_alive": "5m"}))["pit_id"]
        body: Json = {
            "query": matching_query(query, filters),
            "size": _EXPORT_PAGE,
            "sort": _SORTS["recency"],
            "track_total_hits": False,
            "_source": _UNUSED,
            "pit": {"id": point, "keep_alive": "5m"},
        }
        try:
            while True:
                reply = await self._ask(body)
                hits = reply["hits"]["hits"]
                yield _documents(reply)
                if len(hits) < _EXPORT_PAGE:
                    return
                body["search_after"] = hits[-1]["sort"]
        finally:  # In a task of its own, because this one is being cancelled if the client went away.
            closing = asyncio.create_task(self._close(point))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    async def _close(self, point: str) -> None:
        with suppress(DependencyDownError, TransportError), outages():
            await self._client.delete_pit(body={"pit_id": [point]})

    async def _ask(self, body: Json, search_type: str = "query_then_fetch") -> Any:
        with outages():
            try:
                index = None if "pit" in body else self._alias
                reply = await self._client.search(body=body, index=index, params={"search_type": search_type})
                failures = reply["_shards"].get("failures")
            except TransportError as error:
                if not any(sign in str(error.info) for sign in _TOO_BROAD):
                    raise
                failures = error.info
        if any(sign in str(failures) for sign in _TOO_BROAD):
            raise QueryError("The query stands for too many words. Lengthen a prefix, quote some words, or use fewer.")
        if failures or reply["timed_out"] or reply["_shards"]["successful"] < reply["_shards"]["total"]:
            raise outage("part of the index did not answer, so the result would be incomplete")
        return reply


def _documents(reply: Any) -> list[Document]:
    return [Document.model_validate(hit["_source"]) for hit in reply["hits"]["hits"]]


def search_body(query: Query, filters: Filters, sort: Sort, limit: int, cursor: str | None, *, facets: bool) -> Json:
    """One hit more than `limit` shows whether there is a next page."""
    body: Json = {"query": matching_query(query, filters), "size": limit + 1, "sort": _SORTS[sort], "_source": _UNUSED}
    if cursor:
        body["search_after"] = _from_cursor(cursor, sort)
    if facets:
        body["aggs"] = {name: {"terms": {"field": field, "size": 10}} for name, field in _FACETS.items()}
    return body | {"track_total_hits": True}


def matching_query(query: Query, filters: Filters) -> Json:
    return {"bool": {"must": compile_query(query), "filter": filters.clauses()}}


class CursorError(ValueError):
    pass


def _to_cursor(sort_key: list[Any], sort: Sort) -> str:
    return base64.urlsafe_b64encode(json.dumps([sort, *sort_key]).encode()).decode().rstrip("=")


def _from_cursor(cursor: str, sort: Sort) -> list[Any]:
    with suppress(ValueError, OverflowError):
        match json.loads(base64.urlsafe_b64decode(cursor + "==")):
            case [made_for, int() | float() as number, str() as video_id] if made_for == sort and video_id.isalnum():
                if math.isfinite(number) and 0 <= number < 1e14:
                    return [float(number) if sort == "relevance" else int(number), video_id]
    raise CursorError("The cursor is not a next_cursor from a search with this sort order.")
