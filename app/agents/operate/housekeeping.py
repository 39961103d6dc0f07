"""What nobody asks for: finishing what a dead process began, and ending what has had its time."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from datetime import timedelta

from opensearchpy import AsyncOpenSearch

from app.catalog import state
from app.errors import JobError
from app.models import clock
from app.models.messages import Fetched, Transcription
from app.operations import upgrade
from app.operations.emails import Digests
from app.operations.indexing import dead_letter_index
from app.operations.kinds import KINDS
from app.operations.store import Operations, has_ended
from app.runtime.logs import log
from app.runtime.services import Services
from app.search.reader import IndexReader

_ANNOUNCING_TAKES = timedelta(seconds=15)  # Longer than the API waits for the broker.
_AFTER_A_STOPPED_REBUILD = timedelta(hours=1)
_SWEEPS_AN_UPLOAD = 60  # The longest that storing one takes.
_CHECKS_EVERY_S = 3
_OPERATIONS_KEPT = timedelta(days=30)
_OVERDUE_S = 3600  # One that has failed, or is very long, then makes way for the next.
_SEND_AGAIN_AFTER_S = 86_400
_MOST_OVERDUE = 10_000


class Checks:
    """The index says which are waiting, so an upgrade, a restored backup and new subtitles need nothing else."""

    def __init__(self, services: Services, index: IndexReader) -> None:
        self._services = services
        self._index = index
        self._sent_at: dict[str, float] = {}

    async def send_next(self) -> None:
        now_s = time.monotonic()
        ages_s = {video_id: now_s - at_s for video_id, at_s in self._sent_at.items()}
        overdue = [video_id for video_id, age_s in ages_s.items() if _OVERDUE_S < age_s < _SEND_AGAIN_AFTER_S]
        count = self._services.settings.operate.checks
        waiting = await self._index.awaiting_check(count, overdue[-_MOST_OVERDUE:])
        for video_id in waiting:
            if ages_s.get(video_id, math.inf) >= _SEND_AGAIN_AFTER_S:
                await self._send(video_id)
                self._sent_at[video_id] = now_s
        self._sent_at = {video_id: self._sent_at[video_id] for video_id in (*overdue, *waiting)}

    async def _send(self, video_id: str) -> None:
        catalog = self._services.catalog
        record = await catalog.records.get(video_id)
        stored = await catalog.results.get(video_id, Transcription)
        if stored and record.video and record.presence == "present" and state.outcome(record) == "done":
            video = record.video.model_copy(update={"backfill": True})
            await self._services.topics.publish(Fetched(video=video, media=stored.media, is_check=True))


async def _repeat(every_s: float, *duties: Callable[[], Awaitable[None]]) -> None:
    while True:
        for duty in duties:
            try:
                await duty()
            except JobError as error:
                log.warning("housekeeping must wait", duty=duty.__name__, detail=error.detail)
        await asyncio.sleep(every_s)


class Housekeeping:
    def __init__(self, services: Services, client: AsyncOpenSearch) -> None:
        self._services = services
        self._config = services.settings.store
        self._catalog = services.catalog
        self._operations = Operations(services)
        self._index = IndexReader(client, services.names.index)
        self._checks = Checks(services, self._index)
        self._letters = dead_letter_index(services, client)

    async def keep_going(self) -> None:
        duties = (
            self._operations.send_unsent,
            self._renew_index,
            self._announce_changes,
            self._erase_withdrawn,
            self._forget_the_old,
            Digests(self._services).send_those_due,
        )
        await asyncio.gather(
            _repeat(self._config.sweep_interval_s, *duties), _repeat(_CHECKS_EVERY_S, self._checks.send_next)
        )

    async def _renew_index(self) -> None:
        """One that an earlier release made. A rebuild that failed or was cancelled is asked for again in an hour."""
        if await upgrade.is_needed(self._services):  # An earlier release's worker may have taken the first request.
            await self._operations.request_once("upgrade")
            return
        if not (await self._index.layout()).is_outdated:
            return
        rebuilds = [operation for operation in await self._operations.latest() if KINDS[operation.kind].lane == "index"]
        stopped_at = [one.finished_at for one in rebuilds if one.finished_at and one.state != "done"]
        is_resting = any(clock.now() - moment < _AFTER_A_STOPPED_REBUILD for moment in stopped_at)
        if all(map(has_ended, rebuilds)) and not is_resting and (await self._index.layout()).is_outdated:
            await self._operations.request("reindex")

    async def _announce_changes(self) -> None:
        """A marker for a video that has no record is that of an upload, which is under way or has failed."""
        catalog, uploading_takes = self._catalog, timedelta(seconds=_SWEEPS_AN_UPLOAD * self._config.sweep_interval_s)
        for video_id, markers in (await catalog.markers.unannounced()).items():
            due = [marker for marker in markers if clock.now() - marker.modified_at > _ANNOUNCING_TAKES]
            record = await catalog.records.get(video_id) if due else None
            if record and record.presence == "absent":
                newest_at = max(marker.modified_at for marker in markers)
                if clock.now() - newest_at < max(uploading_takes, _ANNOUNCING_TAKES):
                    continue
                await catalog.files.erase(video_id)
            if record:
                await catalog.records.announce(record)
            for marker in due:
                await self._services.objects.delete(marker.key)

    async def _erase_withdrawn(self) -> None:
        before = clock.now() - timedelta(days=self._config.withdrawn_retention_days)
        for video_id in await self._index.withdrawn_before(clock.to_ms(before)):
            await self._catalog.records.expire(video_id, before)

    async def _forget_the_old(self) -> None:
        await self._operations.forget_before(clock.now() - _OPERATIONS_KEPT)
        await self._letters.forget_expired()
