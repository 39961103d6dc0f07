"""A recorder for each live stream that this worker owns. They outlast the jobs that begin them, and hold no offset."""

import asyncio
from contextlib import suppress

import structlog

from app.agents.fetch.download import LiveStreamError
from app.agents.fetch.live.recorder import Recorder, RecorderDeps
from app.catalog import state
from app.catalog.recordings import Active
from app.errors import DependencyDownError, JobError, NotYetError, PermanentError
from app.models import clock
from app.models.ids import address_id
from app.models.messages import Recording, VideoRecord
from app.runtime.assignment import Assignment
from app.runtime.delivery.retry import jittered
from app.runtime.logs import log
from app.topology import DISCOVERED

_LOOK_EVERY_S = 2
_BUG = PermanentError("recorder_failed", "The recorder kept failing. The fetch stage's log says why.")


class Recorders:
    def __init__(self, deps: RecorderDeps, assignment: Assignment) -> None:
        self._deps = deps
        self._assignment = assignment
        self._catalog = deps.services.catalog
        self._config = deps.services.settings.fetch
        self._tasks: dict[tuple[str, str], asyncio.Task[None]] = {}
        self._received: dict[str, bytes] = {}
        self._look_now = asyncio.Event()

    async def begin(self, record: VideoRecord, found: LiveStreamError) -> None:
        stream_id = address_id(str(state.listing_to_fetch(record).media_url))
        recordings, now = self._catalog.recordings, clock.now()
        await self._wait_for_those_ending(stream_id, record.id)
        await recordings.change_active(lambda active: self._admitted(active, stream_id, record))
        await self._catalog.records.set_live(record.id, stream_id, True)
        recording = Recording(stream=found.stream, started_at=now, watched_since=now, received_at=now)
        await recordings.replace(record.id, None, recording)
        self._received = {stream_id: found.received}
        await self.resume(record.id, stream_id)

    async def _wait_for_those_ending(self, stream_id: str, video_id: str) -> None:
        """A stream keeps its place for a moment after it is stopped, and must not cause a refusal then."""
        recordings = self._catalog.recordings
        active = {one: first_id for one, first_id in (await recordings.active()).items() if first_id != video_id}
        in_the_way = active.keys() if len(active) >= self._config.max_live_streams else active.keys() & {stream_id}
        for one in in_the_way:
            _, latest = await recordings.latest(one)
            if latest is None or latest.stream is None:
                raise NotYetError("stream_ending", "Another recording is just ending.", delay_s=1)

    def _admitted(self, active: Active, stream_id: str, record: VideoRecord) -> Active:
        """A person is told at once. What a source lists waits, and can still be fetched if it stays after its end."""
        most = self._config.max_live_streams
        if active.get(stream_id, record.id) != record.id:
            cause, detail = "already_recording", f"The stream is being recorded, from video {active[stream_id]} on."
        elif stream_id not in active and len(active) >= most:
            cause = "too_many_streams"
            detail = f"It is live, and at most {most} streams are recorded at once (fetch.max_live_streams)."
        else:
            return active | {stream_id: record.id}
        if record.requested:
            raise PermanentError(cause, detail)
        raise NotYetError(cause, detail, self._config.live_recheck_s)

    async def resume(self, video_id: str, stream_id: str) -> None:
        """It changes nothing for a later hour of a stream that is being recorded."""
        recordings = self._catalog.recordings
        latest_id, latest = await recordings.latest(stream_id)
        if latest_id != video_id and (latest is None or latest.stream is None):
            await recordings.point_to(stream_id, video_id)
        await recordings.change_active(lambda active: {stream_id: video_id} | active)
        self._look_now.set()

    async def keep_recording(self) -> None:
        try:
            while True:
                self._look_now.clear()
                with suppress(DependencyDownError):
                    self._follow(await self._catalog.recordings.active())
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._look_now.wait(), _LOOK_EVERY_S)
        finally:
            for task in self._tasks.values():
                task.cancel()

    def _follow(self, active: Active) -> None:
        """Recorders go on through a rebalance, until it is known which ones move."""
        if not self._assignment.partitions(DISCOVERED):
            return
        owned = self._assignment.owned(DISCOVERED, list(active.values()))
        wanted = {(stream_id, first_id) for stream_id, first_id in active.items() if first_id in owned}
        for key, task in list(self._tasks.items()):
            if key not in wanted or task.done():
                self._tasks.pop(key).cancel()
        for key in wanted - self._tasks.keys():
            self._tasks[key] = asyncio.create_task(self._record(*key))

    async def _record(self, stream_id: str, first_id: str) -> None:
        """After an outage, the next look starts it again, with all its patience."""
        structlog.contextvars.bind_contextvars(stream_id=stream_id)
        recordings = self._catalog.recordings
        try:
            has_ended = await _persist(Recorder(self._deps, stream_id, self._received.pop(stream_id, b"")))
            await recordings.change_active(lambda active: dict(active.items() - {(stream_id, first_id)}))
            video_id, latest = await recordings.latest(stream_id)
            if has_ended and latest and latest.stream:  # It was begun in the meantime.
                await self.resume(video_id, stream_id)
        except Exception as error:
            await _rest_after(error)


async def _persist(recorder: Recorder) -> bool:
    """Until the recording ends, or has failed for too long to keep its place. False if it could not even be ended."""
    failure: JobError | None = None
    while True:
        is_last_try = failure is not None and recorder.has_waited_too_long
        try:
            await (recorder.give_up(failure) if failure and is_last_try else recorder.record())
            return True
        except DependencyDownError:
            raise
        except Exception as error:
            await _rest_after(error)
            if is_last_try:
                return False
            failure = error if isinstance(error, JobError) else _BUG


async def _rest_after(error: Exception) -> None:
    log.warning("cannot record the stream", detail=str(error), exc_info=not isinstance(error, JobError))
    await asyncio.sleep(jittered(_LOOK_EVERY_S))
