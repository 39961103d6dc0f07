"""Follows a live HLS playlist: each segment once, in order, with whatever left the playlist unread accounted for."""

import asyncio
import hashlib
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from urllib.parse import urlsplit

from app.agents.fetch.download import Downloader
from app.agents.fetch.hls import Playlist, Segment, SegmentReader, read_playlist
from app.agents.fetch.live.writer import Run
from app.errors import JobError, PermanentError, TransientError
from app.models import clock
from app.models.ids import digest
from app.models.messages import StreamPosition

_POLL_S = 2
_LONGEST_RUN_S = 30
_REMEMBERED = 60
_MOST_LOOKED_BACK = 20
_SEGMENT_PATIENCE_S = 30
_MOST_AHEAD_OF_US_S = 3600  # A longer gap than our own clock allows for is a jump in the playlist's numbers or clock.


def _name(segment: Segment) -> str:
    """Without the query, where hosts put tokens that change."""
    return digest(urlsplit(segment.bytes.url).path, segment.bytes.first, segment.starts_at, length=12)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


class PlaylistFollower:
    """`position` outlasts a failed poll, so make one of these and call `runs` again after an error."""

    def __init__(self, position: StreamPosition | None, received_at_s: float) -> None:
        self._position = position
        self._received_at_s = received_at_s
        self._failing: tuple[str, float] | None = None  # A segment's name, and since when.

    async def runs(self, url: str, downloader: Callable[[], Downloader], folder: Path) -> AsyncGenerator[Run | None]:
        """None after each poll. It returns when the playlist says that it has ended."""
        while True:
            polled_at = time.monotonic()
            playlist = await read_playlist(downloader(), url)
            # Nothing is kept between polls, since a key or a header may change under the same address.
            unread, missed_s = await self._unread(playlist, SegmentReader(downloader(), folder))
            while unread:
                run, count = await self._read_run(unread, SegmentReader(downloader(), folder))
                is_restart = missed_s is None
                unread = unread[count:]
                later_s = sum(segment.duration_s for segment in unread)
                yield replace(run, missed_s=missed_s, is_splice=run.is_splice or is_restart, later_s=later_s)
                self._position, self._received_at_s, missed_s = run.position, time.time() - later_s, 0.0
            if playlist.has_ended:
                return
            yield None
            shortest_s = min((segment.duration_s for segment in playlist.segments), default=_POLL_S)
            window_s = sum(segment.duration_s for segment in playlist.segments)
            pause_s = max(0.25, min(_POLL_S, max(shortest_s / 2, window_s / 8)))
            await asyncio.sleep(polled_at + pause_s - time.monotonic())

    async def _unread(self, playlist: Playlist, reader: SegmentReader) -> tuple[list[Segment], float | None]:
        """And the seconds that were missed before them, if the playlist can tell."""
        position, segments = self._position, playlist.segments
        if position is None or not segments:
            return segments, 0.0
        place = position.sequence - segments[0].number
        if 0 <= place < len(segments) and _name(segments[place]) == position.name:
            return segments[place + 1 :], 0.0
        if place < 0:
            return segments, self._missed_s(position, segments, count=-place - 1)
        # Its numbers have gone back, or its names have changed. Only the bytes tell a stale copy from a restart.
        for place in reversed(range(len(segments))[-_MOST_LOOKED_BACK:]):
            if not segments[place].is_gap:
                _, data = await reader.read(segments[place])
                if _hash(data) in position.recent:
                    return segments[place + 1 :], 0.0
        return segments, self._missed_s(position, segments, count=None)

    def _missed_s(self, position: StreamPosition, segments: list[Segment], count: int | None) -> float | None:
        if count == 0:
            return 0.0
        missed_s = None
        if position.ends_at and segments[0].starts_at:
            missed_s = (segments[0].starts_at - position.ends_at).total_seconds()
        elif count is not None:
            missed_s = count * sum(segment.duration_s for segment in segments) / len(segments)
        most_s = time.time() - self._received_at_s + _MOST_AHEAD_OF_US_S
        return missed_s if missed_s is not None and 0 <= missed_s <= most_s else None

    async def _read_run(self, unread: list[Segment], reader: SegmentReader) -> tuple[Run, int]:
        """And how many segments it has. A run with no data stands for one that cannot be had."""
        first = unread[0]
        header, data = await self._read_or_give_up(unread, reader)
        taken, bodies = [first], [data]
        for segment in unread[1:] if data else ():
            is_full = sum(one.duration_s for one in taken) + segment.duration_s > _LONGEST_RUN_S
            if is_full or segment.is_gap or segment.is_discontinuity or segment.header != first.header:
                break
            try:
                bodies.append((await reader.read(segment))[1])
            except JobError:  # It is met again as the first of the next run.
                break
            taken.append(segment)
        last = taken[-1]
        position = StreamPosition(
            sequence=last.number,
            name=_name(last),
            ends_at=last.starts_at and clock.to_whole_ms(last.starts_at + timedelta(seconds=last.duration_s)),
            recent=[*(self._position.recent if self._position else ()), *map(_hash, bodies)][-_REMEMBERED:],
        )
        stated_s = sum(segment.duration_s for segment in taken)
        run = Run(header, b"".join(bodies), position, 0.0, first.is_discontinuity, stated_s, starts_at=first.starts_at)
        return run, len(taken)

    async def _read_or_give_up(self, unread: list[Segment], reader: SegmentReader) -> tuple[bytes, bytes]:
        """A segment is given up only after it has failed for a while, and while the newest does not."""
        segment = unread[0]
        if segment.is_gap:
            return b"", b""
        try:
            return await reader.read(segment)
        except (PermanentError, TransientError):
            if self._failing is None or self._failing[0] != _name(segment):
                self._failing = (_name(segment), time.monotonic())
            if time.monotonic() - self._failing[1] < _SEGMENT_PATIENCE_S:
                raise
        if len(unread) > 1:
            await reader.read(unread[-1])
        return b"", b""
