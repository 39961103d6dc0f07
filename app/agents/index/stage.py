"""Merges every stage's results into the search index, and erases removed videos."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.adapters.opensearch import connect
from app.models import clock
from app.models.messages import Enriched, Record, Removal, Resolution
from app.operations.indexing import index_message
from app.runtime import metrics
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.search.parts import ONLY_PROGRESS, Indexed
from app.search.writer import IndexWriter
from app.settings import Settings
from app.topology import VIDEO_TOPICS

_LENGTHS = ((60, "under_1m"), (600, "1m_to_10m"), (3600, "10m_to_1h"), (float("inf"), "over_1h"))


@dataclass(frozen=True)
class Indexer:
    services: Services
    writer: IndexWriter

    async def __call__(self, message: Indexed, _: Attempt) -> list[Record]:
        if isinstance(message, Removal):
            await self._erase(message)
        if await index_message(self.writer, self.services.archive, message) and isinstance(message, Enriched):
            _count_finished(message)
        return []

    async def _erase(self, removal: Removal) -> None:
        services, video_id = self.services, removal.video_id
        await services.archive.mark_removed(video_id)
        await services.archive.erase(video_id)
        await asyncio.gather(
            services.publish(Resolution(action="removed", at=removal.removed_at), key=video_id),
            *(services.publisher.send(services.names.topic(topic), video_id.encode(), None) for topic in VIDEO_TOPICS),
        )
        log.info("erased", reason=removal.reason)


def _count_finished(record: Enriched) -> None:
    video, now = record.video, clock.now()
    log.info("searchable")
    if record.media.work.finished_at < video.updated_at:  # Only its title changed.
        return
    metrics.FINISHED.inc()
    length = next(name for limit_s, name in _LENGTHS if (record.media.duration_s or 0) < limit_s)
    for since, moment in (
        ("accepted", video.accepted_at),
        ("published", None if video.backfill else video.published_at),
    ):
        if moment is not None:
            metrics.SEARCHABLE.labels(since, length).observe(max(0, (now - moment).total_seconds()))


@asynccontextmanager
async def _open(services: Services, _: Tables) -> AsyncIterator[Handler]:
    async with connect(services.settings.opensearch) as client:
        yield Indexer(services, IndexWriter(client, services.names.index, services.settings.opensearch))


def stage(settings: Settings) -> Stage:
    return Stage("index", _open, settings.index.concurrency, skims=ONLY_PROGRESS, sees_removed=True)
