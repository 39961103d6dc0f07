"""Merges every stage's results into the search index."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.adapters.opensearch import connect
from app.models import clock
from app.models.messages import DeadLetter, Enriched, LiveProgress, Record
from app.operations.indexing import Indexer
from app.runtime import metrics
from app.runtime.assignment import Assignment
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.search.parts import ONLY_PROGRESS, Indexed
from app.settings import Settings

_LENGTHS = ((60, "under_1m"), (600, "1m_to_10m"), (3600, "10m_to_1h"), (float("inf"), "over_1h"))


@dataclass(frozen=True)
class Index:
    indexer: Indexer

    async def __call__(self, message: Indexed | LiveProgress | DeadLetter, attempt: Attempt) -> list[Record]:
        has_changed = await self.indexer.write(message, attempt.written_at_ms)
        if has_changed and isinstance(message, Enriched):
            _count_finished(message)
        return []


def _count_finished(record: Enriched) -> None:
    video, now = record.video, clock.now()
    log.info("searchable")
    if record.media.work.finished_at < video.updated_at:  # Only its title changed.
        return
    metrics.FINISHED.inc()
    if video.stream_id:  # It was searchable as it went on.
        return
    length = next(name for limit_s, name in _LENGTHS if (record.media.duration_s or 0) < limit_s)
    starts = {"accepted": video.accepted_at, "published": None if video.backfill else video.published_at}
    for since, moment in starts.items():
        if moment is not None:
            metrics.SEARCHABLE.labels(since, length).observe(max(0, (now - moment).total_seconds()))


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    async with connect(services.settings.opensearch) as client:
        yield Index(Indexer(services, client, services.names.index))


def stage(settings: Settings) -> Stage:
    return Stage("index", _open, settings.index.concurrency, skims=ONLY_PROGRESS)
