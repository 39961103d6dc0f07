"""Builds a new index from the topics and swaps the alias. Search uses the old index until then.

Merges commute, so reading beside the live index stage, and reading some records twice, does no harm.
"""

import asyncio
from typing import cast

from opensearchpy import AsyncOpenSearch
from pydantic import BaseModel

from app.adapters.cluster import Follower, Partition, Stored, in_batches
from app.adapters.opensearch import connect, outages
from app.errors import PermanentError
from app.operations.indexing import Indexer, letter_index
from app.operations.store import Report, StoppedError
from app.runtime.logs import log
from app.runtime.services import Services
from app.search.filters import SHOWN
from app.search.mapping import put_merge_script
from app.search.parts import ONLY_PROGRESS, Indexed
from app.search.periods import Periods, alias_of_set, building_alias, delete_unused, new_set_name, swap_in

_CAUGHT_UP = 100
_MOST_PASSES = 20


class Rebuilt(BaseModel):
    index: str = ""
    records: int = 0
    skipped: int = 0
    videos: int = 0


class Checkpoint(BaseModel):
    built: Rebuilt = Rebuilt()
    positions: list[tuple[Partition, int]] = []


async def reindex(services: Services, _: object, checkpoint: Checkpoint, report: Report) -> Rebuilt:
    await services.catalog.format.require_current()
    async with connect(services.settings.opensearch) as client:
        with outages():
            try:
                return await _Rebuild(services, client, checkpoint, report).run()
            except StoppedError as stop:
                if stop.cancelled:
                    await delete_unused(client, services.names.index, checkpoint.built.index)
                raise


class _Rebuild:
    def __init__(self, services: Services, client: AsyncOpenSearch, checkpoint: Checkpoint, report: Report) -> None:
        self._services = services
        self._client = client
        self._checkpoint = checkpoint
        self._report = report
        self._alias = services.names.index
        # Failed videos, removals and videos on their way are not in videos.enriched, so it reads what the stage does.
        self._kinds = services.names.input_kinds("index")

    async def run(self) -> Rebuilt:
        client, alias = self._client, self._alias
        await put_merge_script(client)
        await letter_index(self._services, client).create()
        is_replacing = await client.indices.exists_alias(name=alias)
        target = await self._resume_or_begin()
        built = self._checkpoint.built
        if target != alias:
            for _ in range(_MOST_PASSES):
                if await self._catch_up(target) <= _CAUGHT_UP:
                    break
            await self._report(built.records, built.records, now=True)  # The last chance to cancel.
            await self._catch_up(target)
            await swap_in(client, built.index, alias)
        await self._catch_up(alias)
        if is_replacing:
            await asyncio.sleep(1)  # For searches that began on the old indexes.
        await delete_unused(client, alias, built.index)
        built.videos = (await client.count(index=alias, body={"query": SHOWN}))["count"]
        return built

    async def _resume_or_begin(self) -> str:
        """Returns the alias to write to."""
        checkpoint = self._checkpoint
        if checkpoint.built.index and (target := await alias_of_set(self._client, self._alias, checkpoint.built.index)):
            return target
        name = new_set_name(self._alias)
        checkpoint.built, checkpoint.positions = Rebuilt(index=name), []
        await self._report(0, None, now=True)
        await Periods(self._client, building_alias(name), self._services.settings.opensearch).begin(name)
        return building_alias(name)

    async def _catch_up(self, target: str) -> int:
        """Returns how many records were new."""
        cluster, built = self._services.cluster, self._checkpoint.built
        indexer = Indexer(self._services, self._client, target)
        follower = Follower(cluster, self._kinds, self._checkpoint.positions)
        before = built.records
        total = before + await asyncio.to_thread(follower.unread)
        async for batch in in_batches(follower.news(), 1000):
            records = [record for record in batch if record.value is not None]
            await asyncio.gather(*(self._add(indexer, record) for record in records))
            built.records += len(records)
            self._checkpoint.positions = list(follower.positions.items())
            if target != self._alias:  # Once it is in use, it must be finished.
                await self._report(built.records, max(total, built.records))
        self._checkpoint.positions = list(follower.positions.items())
        await self._client.indices.refresh(index=target)
        return built.records - before

    async def _add(self, indexer: Indexer, record: Stored) -> None:
        kind = self._kinds[record.partition.topic]
        try:
            message = await self._services.codec.decode(kind, record.value or b"", skim=kind in ONLY_PROGRESS)
            await indexer.write(cast(Indexed, message), record.timestamp_ms)
        except PermanentError as error:
            self._checkpoint.built.skipped += 1
            log.warning("left out of the new index", record=f"{record.partition}@{record.offset}", detail=error.detail)
