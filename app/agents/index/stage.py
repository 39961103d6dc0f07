"""Keeps the search index true to the store, and to each job's progress."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.adapters.opensearch import connect
from app.models import clock
from app.models.messages import Media, Record, Video
from app.operations.indexing import Indexed, Indexer
from app.runtime import metrics
from app.runtime.assignment import Assignment
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.settings import Settings

_LENGTHS = ((60, "under_1m"), (600, "1m_to_10m"), (3600, "10m_to_1h"), (float("inf"), "over_1h"))


async def _index(indexer: Indexer, message: Indexed, attempt: Attempt) -> list[Record]:
    view = await indexer.write(message, attempt.written_at_ms)
    if view and view.transcription and view.record.video:
        _count_finished(view.record.video, view.transcription.media)
    return []


def _count_finished(video: Video, media: Media) -> None:
    now = clock.now()
    log.info("searchable")
    if media.work.finished_at < video.updated_at:  # Only a user changed its words.
        return
    metrics.FINISHED.inc()
    if video.stream_id:  # It was searchable as it went on.
        return
    length = next(name for limit_s, name in _LENGTHS if (media.duration_s or 0) < limit_s)
    starts = {"accepted": video.accepted_at, "published": None if video.backfill else video.published_at}
    for since, moment in starts.items():
        if moment is not None:
            metrics.SEARCHABLE.labels(since, length).observe(max(0, (now - moment).total_seconds()))


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    async with connect(services.settings.opensearch) as client:
        yield partial(_index, Indexer(services, client, services.names.index))


def stage(settings: Settings) -> Stage:
    return Stage("index", _open, settings.index.concurrency)
