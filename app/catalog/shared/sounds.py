"""Videos by the hash of their sound, so that a copy can find its original. A bucket holds only IDs and hashes."""

import asyncio
from dataclasses import dataclass

from app.adapters.objects import Objects, Snapshot
from app.catalog import keys
from app.media.copies.sound_hash import SoundHash

MOST_IN_A_BUCKET = 256


@dataclass(frozen=True, slots=True)
class KnownSound:
    video_id: str
    sketch: int
    sha256: str  # Its start.
    added_at_s: int


def known_sound(video_id: str, sound_hash: SoundHash, sha256: str, added_at_s: float) -> KnownSound:
    return KnownSound(video_id, sound_hash.sketches[0], sha256[:12], int(added_at_s))


@dataclass(frozen=True)
class Bucket:
    key: str
    snapshot: Snapshot | None = None

    @property
    def sounds(self) -> list[KnownSound]:
        """Oldest first."""
        lines = self.snapshot.content.decode().splitlines() if self.snapshot else []
        rows = map(str.split, lines)
        return [KnownSound(video_id, int(sketch, 16), sha256, int(at_s)) for video_id, sketch, sha256, at_s in rows]

    def content_with(self, new: KnownSound) -> bytes:
        """The oldest make way, since most copies follow their original soon."""
        sounds = [*(sound for sound in self.sounds if sound.video_id != new.video_id), new][-MOST_IN_A_BUCKET:]
        return "\n".join(f"{one.video_id} {one.sketch:x} {one.sha256} {one.added_at_s}" for one in sounds).encode()


class Sounds:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects

    async def buckets(self, method: str, hashes: list[str]) -> list[Bucket]:
        """`method` names the model and settings, since only a transcript that was made the same way is reused."""
        wanted = [f"{keys.SOUND_HASHES}/{method}/{one}" for one in hashes]
        snapshots = await asyncio.gather(*map(self._objects.snapshot, wanted))
        return [Bucket(key, snapshot) for key, snapshot in zip(wanted, snapshots, strict=True)]

    async def add(self, bucket: Bucket, sound: KnownSound) -> bool:
        """False if the bucket has changed since it was read."""
        return await self._objects.swap(bucket.key, bucket.content_with(sound), bucket.snapshot) is not None
