"""Hears one video from start to end, a stretch at a time, with a checkpoint after each."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass

from app.agents.transcribe.batcher import Batcher, Rank
from app.agents.transcribe.preprocessor import READ_AHEAD, STRETCH, Preprocessor
from app.catalog import Catalog
from app.catalog.recordings import Audio, RecordedAudio
from app.catalog.words import most_spoken_first
from app.errors import NotYetError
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

# A live video is heard once it has this much that is new: shorter windows cost more, and are heard worse.
_LIVE_STEP, _STALLED_STEP = 10 * RATE, 2 * RATE


@dataclass(frozen=True)
class TranscriptionJob:
    found: SpeechFound
    audio: Audio
    attempt: Attempt
    catalog: Catalog
    preprocessors: NativePool[Preprocessor]
    batcher: Batcher

    @property
    def expected_language(self) -> str:
        video = self.found.video
        return video.forced_language or self.found.verdict.language or video.declared_language or "en"

    @property
    def _least_stretch(self) -> int:
        """More than 1 only while the audio is growing."""
        if not isinstance(self.audio, RecordedAudio) or self.audio.recording.stream is None:
            return 1
        return _STALLED_STEP if self.audio.recording.is_stalled else _LIVE_STEP

    async def stretches(self, start: int = 0) -> AsyncGenerator[tuple[list[Window], int]]:
        """Each stretch's windows and its end. The next stretch is prepared while this one is being heard."""
        everything = self.found.video.force_transcription and self.found.verdict.language is None

        async def windows_from(start: int) -> tuple[list[Window], int]:
            audio = await self.audio.read(start, READ_AHEAD)
            return await self.preprocessors.call(
                self.attempt, Preprocessor.windows, audio, start, everything, self._least_stretch > 1
            )

        def prepare(start: int) -> asyncio.Future[tuple[list[Window], int]] | None:
            has_enough = self.audio.samples - start >= self._least_stretch
            return asyncio.ensure_future(windows_from(start)) if has_enough else None

        coming = prepare(start)
        try:
            while coming is not None:
                windows, end = await coming
                coming = prepare(end)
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
        video, rank = self.found.video, Rank(self.found.video.backfill, self.audio.samples > STRETCH)
        if video.live and self.audio.samples - requests[0].window.start <= STRETCH:  # Not while it catches up.
            rank = Rank(can_wait=False)
        return await self.batcher.hear(requests, self.attempt, rank)

    @property
    def _certainty(self) -> LanguageCertainty:
        if self.found.video.forced_language:
            return "fixed"
        if self.found.verdict.confidence < SURE:
            return "unsure"
        was_heard_whole = not self.found.video.live and (self.found.media.duration_s or 0) <= 2 * QUICK_S
        return "fixed" if was_heard_whole else "sure"

    @property
    def has_checkpoints(self) -> bool:
        return self.audio.samples > STRETCH or self.found.video.stream_id is not None

    async def whole(self, name: str) -> tuple[list[Word], list[str]]:
        """The words and the languages. Another attempt with the same `name` resumes from the checkpoints."""
        done = await self.catalog.results.checkpoints(self.found.video.id, name) if self.has_checkpoints else []
        self.attempt.compute_s += sum(checkpoint.compute_s for checkpoint in done)
        done += await self.hear_on(name, done)
        return [word for checkpoint in done for word in checkpoint.words], most_spoken_first(done)

    async def hear_on(self, name: str, done: list[Checkpoint]) -> list[Checkpoint]:
        """What follows `done`, as far as the audio goes."""
        start = done[-1].end_sample if done else 0
        language = next((one.language for one in reversed(done) if one.speech_s), self.expected_language)
        new: list[Checkpoint] = []
        async with aclosing(self.stretches(start)) as stretches:
            cost_before_s = self.attempt.compute_s
            async for windows, end in stretches:
                heard = await self.hear(windows, language)
                words = await self._with_known_names(windows, heard)
                speech_s = seconds_by_language(heard)
                language = max(speech_s, key=speech_s.__getitem__, default=language)
                cost_s = self.attempt.compute_s - cost_before_s
                cost_before_s = self.attempt.compute_s
                new.append(
                    Checkpoint(end_sample=end, words=words, speech_s=speech_s, language=language, compute_s=cost_s)
                )
                if end < self.audio.samples or self.found.video.live:
                    await self._store(name, start, new[-1])
                start = end
        return new

    async def _store(self, name: str, start: int, checkpoint: Checkpoint) -> None:
        if not await self.catalog.results.add_checkpoint(self.found.video.id, name, start, checkpoint):
            raise NotYetError("overtaken", "Another worker has heard the same stretch.", delay_s=0)
        if self.audio.samples - checkpoint.end_sample >= _LIVE_STEP or not self.found.video.live:
            await self.attempt.progressed()
