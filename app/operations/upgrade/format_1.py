"""From format 1 to format 2. Everything that knows format 1 is here, so a later release can drop the module whole.

Format 1 spread a video's state over accepted/, removed/ and several objects under videos/. Every other stage waits
until that is converted, and each step can be run again.
"""

import asyncio
import io
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from hashlib import sha256
from typing import Any, TypeVar

import fastavro
import numpy as np

from app.adapters.cluster import Follower, Stored, in_batches
from app.adapters.objects import Objects
from app.catalog import keys, state, transitions
from app.catalog.records import listing_of
from app.catalog.shared.sounds import known_sound
from app.errors import PermanentError
from app.media.copies.fingerprint import BANDS
from app.media.copies.sound_hash import hash_bytes, hash_sound
from app.models import clock
from app.models.messages import (
    Discovered,
    Download,
    Enriched,
    Finish,
    JobEvent,
    Media,
    Record,
    Source,
    Transcript,
    Transcription,
    Verdict,
    Video,
    VideoRecord,
)
from app.operations.store import Report
from app.runtime import dead_letters
from app.runtime.delivery.admission import event
from app.runtime.services import Services
from app.runtime.views import View
from app.topology import STAGES, TOPIC_OF

R = TypeVar("R", bound=Record)
_FAILURE = "failure.avro"  # A video's last failure, on its way from a topic to its record.
_OLD_OBJECTS = ("video.avro", "media.avro", "verdict.avro", "transcript.avro", "finish.avro", "failed", "fingerprint")
_OLD_FOLDERS = ("heard", "sounds", "removed", "accepted")  # While accepted/ is there, the upgrade is unfinished.
_AT_ONCE = 32


async def holds_old_videos(objects: Objects) -> bool:
    return not await objects.is_empty("accepted")


def _closing_time_ms(value: bytes) -> int:
    """Format 1 closed the letters that had been written up to this time."""
    fields = [{"name": "action", "type": "string"}, {"name": "at", "type": "long"}]
    schema = {"type": "record", "name": "Resolution", "fields": fields}
    closing: Any = fastavro.schemaless_reader(io.BytesIO(value[5:]), schema, None)
    return int(closing["at"])


