"""A video's media: its original, its decoded audio, the Opus that outlasts both, and a copy to play."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import IO, Literal

from app.adapters.objects import Head, ObjectInfo, Objects
from app.adapters.scratch import Workspace
from app.adapters.topics import Topics
from app.catalog import keys
from app.catalog.state import keeps_original
from app.errors import DependencyDownError
from app.media.pcm import BYTES_PER_SAMPLE
from app.models import clock
from app.models.messages import StoredMedia, VideoRecord


@dataclass(frozen=True)
class StoredFile:
    objects: Objects
    key: str
    size_bytes: int

    def stream(self, start: int, end: int) -> AsyncIterator[bytes]:
        return self.objects.stream(self.key, start, end)

    async def on_disk(self, workspace: Workspace) -> Path:
        """A path to read it from, and never to write to."""
        if self.objects.folder:
            return self.objects.folder / self.key
        workspace.reserve(workspace.reserved_bytes + self.size_bytes)
        path = workspace.folder / f"stored-{Path(self.key).name}"
        with path.open("wb") as file:
            async for chunk in self.stream(0, self.size_bytes):
                await asyncio.to_thread(file.write, chunk)
        return path


@dataclass(frozen=True)
class StoredAudio:
    """Read a stretch at a time, so that memory does not grow with its length. Its start came with its size."""

    objects: Objects
    head: Head | None = None

    @property
    def samples(self) -> int:
        return self.head.info.size_bytes // BYTES_PER_SAMPLE if self.head else 0

    async def read(self, start: int, count: int) -> bytes:
        if self.head is None:
            return b""
        first = start * BYTES_PER_SAMPLE
        end = min(start + count, self.samples) * BYTES_PER_SAMPLE
        known = self.head.content[first:end]
        rest = self.objects.stream(self.head.info.key, first + len(known), end)
        return b"".join([known, *[chunk async for chunk in rest]])


@dataclass(frozen=True, slots=True)
class ExpiringFile:
    key: str
    video_id: str
    kind: Literal["original", "pcm", "playable"]
    size_bytes: int
    written_at: datetime

    @property
    def voice(self) -> int:
        return keys.voice_in(self.key)


class Files:
    def __init__(self, objects: Objects, topics: Topics) -> None:
        self._objects = objects
        self._topics = topics

    async def _put(self, key: str, content: Path | IO[bytes]) -> None:
        await self._announce(key, _size_of(content))
        await self._objects.put(key, content)

    async def _announce(self, key: str, size_bytes: int) -> None:
        """Before the file is there, so that a kill leaves none that retention has not heard of."""
        await self._topics.publish(
            StoredMedia(key=key, size_bytes=size_bytes, at=clock.now(), expires=keys.expires(key))
        )

    async def put_original(self, video_id: str, content: Path | IO[bytes], *, kept: bool) -> None:
        await self._put(keys.original(video_id, kept=kept), content)

    async def original(self, video_id: str) -> StoredFile | None:
        return await self._find(keys.original(video_id, kept=True), keys.original(video_id, kept=False))

    async def put_picture(self, video_id: str, path: Path) -> None:
        await self._put(keys.picture(video_id), path)

    async def picture(self, video_id: str) -> StoredFile | None:
        """The one that was fetched to be read, or else the original."""
        return await self._find(keys.picture(video_id)) or await self.original(video_id)

    async def place_original(self, record: VideoRecord) -> None:
        """Moves it to where it expires, or to where it does not."""
        kept = keeps_original(record)
        if misplaced := await self._find(keys.original(record.id, kept=not kept)):
            key = keys.original(record.id, kept=kept)
            await self._announce(key, misplaced.size_bytes)
            await self._objects.move(misplaced.key, key)

    async def put_pcm(self, video_id: str, path: Path, voice: int = 0) -> None:
        await self._put(keys.pcm(video_id, voice), path)

    async def pcm(self, video_id: str, voice: int = 0) -> StoredFile | None:
        return await self._find(keys.pcm(video_id, voice))

    async def open_pcm(self, video_id: str, first_samples: int, voice: int = 0) -> StoredAudio | None:
        head = await self._objects.head(keys.pcm(video_id, voice), first_samples * BYTES_PER_SAMPLE)
        return StoredAudio(self._objects, head) if head else None

    async def put_opus(self, video_id: str, path: Path, voice: int = 0) -> None:
        await self._objects.put(keys.opus(video_id, voice), path)

    async def opus(self, video_id: str, voice: int = 0) -> StoredFile | None:
        return await self._find(keys.opus(video_id, voice))

    async def has_sound(self, video_id: str) -> bool:
        return await self._find(keys.opus(video_id), keys.pcm(video_id)) is not None

    async def put_playable(self, video_id: str, sha256: str, content: Path | bytes) -> None:
        key = keys.playable(video_id, sha256)
        with suppress(DependencyDownError):  # A video plays without Kafka. Only the budget then deletes this copy.
            await self._announce(key, content.stat().st_size if isinstance(content, Path) else len(content))
        await self._objects.put(key, content)

    async def playable(self, video_id: str, sha256: str) -> StoredFile | None:
        return await self._find(keys.playable(video_id, sha256))

    async def _find(self, *places: str) -> StoredFile | None:
        for key in places:
            size_bytes = await self._objects.size(key)
            if size_bytes is not None:
                return StoredFile(self._objects, key, size_bytes)
        return None

    async def expiring(self) -> list[ExpiringFile]:
        """Oldest first. It lists them all."""
        files = [_expiring(found) async for found in self._objects.under(keys.MEDIA)]
        return sorted(files, key=lambda file: file.written_at)

    async def expiring_at(self, key: str) -> ExpiringFile | None:
        found = await self._objects.info(key)
        return _expiring(found) if found else None

    async def expired_to(self) -> int | None:
        """The offset in the topic of stored media up to which retention has come."""
        offset = await self._objects.get(keys.EXPIRED_TO)
        return int(offset) if offset else None

    async def set_expired_to(self, offset: int | None) -> None:
        """None, after files were stored unannounced, has retention list the store once."""
        await self._objects.put(keys.EXPIRED_TO, b"" if offset is None else b"%d" % offset)

    async def kept_bytes(self) -> int:
        return sum([found.size_bytes async for found in self._objects.under(keys.KEPT)])

    async def erase(self, video_id: str) -> None:
        for folder in keys.folders_of(video_id):
            await self._objects.delete_under(folder)


def _size_of(content: Path | IO[bytes]) -> int:
    if isinstance(content, Path):
        return content.stat().st_size
    start, end = content.tell(), content.seek(0, os.SEEK_END)
    content.seek(start)
    return end - start


def _expiring(found: ObjectInfo) -> ExpiringFile:
    video_id = keys.video_id_in(found.key)
    kind: Literal["original", "pcm", "playable"] = "playable"
    if found.key == keys.original(video_id, kept=False):
        kind = "original"
    elif found.key == keys.pcm(video_id, keys.voice_in(found.key)):
        kind = "pcm"
    return ExpiringFile(found.key, video_id, kind, found.size_bytes, found.modified_at)
