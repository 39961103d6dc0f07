"""Who speaks when: by the captions' labels, by separate tracks, or else by the voices. No voiceprint is stored."""

import asyncio
from functools import partial
from pathlib import Path

from app.media.pcm import RATE
from app.models.messages import Enriched, TrackSpan, Word
from app.models.tracks import SPEAKERS, UNKNOWN_SPEAKER
from app.runtime.annotator import Annotation, Annotator
from app.runtime.stage import Stage
from app.settings import Settings
from app.speech.speakers.diarization import speakers_of
from app.speech.speakers.models import get_speaker_models
from app.speech.speakers.turns import TurnFinder
from app.text.transcripts.turns import numbered, turns_of

VERSION = 2
STRETCH = 120 * RATE


def _load(cache: Path, folder: str) -> TurnFinder:
    return TurnFinder(get_speaker_models(cache, Path(folder) if folder else None))


def _input_of(record: Enriched) -> object:
    """Not a correction, which moves no turn."""
    if record.transcript.outcome != "speech":
        return None
    return record.media.sha256, record.transcript.work.finished_at, record.video.supplied_transcript


async def _annotate(job: Annotation[TurnFinder]) -> list[TrackSpan]:
    words = await job.services.catalog.results.words_of(job.record.transcript)
    if any(word.speaker not in (None, UNKNOWN_SPEAKER) for word in words):
        return turns_of(words, _carried_on([word.speaker for word in words]))
    if voices := list(dict.fromkeys(word.voice for word in words if word.voice)):
        names = {voice: numbered(number) for number, voice in enumerate(voices)}
        return turns_of(words, _carried_on([names.get(word.voice or 0) for word in words]))
    return turns_of(words, list(map(numbered, await _by_their_voices(job, words))))


def _carried_on(speakers: list[str | None]) -> list[str]:
    """A word that a user or a respelling put in is the speaker's before it."""
    filled = [UNKNOWN_SPEAKER]
    for speaker in speakers:
        filled.append(speaker or filled[-1])
    return filled[1:]


async def _by_their_voices(job: Annotation[TurnFinder], words: list[Word]) -> list[int | None]:
    record, turns = job.record, []
    if record.media.audio != "decoded":
        return [None] * len(words)
    audio = await job.audio.open(record.id, record.media, job.attempt)
    for start in range(0, audio.samples, STRETCH):
        if start:
            await job.attempt.progressed()
        turns += await job.models.call(job.attempt, TurnFinder.find, await audio.read(start, STRETCH), start)
    return await asyncio.to_thread(speakers_of, words, turns)


def stage(settings: Settings) -> Stage:
    load = partial(_load, settings.cache_dir, settings.speakers.models)
    return Annotator(SPEAKERS, f"speakers-{VERSION}", load, _input_of, _annotate).stage(settings.speakers)
