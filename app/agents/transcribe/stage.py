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
from app.agents.transcribe.downloads import Downloads
from app.agents.transcribe.job import TranscriptionJob, names_to_listen_for
from app.agents.transcribe.mending import mended, timed_captions, with_stretches
from app.agents.transcribe.preprocessor import READ_AHEAD, STRETCH, Preprocessor
from app.agents.transcribe.voices import hear_everybody
from app.catalog import Catalog
from app.catalog.recordings import Audio, is_growing
from app.catalog.results import as_message
from app.catalog.spoken import LiveCheckpoints, Spoken
from app.catalog.versions import has_same_input, is_reusable, is_same_sound, method_of, version_of
from app.media.copies.fingerprint import Fingerprint
from app.media.pcm import RATE
from app.models.ids import digest
from app.models.messages import Alert, Interval, LiveSpeech, LiveWords, Record, SpeechFound, Transcript, Transcription
from app.runtime import metrics
from app.runtime.assignment import Assignment
from app.runtime.audio import AudioReader
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage, by_type
from app.runtime.views import View
from app.settings import Settings
from app.speech import models
from app.speech.models import Model
from app.speech.speakers.models import get_segmentation
from app.speech.transcriber import Transcriber
from app.speech.voice import WINDOW_S
from app.text.transcripts import omissions, quality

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
    downloads: Downloads
    alerts: View[Alert] | None

    async def transcribe(self, found: SpeechFound, attempt: Attempt) -> list[Record]:
        if attempt.trial:
            return await self._try(found, attempt)
        with self.batcher.expecting_windows():
            result = await self.catalog.results.get_or_compute(
                found.video.id,
                Transcription,
                partial(self._is_up_to_date, found, attempt),
                partial(self._bring_up_to_date, found, attempt),
            )
        if _is_long(found) or found.video.stream_id:
            await self.catalog.results.delete_checkpoints(found.video.id)
        return [as_message(found.video, result)]

    async def _try(self, found: SpeechFound, attempt: Attempt) -> list[Record]:
        with self.batcher.expecting_windows():
            job = await self._job(found, await self.audio.open(found.video.id, found.media, attempt), attempt)
            spoken = await self._heard(found, job)
        await self.catalog.results.put_replayed(found.video.id, "after", spoken.words)
        await self.catalog.results.delete_checkpoints(found.video.id)
        await self.catalog.records.erase_again_if_removed(found.video.id)
        return []

    async def _job(self, found: SpeechFound | LiveSpeech, audio: Audio, attempt: Attempt) -> TranscriptionJob:
        names = await names_to_listen_for(found.video, self.catalog, self.alerts)
        return TranscriptionJob(
            found.video,
            found.verdict,
            audio,
            attempt,
            self.catalog,
            self.preprocessors,
            self.batcher,
            self.downloads,
            names,
        )

    async def keep_up(self, step: LiveSpeech, attempt: Attempt) -> list[Record]:
        """If a worker dies between transcribing and telling, the next step tells of both."""
        audio = await self.audio.open_live(step.video)
        if not is_growing(audio):  # The whole video's job hears the rest, and may have done so already.
            return []
        with self.batcher.expecting_windows():
            job = await self._job(step, audio, attempt)
            name = self._stream_checkpoints(job)
            new = await job.hear_on(name, await self.live.of(step.video.id, name))
        return [LiveWords(video=step.video)] if new else []

    def _stream_checkpoints(self, job: TranscriptionJob) -> str:
        """A recording's bytes are not known until it ends, and what was heard while it was live is kept."""
        return digest(self.recipe, job.video.forced_language, job.attempt.forced_at)

    def _has_the_words(self, found: SpeechFound, attempt: Attempt, stored: Transcription) -> bool:
        """A check, or a stretch that a user asks for, starts from the words that there are, whichever model's."""
        work, version = stored.transcript.work, version_of(self.recipe, found)
        if _yet_to_insist_on(found, stored.transcript) and has_same_input(work.version, version):
            version = work.version
        is_current = is_reusable(work, version, attempt.forced_at)
        return found.is_check or (is_current and is_same_sound(stored.media, found.media))

    def _is_up_to_date(self, found: SpeechFound, attempt: Attempt, stored: Transcription) -> bool:
        has_the_media = stored.media.work.finished_at >= found.media.work.finished_at
        has_the_verdict = stored.verdict.work.finished_at >= found.verdict.work.finished_at
        has_the_words = self._has_the_words(found, attempt, stored) and not _needs_more(found, stored.transcript)
        return has_the_media and has_the_verdict and has_the_words

    async def _bring_up_to_date(
        self, found: SpeechFound, attempt: Attempt, stored: Transcription | None
    ) -> Transcription:
        transcript = stored.transcript if stored and self._has_the_words(found, attempt, stored) else None
        fingerprint = stored.fingerprint if stored else None
        if transcript is None or _needs_more(found, transcript):
            job = await self._job(found, await self.audio.open(found.video.id, found.media, attempt), attempt)
            may_be_a_copy = not (found.video.force_transcription or found.video.stream_id or attempt.forced_at)
            if transcript is None and may_be_a_copy:
                rows = await fingerprint_of(job)
                transcript = await self._copied(found, job, rows)
                fingerprint = None if transcript else rows.tobytes()
            transcript = transcript or await self._transcribed(found, job)
            if _needs_more(found, transcript):
                transcript = await self._listened_again(found, job, transcript)
        return Transcription(media=found.media, verdict=found.verdict, transcript=transcript, fingerprint=fingerprint)

    async def _copied(self, found: SpeechFound, job: TranscriptionJob, rows: Fingerprint) -> Transcript | None:
        original = await find_original(job, found.media, rows, method_of(self.recipe, found))
        if original is None:
            return None
        transcript, words = original
        transcript = transcript.model_copy(update={"work": job.attempt.work(version_of(self.recipe, found))})
        return await self.catalog.results.with_words(found.video.id, transcript, words)

    async def _transcribed(self, found: SpeechFound, job: TranscriptionJob) -> Transcript:
        captioned = None if found.video.force_transcription else await words_from_captions(job, found.media)
        if captioned is None:
            spoken = await self._heard(found, job)
            _count(spoken, spoken.model or self.model.shown_name, self.recipe)
            return await self._as_transcript(found, job, spoken, method="model", sound_check="done")
        spoken = Spoken(captioned, [job.expected_language], None, [])
        return await self._as_transcript(found, job, spoken, method="captions", sound_check="pending")

    async def _heard(self, found: SpeechFound, job: TranscriptionJob) -> Spoken:
        name = digest(version_of(self.recipe, found), job.attempt.forced_at)
        name = self._stream_checkpoints(job) if found.video.stream_id else name
        return await hear_everybody(job, found.media, self.audio, name)

    async def _listened_again(self, found: SpeechFound, job: TranscriptionJob, transcript: Transcript) -> Transcript:
        """Words that stay keep their version, so that a replay still knows how they were made."""
        words, version = await self.catalog.results.words_of(transcript), transcript.work.version
        spoken = Spoken(words, transcript.languages, transcript.model, transcript.untranscribed)
        wanted = _yet_to_insist_on(found, transcript)
        if transcript.sound_check == "pending" and transcript.method == "captions":
            spoken = await timed_captions(words, transcript, await self._heard(found, job))
        elif transcript.sound_check == "pending":
            patched = await mended(job, transcript, words)
            spoken = patched or await self._heard(found, job)
            version = version if patched else version_of(self.recipe, found)
        return await self._as_transcript(
            found,
            job,
            await with_stretches(job, spoken, wanted, insists=True),
            method=transcript.method or "model",
            copy_of=transcript.copy_of,
            sound_check="done",
            transcribed_anyway=found.video.transcribe_anyway,
            work=job.attempt.work(version),
        )

    async def _as_transcript(
        self, found: SpeechFound, job: TranscriptionJob, spoken: Spoken, **fields: object
    ) -> Transcript:
        derived = {
            "outcome": "speech" if spoken.words else "no_speech",
            "languages": spoken.languages,
            "model": spoken.model or self.model.shown_name,
            "untranscribed": spoken.untranscribed,
            "work": job.attempt.work(version_of(self.recipe, found)),
        }
        transcript = Transcript.model_validate(derived | fields)
        return await self.catalog.results.with_words(found.video.id, transcript, spoken.words)


