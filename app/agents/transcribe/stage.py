"""Words with times: from an earlier copy, from the publisher's captions, or else from the model."""

import math
import os
from collections.abc import AsyncIterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from app.agents.transcribe.batcher import Batcher
from app.agents.transcribe.captions import words_from_captions
from app.agents.transcribe.copies import find_original, fingerprint_of
from app.agents.transcribe.job import TranscriptionJob
from app.agents.transcribe.preprocessor import READ_AHEAD, STRETCH, Preprocessor
from app.agents.transcribe.voices import hear_everybody
from app.catalog import Catalog
from app.catalog.live import LiveCheckpoints
from app.catalog.versions import is_reusable, is_same_sound, method_of, version_of
from app.media.fingerprint import Fingerprint
from app.media.pcm import RATE
from app.models.ids import digest
from app.models.messages import LiveProgress, Record, SpeechFound, Transcribed, Transcript, Transcription
from app.runtime.assignment import Assignment
from app.runtime.audio import AudioReader
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.settings import Settings
from app.speech import models
from app.speech.models import Model
from app.speech.transcriber import Transcriber
from app.speech.voice import WINDOW_S

VERSION = 3
_MOST_CPU_WORKERS = 8
_PREPROCESSORS_A_GPU = 4  # A pod with no CPU limit sees every core of its node, and each process takes memory.


@dataclass(frozen=True)
class Transcribe:
    catalog: Catalog
    model: Model
    audio: AudioReader
    preprocessors: NativePool[Preprocessor]
    batcher: Batcher
    recipe: str
    live: LiveCheckpoints

    async def __call__(self, found: SpeechFound, attempt: Attempt) -> list[Record]:
        with self.batcher.expecting_windows():
            if found.video.live:
                return await self._keep_up(found, attempt)
            result = await self.catalog.results.get_or_compute(
                found.video.id,
                Transcription,
                partial(self._is_up_to_date, found, attempt),
                partial(self._bring_up_to_date, found, attempt),
            )
        if _is_long(found) or found.video.stream_id:
            await self.catalog.results.delete_checkpoints(found.video.id)
        return [
            Transcribed(video=found.video, media=result.media, verdict=result.verdict, transcript=result.transcript)
        ]

    async def _keep_up(self, found: SpeechFound, attempt: Attempt) -> list[Record]:
        """If a worker dies between hearing and telling, the next step tells of both."""
        audio = await self.audio.open_live(found.video)
        job = TranscriptionJob(found, audio, attempt, self.catalog, self.preprocessors, self.batcher)
        name = self._checkpoints_name(job)
        new = await job.hear_on(name, await self.live.of(found.video.id, name))
        if not new:
            return []
        progress = LiveProgress(
            video=found.video,
            media=found.media,
            checkpoints=name,
            end_sample=new[-1].end_sample,
            model=self._model_name,
            work=attempt.work(self.recipe),
        )
        return [progress]

    def _checkpoints_name(self, job: TranscriptionJob) -> str:
        """A recording's bytes are not known until it ends, and what was heard while it was live is kept."""
        found = job.found
        if found.video.stream_id:
            return digest(self.recipe, found.video.forced_language, job.attempt.forced_at)
        return digest(version_of(self.recipe, found), job.attempt.forced_at)

    @property
    def _model_name(self) -> str:
        return Path(self.model.name).name if Path(self.model.name).is_absolute() else self.model.name

    def _has_the_words(self, found: SpeechFound, attempt: Attempt, stored: Transcription) -> bool:
        is_current = is_reusable(stored.transcript.work, version_of(self.recipe, found), attempt.forced_at)
        return is_current and is_same_sound(stored.media, found.media)

    def _is_up_to_date(self, found: SpeechFound, attempt: Attempt, stored: Transcription) -> bool:
        has_the_media = stored.media.work.finished_at >= found.media.work.finished_at
        has_the_verdict = stored.verdict.work.finished_at >= found.verdict.work.finished_at
        return has_the_media and has_the_verdict and self._has_the_words(found, attempt, stored)

    async def _bring_up_to_date(
        self, found: SpeechFound, attempt: Attempt, stored: Transcription | None
    ) -> Transcription:
        if stored and self._has_the_words(found, attempt, stored):
            return stored.model_copy(update={"media": found.media, "verdict": found.verdict})
        audio = await self.audio.open(found.video.id, found.media, attempt)
        job = TranscriptionJob(found, audio, attempt, self.catalog, self.preprocessors, self.batcher)
        transcript, fingerprint = None, stored.fingerprint if stored else None
        if not (found.video.force_transcription or found.video.stream_id) and attempt.forced_at is None:
            rows = await fingerprint_of(job)
            transcript = await self._copied(job, rows)
            fingerprint = None if transcript else rows.tobytes()
        transcript = transcript or await self._transcribed(job)
        return Transcription(media=found.media, verdict=found.verdict, transcript=transcript, fingerprint=fingerprint)

    async def _copied(self, job: TranscriptionJob, rows: Fingerprint) -> Transcript | None:
        original = await find_original(job, rows, method_of(self.recipe, job.found))
        if original is None:
            return None
        work = job.attempt.work(version_of(self.recipe, job.found))
        transcript = original.transcript.model_copy(update={"copy_of": original.video_id, "work": work})
        return await self.catalog.results.with_words(job.found.video.id, transcript, original.words)

    async def _transcribed(self, job: TranscriptionJob) -> Transcript:
        video, version = job.found.video, version_of(self.recipe, job.found)
        captioned = None if video.force_transcription else await words_from_captions(job)
        if captioned is None:
            words, languages = await hear_everybody(job, self.audio, self._checkpoints_name(job))
        else:
            words, languages = captioned, [job.expected_language]
        transcript = Transcript(
            outcome="speech" if words else "no_speech",
            languages=languages,
            method="model" if captioned is None else "captions",
            model=self._model_name,
            work=job.attempt.work(version),
        )
        return await self.catalog.results.with_words(video.id, transcript, words)