class FromFormat1:
    def __init__(self, services: Services, report: Report) -> None:
        self._services = services
        self._objects, self._store = services.objects, services.store
        self._catalog = services.catalog
        self._report = report
        self._sources = View(services, Source)

    async def convert(self) -> None:
        await self.read_topics()
        await self._sources.read()
        await self._for_each_video(self._convert)
        await self.convert_dead_letters()

    async def read_topics(self) -> None:
        """A feed's queued video was only on a topic. So was the cause of a failure, and what was last published."""
        async for record in self._records_of(self._services.names.prefix + "videos.removed"):
            if record.key and record.key.isalnum():
                await self._objects.put(f"removed/{record.key.decode()}", b"")
        async for discovered in self._messages(Discovered):
            known = await self._load(discovered.video.id, "video.avro", Video)
            if known is None or known.updated_at < discovered.video.updated_at:
                await self._store.put(keys.lasting(discovered.video.id, "video.avro"), discovered.video)
        async for failure in self._messages(JobEvent):
            if failure.state == "failed":
                await self._store.put(keys.lasting(failure.video_id, _FAILURE), failure)
        async for enriched in self._messages(Enriched):
            published = Transcription(media=enriched.media, verdict=enriched.verdict, transcript=enriched.transcript)
            await self._catalog.results.put(enriched.id, published)

    async def _convert(self, video_id: str, accepted_ms: bytes) -> None:
        video = await self._load(video_id, "video.avro", Video)
        if await self._objects.size(f"removed/{video_id}") is not None:
            record = transitions.remove(transitions.absent(video_id, clock.from_ms(int(accepted_ms or 0))))
        elif video is not None:
            record = await self._record_of(video, await self._convert_results(video))
            await self._catalog.files.place_original(record)
        else:
            return  # It was refused.
        await self._store.put(keys.record(video_id), record)
        # Only what the topics do not already say: a removal, a new submission, or a description to publish.
        is_published = record.finish is None or (video and record.finish.video_updated_at == video.updated_at)
        if record.presence == "removed" or record.video != video or not is_published:
            is_resubmitted = record.video is not None and record.video.submission > 0
            await self._catalog.records.announce(record, work=is_resubmitted)

    async def _convert_results(self, video: Video) -> Transcription | None:
        """Returns what was last published."""
        results = self._catalog.results
        published = await results.get(video.id, Transcription)
        media = await self._load(video.id, "media.avro", Media)
        if media is None:
            return published
        thumbnail = await self._objects.get(keys.lasting(video.id, "thumbnail.jpg"))
        await results.put(video.id, Download(media=media, thumbnail=thumbnail))
        verdict = await self._load(video.id, "verdict.avro", Verdict)
        transcript = await self._load(video.id, "transcript.avro", Transcript)
        if verdict is None or transcript is None:
            return published
        if published and published.transcript.method is None and transcript.work.finished_at < verdict.work.finished_at:
            return published  # A later verdict set the transcript aside.
        fingerprint = await self._objects.get(keys.lasting(video.id, "fingerprint"))
        await results.put(
            video.id, Transcription(media=media, verdict=verdict, transcript=transcript, fingerprint=fingerprint)
        )
        if transcript.copy_of is None:
            await self._add_sound(video.id, media, transcript, fingerprint or b"")
        return published

    async def _add_sound(self, video_id: str, media: Media, transcript: Transcript, fingerprint: bytes) -> None:
        rows = np.frombuffer(fingerprint, np.uint8).reshape(-1, BANDS)
        sound_hash = await asyncio.to_thread(hash_sound, rows) or hash_bytes(media.sha256)
        method, sounds = transcript.work.version.rpartition("-")[0], self._catalog.sounds
        while True:
            (bucket,) = await sounds.buckets(method, sound_hash.keys[:1])
            if await sounds.add(bucket, known_sound(video_id, sound_hash, media.sha256, 0)):
                return

    async def _record_of(self, video: Video, published: Transcription | None) -> VideoRecord:
        now = clock.now()
        source = self._sources.last_read.get(video.source_id or "")
        listing = listing_of(video, source.url if source else "")
        record = transitions.add_listing(transitions.absent(video.id, video.accepted_at), listing, now)
        # Only a user sets these.
        fields = {"forced_language": video.forced_language, "force_transcription": video.force_transcription}
        record = transitions.edit(record, fields, now)
        if listing.video != video:  # It held a secret, so subscribers must get a higher revision without it.
            later = listing.video.model_copy(update={"updated_at": clock.after(video.updated_at)})
            record = record.model_copy(update={"video": later})
        failed_ms = await self._objects.get(keys.lasting(video.id, "failed"))
        has_failed = int(failed_ms or 0) >= clock.to_ms(video.updated_at)
        finish = await self._load(video.id, "finish.avro", Finish)
        if finish and published:
            version = state.results_version(published.media, published.verdict, published.transcript, enrichment=0)
            record = record.model_copy(update={"finish": finish.model_copy(update={"results_version": version})})
            if finish.video_updated_at >= video.updated_at:
                return record
            if has_failed:  # It was shown as done. What failed is forgotten, so that asking again is new work.
                was_heard_so = video.forced_language in published.transcript.languages
                return record if was_heard_so else transitions.edit(record, {"forced_language": None}, now)
            return transitions.resubmit(record, now)
        if has_failed:
            failure = await self._load(video.id, _FAILURE, JobEvent)
            return transitions.fail(record, failure or event(video, "fetch", "failed", cause="unknown"))
        # One that has failed before needs a new submission, or that failure would still be its state.
        return record if failed_ms is None else transitions.resubmit(record, now)

    async def convert_dead_letters(self) -> None:
        names, closed_at_ms = self._services.names, {}
        async for closing in self._records_of(names.prefix + "dead-letters.closed"):
            closed_at_ms[(closing.key or b"").decode(errors="replace")] = _closing_time_ms(closing.value or b"")
        for stage in STAGES:
            async for stored in self._records_of(names.dead_letters(stage)):
                letter = dead_letters.described(stored, stage)
                old_id = sha256(repr((stage, stored.key, stored.value)).encode()).hexdigest()[:12]
                is_closed = letter.video_id in closed_at_ms or closed_at_ms.get(old_id, 0) >= stored.timestamp_ms
                is_of_a_video = letter.video_id.isalnum()
                record = await self._store.get(VideoRecord, keys.record(letter.video_id)) if is_of_a_video else None
                has_succeeded = record is not None and STAGES[stage].stores and state.outcome(record) == "done"
                if is_closed or has_succeeded:
                    continue
                await self._services.topics.publish(letter)
                if record is not None:
                    record = transitions.add_dead_letter(record, letter.id, stage)
                    await self._store.put(keys.record(record.id), record)

    async def delete_old_objects(self) -> None:
        async def delete(video_id: str, _: bytes) -> None:
            for name in (*_OLD_OBJECTS, "thumbnail.jpg", _FAILURE):
                await self._objects.delete(keys.lasting(video_id, name))

        await self._for_each_video(delete)
        for folder in _OLD_FOLDERS:
            await self._objects.delete_under(folder)

    async def _for_each_video(self, action: Callable[[str, bytes], Awaitable[None]]) -> None:
        async def act(key: str) -> None:
            await action(keys.video_id_in(key), await self._objects.get(key) or b"")

        accepted = [found.key async for found in self._objects.under("accepted")]
        for start in range(0, len(accepted), _AT_ONCE):
            await asyncio.gather(*map(act, accepted[start : start + _AT_ONCE]))
            await self._report(start, len(accepted))

    async def _records_of(self, topic: str) -> AsyncIterator[Stored]:
        if topic not in await asyncio.to_thread(self._services.cluster.partition_counts):
            return
        count = 0
        async for batch in in_batches(Follower(self._services.cluster, [topic]).news()):
            for record in batch:
                yield record
            count += len(batch)
            await self._report(count, None)

    async def _messages(self, kind: type[R]) -> AsyncIterator[R]:
        """Those of videos that are not removed."""
        async for record in self._records_of(self._services.names.topic(TOPIC_OF[kind])):
            key = (record.key or b"").decode(errors="replace")
            if record.value and key.isalnum() and await self._objects.size(f"removed/{key}") is None:
                with suppress(PermanentError):
                    yield await self._services.codec.decode(kind, record.value)

    async def _load(self, video_id: str, name: str, kind: type[R]) -> R | None:
        return await self._store.get(kind, keys.lasting(video_id, name))
