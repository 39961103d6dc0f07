"""What every annotator does around its model: it makes one track for each finished video, once for each input."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from app import settings
from app.adapters.scratch import Scratch
from app.catalog.tracks import is_a_users
from app.errors import JobError
from app.media.pcm import RATE
from app.models import clock
from app.models.ids import digest
from app.models.messages import Enriched, Record, Track, TrackSpan
from app.runtime.assignment import Assignment
from app.runtime.audio import AudioReader
from app.runtime.native import IDLE_PRIORITY, NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.text.transcripts.names import known_names

M = TypeVar("M")
_FIRST_SAMPLES = 120 * RATE


@dataclass(frozen=True)
class Annotation(Generic[M]):
    """One video to annotate, and what to do it with."""

    record: Enriched
    services: Services
    models: NativePool[M]
    scratch: Scratch
    audio: AudioReader
    attempt: Attempt
    earlier: Track | None = None  # Made by the same recipe, from another input.


@dataclass(frozen=True)
class Annotator(Generic[M]):
    name: str  # Of its stage and of its track.
    recipe: str
    load_model: Callable[[], M]  # In a child process, when there is work.
    input_of: Callable[[Enriched], object]  # All that decides the track. None if the video has nothing for it.
    annotate: Callable[[Annotation[M]], Awaitable[list[TrackSpan]]]

    def stage(self, config: settings.Annotator) -> Stage:
        @asynccontextmanager
        async def open_stage(services: Services, _: Assignment) -> AsyncIterator[Handler]:
            idle_s = services.settings.worker.unload_after_s
            models = NativePool(
                self.load_model, config.workers, config.timeout_s, niceness=IDLE_PRIORITY, idle_s=idle_s
            )
            scratch = Scratch(services.settings, services.objects.folder)
            audio = AudioReader(services, models, _FIRST_SAMPLES)
            async with aclosing(models):
                yield lambda video, attempt: self._handle(Annotation(video, services, models, scratch, audio, attempt))

        return Stage(self.name, open_stage, config.concurrency, config.timeout_s * config.concurrency)

    async def _handle(self, job: Annotation[M]) -> list[Record]:
        catalog, finished, attempt = job.services.catalog, job.record, job.attempt
        record = await catalog.records.get(finished.id)
        if record.presence != "present" or record.finish is None or record.finish.revision > finished.revision:
            return []
        track = await catalog.tracks.get(record, self.name)
        source = self.input_of(finished)
        version = f"{self.recipe}-{digest(source, length=12)}"
        is_news = track and track.revision >= attempt.first_written_at_s * 1000  # An attempt may have died just then.
        if (source is not None or track) and not _is_reusable(track, version, attempt):
            spans = [] if source is None else await self._spans(job, track)
            if spans is not None:
                is_news = bool(await catalog.tracks.annotate(record, self.name, spans, version))
        if is_news:
            await catalog.records.announce(record, "track", self.name)
        return []

    async def _spans(self, job: Annotation[M], stored: Track | None) -> list[TrackSpan] | None:
        """None if what it needs has gone. That is no fault, and `covers` goes on counting the video."""
        if stored and (stored.version or "").startswith(self.recipe) and not job.attempt.forced_at:
            job = replace(job, earlier=stored)
        try:
            return await self.annotate(job)
        except JobError as error:
            if error.cause not in ("media_expired", "words_missing"):
                raise
        return None


def published_words(record: Enriched) -> object:
    """The input of an annotator that reads them."""
    transcript = record.transcript
    if transcript.outcome != "speech":
        return None
    if transcript.words_object:
        video = record.video
        return transcript.work.finished_at, video.supplied_transcript, video.corrected_at, known_names(video)
    return [(word.text, word.start_ms, word.end_ms) for word in transcript.words]


def _is_reusable(track: Track | None, version: str, attempt: Attempt) -> bool:
    if track is None or is_a_users(track):
        return track is not None
    return track.version == version and (attempt.forced_at is None or track.revision >= clock.to_ms(attempt.forced_at))
