"""Builds a new index from the topics and swaps the alias. Search uses the old index until then.

Merges commute, so reading beside the live index stage, and reading some records twice, does no harm.
"""

import asyncio
from dataclasses import dataclass
from typing import cast

from opensearchpy import AsyncOpenSearch

from app.adapters.cluster import Cluster, Follower, Stored, in_batches
from app.adapters.opensearch import outages
from app.errors import PermanentError
from app.operations.indexing import index_message
from app.runtime.logs import log
from app.runtime.services import Services
from app.search.mapping import put_merge_script
from app.search.parts import ONLY_PROGRESS, Indexed
from app.search.periods import Periods, delete_unused, swap_in
from app.search.writer import IndexWriter

_CAUGHT_UP = 100
_MOST_PASSES = 20


@dataclass
class Rebuilt:
    index: str = ""
    records: int = 0
    skipped: int = 0
    videos: int = 0


async def rebuild_index(services: Services, cluster: Cluster, client: AsyncOpenSearch) -> Rebuilt:
    alias, building, settings = services.names.index, f"{services.names.index}-building", services.settings.opensearch
    rebuilt = Rebuilt()
    # Failed videos, removals and videos still on their way are not in videos.enriched, so it reads what the stage does.
    kinds = services.names.input_kinds("index")
    follower = Follower(cluster, kinds)

    async def add(writer: IndexWriter, record: Stored) -> None:
        try:
            kind = kinds[record.partition.topic]
            message = await services.codec.decode(kind, record.value or b"", skim=kind in ONLY_PROGRESS)
            await index_message(writer, services.archive, cast(Indexed, message))
        except PermanentError as error:
            rebuilt.skipped += 1
            log.warning("left out of the new index", record=f"{record.partition}@{record.offset}", detail=error.detail)

    async def catch_up(target: str) -> int:
        writer, before = IndexWriter(client, target, settings), rebuilt.records
        async for batch in in_batches(follower.news(), 1000):
            records = [record for record in batch if record.value is not None]
            await asyncio.gather(*(add(writer, record) for record in records))
            rebuilt.records += len(records)
        await client.indices.refresh(index=target)
        return rebuilt.records - before

    with outages():
        await put_merge_script(client)
        await delete_unused(client, alias)
        is_replacing = await client.indices.exists_alias(name=alias)
        rebuilt.index = await Periods(client, building, settings).begin(alias)
        for _ in range(_MOST_PASSES):
            if await catch_up(building) <= _CAUGHT_UP:
                break
        await catch_up(building)
        await swap_in(client, building, alias)
        await catch_up(alias)
        if is_replacing:
            await asyncio.sleep(1)  # For searches that began on the old indexes.
            await delete_unused(client, alias)
        rebuilt.videos = (await client.count(index=alias, body={"query": {"exists": {"field": "date"}}}))["count"]
    return rebuilt
