"""Reads the index."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from opensearchpy import AsyncOpenSearch, TransportError

from app.adapters.opensearch import outage, outages
from app.errors import DependencyDownError
from app.search.cursors import Sort
from app.search.index import speech
from app.search.index.children import POSTINGS_SCRIPT, child_id, entries_needed
from app.search.index.document import SPEECH_PART, TRACK_FACETS, Document, track_part
from app.search.index.mapping import INDEX_FORMAT, layouts_of
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import SHOWN, Filters
from app.search.query.syntax import QueryError
from app.search.query.tree import EVERYTHING, Query, has_sounds, tracks_in

SORTS: dict[Sort, list[Json]] = {
    "relevance": [{"_score": "desc"}, {"id": "asc"}],
    "recency": [{"date": "desc"}, {"id": "asc"}],
}
TERMS = ["title_terms", "description_terms", "channel_terms", "notes_terms"]  # No answer needs these.
TERMS += ["speaker_terms", "passages", "paragraphs", *(f"tracks.{name}" for name in TRACK_FACETS)]
UNUSED = {"excludes": [*TERMS, "notes"]}
SPEECH = [*speech.FIELDS, "tracks"]
SNAPSHOT_LIFE = "10m"
# By default OpenSearch leaves out any shard that has no context to spare, and does not say so.
_WHOLE_SNAPSHOT = {"keep_alive": SNAPSHOT_LIFE, "allow_partial_pit_creation": "false"}
_TOO_BROAD = ("too_many_clauses", "too_many_nested_clauses", "maxClauseCount", "too_complex")
_EXPORT_PAGE, _COUNTED_PAGE = 100, 500
_STATISTICS_LAST_S = 5
_DOCUMENTS_A_PARAGRAPH = 3.3  # With its vectors.
_MOST_SOURCES, _MOST_KEYS = 20_000, 1000


@dataclass(frozen=True)
class Layout:
    is_outdated: bool = False  # An earlier release made the index, and analysed text in another way.
    has_vectors: bool = False


class IndexReader:
    def __init__(self, client: AsyncOpenSearch, alias: str) -> None:
        self._client = client
        self._alias = alias
        self._rarest = (-math.inf, 0.0)  # And when it was found.
        self._closing: set[asyncio.Task[None]] = set()

    async def get(self, video_id: str, *, with_speech: bool = False) -> Document | None:
        """The document as a search would see it now, so that `done` never runs ahead of being searchable."""
        return next(iter(await self.get_all([video_id], with_speech=with_speech)), None)

    async def get_all(self, video_ids: list[str], *, with_speech: bool = False) -> list[Document]:
        unwanted = UNUSED["excludes"] + ([] if with_speech else SPEECH)
        body = {"query": {"ids": {"values": video_ids}}, "size": len(video_ids), "_source": {"excludes": unwanted}}
        return documents_in(await self.ask(body))

    async def with_children(
        self,
        documents: list[Document],
        query: Query = EVERYTHING,
        *,
        entries: list[str] | None = None,
        only_to_count: bool = False,
        point: Json | None = None,
    ) -> list[Document]:
        """With their long speech and large tracks, as far as the query's moments need them."""
        parts = {SPEECH_PART, *map(track_part, tracks_in(query))}
        ids = [child_id(one.id, part) for one in documents for part in one.apart if part in parts]
        if not ids:
            return documents
        starts = entries or entries_needed(query)
        body: Json = {
            "query": {"ids": {"values": ids}},
            "size": len(ids),
            "docvalue_fields": ["id"],
            "script_fields": {"postings": {"script": {"source": POSTINGS_SCRIPT, "params": {"starts": starts}}}},
        }
        if only_to_count and len(parts) == 1 and not has_sounds(query):
            body["stored_fields"] = "_none_"
        else:
            body["_source"] = True
        whole = {document.id: document for document in documents}
        for hit in (await self.ask(body | ({"pit": point} if point else {})))["hits"]["hits"]:
            (video_id,), (postings,) = hit["fields"]["id"], hit["fields"]["postings"]
            whole[video_id] = whole[video_id].with_child(hit.get("_source", {}), postings)
        return list(whole.values())

    async def others_matching(self, query: Query, video_id: str, limit: int) -> tuple[int, list[Document]]:
        matching = matching_query(query, Filters())
        matching["bool"]["must_not"] = {"ids": {"values": [video_id]}}
        reply = await self.ask({"query": matching, "size": limit, "_source": UNUSED})
        return reply["hits"]["total"]["value"], await self.with_children(documents_in(reply))

    async def refresh(self) -> None:
        with outages():
            await self._client.indices.refresh(index=self._alias)

    async def indexed(self, video_ids: list[str]) -> set[str]:
        return set(await self._ids({"ids": {"values": video_ids}}))

    async def passing(self, video_ids: list[str], clauses: list[Json]) -> set[str]:
        return set(await self._ids({"bool": {"filter": [*clauses, {"ids": {"values": video_ids}}]}}))

    async def withdrawn_before(self, time_ms: int) -> list[str]:
        return await self._ids({"range": {"withdrawn_at": {"lt": time_ms}}})

    async def awaiting_check(self, count: int, but_not: list[str]) -> list[str]:
        """The latest of the finished videos whose words are yet to be checked against their sound."""
        pending = [SHOWN, {"term": {"state": "done"}}, {"term": {"sound_check": "pending"}}]
        query = {"bool": {"filter": pending, "must_not": {"ids": {"values": but_not}}}}
        latest_first = {"accepted_at": {"order": "desc", "unmapped_type": "date"}}  # Format 1 did not index it.
        return await self._ids(query, size=count, sort=[latest_first])

    async def _ids(self, query: Json, **options: object) -> list[str]:
        """Of up to 10,000."""
        reply = await self.ask({"query": query, "size": 10_000, "_source": False, "track_total_hits": False, **options})
        return [hit["_id"] for hit in reply["hits"]["hits"]]

    async def counts(self, kinds: dict[str, Json], within: list[Json]) -> dict[str, int]:
        """A search each, since an aggregation would try every kind on every video."""
        bodies = [
            {"query": {"bool": {"filter": [kind, *within]}}, "size": 0, "track_total_hits": True}
            for kind in kinds.values()
        ]
        replies = await asyncio.gather(*map(self.ask, bodies))
        return {name: reply["hits"]["total"]["value"] for name, reply in zip(kinds, replies, strict=True)}

    async def layout(self) -> Layout:
        layouts = await layouts_of(self._client, self._alias)
        is_outdated = any(layout.get("format") != INDEX_FORMAT for layout in layouts)
        return Layout(is_outdated, has_vectors=all(layout.get("has_vectors") for layout in layouts))

    async def rarest_score(self) -> float:
        """About what BM25 gives a word that only one paragraph has. It grows with the index."""
        if time.monotonic() - self._rarest[0] > _STATISTICS_LAST_S:
            with outages():
                about, sizes = await asyncio.gather(
                    self._client.info(), self._client.indices.stats(index=self._alias, metric="docs")
                )
            # Before its third version, which its compatibility mode calls 7, OpenSearch multiplied BM25 by 1 + k1.
            scale = 2.2 if about["version"]["number"].startswith(("2.", "7.")) else 1
            paragraphs = sizes["_all"]["primaries"]["docs"]["count"] / _DOCUMENTS_A_PARAGRAPH
            self._rarest = time.monotonic(), scale * math.log(2 + paragraphs) / 2.2
        return self._rarest[1]

    async def metadata_keys(self, matching: Json) -> list[str]:
        keys = {"terms": {"field": "metadata_keys", "size": _MOST_KEYS, "order": {"_key": "asc"}}}
        reply = await self.ask({"query": matching, "size": 0, "aggs": {"keys": keys}})
        return [bucket["key"] for bucket in reply["aggregations"]["keys"]["buckets"]]

    async def states_by_source(self) -> dict[str, dict[str, int]]:
        """How many of each source's videos are done, and how many failed."""
        states = {"terms": {"field": "state"}}
        body = {
            "query": {"bool": {"filter": [SHOWN, {"terms": {"state": ["done", "failed"]}}]}},
            "size": 0,
            "aggs": {"sources": {"terms": {"field": "source", "size": _MOST_SOURCES}, "aggs": {"states": states}}},
        }
        return {
            source["key"]: {state["key"]: state["doc_count"] for state in source["states"]["buckets"]}
            for source in (await self.ask(body))["aggregations"]["sources"]["buckets"]
        }

    async def export(
        self, query: Query, filters: Filters, *, only_to_count: bool = False
    ) -> AsyncGenerator[list[Document]]:
        """Every match as of one moment, newest first, with what its moments need. The first page may be empty."""
        point, size = await self.open_snapshot(), _COUNTED_PAGE if only_to_count else _EXPORT_PAGE
        body: Json = {
            "query": matching_query(query, filters),
            "size": size,
            "sort": SORTS["recency"],
            "track_total_hits": False,
            "_source": ["id", "date", "language", "apart", *SPEECH] if only_to_count else UNUSED,
            "pit": {"id": point, "keep_alive": SNAPSHOT_LIFE},
        }
        try:
            while True:
                reply = await self.ask(body)
                hits = reply["hits"]["hits"]
                yield await self.with_children(
                    documents_in(reply), query, only_to_count=only_to_count, point=body["pit"]
                )
                if len(hits) < size:
                    return
                body["search_after"] = hits[-1]["sort"]
        finally:  # In a task of its own, because this one is being cancelled if the client went away.
            closing = asyncio.create_task(self.close_snapshot(point))
            self._closing.add(closing)
            closing.add_done_callback(self._closing.discard)

    async def open_snapshot(self) -> str:
        with outages():
            opened = await self._client.create_pit(index=self._alias, params=_WHOLE_SNAPSHOT)
        return str(opened["pit_id"])

    async def close_snapshot(self, point: str) -> None:
        with suppress(DependencyDownError, TransportError), outages():
            await self._client.delete_pit(body={"pit_id": [point]})

    async def ask(self, body: Json, *, whole_index_scores: bool = False) -> Any:
        search_type = "dfs_query_then_fetch" if whole_index_scores else "query_then_fetch"
        with outages():
            try:
                index = None if "pit" in body else self._alias
                reply = await self._client.search(body=body, index=index, params={"search_type": search_type})
                failures = reply["_shards"].get("failures")
            except TransportError as error:
                failures = f"{error.error} {error.info}"
                if not any(sign in failures for sign in _TOO_BROAD):
                    raise
        if any(sign in str(failures) for sign in _TOO_BROAD):
            raise QueryError("The query stands for too many words. Lengthen a prefix, quote some words, or use fewer.")
        if failures or reply["timed_out"] or reply["_shards"]["successful"] < reply["_shards"]["total"]:
            why = f" ({failures[0].get('reason')!s:.300})" if failures else ""
            raise outage(f"part of the index did not answer{why}, so the result would be incomplete")
        return reply


def documents_in(reply: Any) -> list[Document]:
    return [Document.model_validate(hit["_source"]) for hit in reply["hits"]["hits"]]


def matching_query(query: Query, filters: Filters) -> Json:
    return {"bool": {"must": compile_query(query), "filter": filters.clauses()}}
