"""Parts of a video's document that take more than one message to make."""

import asyncio

from app.catalog import Catalog
from app.catalog.words import final_words
from app.models.messages import Enriched, Track, Transcription, VideoRecord
from app.models.tracks import SPEAKERS
from app.search import speakers
from app.search.parts import Update, track_update_of, update_of


async def track_update(catalog: Catalog, message: Track) -> Update | None:
    """Speakers are indexed word by word, so their track is published again whenever the words change."""
    track = await catalog.tracks.whole(message)
    if track is None:
        return None
    if track.name != SPEAKERS:
        return await asyncio.to_thread(track_update_of, track)
    record = await catalog.records.get(track.video_id)
    heard = await catalog.results.get(record.id, Transcription)
    if heard is None or record.finish is None:
        return None
    transcript, words = await final_words(catalog.results, record, heard.transcript)
    terms = await asyncio.to_thread(speakers.terms_of, words, next(iter(transcript.languages), None), track.spans)
    return track_update_of(track, record.finish.revision, speaker_terms=terms)


async def whole_document(catalog: Catalog, record: VideoRecord, track_names: set[str]) -> Update | None:
    """From the store, with those tracks. None until the video is finished."""
    heard = await catalog.results.get(record.id, Transcription)
    if heard is None or record.video is None or record.finish is None:
        return None
    transcript, words = await final_words(catalog.results, record, heard.transcript)
    finished = Enriched(
        id=record.id,
        revision=record.finish.revision,
        first_finished_at=record.finish.first_finished_at,
        video=record.video,
        media=heard.media,
        verdict=heard.verdict,
        language=next(iter(transcript.languages), None),
        transcript=transcript,
    )
    update = await asyncio.to_thread(update_of, finished, words=words)
    for track in await catalog.tracks.all_of(record):
        if track.name in track_names and (part := await track_update(catalog, track)):
            update.merge(part)
    return update
