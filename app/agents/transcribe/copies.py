"""Finds an earlier video with the same bytes or the same sound, so that its words can be reused.

The shared keys hold only a video's ID and hashes. Its words and fingerprint stay under its own keys, and go with it.
"""

import asyncio
import time
from dataclasses import dataclass

import numpy as np

from app.agents.transcribe.job import TranscriptionJob
from app.agents.transcribe.preprocessor import Preprocessor
from app.errors import NotYetError
from app.media.fingerprint import BANDS, HOP, SPAN, Fingerprint
from app.models.messages import Transcript, Word
from app.runtime.archive import video_key

_ROWS_A_READ = 1500
_WAIT_S = 2


@dataclass(frozen=True)
class Copy:
    transcript: Transcript
    words: list[Word]
    original_id: str


class Copies:
    """`method` names the model and settings. Only a transcript that was made the same way is reused."""

    def __init__(self, job: TranscriptionJob, method: str) -> None:
        self._job = job
        self._archive = job.archive
        self._objects = job.archive.objects
        self._method = method
        self._video_id = job.found.video.id
        self._bytes_key = f"heard/{method}/{job.found.media.sha256}"

    async def of_same_bytes(self) -> Copy | None:
        """The first video with these bytes claims them, and any other waits a while for it to finish."""
        claim = f"{self._video_id} {time.time()}".encode()
        if await self._objects.create(self._bytes_key, claim):
            return None
        owner, _, claimed_at = (await self._objects.get(self._bytes_key) or claim).decode().partition(" ")
        if owner == self._video_id:
            return None
        if copy := await self._copy(owner, 0):
            return copy
        patience_s = 60 + 2 * (self._job.found.media.duration_s or 0)
        if time.time() - float(claimed_at) < patience_s and not await self._archive.is_removed(owner):
            raise NotYetError("same_media", "Another video with the same media is being transcribed.", _WAIT_S)
        await self._objects.put(self._bytes_key, claim)
        return None

    async def of_same_sound(self) -> Copy | None:
        """If there is none, this video is filed for later copies to find."""
        preprocessors, attempt = self._job.preprocessors, self._job.attempt
        rows = await self._fingerprint()
        if (filing := await preprocessors.call(attempt, Preprocessor.filing, rows)) is None:
            return None
        keys = [f"sounds/{self._method}/{key}" for key in filing.keys]
        filed = [lines or b"" for lines in await asyncio.gather(*map(self._objects.get, keys))]
        shortlist = filing.shortlist(filed)
        for other in (other for other in shortlist if other != self._video_id):
            known = np.frombuffer(await self._objects.get(video_key(other, "fingerprint")) or b"", np.uint8)
            delay_ms = await preprocessors.call(attempt, Preprocessor.delay_of_copy_ms, rows, known.reshape(-1, BANDS))
            if delay_ms is not None and (copy := await self._copy(other, delay_ms)):
                return copy
        if self._video_id not in shortlist:
            await self._objects.put(video_key(self._video_id, "fingerprint"), rows.tobytes())
            await self._objects.put(keys[0], filing.added_to(filed[0], self._video_id))
        return None

    async def _fingerprint(self) -> Fingerprint:
        audio, step = self._job.audio, _ROWS_A_READ * HOP
        pieces = [
            await self._job.preprocessors.call(
                self._job.attempt, Preprocessor.fingerprint, await audio.read(at, step + SPAN - HOP)
            )
            for at in range(0, audio.samples, step)
        ]
        return np.concatenate(pieces)

    async def _copy(self, other: str, delay_ms: int) -> Copy | None:
        transcript = await self._archive.stored(other, Transcript)
        if transcript is None or not transcript.work.version.startswith(self._method):
            return None
        words = [
            word.model_copy(
                update={"start_ms": max(0, word.start_ms + delay_ms), "end_ms": max(0, word.end_ms + delay_ms)}
            )
            for word in await self._archive.words_of(transcript)
        ]
        return Copy(transcript, words, transcript.copy_of or other)
