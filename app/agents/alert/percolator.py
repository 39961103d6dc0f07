"""Which alerts a video matches. The percolator's index is only a copy of the alerts topic, and is kept in step here."""

import asyncio
from contextlib import suppress

from opensearchpy import AsyncOpenSearch, NotFoundError

from app.adapters.opensearch import create_index, outage, outages
from app.models.clock import to_ms
from app.models.messages import Alert
from app.search.alerts import query_of
from app.search.document import ANALYSIS, PROPERTIES
from app.search.dsl import Json
from app.search.mapping import INDEX_FORMAT

_MAPPINGS = {"dynamic": False, "properties": PROPERTIES | {"query": {"type": "percolator"}}}


class Percolator:
    def __init__(self, client: AsyncOpenSearch, prefix: str) -> None:
        self._client = client
        self._index = f"{prefix}saidwhen-alerts-{INDEX_FORMAT}"
        self._stored: set[str] = set()
        self._storing = asyncio.Lock()

    async def matching(self, alerts: dict[str, Alert], source: Json) -> list[Alert]:
        by_name = {_name_of(alert): alert for alert in alerts.values()}
        searchable = {name: value for name, value in source.items() if name in PROPERTIES}
        body = {"query": {"percolate": {"field": "query", "document": searchable}}, "size": 10_000, "_source": False}
        with outages():
            await self._store(by_name)
            try:
                reply = await self._client.search(index=self._index, body=body)
            except NotFoundError:
                self._stored.clear()
                raise outage("the index of alerts was deleted, and is being made again") from None
        if reply["_shards"]["failed"] or reply["timed_out"]:
            raise outage("the index of alerts did not answer in full")
        return [by_name[hit["_id"]] for hit in reply["hits"]["hits"] if hit["_id"] in by_name]

    async def _store(self, by_name: dict[str, Alert]) -> None:
        async with self._storing:
            if new := by_name.keys() - self._stored:
                body = {"settings": {"analysis": ANALYSIS}, "mappings": _MAPPINGS}
                await create_index(self._client, self._index, body)
                for name in new:
                    await self._client.index(index=self._index, id=name, body={"query": query_of(by_name[name])})
                await self._client.indices.refresh(index=self._index)
                self._stored |= new

    async def forget_all_but(self, alerts: dict[str, Alert]) -> None:
        async with self._storing:
            for name in self._stored - set(map(_name_of, alerts.values())):
                with outages(), suppress(NotFoundError):
                    await self._client.delete(index=self._index, id=name)
                self._stored.discard(name)


def _name_of(alert: Alert) -> str:
    """Each version has its own, so a worker that has yet to hear of an edit cannot undo it."""
    return f"{alert.id}-{to_ms(alert.changed_at or alert.created_at)}"
