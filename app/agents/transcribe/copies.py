"""Finds an earlier video with the same bytes or the same sound, so that its words can be reused."""

import time

import numpy as np

from app.agents.transcribe.job import TranscriptionJob
from app.agents.transcribe.preprocessor import Preprocessor
from app.catalog import state
from app.catalog.shared.sounds import KnownSound, known_sound
from app.catalog.versions import is_same_sound
from app.errors import NotYetError
from app.media.copies.fingerprint import BANDS, HOP, SPAN, Fingerprint, delay_of_copy_ms
from app.media.copies.sound_hash import hash_bytes, hash_sound
from app.media.pcm import RATE
from app.models.messages import Interval, Media, Transcript, Transcription, Word

_ROWS_A_READ = 1500
_LEAST_WAIT_S = 2
Original = tuple[Transcript, list[Word]]  # As a copy's transcript, with the words at the copy's times.


async def fingerprint_of(job: TranscriptionJob) -> Fingerprint:
    step, pieces = _ROWS_A_READ * HOP, [np.zeros((0, BANDS), np.uint8)]
    for start in range(0, job.audio.samples, step):
        audio = await job.audio.read(start, step + SPAN - HOP)
        pieces.append(await job.preprocessors.call(job.attempt, Preprocessor.fingerprint, audio))
    return np.concatenate(pieces)


async def find_original(job: TranscriptionJob, media: Media, rows: Fingerprint, method: str) -> Original | None:
    """If there is none, this video is added for later copies to find, and any with the same bytes wait for it."""
    sounds, sha256 = job.catalog.sounds, media.sha256
    sound_hash = await job.preprocessors.run(job.attempt, hash_sound, rows) or hash_bytes(sha256)
    own = known_sound(job.video.id, sound_hash, sha256, time.time())
    while True:
        buckets = await sounds.buckets(method, sound_hash.keys)
        others = [sound for bucket in buckets for sound in bucket.sounds if sound.video_id != own.video_id]
        same_bytes = [other for other in others if other.sha256 == own.sha256]
        likely = [others[place] for place in sound_hash.shortlist([other.sketch for other in others])]
        for other in dict.fromkeys([*same_bytes, *likely]):
            if original := await _compare(job, media, rows, method, other.video_id):
                return original
        for other in same_bytes:
            await _wait_if_under_way(job, other)
        if await sounds.add(buckets[0], own):
            return None


async def _compare(
    job: TranscriptionJob, media: Media, rows: Fingerprint, method: str, other_id: str
) -> Original | None:
    stored = await job.catalog.results.get(other_id, Transcription)
    if stored is None or not stored.transcript.work.version.startswith(method):
        return None
    if stored.media.voices < media.voices:  # A mixed copy was heard less well than this one can be.
        return None
    delay_ms: int | None = 0
    if not is_same_sound(stored.media, media):
        known = np.frombuffer(stored.fingerprint or b"", np.uint8).reshape(-1, BANDS)
        delay_ms = await job.preprocessors.run(job.attempt, delay_of_copy_ms, rows, known)
    if delay_ms is None or stored.transcript.copy_of == job.video.id:
        return None
    words = [_delayed(word, delay_ms) for word in await job.catalog.results.words_of(stored.transcript)]
    untranscribed = [
        Interval(start_s=max(0, one.start_s + delay_ms / 1000), end_s=max(0, one.end_s + delay_ms / 1000))
        for one in stored.transcript.untranscribed
    ]
    own = {"copy_of": stored.transcript.copy_of or other_id, "untranscribed": untranscribed, "transcribed_anyway": []}
    return stored.transcript.model_copy(update=own), words


def _delayed(word: Word, delay_ms: int) -> Word:
    times = {"start_ms": max(0, word.start_ms + delay_ms), "end_ms": max(0, word.end_ms + delay_ms)}
    return word.model_copy(update=times)


async def _wait_if_under_way(job: TranscriptionJob, other: KnownSound) -> None:
    duration_s = job.audio.samples / RATE
    if time.time() - other.added_at_s > 60 + 2 * duration_s:
        return
    record = await job.catalog.records.get(other.video_id)
    if record.presence == "present" and state.outcome(record) != "failed":
        delay_s = max(_LEAST_WAIT_S, duration_s / 30)  # Each look reads all of the audio again.
        raise NotYetError("same_media", "Another video with the same media is being transcribed.", delay_s)
