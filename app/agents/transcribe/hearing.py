"""Hears one video from start to end, a stretch at a time, with a checkpoint after each."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from app.agents.transcribe.batcher import Batcher
from app.agents.transcribe.scout import READ_AHEAD, STRETCH, Scout
from app.models.messages import Checkpoint, SpeechFound, Word
from app.runtime.archive import Archive, video_key
from app.runtime.audio import StoredAudio
from app.runtime.native import NativePool
from app.runtime.stage import Attempt
from app.speech.gate import QUICK_S, SURE
from app.speech.switching import Request
from app.speech.transcriber import Heard
from app.speech.voice import Window


@dataclass(frozen=True)
class Hearing:
    found: SpeechFound
    audio: StoredAudio
    attempt: Attempt
    archive: Archive
    scouts: NativePool[Scout]
    batcher: Batcher

    @property
    def expected_language(self) -> str:
        video = self.found.video
        return video.forced_language or self.found.verdict.language or video.declared_language or "en"

    async def stretches(self, start: int = 0) -> AsyncGenerator[tuple[list[Window], int]]:
        """Each stretch's windows and its end. The next stretch is prepared while this one is being heard."""

        async def prepare(start: int) -> tuple[list[Window], int]:
            audio = await self.audio.read(start, READ_AHEAD)
            return await self.scouts.call(
                self.attempt, Scout.windows, audio, start, self.found.verdict.language is None
            )

        coming = asyncio.ensure_future(prepare(start)) if start < self.audio.samples else None
        try:
            while coming is not None:
                windows, end = await coming
                coming = asyncio.ensure_future(prepare(end)) if end < self.audio.samples else None
                yield windows, end
        finally:
            if coming is not None:
                coming.cancel()

    async def hear(self, windows: list[Window], language: str) -> list[Heard]:
        requests = [Request(window, language, self._trust(window)) for window in windows]
        backfill, is_long = self.found.video.backfill, self.audio.samples > STRETCH
        return await self.batcher.hear(requests, self.attempt, backfill=backfill, is_long=is_long) if requests else []

    def _trust(self, window: Window) -> float | None:
        if self.found.video.forced_language:
            return None
        is_sure = self.found.verdict.confidence >= SURE
        if is_sure and (self.found.media.duration_s or 0) <= 2 * QUICK_S:
            return None
        return 1 if not is_sure else 1.5 if window.seconds >= 4 else 10  # A few words say little about their language.

    async def whole(self, name: str) -> tuple[list[Word], list[str]]:
        """The words and the languages. Another attempt with the same `name` resumes from the checkpoints."""
        folder = video_key(self.found.video.id, "checkpoints")
        done: list[Checkpoint] = []
        start, language = 0, self.expected_language
        while self.audio.samples > STRETCH and (
            stored := await self.archive.load(f"{folder}/{name}-{start}", Checkpoint)
        ):
            done.append(stored)
            self.attempt.compute_s += stored.compute_s
            start, language = stored.end_sample, stored.language
        async with aclosing(self.stretches(start)) as stretches:
            cost_before_s = self.attempt.compute_s
            async for windows, end in stretches:
                heard = await self.hear(windows, language)
                speech_s: dict[str, float] = defaultdict(float)
                runs = [run for window in heard for run in window]
                for language, words in runs:
                    speech_s[language] += (words[-1].end_ms - words[0].start_ms) / 1000
                words = [word for run in runs for word in run.words]
                cost_s, cost_before_s = self.attempt.compute_s - cost_before_s, self.attempt.compute_s
                done.append(
                    Checkpoint(end_sample=end, words=words, speech_s=speech_s, language=language, compute_s=cost_s)
                )
                if end < self.audio.samples:
                    await self.archive.save(f"{folder}/{name}-{start}", done[-1])
                    await self.attempt.progressed()
                start = end
        totals: dict[str, float] = defaultdict(float)
        for checkpoint in done:
            for code, seconds in checkpoint.speech_s.items():
                totals[code] += seconds
        return [word for checkpoint in done for word in checkpoint.words], sorted(
            totals, key=lambda code: -totals[code]
        )
