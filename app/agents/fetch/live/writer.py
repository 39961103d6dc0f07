"""Adds each run of a stream to its video, on the broadcast's timeline, and cuts to a new video each hour."""

from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from app.adapters.scratch import Scratch
from app.catalog.recordings import Recordings, samples_in
from app.errors import TransientError
from app.media.pcm import BYTES_PER_S, BYTES_PER_SAMPLE, RATE
from app.media.pieces import decode_piece, pause_in
from app.models import clock
from app.models.ids import digest
from app.models.messages import Interval, Piece, Recording, StreamPosition
from app.runtime.native import Meter, NativePool

_LEAST_GAP_S = 0.5
_EARLIEST_CUT_S = 10  # Before the hour, so that a pause is usually found by then.
_PAUSE_LOUDNESS = 0.1
_LATEST_CUT_S = 30  # With no pause, as over music, what counts as one gets louder until anything does.


@dataclass(frozen=True)
class Run:
    """Some seconds of media with no break in them."""

    header: bytes  # What a decoder needs before the data.
    data: bytes
    position: StreamPosition  # After it.
    missed_s: float | None = 0.0  # Before it. None if only our own clock can tell.
    is_splice: bool = False  # Its timestamps or codecs need not follow from those before.
    stated_s: float = 0.0
    later_s: float = 0.0  # What the stream has after it already.
    starts_at: datetime | None = None  # By the broadcast's clock.


@dataclass(frozen=True)
class _Sound:
    received: bytes
    header_bytes: int  # Those that the piece before has too.
    content_type: str
    decoded: bytes

    @property
    def samples(self) -> int:
        return len(self.decoded) // BYTES_PER_SAMPLE


@dataclass(frozen=True)
class RecordingWriter:
    recordings: Recordings
    decoders: NativePool[object]
    scratch: Scratch
    video_s: float

    async def extended(self, video_id: str, recording: Recording, run: Run) -> Recording:
        """Stores the run's media, and any next video. None of it counts until the result replaces `recording`."""
        sound = await self._decode(video_id, recording, run)
        length_s = sound.samples / RATE or run.stated_s
        received_at = clock.to_whole_ms(clock.now() - timedelta(seconds=run.later_s))
        missed_s = run.missed_s
        if missed_s is None:
            missed_s = (received_at - recording.received_at).total_seconds() - length_s
        if not recording.pieces:
            started_at = run.starts_at or received_at - timedelta(seconds=length_s)
            recording = recording.model_copy(update={"started_at": clock.to_whole_ms(started_at), "gaps": []})
        elif missed_s >= _LEAST_GAP_S:
            recording = _with_gap(recording, missed_s)
        changes = {"position": run.position, "received_at": received_at, "is_stalled": False}
        recording = recording.model_copy(update=changes)
        if not sound.samples:
            return _with_gap(recording, run.stated_s) if recording.pieces and run.stated_s else recording
        start = _end_of(recording)
        if start > samples_in(recording) and start >= self.video_s * RATE:  # The gap ran past the hour.
            return await self._cut(video_id, recording, sound, run, start, 0)
        cut = self._pause_to_cut_at(start, sound) if recording.pieces else None
        if cut is None:
            return await self._add(video_id, recording, sound, sound.decoded, run.is_splice)
        # Both videos have the piece, so that their pictures keep time. Each has only its own side of the sound.
        before = sound.decoded[: cut * BYTES_PER_SAMPLE].ljust(len(sound.decoded), b"\0")
        recording = await self._add(video_id, recording, sound, before, run.is_splice)
        return await self._cut(video_id, recording, sound, run, start, cut)

    async def _decode(self, video_id: str, recording: Recording, run: Run) -> _Sound:
        before = await self.recordings.received(video_id, recording.pieces[-1]) if recording.pieces else b""
        has_header = bool(before) and before.startswith(run.header)
        runs_on = has_header and not run.is_splice and run.missed_s == 0 and _end_of(recording) == samples_in(recording)
        received, header_bytes = run.header + run.data, len(run.header) if has_header else 0
        if not run.data:
            return _Sound(b"", 0, "", b"")
        with self.scratch.workspace() as workspace:
            workspace.reserve(2 * len(received) + len(before) + run.stated_s * BYTES_PER_S)
            context, data = (before, run.data) if runs_on else (b"", received)
            content_type, decoded = await self._decoded(context, data, workspace.folder)
        if content_type and len(decoded) < (run.stated_s - 1) * BYTES_PER_S:  # Its picture goes on without sound.
            decoded = decoded.ljust(round(run.stated_s * RATE) * BYTES_PER_SAMPLE, b"\0")
        return _Sound(received, header_bytes, content_type, decoded)

    async def _decoded(self, before: bytes, data: bytes, folder: Path) -> tuple[str, bytes]:
        """What kills the decoder twice becomes a gap, or it would end the recording."""
        for _ in range(2):
            with suppress(TransientError):
                return await self.decoders.run(Meter(), decode_piece, before, data, folder)
        return "", b""

    def _pause_to_cut_at(self, start: int, sound: _Sound) -> int | None:
        earliest = round((self.video_s - min(_EARLIEST_CUT_S, self.video_s / 10)) * RATE)
        if start + sound.samples <= earliest:
            return None
        late_s = max(0, start - earliest) / RATE
        return pause_in(sound.decoded, max(0, earliest - start), _PAUSE_LOUDNESS + late_s / _LATEST_CUT_S)

    async def _add(
        self, video_id: str, recording: Recording, sound: _Sound, decoded: bytes, is_splice: bool
    ) -> Recording:
        start = _end_of(recording)
        header_bytes = sound.header_bytes if recording.pieces else 0
        piece = Piece(start_sample=start, end_sample=start + sound.samples, header_bytes=header_bytes)
        await self.recordings.put_piece(video_id, piece, sound.received, decoded)
        changes = {
            "pieces": [*recording.pieces, piece],
            "content_type": recording.content_type or sound.content_type,
            "is_spliced": recording.is_spliced or (is_splice and bool(recording.pieces)),
        }
        return recording.model_copy(update=changes)

    async def _cut(
        self, video_id: str, recording: Recording, sound: _Sound, run: Run, start: int, cut: int
    ) -> Recording:
        next_id = digest(video_id, start, cut)
        started_at = run.starts_at or recording.started_at + timedelta(seconds=start / RATE)
        afresh = {"started_at": clock.to_whole_ms(started_at), "pieces": [], "gaps": [], "is_spliced": False}
        after = sound.decoded[cut * BYTES_PER_SAMPLE :].rjust(len(sound.decoded), b"\0")
        following = await self._add(next_id, recording.model_copy(update=afresh), sound, after, is_splice=False)
        await self.recordings.replace(next_id, None, following)
        return recording.model_copy(update={"stream": None, "next_id": next_id})


def _end_of(recording: Recording) -> int:
    """Where the next sound belongs."""
    return max(samples_in(recording), round(recording.gaps[-1].end_s * RATE) if recording.gaps else 0)


def _with_gap(recording: Recording, length_s: float) -> Recording:
    start_s = _end_of(recording) / RATE
    gaps, end_s = list(recording.gaps), round(start_s + length_s, 3)
    if _end_of(recording) > samples_in(recording):
        start_s = gaps.pop().start_s
    return recording.model_copy(update={"gaps": [*gaps, Interval(start_s=round(start_s, 3), end_s=end_s)]})
