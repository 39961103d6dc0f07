"""Live streams: which are being recorded, and each of their videos as far as it has got."""

import asyncio
import json
from bisect import bisect_right
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass
from typing import Any, TypeGuard

from app.adapters.objects import PIECE_BYTES, Objects
from app.adapters.stored import Store
from app.catalog import keys
from app.catalog.files import StoredAudio
from app.errors import JobError, PermanentError
from app.media.pcm import BYTES_PER_SAMPLE, RATE
from app.models.messages import Piece, Recording

Active = dict[str, str]  # For each stream that is being recorded, the video that it was begun with.


def samples_in(recording: Recording) -> int:
    return recording.pieces[-1].end_sample if recording.pieces else 0


def extent_of(recording: Recording) -> dict[str, Any]:
    """The fields of its media that are known before it ends."""
    return {
        "duration_s": round(samples_in(recording) / RATE, 3),
        "partial": bool(recording.gaps or recording.cause),
        "skipped_s": round(sum(gap.end_s - gap.start_s for gap in recording.gaps), 3),
        "gaps": recording.gaps,
        "followed_by": recording.next_id,
    }


@dataclass(frozen=True)
class RecordedAudio:
    """Reads as stored audio does. A gap is silence."""

    objects: Objects
    video_id: str
    recording: Recording

    @property
    def samples(self) -> int:
        return samples_in(self.recording)

    async def read(self, start: int, count: int) -> bytes:
        end, pieces = min(start + count, self.samples), self.recording.pieces
        audio = bytearray(max(0, end - start) * BYTES_PER_SAMPLE)
        for piece in pieces[bisect_right(pieces, start, key=lambda piece: piece.end_sample) :]:
            if piece.start_sample >= end:
                break
            first, last = max(start, piece.start_sample), min(end, piece.end_sample)
            decoded = await self._decoded(piece)
            audio[_bytes(first, last, start)] = decoded[_bytes(first, last, piece.start_sample)]
        return bytes(audio)

    async def _decoded(self, piece: Piece) -> bytes:
        if decoded := await self.objects.get(keys.piece(self.video_id, piece, decoded=True)):
            return decoded
        whole, span = keys.pcm(self.video_id), _bytes(piece.start_sample, piece.end_sample, 0)
        if await self.objects.size(whole) is None:  # Otherwise the pieces have been joined in the meantime.
            await self.objects.check()
            raise PermanentError("media_expired", "Part of the recording is no longer stored.")
        return b"".join([chunk async for chunk in self.objects.stream(whole, span.start, span.stop)])

    async def stream(self, start: int, end: int) -> AsyncIterator[bytes]:
        """Bytes `start` up to `end`."""
        for at in range(start, end, PIECE_BYTES):
            first, odd = divmod(at, BYTES_PER_SAMPLE)
            size = min(PIECE_BYTES, end - at)
            yield (await self.read(first, size // BYTES_PER_SAMPLE + 2))[odd : odd + size]


Audio = StoredAudio | RecordedAudio


def is_growing(audio: Audio) -> TypeGuard[RecordedAudio]:
    return isinstance(audio, RecordedAudio) and audio.recording.stream is not None


def _bytes(start_sample: int, end_sample: int, origin: int) -> slice:
    return slice((start_sample - origin) * BYTES_PER_SAMPLE, (end_sample - origin) * BYTES_PER_SAMPLE)


class Recordings:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects = store.objects

    async def get(self, video_id: str) -> Recording | None:
        return await self._store.get(Recording, keys.recording(video_id))

    async def replace(self, video_id: str, old: Recording | None, new: Recording) -> bool:
        """False if it is no longer `old`."""
        stored = await self._store.update(Recording, keys.recording(video_id), lambda one: new if one == old else None)
        return stored is not None

    async def delete(self, video_id: str) -> None:
        await self._objects.delete(keys.recording(video_id))

    async def audio(self, video_id: str) -> RecordedAudio | None:
        recording = await self.get(video_id)
        return RecordedAudio(self._objects, video_id, recording) if recording else None

    async def put_piece(self, video_id: str, piece: Piece, received: bytes, decoded: bytes) -> None:
        await asyncio.gather(
            self._objects.put(keys.piece(video_id, piece, decoded=False), received),
            self._objects.put(keys.piece(video_id, piece, decoded=True), decoded),
        )

    async def received(self, video_id: str, piece: Piece) -> bytes:
        """The piece as it came, with its header."""
        return await self._objects.get(keys.piece(video_id, piece, decoded=False)) or b""

    async def delete_pieces(self, video_id: str) -> None:
        await self._objects.delete_under(keys.pieces(video_id))

    async def point_to(self, stream_id: str, video_id: str) -> None:
        await self._objects.put(keys.stream(stream_id), video_id.encode())

    async def pointed_to(self, stream_id: str) -> str:
        """The stream's latest video, or just after a cut the one before."""
        return (await self._objects.get(keys.stream(stream_id)) or stream_id.encode()).decode()

    async def latest(self, stream_id: str) -> tuple[str, Recording | None]:
        video_id = await self.pointed_to(stream_id)
        while (recording := await self.get(video_id)) and recording.next_id:
            video_id = recording.next_id
        return video_id, recording

    async def stop(self, stream_id: str, failure: JobError | None = None) -> str | None:
        """The ID of the video that it ended, if the stream was being recorded."""
        why = {"cause": failure.cause, "detail": failure.detail} if failure else {}
        while True:
            video_id, recording = await self.latest(stream_id)
            if recording is None or recording.stream is None:
                return None
            if await self.replace(video_id, recording, recording.model_copy(update={"stream": None, **why})):
                return video_id

    async def active(self) -> Active:
        return dict(json.loads(await self._objects.get(keys.RECORDING_NOW) or b"{}"))

    async def change_active(self, change: Callable[[Active], Active]) -> None:
        await self._objects.update_json(keys.RECORDING_NOW, change)
