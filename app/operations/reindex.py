"""Builds a new index from the store and swaps the alias. Search uses the old index until then.

It then catches up with the index stage's topics. Merges commute, so reading some things twice does no harm.
"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import cast

from opensearchpy import AsyncOpenSearch
from pydantic import BaseModel

from app.adapters.cluster import Follower, Partition, Stored, in_batches
from app.adapters.opensearch import connect, outages
from app.errors import PermanentError, TransientError
from app.operations.indexing import Indexed, Indexer, dead_letter_index
from app.operations.store import Report, StoppedError
from app.runtime.logs import log
from app.runtime.services import Services
from app.search.index.mapping import put_merge_script
from app.search.index.periods import Periods, alias_of_set, building_alias, delete_unused, new_set_name, swap_in
from app.search.query.filters import SHOWN
from app.topology import EVENTS, LETTERS, PROGRESS, STAGES, TOPIC_OF, VIDEO_PATH, is_obsolete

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
    after: str = ""  # The last video that it has taken from the store.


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
        self._kinds = services.names.input_kinds("index")

    async def run(self) -> Rebuilt:
        client, alias = self._client, self._alias
        await put_merge_script(client)
        await dead_letter_index(self._services, client).create()
        is_replacing = await client.indices.exists_alias(name=alias)
        target = await self._resume_or_begin()
        built = self._checkpoint.built
        if target != alias:
            await self._read_store(target)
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
        checkpoint.built, checkpoint.after = Rebuilt(index=name), ""
        checkpoint.positions = await asyncio.to_thread(self._starts)
        await self._report(0, None, now=True)
        await Periods(self._client, building_alias(name), self._services.settings.opensearch).begin(name)
        return building_alias(name)

    def _starts(self) -> list[tuple[Partition, int]]:
        """Of what the store cannot say: how far each unfinished job has got, its retries, and the dead letters."""
        cluster, names = self._services.cluster, self._services.names
        starts = cluster.ends(cluster.partitions(self._kinds.keys() - {names.topic(EVENTS), names.topic(LETTERS)}))
        for stage, topic in zip(VIDEO_PATH, PROGRESS, strict=False):
            partitions = [one for one in cluster.partitions([names.topic(topic)]) if starts[one]]
            commits = cluster.commits(names.group(stage), partitions) if partitions else {}
            starts |= {partition: commits.get(partition, (0, ""))[0] for partition in partitions}
        return list(starts.items())

    async def _read_store(self, target: str) -> None:
        indexer, checkpoint = Indexer(self._services, self._client, target), self._checkpoint
        counted = await self._client.count(
            index=self._alias, body={"query": SHOWN}, params={"ignore_unavailable": "true"}
        )

        async def add(video_id: str) -> None:
            with self._skipping(video_id):
                await indexer.write_all_of(video_id, is_new=True)

        async with aclosing(self._services.catalog.records.for_each(add, checkpoint.after)) as video_ids:
            async for video_id in video_ids:
                checkpoint.after = video_id
                checkpoint.built.records += 1
                await self._report(checkpoint.built.records, max(counted["count"], checkpoint.built.records))

    @contextmanager
    def _skipping(self, what: str) -> Iterator[None]:
        try:
            yield
        except (PermanentError, TransientError) as error:
            self._checkpoint.built.skipped += 1
            log.warning("left out of the new index", record=what, detail=error.detail)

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
        skim = TOPIC_OF[kind] in STAGES["index"].skims
        with self._skipping(f"{record.partition}@{record.offset}"):
            message = await self._services.codec.decode(kind, record.value or b"", skim=skim)
            if not is_obsolete(message):
                await indexer.write(cast(Indexed, message), record.timestamp_ms)
