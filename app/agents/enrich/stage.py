"""Keeps the public topics true to each video's record: its finished account and its tracks, or tombstones."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from app.agents.enrich.key_phrases import key_phrases
from app.agents.enrich.transcript import final_transcript
from app.catalog import state
from app.catalog.tracks import as_message
from app.models import clock
from app.models.messages import Changed, DeadLetter, Enriched, Record, Transcribed, Transcription, VideoRecord
from app.models.subtitles import cues_of, text_of
from app.models.tracks import NOTES
from app.runtime.assignment import Assignment
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.settings import Settings
from app.topology import ENRICHED, TRACKS, VIDEO_PATH, VIDEO_TOPICS, key_of, track_key


@dataclass(frozen=True)
class Enrich:
    services: Services

    async def __call__(self, message: Transcribed | Changed, _: Attempt) -> list[Record]:
        records = self.services.catalog.records
        if isinstance(message, Transcribed):
            published = await self._finish(message)
        else:
            published = await self._follow(await records.get(message.video_id))
        # Compaction keeps the last message for a key, and another worker may have published since the record was read.
        record = await records.get(key_of(message))
        while _has_moved_on(record, published):
            published = await self._follow(record)
            record = await records.get(record.id)
        is_outdated = isinstance(message, Changed) and message != state.changed(record)
        return [state.changed(record)] if is_outdated and (record.video or record.generation) else []

    async def _finish(self, message: Transcribed) -> VideoRecord:
        version = state.results_version(message.media, message.verdict, message.transcript)
        heard_at = max(message.verdict.work.finished_at, message.transcript.work.finished_at)
        record = await self.services.catalog.records.finish(message.video, version, heard_at)
        if not state.is_current(record, message.video) or not record.finish or record.finish.results_version != version:
            return await self._follow(record)
        await self._publish(record, message)
        if record.finish.first_finished_at != heard_at:  # Its words may be new.
            await self._publish_tracks(record)
        await self._close_letters(
            [name for name, stage in record.dead_letters.items() if stage in VIDEO_PATH], "succeeded"
        )
        log.info("done")
        return record

    async def _follow(self, record: VideoRecord) -> VideoRecord:
        """Acts on a record as it is now, from stored results. So an edit needs neither the media nor a model."""
        if record.presence == "removed":
            return await self._erase(record)
        if record.presence == "withdrawn":
            await self.services.topics.tombstone(record.id, ENRICHED)
            await self._tombstone_tracks(record.id)
        if record.presence != "present":
            return record
        catalog = self.services.catalog
        await catalog.files.place_original(record)
        stored = await catalog.results.get(record.id, Transcription) if record.finish else None
        if stored is None:
            await self._publish_tracks(record)
            return record
        version = state.results_version(stored.media, stored.verdict, stored.transcript)
        revised = await catalog.records.revise(record, version)
        if revised is None or revised.presence != "present" or not revised.finish:
            return await self._follow(await catalog.records.get(record.id))
        if revised.video and revised.video.corrected_at:
            await catalog.corrected_names.follow(revised)
        await self._publish(revised, stored)
        await self._publish_tracks(revised)
        return revised

    async def _publish_tracks(self, record: VideoRecord) -> None:
        await self.services.topics.publish_all(list(map(as_message, await self.services.catalog.tracks.all_of(record))))

    async def _tombstone_tracks(self, video_id: str) -> None:
        for name in (*await self.services.catalog.tracks.names(video_id), NOTES):
            await self.services.topics.tombstone(track_key(video_id, name), TRACKS)

    async def _publish(self, record: VideoRecord, results: Transcribed | Transcription) -> None:
        assert record.video is not None and record.finish is not None
        transcript, words = await final_transcript(self.services.catalog, record, results.transcript)
        enriched = Enriched(
            id=record.id,
            revision=record.finish.revision,
            first_finished_at=record.finish.first_finished_at,
            video=record.video.model_copy(update={"submission": record.finish.submission}),
            media=results.media,
            verdict=results.verdict,
            language=next(iter(transcript.languages), None),
            transcript=transcript,
            text=None if transcript.words_object else text_of(transcript.words),
            subtitles=cues_of(transcript.words),
            key_phrases=key_phrases(words),
        )
        await self.services.topics.publish(enriched)

    async def _erase(self, record: VideoRecord) -> VideoRecord:
        catalog = self.services.catalog
        recording = await catalog.recordings.get(record.id)
        if recording and recording.next_id:  # It holds this one's last words.
            await catalog.records.edit(recording.next_id, {"follows": None})
        await self._tombstone_tracks(record.id)
        await catalog.corrected_names.follow(record)
        await catalog.files.erase(record.id)
        await self.services.topics.tombstone(record.id, *VIDEO_TOPICS)
        await self._close_letters(list(record.dead_letters), "removed")
        await self.services.catalog.records.mark_erased(record.id)
        log.info("erased")
        return record

    async def _close_letters(self, letter_ids: list[str], why: str) -> None:
        closings = [DeadLetter(id=letter_id, at=clock.now(), closed_as=why) for letter_id in letter_ids]
        await self.services.topics.publish_all(closings)


def _has_moved_on(record: VideoRecord, published: VideoRecord) -> bool:
    if record.presence == "absent":
        return False
    return (record.presence, record.video, record.finish) != (published.presence, published.video, published.finish)


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    yield Enrich(services)


def stage(settings: Settings) -> Stage:
    return Stage("enrich", _open, settings.enrich.concurrency)
