"""Records one stream until it ends. All that it knows is in the store, so any worker can take over at any moment."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator
from contextlib import aclosing, suppress
from dataclasses import dataclass
from pathlib import Path

from app.adapters.scratch import Scratch
from app.adapters.web.client import EGRESS, Web
from app.adapters.web.cookies import Cookies
from app.agents.fetch.acquire import Acquirer
from app.agents.fetch.download import Downloader
from app.agents.fetch.live.icecast import IcecastFollower
from app.agents.fetch.live.playlist import PlaylistFollower
from app.agents.fetch.live.writer import RecordingWriter, Run
from app.catalog import state
from app.errors import DependencyDownError, JobError, NotYetError, PermanentError, TransientError
from app.models.messages import LiveAudio, Recording, Source, Stream, VideoRecord
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.views import View

_RETRY_S = 1
_STALLED_AFTER_S = 15
_ASK_THE_SITE_EVERY_S = 15
_LONGEST_PATIENCE_S = 1800
_SOURCES_LAST_S = 5
_NO_SOUND = PermanentError("not_media", "The live stream gave nothing that could be decoded.")
_STALLED = TransientError("stalled", "The live stream stopped sending.")
_STILL_ON_AIR = ("rate_limited", "protected")  # Causes that end a recording, but not its broadcast.


@dataclass(frozen=True)
class RecorderDeps:
    """What a worker's recorders share."""

    services: Services
    web: Web
    acquirer: Acquirer
    scratch: Scratch
    writer: RecordingWriter
    sources: View[Source]


class _OvertakenError(Exception):
    """The recording was stopped, removed or added to by someone else."""


