"""The one way to a video's record: read it, apply a transition, compare and swap, and tell the stages.

A change is announced even when it changed nothing, so a caller that died before announcing only has to try again.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Sequence
from datetime import datetime
from typing import Any, Literal

from app.adapters.codec import Codec
from app.adapters.limits import Recent
from app.adapters.objects import Objects, Snapshot
from app.adapters.topics import Headers, Topics
from app.catalog import keys, state, transitions
from app.catalog.shared.format import Format
from app.catalog.shared.markers import Markers
from app.catalog.transitions import Fields
from app.models import clock
from app.models.addresses import public_video
from app.models.messages import (
    Changed,
    Correction,
    Discovered,
    Interval,
    JobEvent,
    Listing,
    Note,
    Step,
    Video,
    VideoRecord,
)
from app.models.tracks import NOTES

Transition = Callable[[VideoRecord], VideoRecord]
Scope = Literal["all", "record", "track"]
_AT_ONCE = 200


def listing_of(video: Video, source_url: str = "") -> Listing:
    """Parts what anyone may see from the addresses that only fetch may."""
    public = public_video(video, source_url)
    return Listing(source_id=video.source_id, video=public, media_url=video.media_url, captions=video.captions)


class Records:
    def __init__(self, objects: Objects, codec: Codec, topics: Topics, format: Format, markers: Markers) -> None:
        self._objects = objects
        self._codec = codec
        self._topics = topics
        self._format = format
        self._markers = markers
        self._last_read = Recent[tuple[VideoRecord, Snapshot | None]](1000)

    async def get(self, video_id: str) -> VideoRecord:
        """A video that nobody has brought has an absent record."""
        record, _ = await self._read(video_id)
        return record

    async def for_each(self, action: Callable[[str], Coroutine[Any, Any, object]], after: str) -> AsyncGenerator[str]:
        """Acts on many videos at once, and yields each ID when it and all before it are done."""
        running: deque[tuple[str, asyncio.Task[object]]] = deque()
        try:
            async for key in self._objects.keys_in_order(keys.RECORDS, after and keys.record(after)):
                video_id = keys.video_id_in(key)
                running.append((video_id, asyncio.create_task(action(video_id))))
                if len(running) > _AT_ONCE:
                    await running[0][1]
                    yield running.popleft()[0]
            while running:
                await running[0][1]
                yield running.popleft()[0]
        finally:
            for _, task in running:
                task.cancel()

    async def of_message(self, video: Video) -> VideoRecord:
        """The record that a stage's message is about. If it has none, as after a power cut, the message makes one."""
        record = await self.get(video.id)
        if record.presence != "absent" or record.generation != video.generation:
            return record
        return await self._update(
            video.id, lambda one: transitions.add_listing(one, listing_of(video), clock.now()), video.accepted_at
        )

    async def add(self, listing: Listing, *, durable: bool = True) -> VideoRecord:
        video = listing.video
        self._last_read.put(video.id, (transitions.absent(video.id, video.accepted_at), None))  # Most are new.
        record = await self._update(
            video.id, lambda one: transitions.add_listing(one, listing, clock.now()), video.accepted_at, durable=durable
        )
        return record if record.presence == "removed" else await self.announce(record)

    async def add_brought(self, parent_id: str, listing: Listing) -> None:
        """A video that comes of another's entry, and so goes when the source deletes that."""
        video_id = listing.video.id
        if (await self.get(video_id)).presence == "absent":
            await self._update(parent_id, lambda one: transitions.bring(one, video_id))
        await self.add(listing)
        parent = await self.get(parent_id)  # A deletion may have passed by in the meantime.
        if listing.source_id and video_id in parent.brought and not state.is_shown_by(parent, listing.source_id):
            await self.set_withdrawn(video_id, listing.source_id, True)

    async def describe(self, video_id: str, source_id: str | None, fields: Fields) -> VideoRecord:
        record = await self._update(video_id, lambda one: transitions.describe(one, source_id, fields, clock.now()))
        return await self.announce(record, "record", work=False)

    async def set_live(self, video_id: str, stream_id: str, live: bool) -> VideoRecord:
        """One that is no longer live goes to fetch again, to be put together."""
        record = await self._update(video_id, lambda one: transitions.set_live(one, stream_id, live, clock.now()))
        return await self.announce(record, "record", work=not live)

    async def set_withdrawn(self, video_id: str, source_id: str, withdrawn: bool) -> VideoRecord:
        return await self._change_entry(
            video_id, lambda one: transitions.set_withdrawn(one, source_id, withdrawn, clock.now())
        )

    async def unlist(self, video_id: str, source_id: str) -> VideoRecord:
        return await self._change_entry(video_id, lambda one: transitions.unlist(one, source_id, clock.now()))

    async def _change_entry(self, video_id: str, transition: Transition) -> VideoRecord:
        """And all that came of it. Sources repeat their deletions at every poll, so only a change is announced."""
        video_ids, records = [video_id], []
        for one in video_ids:
            record = await self.get(one)
            records.append(record if transition(record) == record else await self._change(one, transition))
            video_ids += records[-1].brought
        return records[0]

    async def release(self, video_id: str, source_id: str) -> VideoRecord:
        """The hold goes before the announcement, or it could take with it a new hold on the new submission."""
        async with self._markers.outbox(video_id):
            await self._markers.unhold(source_id, video_id)
            record = await self._update(video_id, lambda one: transitions.release(one, clock.now()))
            return await self.announce(record, "record")

    async def expire(self, video_id: str, withdrawn_before: datetime) -> VideoRecord:
        return await self.announce(await self._update(video_id, lambda one: transitions.expire(one, withdrawn_before)))

    async def submit(self, listing: Listing, fields: Fields) -> VideoRecord:
        """The caller holds the outbox, from before it stored anything."""
        video, before = listing.video, await self.get(listing.video.id)
        record = await self._update(
            video.id, lambda one: transitions.submit(one, listing, fields, clock.now()), video.accepted_at
        )
        return await self.announce(record, "record" if before.presence == "present" else "all")

    async def ask_again(self, video_id: str, fields: Fields) -> VideoRecord:
        return await self._change(video_id, lambda one: transitions.ask_again(one, fields, clock.now()))

    async def transcribe_anyway(self, video_id: str, change: Callable[[list[Interval]], list[Interval]]) -> VideoRecord:
        return await self._change(video_id, lambda one: transitions.transcribe_anyway(one, change, clock.now()))

    async def edit(
        self, video_id: str, fields: Fields, change_tags: Callable[[list[str]], list[str]] | None = None
    ) -> VideoRecord:
        def edited(record: VideoRecord) -> VideoRecord:
            record = transitions.edit(record, fields, clock.now())
            if record.video is None or change_tags is None:
                return record
            return transitions.edit(record, {"tags": change_tags(record.video.tags)}, clock.now())

        return await self._change(video_id, edited, work=False)

    async def correct(self, read: VideoRecord, corrections: list[Correction]) -> bool:
        """False if the words have changed since `read`, so that the corrections must be worked out again."""

        def corrected(record: VideoRecord) -> VideoRecord:
            is_same = record.video and state.words_key(record, 0) == state.words_key(read, 0)
            return transitions.correct(record, corrections, clock.now()) if is_same else record

        return (await self._change(read.id, corrected, work=False)).corrections == corrections

    async def annotate(self, video_id: str, change: Callable[[list[Note]], list[Note]]) -> VideoRecord:
        return await self._change(
            video_id, lambda one: transitions.annotate(one, change, clock.now()), work=False, track=NOTES
        )

    async def change_user_tracks(
        self, video_id: str, change: Callable[[dict[str, bool]], dict[str, bool]]
    ) -> VideoRecord:
        await self.get(video_id)  # The change may refuse, so it must never see a stale record.
        return await self._update(video_id, lambda one: transitions.change_user_tracks(one, change))

    async def supply(self, video_id: str, name: str | None) -> VideoRecord:
        return await self._change(video_id, lambda one: transitions.supply(one, name, clock.now()))

    async def attach_recording(self, video_id: str) -> VideoRecord:
        return await self._change(video_id, lambda one: transitions.attach_recording(one, clock.now()))

    async def refuse_supplied(self, video_id: str, name: str) -> VideoRecord:
        """Before anything has been made of it. One that has taken its place stays."""

        def refused(record: VideoRecord) -> VideoRecord:
            is_in_use = record.video and record.video.supplied_transcript == name
            return transitions.edit(record, {"supplied_transcript": None}, clock.now()) if is_in_use else record

        return await self._change(video_id, refused, work=False)

    async def remove(self, video_id: str, accepted_at: datetime | None = None) -> VideoRecord:
        async with self._markers.outbox(video_id):
            return await self.announce(await self._update(video_id, transitions.remove, accepted_at))

    async def lift_ban(self, video_id: str) -> VideoRecord:
        return await self._change(video_id, transitions.lift_ban)

    async def resubmit(self, video_id: str) -> VideoRecord:
        """For a caller that sends the new submission to a stage itself."""
        return await self._update(video_id, lambda one: transitions.resubmit(one, clock.now(), requested=True))

    async def fail(self, failure: JobEvent) -> VideoRecord:
        record = await self._update(failure.video_id, lambda one: transitions.fail(one, failure))
        await self._topics.publish(failure)
        return record

    async def add_dead_letter(self, video_id: str, letter_id: str, stage: str, steps: Sequence[Step]) -> VideoRecord:
        return await self._update(
            video_id, lambda one: transitions.with_steps(transitions.add_dead_letter(one, letter_id, stage), steps)
        )

    async def revise(
        self, read: VideoRecord, results_version: int, finished: Video | None, heard_at: datetime, steps: Sequence[Step]
    ) -> VideoRecord | None:
        """Numbers what is to be published, which ends the submission `finished`. None if `read` is out of date."""

        def revised(record: VideoRecord) -> VideoRecord:
            if finished and state.is_current(record, finished):
                return transitions.with_steps(transitions.finish(record, finished, results_version, heard_at), steps)
            return transitions.revise(record, results_version)

        record = await self._update(
            read.id, lambda one: revised(one) if (one.video, one.finish) == (read.video, read.finish) else one
        )
        return record if (record.video, record.finish) == (read.video, revised(read).finish) else None

    async def mark_erased(self, video_id: str) -> VideoRecord:
        return await self._update(video_id, transitions.mark_erased)

    async def erase_again_if_removed(self, video_id: str) -> VideoRecord:
        """For whoever may have stored something for a video since its erasure. Returns the record as it is now."""
        record = await self.get(video_id)
        return await self.announce(record) if record.presence == "removed" else record

    async def announce(
        self,
        record: VideoRecord,
        scope: Scope = "all",
        track: str = "",
        *,
        work: bool = True,
        headers: Headers | None = None,
    ) -> VideoRecord:
        """Tells the stages to look at the video. With `work`, one that is unfinished is sent to the first of them."""
        video = record.video
        if video is None and not record.generation:
            return record
        if record.presence != "present":
            scope, track = "all", ""
        about = {"video_id": record.id, **record.model_dump(include={"accepted_at", "generation", "presence"})}
        messages: list[Changed | Discovered] = [Changed(**about, scope=scope, track=track)]
        if work and not track and video and record.presence == "present" and state.outcome(record) == "pending":
            is_new = not (video.submission or video.generation or record.notes or record.user_tracks)
            messages = [Discovered(video=video), *([] if is_new else messages)]
        await self._topics.publish_all(messages, headers)
        return record

    async def _change(
        self, video_id: str, transition: Transition, *, work: bool = True, track: str = ""
    ) -> VideoRecord:
        """For a caller that may not try again. The transition may refuse, so it is first tried on a fresh record."""
        before = await self.get(video_id)
        transition(before)
        async with self._markers.outbox(video_id):
            record = await self._update(video_id, transition)
            if record.presence != before.presence:
                return await self.announce(record)
            return await self.announce(record, "track" if track else "record", track, work=work)

    async def _update(
        self, video_id: str, transition: Transition, accepted_at: datetime | None = None, *, durable: bool = True
    ) -> VideoRecord:
        """The record as it was last read here is tried first, which saves a read: the swap fails if it is stale."""
        await self._format.require_current()
        known = self._last_read.get(video_id)
        while True:
            record, snapshot = known or await self._read(video_id)
            if accepted_at and record.presence == "absent" and not record.generation:
                record = transitions.absent(video_id, accepted_at)
            changed = transition(record)
            if changed != record:
                content = await self._codec.encode(changed)
                if written := await self._objects.swap(keys.record(video_id), content, snapshot, durable=durable):
                    self._last_read.put(video_id, (changed, written))
                    return changed
            elif known is None:
                return record
            known = None

    async def _read(self, video_id: str) -> tuple[VideoRecord, Snapshot | None]:
        await self._format.require_current()
        snapshot = await self._objects.snapshot(keys.record(video_id))
        if snapshot and snapshot.content:  # A power cut can leave an empty file.
            record = await self._codec.decode(VideoRecord, snapshot.content)
        else:
            record = transitions.absent(video_id, clock.now())
        return self._last_read.put(video_id, (record, snapshot))