def _is_long(found: SpeechFound) -> bool:
    return (found.media.duration_s or 0) * RATE > STRETCH


def preprocessors_for(gpus: int, cores: int) -> int:
    return min(cores, gpus * _PREPROCESSORS_A_GPU)


def _cores() -> int:
    """Those that this process may use, which in a container is its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "1")
    return cores if quota == "max" else max(1, min(cores, int(quota) // int(period)))


@asynccontextmanager
async def open_transcription(services: Services, _: Assignment | None = None) -> AsyncIterator[Handler]:
    config = services.settings.transcribe
    model = models.get_model(models.transcription_model(config), services.settings.cache_dir)
    if models.choose_device(config) == "cuda":
        # Two processes a GPU, so that one computes while the other prepares its batch and reads its results.
        devices = [replace(model, device="cuda", device_index=index) for index in range(models.gpu_count())]
        workers = max(1, config.workers // len(devices)) if config.workers else 2
        batch_size, long_batch_s = config.batch_size or 32, math.inf
        preprocessor_count, idle_s = preprocessors_for(len(devices), _cores()), 0.0
    else:
        devices, workers = [model], config.workers or min(_cores(), _MOST_CPU_WORKERS)
        batch_size, long_batch_s = config.batch_size or 10, 2.0 * WINDOW_S
        preprocessor_count, idle_s = 1 + workers // 6, services.settings.worker.unload_after_s
    log.info("loading the model", model=model.name, device=devices[0].device, processes=workers * len(devices))
    builds = (partial(Transcriber, one, config.beam_size, config.vocabulary) for one in devices)
    # On one machine, a new clip's decoding and gate come before the model's backlog.
    pools = [NativePool(build, workers, config.timeout_s, niceness=12, idle_s=idle_s) for build in builds]
    async with AsyncExitStack() as stack:
        preprocessors = await stack.enter_async_context(
            NativePool(Preprocessor, preprocessor_count, config.timeout_s, niceness=2, idle_s=idle_s).started()
        )
        for pool in pools:
            await stack.enter_async_context(pool.started())
        recipe = f"transcribe-{VERSION}-{digest(model.folder.name, config.beam_size, config.vocabulary, length=6)}"
        await services.catalog.results.post_recipe("transcribe", recipe)
        audio = AudioReader(services, preprocessors, READ_AHEAD)
        batcher = Batcher(pools, batch_size, long_batch_s)
        yield Transcribe(
            services.catalog, model, audio, preprocessors, batcher, recipe, LiveCheckpoints(services.catalog.results)
        )


def stage(settings: Settings) -> Stage:
    config = settings.transcribe

    def lanes(found: SpeechFound) -> Mapping[str, int]:
        """Short, fresh videos always find a free slot. The same bytes go in turn, so that the second is a copy."""
        if found.video.live:
            return {}
        limits = {found.media.sha256: 1}
        if found.video.backfill:
            limits["backfill"] = max(1, config.concurrency // 4)
        if _is_long(found):
            limits["long"] = max(1, config.concurrency // 2)
        return limits

    # A batch has its own timeout. This one also covers waiting for a turn.
    return Stage(
        "transcribe",
        open_transcription,
        config.concurrency,
        config.timeout_s * config.concurrency,
        {SpeechFound: lanes},
        yields_to_sources=True,
    )
