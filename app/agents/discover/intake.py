"""Publishes what is new in a batch, and only then remembers it."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime

from app.adapters.limits import KeyedLimits
from app.agents.discover.entries import Entry, PresenceChange
from app.agents.discover.kinds import Batch
from app.agents.discover.seen import Memory, is_edit, sighting_of
from app.catalog import state
from app.catalog.records import listing_of
from app.models import clock
from app.models.addresses import public_video, with_login
from app.models.ids import is_covered
from app.models.messages import Listing, Seen, Sighting, Source, Video, VideoRecord
from app.runtime import metrics
from app.runtime.assignment import Table
from app.runtime.logs import log
from app.runtime.services import Services


@dataclass
class Intake:
    services: Services
    seen: Table[Seen]
    coverage: float = 1.0
    locks: KeyedLimits = field(default_factory=KeyedLimits)

    async def knows_any(self, source_id: str, entries: list[Entry]) -> bool:
        memory = Memory(await self.seen.get(source_id))
        return any(memory.recall(sighting_of(entry)) for entry in entries)

    async def take(
        self, source: Source, batch: Batch, *, is_first: bool = False, known_before: datetime | None = None
    ) -> int:
        """Returns the source's total, or 0 for an empty batch. New entries from before `known_before` are left."""
        if not batch.entries and not batch.changes:
            return 0
        async with self.locks.hold(source.id):
            memory = Memory(await self.seen.get(source.id))
            new, edited = [], []
            compared = memory.compare(batch.entries, has_moved=batch.moved_to is not None)
            for place, (entry, now, earlier) in enumerate(compared):
                is_old = known_before is not None and (entry.published_at or known_before) < known_before
                is_past_backfill = is_first and place >= self._first_entries(source)
                if earlier is None and (is_old or is_past_backfill) and not entry.is_live:
                    memory.remember(now)
                elif earlier is None or earlier.awaits_coverage:
                    new.append((entry, now.model_copy(update={"video_id": (earlier or now).video_id})))
                else:
                    content = now.content if is_edit(earlier, now) else earlier.content
                    same = {"video_id": earlier.video_id, "accepted_at": earlier.accepted_at, "content": content}
                    memory.remember(now.model_copy(update=same))
                    if earlier.accepted_at and content != earlier.content:
                        edited.append((entry, earlier.video_id))
            accepted = await asyncio.gather(*(self._accept(source, *pair, backfill=is_first) for pair in new))
            await asyncio.gather(*(self._edit(source, *pair) for pair in edited))
            for sighting in accepted:
                memory.videos_found += sighting.accepted_at is not None
                memory.remember(sighting)
            if seen := memory.changed():
                await self.seen.put(source.id, seen)
            for change in batch.changes:
                known = memory.by_guid(change.guid)
                await self._apply(source, change, known.video_id if known else change.video_id)
        return memory.videos_found

    def _first_entries(self, source: Source) -> int:
        """The rest of a back catalogue follows at its own pace."""
        usual = self.services.settings.discover.backfill
        return usual if source.backfill is None else min(usual, source.backfill)

    async def count_passed_over(self, source_id: str) -> int:
        seen = await self.seen.get(source_id)
        return sum(not one.accepted_at and not one.awaits_coverage for one in seen.sightings) if seen else 0

    async def not_taken(self, source: Source, entries: list[Entry]) -> list[Entry]:
        """Of older entries. One that is newer than the source is left to the polls, so that it fires alerts."""
        memory = Memory(await self.seen.get(source.id))
        return [
            entry
            for entry, _, earlier in memory.compare(entries)
            if not (earlier and (earlier.accepted_at or earlier.awaits_coverage))
            and (earlier or not entry.published_at or entry.published_at < source.added_at)
        ]

    async def take_older(self, source: Source, entries: list[Entry]) -> list[str]:
        """Returns the IDs of those that are new. Only those that a poll has met are remembered, to bound the list."""
        records = self.services.catalog.records

        async def take(entry: Entry, now: Sighting, earlier: Sighting | None) -> str | None:
            sighting = now.model_copy(update={"video_id": (earlier or now).video_id})
            was_listed = state.is_listed_by(await records.get(sighting.video_id), source.id)
            sighting = await self._accept(source, entry, sighting, backfill=True)
            if earlier:
                memory.remember(sighting)
            return sighting.video_id if sighting.accepted_at and not was_listed else None

        async with self.locks.hold(source.id):
            memory = Memory(await self.seen.get(source.id))
            taken = list(filter(None, await asyncio.gather(*(take(*found) for found in memory.compare(entries)))))
            memory.videos_found += len(taken)
            if seen := memory.changed():
                await self.seen.put(source.id, seen)
        return taken

    async def _accept(self, source: Source, entry: Entry, now: Sighting, *, backfill: bool) -> Sighting:
        if not is_covered(now.video_id, self.coverage):
            return now.model_copy(update={"awaits_coverage": True})
        is_older = backfill and not entry.is_live
        record = await self._add(_listing(source, entry, now.video_id, clock.now(), backfill=is_older))
        if not state.is_listed_by(record, source.id):
            return now
        return now.model_copy(update={"accepted_at": record.accepted_at})

    async def _edit(self, source: Source, entry: Entry, video_id: str) -> None:
        records = self.services.catalog.records
        listing = _listing(source, entry, video_id, clock.now())
        names = ["title", "media_url", "private_address"]
        if entry.description:  # A hub's push has none.
            names.append("description")
        record = await records.describe(video_id, source.id, {name: getattr(listing.video, name) for name in names})
        if any(own.source_id == source.id and own.media_url != listing.media_url for own in record.listings):
            await records.add(listing)

    async def _apply(self, source: Source, change: PresenceChange, video_id: str) -> VideoRecord:
        records = self.services.catalog.records
        if change.action == "delete":
            return await records.unlist(video_id, source.id)
        return await records.set_withdrawn(video_id, source.id, change.action == "withdraw")

    async def take_from_stream(self, source: Source, batch: Batch) -> int:
        covered = [entry for entry in batch.entries if is_covered(entry.video_id, self.coverage)]
        taken = await asyncio.gather(*(self._accept_from_stream(source, entry) for entry in covered))
        by_author = defaultdict(list)
        for change in batch.changes:
            by_author[change.author].append(change)
        await asyncio.gather(*(self._apply_from_stream(source, *pair) for pair in by_author.items()))
        return sum(taken)

    async def _accept_from_stream(self, source: Source, entry: Entry) -> bool:
        markers = self.services.catalog.markers
        if await markers.credited_through(entry.author, entry.video_id) == source.id:
            return False
        # The event's own time, so that reading it twice gives the same record twice.
        await self._add(_listing(source, entry, entry.video_id, entry.published_at or clock.now()), durable=False)
        await markers.credit(entry.author, entry.video_id, source.id)
        return True

    async def _apply_from_stream(self, source: Source, author: str, changes: list[PresenceChange]) -> None:
        """In order, since an account can go and come back within one batch."""
        markers = self.services.catalog.markers
        for change in changes:
            if not change.video_id:
                video_ids = await markers.videos_by(author)
            elif await markers.credited_through(author, change.video_id) is not None:
                video_ids = [change.video_id]
            else:
                continue  # Most deleted posts had no video.
            for video_id in video_ids:
                record = await self._apply(source, change, video_id)
                if record.presence == "removed":
                    await markers.uncredit(author, video_id)

    async def _add(self, listing: Listing, *, durable: bool = True) -> VideoRecord:
        record = await self.services.catalog.records.add(listing, durable=durable)
        metrics.DISCOVERED.labels(listing.video.source_kind).inc()
        log.info("discovered", video_id=record.id)
        return record


def _listing(source: Source, entry: Entry, video_id: str, accepted_at: datetime, *, backfill: bool = False) -> Listing:
    video = Video(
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
        back_catalogue=backfill and source.backfill is not None,
        published_at=entry.published_at,
        accepted_at=accepted_at,
        updated_at=accepted_at,
        vocabulary=source.vocabulary,
        wants_picture=source.picture,
    )
    listing = listing_of(video, source.url)
    if source.picture and entry.picture_url not in (None, entry.media_url):
        listing = listing.model_copy(update={"picture_url": with_login(str(entry.picture_url), entry.media_url)})
    if source.moved_to:  # It may have a token of its own.
        listing = listing.model_copy(update={"video": public_video(listing.video, source.moved_to)})
    return listing
