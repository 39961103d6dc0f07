"""Hears each person who has a track or a channel of their own, and makes one transcript of them all."""

import asyncio
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from app.agents.transcribe.job import TranscriptionJob
from app.catalog.files import StoredAudio
from app.catalog.spoken import Spoken
from app.media import pcm
from app.media.pcm import RATE, Samples
from app.media.voices import FRAME, Meter, levelled
from app.models.messages import Interval, Media, Word
from app.runtime.audio import AudioReader
from app.speech.speakers.bleed import only_bleed
from app.speech.speakers.crosstalk import merged
from app.text.transcripts import omissions

_SAMPLES_A_READ = 120 * RATE


@dataclass(frozen=True)
class _MutedAudio(StoredAudio):
    muted: NDArray[np.bool_] = field(kw_only=True)  # For each frame of its envelope.

    async def read(self, start: int, count: int) -> bytes:
        samples = pcm.to_samples(await super().read(start, count))
        first, end = start // FRAME, (start + len(samples)) // FRAME + 2
        gains = 1 - self.muted.take(np.arange(first, end), mode="clip")
        places = (start + np.arange(len(samples))) / FRAME - 0.5
        return pcm.to_bytes(samples * np.interp(places, np.arange(first, end), gains).astype(np.float32))


async def hear_everybody(job: TranscriptionJob, media: Media, reader: AudioReader, name: str) -> Spoken:
    """Another attempt with the same `name` resumes from the checkpoints."""
    if media.voices == 1:
        return await job.whole(name)
    numbers = range(1, media.voices + 1)
    voices = [await reader.open(job.video.id, media, job.attempt, number) for number in numbers]
    envelopes = [await _envelope(audio) for audio in voices]
    heard: list[list[Word]] = []
    untranscribed: list[Interval] = []
    model = None
    spoken: Counter[str] = Counter()
    for number, stored, envelope in zip(numbers, voices, envelopes, strict=True):
        muted = only_bleed(envelope, [other for other in envelopes if other is not envelope])
        audio = _MutedAudio(stored.objects, stored.head, muted=muted)
        words, languages, own_model, lost = await replace(job, audio=audio).whole(f"{name}-voice-{number}")
        heard.append([word.model_copy(update={"voice": number}) for word in words])
        spoken.update({language: len(words) // rank for rank, language in enumerate(languages, 1) if words})
        model = model or own_model
        untranscribed += lost
    words = await asyncio.to_thread(merged, heard, envelopes)
    return Spoken(words, [language for language, _ in spoken.most_common()], model, omissions.joined(untranscribed))


async def _envelope(audio: StoredAudio) -> Samples:
    meter = Meter()
    for start in range(0, audio.samples, _SAMPLES_A_READ):
        meter.add(start, pcm.to_samples(await audio.read(start, _SAMPLES_A_READ))[:, np.newaxis])
    return levelled(meter.envelopes()[0])
