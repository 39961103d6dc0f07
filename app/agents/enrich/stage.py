"""Makes the finished, self-contained record that data teams subscribe to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.agents.enrich.key_phrases import key_phrases
from app.models.clock import from_ms
from app.models.messages import Enriched, Finish, Record, Transcribed
from app.models.revisions import heard_at_ms, revision_of
from app.models.subtitles import cues_of, text_of
from app.models.text import without_credentials
from app.runtime.archive import Archive
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.settings import Settings


async def enrich(archive: Archive, message: Transcribed, _: Attempt) -> list[Record]:
    video, last = await asyncio.gather(archive.newest(message.video), archive.stored(message.video.id, Finish))
    transcript = message.transcript
    revision = revision_of(video, message.media, message.verdict, transcript)
    first_finished_at = last.first_finished_at if last else from_ms(heard_at_ms(message.verdict, transcript))
    if last and revision < last.revision:  # Compaction keeps the last record, so an old one must not follow a newer.
        return []
    if not last or revision > last.revision:
        finish = Finish(revision=revision, video_updated_at=video.updated_at, first_finished_at=first_finished_at)
        await archive.store(video.id, finish)
    addresses = {name: without_credentials(url) for name in ("page_url", "media_url") if (url := getattr(video, name))}
    tracks = [track.model_copy(update={"url": without_credentials(track.url)}) for track in video.captions]
    return [
        Enriched(
            id=video.id,
            revision=revision,
            first_finished_at=first_finished_at,
            video=video.model_copy(update={**addresses, "captions": tracks}),
            media=message.media,
            verdict=message.verdict,
            language=next(iter(transcript.languages), None),
            transcript=transcript,
            text=None if transcript.words_object else text_of(transcript.words),
            subtitles=list(cues_of(transcript.words)),
            key_phrases=key_phrases(await archive.words_of(transcript)),
        )
    ]


@asynccontextmanager
async def _open(services: Services, _: Tables) -> AsyncIterator[Handler]:
    yield partial(enrich, services.archive)


def stage(settings: Settings) -> Stage:
    return Stage("enrich", _open, settings.enrich.concurrency)
