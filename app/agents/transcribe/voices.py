"""Hears each person who has a track or a channel of their own, and makes one transcript of them all."""

import asyncio
from collections import Counter
from dataclasses import replace

import numpy as np

from app.agents.transcribe.job import TranscriptionJob
from app.catalog.files import StoredAudio
from app.media import pcm
from app.media.pcm import RATE, Samples
from app.media.voices import Meter, levelled
from app.models.messages import Word
from app.runtime.audio import AudioReader
from app.speech.crosstalk import merged

_SAMPLES_A_READ = 120 * RATE


async def hear_everybody(job: TranscriptionJob, reader: AudioReader, name: str) -> tuple[list[Word], list[str]]:
    """The words and the languages. Another attempt with the same `name` resumes from the checkpoints."""
    found = job.found
    if found.media.voices == 1:
        return await job.whole(name)
    heard: list[list[Word]] = []
    envelopes: list[Samples] = []
    spoken: Counter[str] = Counter()
    for number in range(1, found.media.voices + 1):
        audio = await reader.open(found.video.id, found.media, job.attempt, number)
        words, languages = await replace(job, audio=audio).whole(f"{name}-voice-{number}")
        heard.append([word.model_copy(update={"voice": number}) for word in words])
        envelopes.append(await _envelope(audio))
        spoken.update({language: len(words) // rank for rank, language in enumerate(languages, 1) if words})
    return await asyncio.to_thread(merged, heard, envelopes), [language for language, _ in spoken.most_common()]


async def _envelope(audio: StoredAudio) -> Samples:
    meter = Meter()
    for start in range(0, audio.samples, _SAMPLES_A_READ):
        meter.add(start, pcm.to_samples(await audio.read(start, _SAMPLES_A_READ))[:, np.newaxis])
    return levelled(meter.envelopes()[0])