def _count(spoken: Spoken, *by: str) -> None:
    metrics.TRANSCRIPTS.labels(*by, "words").inc(bool(spoken.words))
    metrics.TRANSCRIPTS.labels(*by, "no_words").inc(not spoken.words)  # Even by 0, so that a rule can see it rise.
    metrics.WORDS.labels(*by).inc(len(spoken.words))
    metrics.CONFIDENCE.labels(*by).inc(sum(word.confidence for word in spoken.words))
    metrics.SPEECH.labels(*by).inc(quality.speech_s(spoken.words, spoken.untranscribed))
    metrics.UNTRANSCRIBED.labels(*by).inc(omissions.total_s(spoken.untranscribed))


def _yet_to_insist_on(found: SpeechFound, transcript: Transcript) -> list[Interval]:
    return [one for one in found.video.transcribe_anyway if one not in transcript.transcribed_anyway]


def _needs_more(found: SpeechFound, transcript: Transcript) -> bool:
    return (found.is_check and transcript.sound_check == "pending") or bool(_yet_to_insist_on(found, transcript))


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
async def open_transcription(services: Services, assignment: Assignment | None = None) -> AsyncIterator[Handler]:
    """With no assignment there is no broker, and so there are no alerts."""
    config, cache = services.settings.transcribe, services.settings.cache_dir
    model = models.get_model(models.transcription_model(config), cache)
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
    build_preprocessor = partial(Preprocessor, get_segmentation(cache, services.settings.speakers.models))
    async with AsyncExitStack() as stack:
        preprocessors = await stack.enter_async_context(
            NativePool(build_preprocessor, preprocessor_count, config.timeout_s, niceness=2, idle_s=idle_s).started()
        )
        for pool in pools:
            await stack.enter_async_context(pool.started())
        recipe = f"transcribe-{VERSION}-{digest(model.folder.name, config.beam_size, config.vocabulary, length=6)}"
        await services.catalog.results.post_recipe("transcribe", recipe)
        audio = AudioReader(services, preprocessors, READ_AHEAD)
        batcher = Batcher(pools, batch_size, long_batch_s)
        live, alerts = LiveCheckpoints(services.catalog.results), View(services, Alert) if assignment else None
        work = Transcribe(
            services.catalog, model, audio, preprocessors, batcher, recipe, live, Downloads(cache), alerts
        )
        yield by_type({SpeechFound: work.transcribe, LiveSpeech: work.keep_up})


def stage(settings: Settings) -> Stage:
    config = settings.transcribe

    def lanes(found: SpeechFound) -> Mapping[str, int]:
        """Short, fresh videos always find a free slot. The same bytes go in turn, so that the second is a copy."""
        limits = {found.video.id: 1, found.media.sha256: 1}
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
        {SpeechFound: lanes, LiveSpeech: lambda step: {step.video.id: 1}},  # Or its end and a step hear the same.
        yields_to_sources=True,
    )
