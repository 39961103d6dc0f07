"""Builds a new index from the topics and swaps the alias. Search uses the old index until then.

Merges commute, so reading beside the live index stage, and reading some records twice, does no harm.
"""

import asyncio
import secrets
from dataclasses import dataclass
from typing import cast

from opensearchpy import AsyncOpenSearch

from app.adapters.cluster import Cluster, Follower, Stored, in_batches
from app.adapters.opensearch import outages
from app.errors import PermanentError
from app.models import clock
from app.operations.indexing import index_message
from app.runtime.logs import log
from app.runtime.services import Services
from app.search.mapping import index_body, put_merge_script
from app.search.parts import Indexed
from app.search.writer import IndexWriter
from app.topology import STAGE_INPUTS

_CAUGHT_UP = 100
_MOST_PASSES = 20


@dataclass
class Rebuilt:
    index: str
    records: int = 0
    skipped: int = 0
    videos: int = 0


async def rebuild_index(services: Services, cluster: Cluster, client: AsyncOpenSearch) -> Rebuilt:
    alias, building = services.names.index, f"{services.names.index}-building"
    rebuilt = Rebuilt(f"{alias}-{clock.now():%Y%m%d-%H%M%S}-{secrets.token_hex(2)}")
    # Failed videos, removals and videos still on their way are not in videos.enriched, so it reads what the stage does.
    kinds = {services.names.topic(topic): topic.carries for topic in STAGE_INPUTS["index"]}
    follower = Follower(cluster, kinds)

    async def add(writer: IndexWriter, record: Stored) -> None:
        try:
            message = await services.codec.decode(kinds[record.partition.topic], record.value or b"")
            await index_message(writer, services.archive, cast(Indexed, message))
        except PermanentError as error:
            rebuilt.skipped += 1
            log.warning("left out of the new index", record=f"{record.partition}@{record.offset}", detail=error.detail)

    async def catch_up(target: str) -> int:
        writer, before = IndexWriter(client, target), rebuilt.records
        async for batch in in_batches(follower.news(), 1000):
            records = [record for record in batch if record.value is not None]
            await asyncio.gather(*(add(writer, record) for record in records))
            rebuilt.records += len(records)
        await client.indices.refresh(index=target)
        return rebuilt.records - before

    with outages():
        await put_merge_script(client)
        for abandoned in await _indexes_of(client, building):
            await client.indices.delete(index=abandoned)
        await client.indices.create(
            index=rebuilt.index, body=index_body(services.settings.opensearch) | {"aliases": {building: {}}}
        )
        for _ in range(_MOST_PASSES):
            if await catch_up(building) <= _CAUGHT_UP:
                break
        await catch_up(building)
        actions = [
            {"add": {"index": rebuilt.index, "alias": alias}},
            {"remove": {"index": rebuilt.index, "alias": building}},
            *({"remove": {"index": old, "alias": alias}} for old in await _indexes_of(client, alias)),
        ]
        await client.indices.update_aliases(body={"actions": actions})
        await catch_up(alias)
        await asyncio.sleep(1 if len(actions) > 2 else 0)  # For searches that began on the old index.
        for old in actions[2:]:
            await client.indices.delete(index=old["remove"]["index"])
        rebuilt.videos = (await client.count(index=alias, body={"query": {"exists": {"field": "date"}}}))["count"]
    return rebuilt


async def _indexes_of(client: AsyncOpenSearch, alias: str) -> list[str]:
    return list(await client.indices.get_alias(name=alias)) if await client.indices.exists_alias(name=alias) else []
