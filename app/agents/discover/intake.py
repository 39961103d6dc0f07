"""Publishes what is new in a batch, and only then remembers it."""

import asyncio
from dataclasses import dataclass, field
from datetime import datetime

from app.adapters.limits import KeyedLimits
from app.agents.discover.entries import Deletion, Entry
from app.agents.discover.kinds import Batch
from app.agents.discover.seen import Memory, is_edit, sighting_of
from app.models import clock
from app.models.ids import digest, is_covered
from app.models.messages import Discovered, Sighting, Source, Video
from app.runtime import metrics
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.tables import Tables


@dataclass
class Intake:
    services: Services
    tables: Tables
    coverage: float = 1.0
    _locks: KeyedLimits = field(default_factory=KeyedLimits)

    async def knows_any(self, source_id: str, entries: list[Entry]) -> bool:
        memory = Memory(await self.tables.seen.get(source_id))
        return any(memory.recall(sighting_of(entry)) for entry in entries)

    async def take(
        self, source: Source, batch: Batch, *, is_first: bool = False, known_before: datetime | None = None
    ) -> int:
        """Returns the source's total, or 0 for an empty batch. New entries from before `known_before` are left."""
        if not batch.entries and not batch.deletions:
            return 0
        async with self._locks.hold(source.id):
            memory = Memory(await self.tables.seen.get(source.id))
            new, edited = [], []
            for place, (entry, now, earlier) in enumerate(memory.compare(batch.entries)):
                is_old = known_before is not None and (entry.published_at or known_before) < known_before
                if earlier is None and (is_old or (is_first and place >= self.services.settings.discover.backfill)):
                    memory.remember(now)
                elif earlier is None or earlier.awaits_coverage:
                    new.append((entry, now.model_copy(update={"video_id": (earlier or now).video_id})))
                else:
                    content = now.content if is_edit(earlier, now) else earlier.content
                    same = {"video_id": earlier.video_id, "accepted_at": earlier.accepted_at, "content": content}
                    memory.remember(now := now.model_copy(update=same))
                    edited += [(entry, now)] if earlier.accepted_at and content != earlier.content else []
            accepted = await asyncio.gather(*(self._accept(source, *pair, backfill=is_first) for pair in new))
            await asyncio.gather(*(self._edit(source, *pair) for pair in edited))
            for sighting in accepted:
                memory.videos_found += sighting.accepted_at is not None
                memory.remember(sighting)
            if seen := memory.changed():
                await self.tables.seen.put(source.id, seen)
            for deletion in batch.deletions:
                await self._delete(source, deletion, memory)
        return memory.videos_found

    async def _accept(self, source: Source, entry: Entry, now: Sighting, *, backfill: bool) -> Sighting:
        archive = self.services.archive
        if not is_covered(now.video_id, self.coverage):
            return now.model_copy(update={"awaits_coverage": True})
        known = await archive.stored(now.video_id, Video)
        # Whoever brought a video first keeps it, so that no feed can retitle or delete another's.
        if (known and known.source_id != source.id) or await archive.is_removed(now.video_id):
            return now
        video = known or await self._publish(_video(source, entry, now.video_id, clock.now(), backfill=backfill))
        return now.model_copy(update={"accepted_at": video.accepted_at})

    async def _edit(self, source: Source, entry: Entry, now: Sighting) -> None:
        known = await self.services.archive.stored(now.video_id, Video)
        if await self.services.archive.is_removed(now.video_id) or (known and known.source_id != source.id):
            return
        video = known or _video(source, entry, now.video_id, now.accepted_at or clock.now())
        changes = {
            "title": entry.title,
            "description": entry.description or video.description,
            "media_url": entry.media_url,
        }
        edited = video.model_copy(update={**changes, "updated_at": clock.after(video.updated_at)})
        await self.services.publish(Discovered(video=edited))

    async def _delete(self, source: Source, deletion: Deletion, memory: Memory) -> None:
        sighting = memory.by_guid(deletion.guid) or memory.by_video_id(deletion.video_id)
        video_id = sighting.video_id if sighting else deletion.video_id
        known = await self.services.archive.stored(video_id, Video)
        is_its_own = known.source_id == source.id if known else sighting and sighting.accepted_at
        if is_its_own and not await self.services.archive.is_removed(video_id):
            await self.services.remove(video_id, "source")

    async def take_from_stream(self, source: Source, batch: Batch) -> int:
        """A stream is too long for a table. What was taken is noted under its author, where deletions look for it."""
        covered = [entry for entry in batch.entries if is_covered(entry.video_id, self.coverage)]
        taken = await asyncio.gather(*(self._accept_from_stream(source, entry) for entry in covered))
        await asyncio.gather(*(self._delete_from_stream(deletion) for deletion in batch.deletions))
        return sum(taken)

    async def _accept_from_stream(self, source: Source, entry: Entry) -> bool:
        objects, key = self.services.archive.objects, f"{_author_key(entry.author)}/{entry.video_id}"
        if await objects.size(key) is not None:
            return False
        # The event's own time, so that reading it twice gives the same record twice.
        await self._publish(_video(source, entry, entry.video_id, entry.published_at or clock.now()), durable=False)
        await objects.put(key, b"", durable=False)
        return True

    async def _delete_from_stream(self, deletion: Deletion) -> None:
        objects, author = self.services.archive.objects, _author_key(deletion.author)
        if deletion.video_id:
            keys = [key] if await objects.size(key := f"{author}/{deletion.video_id}") is not None else []
        else:
            keys = [found.key async for found in objects.under(author)]
        for key in keys:
            await self.services.remove(key.rpartition("/")[2], "source")
            await objects.delete(key)

    async def _publish(self, video: Video, *, durable: bool = True) -> Video:
        accepted_at = await self.services.archive.accept(video.id, video.accepted_at, durable=durable)
        video = video.model_copy(update={"accepted_at": accepted_at})
        await self.services.publish(Discovered(video=video))
        metrics.DISCOVERED.labels(video.source_kind).inc()
        log.info("discovered", video_id=video.id)
        return video


def _author_key(author: str) -> str:
    return f"authors/{digest(author)}"


def _video(source: Source, entry: Entry, video_id: str, accepted_at: datetime, *, backfill: bool = False) -> Video:
    return Video(
        id=video_id,
        title=entry.title,
        description=entry.description,
        channel=entry.channel,
        source_kind=source.kind,
        source_id=source.id,
        page_url=entry.page_url,
        media_url=entry.media_url,
        captions=entry.captions,
        declared_language=entry.language,
        backfill=backfill,
        published_at=entry.published_at,
        accepted_at=accepted_at,
        updated_at=accepted_at,
    )
