"""From the store to the index. A message says only which video to look at, or how far its job has got."""

import asyncio
from collections.abc import Iterable

from opensearchpy import AsyncOpenSearch

from app.catalog import Catalog, state
from app.catalog.recordings import extent_of
from app.catalog.view import VideoView
from app.models.messages import Changed, DeadLetter, Download, Enriched, JobEvent, LiveAudio, LiveWords, VideoRecord
from app.models.tracks import SPEAKERS, kind_of
from app.runtime.services import Services
from app.search.index import parts
from app.search.index.dead_letters import DeadLetterIndex
from app.search.index.document import SPEECH_PART, Document, track_part
from app.search.index.parts import Update
from app.search.index.writer import IndexWriter
from app.topology import VideoJob

Indexed = VideoJob | LiveAudio | LiveWords | Enriched | JobEvent | Changed | DeadLetter
_FEW = 500  # Analysing so few words takes less than handing them to a thread.


def dead_letter_index(services: Services, client: AsyncOpenSearch) -> DeadLetterIndex:
    return DeadLetterIndex(client, services.names.letters_index, services.settings.kafka.dead_letter_retention_days)


async def words_update(
    catalog: Catalog, record: VideoRecord, indexed: Document | None = None
) -> tuple[Update, VideoView | None]:
    """The record's parts, and the words' unless `indexed` has those. Then there is no view."""
    # Even if it is deleted: only a higher revision takes its names out of the index.
    speakers = await catalog.tracks.last_written(record, SPEAKERS) if record.finish else None
    if indexed and record.finish:
        revision = state.words_revision(record.finish)
        if parts.has_part(indexed, SPEECH_PART, parts.speech_version(revision, speakers)):
            return parts.record_update(record, indexed.language, revision), None
    async with catalog.views.of(record) as view:
        if view is None:
            return parts.record_update(record), None
        words = await catalog.results.words_of(view.transcript)
        media = view.transcription.media if view.transcription else None

        def analysed() -> Update:
            more = {"key_phrases": view.key_phrases, "finished_at": view.finished_at}
            return parts.speech_update(record, view.transcript, words, media, speakers, view.revision, **more)

        return analysed() if len(words) <= _FEW else await asyncio.to_thread(analysed), view


async def add_tracks(
    update: Update, catalog: Catalog, record: VideoRecord, names: Iterable[str], indexed: Document | None = None
) -> None:
    for name in names:
        track = await catalog.tracks.last_written(record, name)
        if track and not (indexed and parts.has_part(indexed, track_part(name), [track.revision])):
            update.merge(await asyncio.to_thread(parts.track_update, track))


class Indexer:
    def __init__(self, services: Services, client: AsyncOpenSearch, alias: str) -> None:
        self._catalog = services.catalog
        self._videos = IndexWriter(client, alias, services.settings.opensearch)
        self._letters = dead_letter_index(services, client)

    async def write(self, message: Indexed, written_at_ms: int = 0) -> VideoView | None:
        """Returns the view of a video whose finished words it has just made searchable."""
        match message:
            case DeadLetter():
                await self._letters.write(message)
            case Changed(scope="all"):
                await self.write_all_of(message.video_id)
            case Changed():
                await self.write_change(message.video_id, message.track)
            case Enriched() | LiveWords():
                return await self._write_words(await self._catalog.records.get(message.video.id))
            case _:
                update = parts.progress_update(message, written_at_ms)
                recordings = self._catalog.recordings
                if isinstance(message, LiveAudio) and (recording := await recordings.get(update.video_id)):
                    update.parts["media"] = parts.recorded_part(extent_of(recording))
                await self._videos.write(update)
        return None

    async def _write_words(self, record: VideoRecord) -> VideoView | None:
        is_an_edit = record.finish and state.words_revision(record.finish) < record.finish.revision
        indexed = await self._videos.written(record) if is_an_edit else None
        update, view = await words_update(self._catalog, record, indexed)
        return view if await self._write(record, update) else None

    async def write_change(self, video_id: str, track: str = "") -> None:
        record = await self._catalog.records.get(video_id)
        if kind_of(track).holds == "turns":  # They are indexed word by word.
            update, _ = await words_update(self._catalog, record, await self._videos.written(record))
        else:
            update = parts.record_update(record)
        await add_tracks(update, self._catalog, record, [track] if track and record.video else [])
        await self._write(record, update)

    async def write_all_of(self, video_id: str, *, is_new: bool = False) -> None:
        catalog = self._catalog
        record = await catalog.records.get(video_id)
        indexed = None if is_new else await self._videos.written(record)
        update, _ = await words_update(catalog, record, indexed)
        if record.video:
            await add_tracks(update, catalog, record, await catalog.tracks.names(record), indexed)
            if state.outcome(record) != "done" and (download := await catalog.results.get(video_id, Download)):
                update.parts["media"] = parts.media_part(download.media)
        await self._write(record, update)

    async def _write(self, record: VideoRecord, update: Update) -> bool:
        if record.video is None and not record.generation:
            return False
        if record.video is None:
            await self._videos.delete_children(record, (await self._videos.written(record)).versions)
        has_changed = await self._videos.write(update)
        children = [name for name, part in update.parts.items() if part.bulk]
        if children and (await self._catalog.records.get(record.id)).generation > record.generation:
            await self._videos.delete_children(record, children)  # It was removed in the meantime.
        return has_changed
