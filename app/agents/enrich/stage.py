"""The one publisher. It keeps the public topics true to the store: each video's record and tracks, or tombstones.

Compaction keeps the last message for a key, and another worker may have published since the store was read. So after
each message it reads the store again, until that has nothing new.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from app.adapters.limits import KeyedLimits, Recent
from app.adapters.public_topics import PublicTopics
from app.adapters.topics import Headers
from app.catalog import state
from app.catalog.tracks import as_message
from app.catalog.view import VideoView
from app.errors import NotYetError
from app.models import clock
from app.models.messages import Changed, DeadLetter, Enriched, Record, Transcribed, Video, VideoRecord
from app.models.subtitles import cues_of, text_of
from app.models.tracks import kind_of
from app.runtime.assignment import Assignment
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.settings import Settings
from app.topology import ENRICHED, TRACKS, VIDEO_PATH, VIDEO_TOPICS, track_key

_QUIET_S, _MOST_QUIET_WAITS = 0.3, 10
_LEAD_IN_PATIENCE_S = 900


class Enrich:
    def __init__(self, services: Services, assignment: Assignment) -> None:
        self._catalog = services.catalog
        self._records = services.catalog.records
        self._topics = services.topics
        self._public = PublicTopics(services.publisher, services.codec, services.names)
        self._assignment = assignment
        self._turns = KeyedLimits()
        # By key, the assignment and the revision that was last sent. After a rebalance, another may have sent one.
        self._sent = Recent[tuple[int | None, int] | None](100_000)

    async def __call__(self, message: Transcribed | Changed, attempt: Attempt) -> list[Record]:
        if isinstance(message, Transcribed):
            await self._wait_for_the_hour_before(message.video, attempt)
        video_id = message.video.id if isinstance(message, Transcribed) else message.video_id
        async with self._turns.hold(video_id):
            if isinstance(message, Transcribed):
                await self._finish(message.video, attempt.record or await self._records.get(video_id), attempt)
            else:
                await self._follow(message, attempt.passed_on)
        return []

    async def _finish(self, video: Video, record: VideoRecord, attempt: Attempt) -> None:
        self._sent.put(video.id, None)
        record = await self._publish(record, {}, video, attempt)
        if state.outcome(record) == "done":
            letter_ids = [letter_id for letter_id, stage in record.dead_letters.items() if stage in VIDEO_PATH]
            await self._close_letters(letter_ids, "succeeded")
        log.info("done")

    async def _follow(self, change: Changed, headers: Headers) -> None:
        record = await self._records.get(change.video_id)
        if headers and not kind_of(change.track).is_public:  # An earlier release published it.
            await self._publish_track(record, change.track)
        if record.presence != "present":
            await self._publish(record, headers)
            if record.presence == "removed" and change.presence != "removed":  # A backup lists removals from there.
                await self._records.announce(record)
            return
        if not kind_of(change.track).annotates:
            await self._catalog.files.place_original(record)
        if change.scope == "track":
            if kind_of(change.track).is_public:
                await self._publish_track(record, change.track)
        elif change.scope == "record":
            await self._publish(await self._when_quiet(record), headers)
        else:
            self._sent.put(record.id, None)
            await self._publish_tracks(await self._publish(record, headers))

    async def _when_quiet(self, record: VideoRecord) -> VideoRecord:
        """So that edits which come together are published together."""
        for _ in range(_MOST_QUIET_WAITS):
            age_s = (clock.now() - record.video.updated_at).total_seconds() if record.video else _QUIET_S
            if record.finish is None or age_s >= _QUIET_S:
                break
            await asyncio.sleep(_QUIET_S - max(0, age_s))
            record = await self._records.get(record.id)
        return record

    async def _wait_for_the_hour_before(self, video: Video, attempt: Attempt) -> None:
        """A stream's short last video can overtake it, and needs its last words."""
        if video.follows and time.time() - attempt.first_written_at_s < _LEAD_IN_PATIENCE_S:
            earlier = await self._records.get(video.follows)
            if earlier.presence == "present" and earlier.finish is None and state.outcome(earlier) == "pending":
                raise NotYetError("earlier_video", "The stream's video before this one is still being transcribed.", 2)

    async def _publish(
        self, record: VideoRecord, headers: Headers, finished: Video | None = None, attempt: Attempt | None = None
    ) -> VideoRecord:
        """Returns the record as it is now."""
        was_overtaken = False
        while True:
            sent: VideoRecord | None = record
            if record.presence == "present":
                sent = await self._send(record, headers, finished, attempt, afresh=was_overtaken)
                attempt = None if sent else attempt  # Its step is stored once.
            elif record.presence != "absent":
                await self._take_down(record)
            latest = await self._records.get(record.id)
            if sent and (latest.presence, latest.finish) == (sent.presence, sent.finish):
                return latest
            if latest.presence == "present" and record.presence != "present":
                await self._publish_tracks(latest)
            was_overtaken, record = latest.finish != (sent or record).finish, latest

    async def _send(
        self, record: VideoRecord, headers: Headers, finished: Video | None, attempt: Attempt | None, *, afresh: bool
    ) -> VideoRecord | None:
        """Returns the record that is published, or None if it changed first."""
        finish, video = record.finish, record.video
        assert video is not None
        if finish is None and finished is None:
            return record
        if finish and finish.video_updated_at == video.updated_at and self._was_sent(record.id, finish.revision):
            return record
        async with self._catalog.views.of(record, store="afresh" if afresh else "if new") as view:
            if view is None or view.transcription is None:
                return record
            stored = view.transcription
            version = state.results_version(stored.media, stored.verdict, stored.transcript)
            steps = [*attempt.steps, attempt.step("enrich", "done")] if attempt and attempt.steps else []
            revised = await self._records.revise(record, version, finished, view.finished_at, steps)
            if revised and revised.finish:
                if video.corrected_at:
                    await self._catalog.corrected_names.follow(revised)
                await self._public.publish(_enriched(revised, view), headers=headers)
                self._sent.put(record.id, (self._assignment.generation, revised.finish.revision))
        return revised

    def _was_sent(self, key: str, revision: int) -> bool:
        generation = self._assignment.generation
        return generation is not None and self._sent.get(key) == (generation, revision)

    async def _publish_tracks(self, record: VideoRecord) -> None:
        for name in await self._catalog.tracks.names(record):
            if kind_of(name).is_public:
                self._sent.put(track_key(record.id, name), None)
                await self._publish_track(record, name)

    async def _publish_track(self, record: VideoRecord, name: str) -> None:
        key, sent_revision = track_key(record.id, name), None
        while True:
            is_public = record.presence == "present" and kind_of(name).is_public
            track = await self._catalog.tracks.get(record, name) if is_public else None
            revision = track.revision if track else 0
            if revision == sent_revision or self._was_sent(key, revision):
                return
            await (self._public.publish(as_message(track)) if track else self._public.tombstone(key, TRACKS))
            self._sent.put(key, (self._assignment.generation, revision))
            sent_revision, record = revision, await self._records.get(record.id)

    async def _take_down(self, record: VideoRecord) -> None:
        self._sent.put(record.id, None)
        await self._public.tombstone(record.id, ENRICHED)
        await self._publish_tracks(record)
        if record.presence == "withdrawn":
            return
        recording = await self._catalog.recordings.get(record.id)
        if recording and recording.next_id:  # It holds this one's last words.
            await self._records.edit(recording.next_id, {"follows": None})
        await self._catalog.corrected_names.follow(record)
        await self._catalog.files.erase(record.id)
        await self._topics.tombstone(record.id, *VIDEO_TOPICS)
        await self._close_letters(list(record.dead_letters), "removed")
        await self._records.mark_erased(record.id)
        log.info("erased")

    async def _close_letters(self, letter_ids: list[str], why: str) -> None:
        closings = [DeadLetter(id=letter_id, at=clock.now(), closed_as=why) for letter_id in letter_ids]
        await self._topics.publish_all(closings)


def _enriched(record: VideoRecord, view: VideoView) -> Enriched:
    assert record.video and record.finish and view.transcription
    transcript = view.transcript
    return Enriched(
        id=record.id,
        revision=record.finish.revision,
        first_finished_at=record.finish.first_finished_at,
        video=record.video.model_copy(update={"submission": record.finish.submission}),
        media=view.transcription.media,
        verdict=view.transcription.verdict,
        language=view.language,
        transcript=transcript,
        text=None if transcript.words_object else text_of(transcript.words),
        subtitles=cues_of(transcript.words),
        key_phrases=view.key_phrases,
    )


@asynccontextmanager
async def _open(services: Services, assignment: Assignment) -> AsyncIterator[Handler]:
    yield Enrich(services, assignment)


def stage(settings: Settings) -> Stage:
    return Stage("enrich", _open, settings.enrich.concurrency)
