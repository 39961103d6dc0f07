"""Hears one video from start to end, a stretch at a time, with a checkpoint after each."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from app.agents.transcribe.batcher import Batcher
from app.agents.transcribe.preprocessor import READ_AHEAD, STRETCH, Preprocessor
from app.catalog import Catalog
from app.catalog.files import StoredAudio
from app.media.pcm import RATE
from app.models.messages import Checkpoint, SpeechFound, Word
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.runtime.stage import Attempt
from app.speech.gate import QUICK_S, SURE
from app.speech.switching import Heard, LanguageCertainty, Request, second_hearings, seconds_by_language
from app.speech.voice import Window
from app.text.names import known_names
from app.text.respelling import with_names_from, worth_listening_for


@dataclass(frozen=True)
class TranscriptionJob:
    found: SpeechFound
    audio: StoredAudio
    attempt: Attempt
    catalog: Catalog
    preprocessors: NativePool[Preprocessor]
    batcher: Batcher

    @property
    def expected_language(self) -> str:
        video = self.found.video
        return video.forced_language or self.found.verdict.language or video.declared_language or "en"

    async def stretches(self, start: int = 0) -> AsyncGenerator[tuple[list[Window], int]]:
        """Each stretch's windows and its end. The next stretch is prepared while this one is being heard."""

        async def prepare(start: int) -> tuple[list[Window], int]:
            audio = await self.audio.read(start, READ_AHEAD)
            return await self.preprocessors.call(
                self.attempt, Preprocessor.windows, audio, start, self.found.verdict.language is None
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
        if not windows:
            return []
        audio_s = sum(window.seconds for window in windows)
        log.info("hearing", from_s=round(windows[0].start / RATE, 2), audio_s=round(audio_s, 2))
        certainty, declared = self._certainty, self.found.video.declared_language
        hints = (declared,) if declared and certainty == "unsure" else ()
        requests = [Request(window, language, certainty, hints) for window in windows]
        heard = await self._ask(requests)
        if again := second_hearings(requests, heard):
            for place, runs in zip(again, await self._ask(list(again.values())), strict=True):
                heard[place] = runs
        return heard

    async def _with_known_names(self, windows: list[Window], heard: list[Heard]) -> list[Word]:
        """A window that may have a known name in it is heard again, with that name as the prompt."""
        words = [[word for run in runs for word in run.words] for runs in heard]
        names = known_names(self.found.video)
        prompts = await asyncio.to_thread(lambda: [worth_listening_for(one, names) for one in words])
        requests = {
            place: Request(windows[place], heard[place][0].language, "fixed", names=prompt)
            for place, prompt in enumerate(prompts)
            if prompt
        }
        for place, runs in zip(requests, await self._ask(list(requests.values())), strict=True):
            words[place] = with_names_from([word for run in runs for word in run.words], words[place], prompts[place])
        return [word for window in words for word in window]

    async def _ask(self, requests: list[Request]) -> list[Heard]:
        if not requests:
            return []
        backfill, is_long = self.found.video.backfill, self.audio.samples > STRETCH
        return await self.batcher.hear(requests, self.attempt, backfill=backfill, is_long=is_long)

    @property
    def _certainty(self) -> LanguageCertainty:
        if self.found.video.forced_language:
            return "fixed"
        if self.found.verdict.confidence < SURE:
            return "unsure"
        was_heard_whole = (self.found.media.duration_s or 0) <= 2 * QUICK_S
        return "fixed" if was_heard_whole else "sure"

    async def whole(self, name: str) -> tuple[list[Word], list[str]]:
        """The words and the languages. Another attempt with the same `name` resumes from the checkpoints."""
        done = await self._checkpoints(name)
        self.attempt.compute_s += sum(checkpoint.compute_s for checkpoint in done)
        start = done[-1].end_sample if done else 0
        language = done[-1].language if done else self.expected_language
        async with aclosing(self.stretches(start)) as stretches:
            cost_before_s = self.attempt.compute_s
            async for windows, end in stretches:
                heard = await self.hear(windows, language)
                words = await self._with_known_names(windows, heard)
                speech_s = seconds_by_language(heard)
                language = max(speech_s, key=speech_s.__getitem__, default=language)
                cost_s = self.attempt.compute_s - cost_before_s
                cost_before_s = self.attempt.compute_s
                done.append(
                    Checkpoint(end_sample=end, words=words, speech_s=speech_s, language=language, compute_s=cost_s)
                )
                if end < self.audio.samples:
                    await self.catalog.results.put_checkpoint(self.found.video.id, f"{name}-{start}", done[-1])
                    await self.attempt.progressed()
                start = end
        return [word for checkpoint in done for word in checkpoint.words], _most_spoken_first(done)

    async def _checkpoints(self, name: str) -> list[Checkpoint]:
        done: list[Checkpoint] = []
        while self.audio.samples > STRETCH:
            start = done[-1].end_sample if done else 0
            checkpoint = await self.catalog.results.checkpoint(self.found.video.id, f"{name}-{start}")
            if checkpoint is None:
                break
            done.append(checkpoint)
        return done


def _most_spoken_first(checkpoints: list[Checkpoint]) -> list[str]:
    totals: dict[str, float] = defaultdict(float)
    for checkpoint in checkpoints:
        for language, seconds in checkpoint.speech_s.items():
            totals[language] += seconds
    return sorted(totals, key=lambda language: -totals[language])
