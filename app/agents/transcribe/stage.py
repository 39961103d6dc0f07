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
from app.agents.transcribe.copies import Copies
from app.agents.transcribe.job import TranscriptionJob
from app.agents.transcribe.preprocessor import STRETCH, Preprocessor
from app.media.pcm import RATE
from app.models.ids import digest
from app.models.messages import Record, SpeechFound, Transcribed, Transcript
from app.runtime.archive import video_key
from app.runtime.audio import StoredAudio
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.runtime.versions import method_of, post_recipe, version_of
from app.settings import Settings
from app.speech import models
from app.speech.models import Model
from app.speech.transcriber import Transcriber
from app.speech.voice import WINDOW_S

VERSION = 3
_MOST_CPU_WORKERS = 8


@dataclass(frozen=True)
class Transcription:
    services: Services
    model: Model
    preprocessors: NativePool[Preprocessor]
    batcher: Batcher
    recipe: str

    async def __call__(self, found: SpeechFound, attempt: Attempt) -> list[Record]:
        video, archive, version = found.video, self.services.archive, version_of(self.recipe, found)
        make = partial(self._transcribe, found, attempt, version)
        with self.batcher.expecting_windows():
            transcript = await archive.once(video.id, Transcript, version, make, not_before=attempt.forced_at)
        if _is_long(found):
            await archive.objects.delete_under(video_key(video.id, "checkpoints"))
        return [Transcribed(video=video, media=found.media, verdict=found.verdict, transcript=transcript)]

    async def _transcribe(self, found: SpeechFound, attempt: Attempt, version: str) -> Transcript:
        video, archive = found.video, self.services.archive
        job = TranscriptionJob(
            found, await StoredAudio.open(archive, video.id), attempt, archive, self.preprocessors, self.batcher
        )
        may_reuse = not video.force_transcription and attempt.forced_at is None
        copies = Copies(job, method_of(self.recipe, found))
        if may_reuse and (copy := await copies.of_same_bytes() or await copies.of_same_sound()):
            transcript = copy.transcript.model_copy(update={"copy_of": copy.original_id, "work": attempt.work(version)})
            return await archive.with_words(video.id, transcript, copy.words)
        words, languages = (
            None if video.force_transcription else await words_from_captions(job),
            [job.expected_language],
        )
        from_captions = words is not None
        if words is None:
            words, languages = await job.whole(digest(version, attempt.forced_at))
        transcript = Transcript(
            outcome="speech" if words else "no_speech",
            languages=languages,
            method="captions" if from_captions else "model",
            model=Path(self.model.name).name if Path(self.model.name).is_absolute() else self.model.name,
            work=attempt.work(version),
        )
        return await archive.with_words(video.id, transcript, words)


def _is_long(found: SpeechFound) -> bool:
    return (found.media.duration_s or 0) * RATE > STRETCH


def _cores() -> int:
    """Those that this process may use, which in a container is its quota."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = Path("/sys/fs/cgroup/cpu.max")
    quota, period = limit.read_text().split() if limit.exists() else ("max", "1")
    return cores if quota == "max" else max(1, min(cores, int(quota) // int(period)))


@asynccontextmanager
async def open_transcription(services: Services, _: Tables | None = None) -> AsyncIterator[Handler]:
    config = services.settings.transcribe
    model = models.get_model(models.transcription_model(config), services.settings.cache_dir)
    if models.choose_device(config) == "cuda":
        # Two processes a GPU, so that one computes while the other prepares its batch and reads its results.
        devices = [replace(model, device="cuda", device_index=index) for index in range(models.gpu_count())]
        workers = max(1, config.workers // len(devices)) if config.workers else 2
        batch_size, long_batch_s = config.batch_size or 32, math.inf
        preprocessor_count = _cores()
    else:
        devices, workers = [model], config.workers or min(_cores(), _MOST_CPU_WORKERS)
        batch_size, long_batch_s = config.batch_size or 10, 2.0 * WINDOW_S
        preprocessor_count = 1 + workers // 6
    log.info("loading the model", model=model.name, device=devices[0].device, processes=workers * len(devices))
    builds = (partial(Transcriber, one, config.beam_size, config.vocabulary) for one in devices)
    # On one machine, a new clip's decoding and gate come before the model's backlog.
    pools = [NativePool(build, workers, config.timeout_s, niceness=12) for build in builds]
    async with AsyncExitStack() as stack:
        preprocessors = await stack.enter_async_context(
            NativePool(Preprocessor, preprocessor_count, config.timeout_s, niceness=2).started()
        )
        for pool in pools:
            await stack.enter_async_context(pool.started())
        recipe = f"transcribe-{VERSION}-{digest(model.folder.name, config.beam_size, config.vocabulary, length=6)}"
        await post_recipe(services.archive.objects, "transcribe", recipe)
        yield Transcription(services, model, preprocessors, Batcher(pools, batch_size, long_batch_s), recipe)


def stage(settings: Settings) -> Stage:
    config = settings.transcribe

    def lanes(found: SpeechFound) -> Mapping[str, int]:
        """Short, fresh videos always find a free slot. The same bytes go in turn, so that the second is a copy."""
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
    )