class Recorder:
    def __init__(self, deps: RecorderDeps, stream_id: str, received: bytes) -> None:
        self._deps = deps
        self._catalog = deps.services.catalog
        self._config = deps.services.settings.fetch
        self._stream_id = stream_id
        self._received = received
        self._heard_at = time.monotonic()
        self._asked_at = -math.inf
        self._excused_s = 0.0  # The wait that its host has asked for since it was last heard.
        self._failure: JobError = _NO_SOUND
        self._cookies = Cookies()
        self._video_id = ""
        self._recording: Recording
        self._watched_s = 0.0

    async def record(self) -> None:
        """Returns once the stream's last video is on its way to being put together. After an error, call it again."""
        while recording := await self._open_latest():
            self._recording = recording
            self._cookies = Cookies(self._stream.cookies)
            with suppress(_OvertakenError), self._deps.scratch.workspace() as workspace:
                await self._follow(workspace.folder)

    @property
    def _patience_s(self) -> float:
        """A channel that has run for hours is likelier to come back than a briefing is."""
        return max(self._config.live_patience_s, min(self._watched_s / 10, _LONGEST_PATIENCE_S))

    @property
    def has_waited_too_long(self) -> bool:
        return time.monotonic() - self._heard_at > self._patience_s + self._excused_s

    async def give_up(self, failure: JobError) -> None:
        """Ends the recording with what it has."""
        await self._catalog.recordings.stop(self._stream_id, failure)
        await self._open_latest()

    async def _open_latest(self) -> Recording | None:
        """Completes any cut or ending, which may have been left half done. None if the stream is over."""
        recordings, records = self._catalog.recordings, self._catalog.records
        self._video_id = await recordings.pointed_to(self._stream_id)
        while True:
            record = await records.erase_again_if_removed(self._video_id)
            recording = await recordings.get(self._video_id)
            if recording is None or record.video is None:
                return None
            if recording.stream:
                await records.set_live(record.id, self._stream_id, True)
                return recording
            if recording.next_id:
                await self._begin_next(record, recording.next_id)
            await self._tell(record, recording)
            await records.set_live(record.id, self._stream_id, False)
            if recording.next_id is None:
                return None
            self._video_id = recording.next_id
            await recordings.point_to(self._stream_id, self._video_id)

    async def _begin_next(self, record: VideoRecord, next_id: str) -> None:
        """It is described as this one is, edits included."""
        following = await self._catalog.recordings.get(next_id)
        if following is None or record.video is None:
            return
        dated = {"published_at": following.started_at, "published_precision": "time"}
        video = state.like(record.video, next_id, {"follows": record.id, "live": True, **dated})
        listing = state.listing_to_fetch(record).model_copy(update={"video": video})
        await self._catalog.records.add_brought(record.id, listing)

    async def _follow(self, folder: Path) -> None:
        """Returns when the last video has ended."""
        follower = await self._follower()
        while await self._is_worth_waiting_for():
            async with aclosing(self._runs(follower, folder)) as runs:
                error = await self._add_all(runs)
            if error is None:
                break
            if (error.cause, error.detail) != (self._failure.cause, self._failure.detail):
                log.warning("the stream failed", cause=error.cause, detail=error.detail)
            self._failure = error
            if error.cause == "protected" and not self._recording.pieces:
                break
            await self._recover_from(error, folder)
        failure = self._failure
        is_cut_short = failure.cause in _STILL_ON_AIR and self.has_waited_too_long
        why = {"cause": failure.cause, "detail": failure.detail} if is_cut_short or not self._recording.pieces else {}
        await self._replace(self._recording.model_copy(update={"stream": None, **why}))

    async def _add_all(self, runs: AsyncGenerator[Run | None]) -> JobError | None:
        """Returns the stream's own failure. Ours is raised, so that it is read again from what is stored."""
        while True:
            try:
                async with asyncio.timeout(self._patience_s + _STALLED_AFTER_S):  # A host may drip bytes for ever.
                    run = await anext(runs)
            except StopAsyncIteration:
                return None
            except TimeoutError:
                return _STALLED
            except JobError as error:
                if isinstance(error, DependencyDownError) and error.cause != EGRESS:
                    raise
                return error
            has_grown = run is not None and await self._add(run)
            if not has_grown and not await self._is_worth_waiting_for():
                return None

    async def _follower(self) -> PlaylistFollower | IcecastFollower:
        recording = self._recording
        if self._stream.is_hls:
            return PlaylistFollower(recording.position, recording.received_at.timestamp())
        received, self._received = self._received, b""
        if not recording.pieces:
            return IcecastFollower(recording.position, b"", received)
        tail = await self._catalog.recordings.received(self._video_id, recording.pieces[-1])
        return IcecastFollower(recording.position, tail)

    def _runs(self, follower: PlaylistFollower | IcecastFollower, folder: Path) -> AsyncGenerator[Run | None]:
        stream, web = self._stream, self._deps.web
        if isinstance(follower, IcecastFollower):
            return follower.runs(stream, web, self._cookies)
        most_bytes = self._config.max_media_mb * 1e6

        def downloader() -> Downloader:
            return Downloader(
                web, most_bytes, lambda _: None, stream.headers, stream.obeys_robots, stream.url, self._cookies
            )

        return follower.runs(stream, downloader, folder)

    @property
    def _stream(self) -> Stream:
        assert self._recording.stream is not None
        return self._recording.stream

    async def _add(self, run: Run) -> bool:
        """Whether it had any sound."""
        record, before = await self._wanted_record(), self._recording
        stream = self._stream.model_copy(update={"cookies": self._cookies.stored()})  # For whoever takes over.
        extended = await self._deps.writer.extended(self._video_id, before.model_copy(update={"stream": stream}), run)
        if extended.pieces and not before.pieces:
            dated = {"published_at": extended.started_at, "published_precision": "time"}
            record = await self._catalog.records.describe(record.id, state.listing_to_fetch(record).source_id, dated)
        await self._replace(extended)
        if extended.next_id:
            following = await self._open_latest()
            if following is None or following.position != run.position:
                raise _OvertakenError
            self._recording = following
        elif len(extended.pieces) > len(before.pieces):
            await self._tell(record, extended)
        else:
            return False
        self._heard_at, self._excused_s, self._failure = time.monotonic(), 0.0, _NO_SOUND
        return True

    async def _replace(self, recording: Recording) -> None:
        if not await self._catalog.recordings.replace(self._video_id, self._recording, recording):
            raise _OvertakenError
        self._recording = recording

    async def _tell(self, record: VideoRecord, recording: Recording) -> None:
        if record.video and record.video.live and recording.pieces:
            await self._deps.services.topics.publish(LiveAudio(video=record.video))

    async def _wanted_record(self) -> VideoRecord:
        """Ends the recording if the video has gone, or the only source that wants it is paused or removed."""
        record = await self._catalog.records.get(self._video_id)
        source = None
        if record.video and record.video.source_id and not state.is_listed_by(record, None):
            source = (await self._deps.sources.read(_SOURCES_LAST_S)).get(record.video.source_id)
        is_gone = record.presence != "present" or (record.video and record.video.deleted_at_source)
        if is_gone or (source and (source.paused or source.removed)):
            await self._catalog.recordings.stop(self._stream_id)
            raise _OvertakenError
        return record

    async def _is_worth_waiting_for(self) -> bool:
        record, recording = await self._wanted_record(), self._recording
        self._watched_s = (recording.received_at - recording.watched_since).total_seconds()
        if await self._catalog.recordings.get(self._video_id) != recording:
            raise _OvertakenError
        if time.monotonic() - self._heard_at > _STALLED_AFTER_S and not recording.is_stalled:
            await self._replace(recording.model_copy(update={"is_stalled": True}))
            await self._tell(record, self._recording)
        return not self.has_waited_too_long

    async def _recover_from(self, error: JobError, folder: Path) -> None:
        """A site's addresses expire, and its publisher may come back at another, so it is asked for a new one."""
        await asyncio.sleep(_RETRY_S)
        if isinstance(error, NotYetError):
            self._excused_s = self._excused_s or min(error.delay_s, _LONGEST_PATIENCE_S)
            return
        has_expired = error.cause == "forbidden" and self._heard_at > self._asked_at
        is_lost = isinstance(error, PermanentError) or self._recording.is_stalled
        if has_expired or (is_lost and time.monotonic() - self._asked_at > _ASK_THE_SITE_EVERY_S):
            self._asked_at = time.monotonic()
            listing = state.listing_to_fetch(await self._wanted_record())
            stream = await self._deps.acquirer.find_stream(listing, folder)
            if stream and stream.is_hls == self._stream.is_hls:
                await self._replace(self._recording.model_copy(update={"stream": stream}))
                self._cookies.add(stream.cookies)
