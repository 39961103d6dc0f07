"""Follows a live HLS playlist: each segment once, in order, with whatever left the playlist unread accounted for."""

import asyncio
import hashlib
import math
import time
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from datetime import timedelta
from itertools import accumulate
from pathlib import Path
from urllib.parse import urlsplit

from app.agents.fetch.download import Downloader
from app.agents.fetch.hls import SegmentReader, read_playlist
from app.agents.fetch.hls_playlists import Playlist, Segment
from app.agents.fetch.live.writer import Run
from app.errors import JobError, PermanentError, TransientError
from app.models import clock
from app.models.ids import digest
from app.models.messages import Stream, StreamPosition

_POLL_S = 2
_LONGEST_RUN_S = 30
_REMEMBERED = 60
_MOST_LOOKED_BACK = 20
_SEGMENT_PATIENCE_S = 30
_SOON_REACHED = 10  # Segment numbers that a publisher is back at within moments of a restart.
_REPLAY_MARGIN_S = 30
_MOST_AHEAD_OF_US_S = 3600  # A longer gap than our own clock allows for is a jump in the playlist's numbers or clock.


def _name(segment: Segment) -> str:
    """Without the query, where hosts put tokens that change."""
    return digest(urlsplit(segment.bytes.url).path, segment.bytes.first, segment.starts_at, length=12)


def _hash(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:12]


def _length_s(segments: list[Segment]) -> float:
    return sum(segment.duration_s for segment in segments)


class PlaylistFollower:
    """`position` outlasts a failed poll, so make one of these and call `runs` again after an error."""

    def __init__(self, position: StreamPosition | None, received_at_s: float) -> None:
        self._position = position
        self._received_at_s = received_at_s
        self._failing: tuple[str, float] | None = None  # A segment's name, and since when.
        self._sure_at = -math.inf  # When the position was last known to be in the playlist that is being served.

    async def runs(
        self, stream: Stream, downloader: Callable[[], Downloader], folder: Path
    ) -> AsyncGenerator[Run | None]:
        """None after each poll. It returns when the playlist says that it has ended."""
        self._sure_at = -math.inf
        while True:
            polled_at = time.monotonic()
            playlist = await read_playlist(downloader(), stream.url, stream.variables)
            # Nothing is kept between polls, since a key or a header may change under the same address.
            unread, missed_s = await self._unread(playlist, SegmentReader(downloader(), folder))
            while unread:
                run, count = await self._read_run(unread, SegmentReader(downloader(), folder))
                is_restart = missed_s is None
                unread = unread[count:]
                later_s = _length_s(unread)
                yield replace(run, missed_s=missed_s, is_splice=run.is_splice or is_restart, later_s=later_s)
                self._position, self._received_at_s, missed_s = run.position, time.time() - later_s, 0.0
                self._sure_at = polled_at
            if playlist.has_ended:
                return
            yield None
            shortest_s = min((segment.duration_s for segment in playlist.segments), default=_POLL_S)
            pause_s = max(0.25, min(_POLL_S, max(shortest_s / 2, _length_s(playlist.segments) / 8)))
            await asyncio.sleep(polled_at + pause_s - time.monotonic())

    async def _unread(self, playlist: Playlist, reader: SegmentReader) -> tuple[list[Segment], float | None]:
        """And the seconds that were missed before them, if the playlist can tell."""
        position, segments = self._position, playlist.segments
        if position is None or not segments:
            return segments, 0.0
        place = position.sequence - segments[0].number
        if place < 0:
            return segments, self._missed_s(position, segments, count=-place - 1)
        if place < len(segments) and await self._is_last_read(position, segments[place:], reader):
            return segments[place + 1 :], 0.0
        # Its numbers have gone back, or stand for other sound. Only the bytes tell a stale copy from a restart.
        for place in reversed(range(len(segments))[-_MOST_LOOKED_BACK:]):
            if not segments[place].is_gap:
                _, data = await reader.read(segments[place])
                if _hash(data) in position.recent:
                    return segments[place + 1 :], 0.0
        if playlist.has_ended and position.name not in map(_name, segments):
            segments = self._end_of_replay(segments)
        return segments, self._missed_s(position, segments, count=None)

    async def _is_last_read(self, position: StreamPosition, segments: list[Segment], reader: SegmentReader) -> bool:
        """Whether the first of these is. A restart reuses names, so it is read again if there may have been one."""
        segment, *later = segments
        has_its_name = _name(segment) == position.name
        was_read = not segment.is_gap and position.recent[-1:] != [_hash(b"")]
        if not was_read or (has_its_name and (segment.starts_at or self._is_steady(segment, later))):
            return has_its_name
        try:
            _, data = await reader.read(segment)
            is_same = [_hash(data)] == position.recent[-1:]
            if has_its_name and not is_same:  # Bytes tell nothing if the host makes them anew for each request.
                is_same = (await reader.read(segment))[1] != data
        except (PermanentError, TransientError) as error:
            if isinstance(error, TransientError) and not self._has_failed_for_long(segment):
                raise
            return has_its_name
        if is_same:
            self._sure_at = time.monotonic()
        return is_same

    def _is_steady(self, last: Segment, later: list[Segment]) -> bool:
        is_on_time = time.monotonic() - self._sure_at <= 2 * last.duration_s + _POLL_S
        is_in_step = _length_s(later[1:]) <= _POLL_S and (not later or last.number >= _SOON_REACHED)
        return is_on_time and is_in_step

    def _end_of_replay(self, segments: list[Segment]) -> list[Segment]:
        """A site may put the whole broadcast, encoded anew, in a stream's place. Only its end can have been missed."""
        before_s = _length_s(segments) - (time.time() - self._received_at_s) - _REPLAY_MARGIN_S
        ends_s = accumulate(segment.duration_s for segment in segments)
        return [segment for segment, end_s in zip(segments, ends_s, strict=True) if end_s > before_s]

    def _missed_s(self, position: StreamPosition, segments: list[Segment], count: int | None) -> float | None:
        away_s = time.time() - self._received_at_s
        missed_s = None
        if position.ends_at and segments[0].starts_at:
            missed_s = (segments[0].starts_at - position.ends_at).total_seconds()
            if count == 0 and missed_s <= segments[0].duration_s:  # Its clock is less exact than its numbers.
                return 0.0
        elif count is not None:
            each_s = _length_s(segments) / len(segments)
            # After a restart, its numbers may happen to run on. They then account for too little of the time.
            if away_s <= (count + len(segments) + 1) * each_s + _POLL_S:
                missed_s = count * each_s
        return missed_s if missed_s is not None and 0 <= missed_s <= away_s + _MOST_AHEAD_OF_US_S else None

    async def _read_run(self, unread: list[Segment], reader: SegmentReader) -> tuple[Run, int]:
        """And how many segments it has. A run with no data stands for one that cannot be had."""
        first = unread[0]
        header, data = await self._read_or_give_up(unread, reader)
        taken, bodies = [first], [data]
        for segment in unread[1:] if data else ():
            is_full = _length_s(taken) + segment.duration_s > _LONGEST_RUN_S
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
        stated_s = _length_s(taken)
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
            if not self._has_failed_for_long(segment):
                raise
        if len(unread) > 1:
            await reader.read(unread[-1])
        return b"", b""

    def _has_failed_for_long(self, segment: Segment) -> bool:
        if self._failing is None or self._failing[0] != _name(segment):
            self._failing = (_name(segment), time.monotonic())
        return time.monotonic() - self._failing[1] >= _SEGMENT_PATIENCE_S
