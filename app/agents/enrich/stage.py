"""Makes the finished, self-contained record that data teams subscribe to."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from app.agents.enrich.key_phrases import key_phrases
from app.models.clock import to_ms
from app.models.messages import Enriched, Record, Transcribed
from app.models.revisions import revision_of
from app.models.subtitles import cues_of, text_of
from app.models.text import without_credentials
from app.runtime.archive import Archive
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.settings import Settings


async def enrich(archive: Archive, message: Transcribed, _: Attempt) -> list[Record]:
    video, last_revision = await asyncio.gather(
        archive.newest(message.video), archive.marked(message.video.id, "revision")
    )
    transcript = message.transcript
    revision = revision_of(video, message.media, message.verdict, transcript)
    if revision < last_revision:  # Compaction keeps the last record, so a redriven old one must not follow a newer.
        return []
    if revision > last_revision:
        await archive.mark(video.id, "finished", to_ms(video.updated_at))
        await archive.mark(video.id, "revision", revision)
    addresses = {name: without_credentials(url) for name in ("page_url", "media_url") if (url := getattr(video, name))}
    tracks = [track.model_copy(update={"url": without_credentials(track.url)}) for track in video.captions]
    return [
        Enriched(
            id=video.id,
            revision=revision,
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
