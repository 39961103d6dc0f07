"""A video's stored audio, read a stretch at a time, so that memory does not grow with its length."""

from dataclasses import dataclass
from typing import Self

from app.adapters.objects import Objects
from app.media.pcm import BYTES_PER_SAMPLE
from app.runtime.archive import Archive, audio_key


@dataclass(frozen=True)
class StoredAudio:
    objects: Objects
    key: str
    samples: int

    @classmethod
    async def open(cls, archive: Archive, video_id: str) -> Self:
        key = audio_key(video_id)
        return cls(archive.objects, key, await archive.media_size(key) // BYTES_PER_SAMPLE)

    async def read(self, start: int, count: int) -> bytes:
        span = (start * BYTES_PER_SAMPLE, min(start + count, self.samples) * BYTES_PER_SAMPLE)
        return b"".join([chunk async for chunk in self.objects.stream(self.key, *span)])
