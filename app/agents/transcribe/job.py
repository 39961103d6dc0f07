"""Hears one video from start to end, a stretch at a time, with a checkpoint after each."""

import asyncio
from bisect import bisect_left, bisect_right
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from dataclasses import dataclass
from itertools import accumulate

from app.agents.transcribe.batcher import Batcher, Rank
from app.agents.transcribe.downloads import Downloads
from app.agents.transcribe.preprocessor import READ_AHEAD, STRETCH, Preprocessor
from app.catalog import Catalog
from app.catalog.recordings import Audio, is_growing
from app.catalog.spoken import Spoken, most_first, spoken_in
from app.errors import NotYetError, TransientError
from app.media.pcm import RATE
from app.models.messages import Alert, Checkpoint, Interval, Verdict, Video, Word
from app.runtime.logs import log
from app.runtime.native import NativePool
from app.runtime.stage import Attempt
from app.runtime.views import View
from app.speech import voice
from app.speech.gate import QUICK_S, SURE
from app.speech.models import NOT_DOWNLOADED
from app.speech.switching import Heard, LanguageCertainty, Request, second_hearings, seconds_by, words_in
from app.speech.voice import Window
from app.text.transcripts import omissions
from app.text.transcripts.names import Name, known_names, names_in_query, parts_of

# A live video is heard once it has this much that is new: shorter windows cost more, and are heard worse.
_LIVE_STEP, _STALLED_STEP = 10 * RATE, 2 * RATE
_ENOUGH_TO_BE_SURE_S = 30
_LEAST_VOICE_S = 0.3
_ALERTS_LAST_S = 1
_MOST_FROM_ALERTS = 500


def _has_some_voice(window: Window) -> bool:
    """Whisper makes a word even of silence, which nobody wants."""
    return bool(voice.gaps(window, [], _LEAST_VOICE_S))


def _in_samples(stretch: Interval) -> tuple[int, int]:
    return round(stretch.start_s * RATE), round(stretch.end_s * RATE)


def _checkpoint(windows: list[Window], heard: list[Heard], end: int, expected: str, compute_s: float) -> Checkpoint:
    words, speech_s = list(map(words_in, heard)), seconds_by("language", heard)
    return Checkpoint(
        end_sample=end,
        words=[word for own in words for word in own],
        untranscribed=[gap for pair in zip(windows, words, strict=True) for gap in voice.untranscribed(*pair)],
        speech_s=speech_s,
        model_s=seconds_by("model", heard),
        language=max(speech_s, key=speech_s.__getitem__, default=expected),
        compute_s=compute_s,
    )


@dataclass(frozen=True)
class TranscriptionJob:
    video: Video
    verdict: Verdict
    audio: Audio
    attempt: Attempt
    catalog: Catalog
    preprocessors: NativePool[Preprocessor]
    batcher: Batcher
    downloads: Downloads
    names: tuple[Name, ...]

    @property
    def expected_language(self) -> str:
        return self.video.forced_language or self.verdict.language or self.video.declared_language or "en"

    @property
    def _least_stretch(self) -> int:
        """More than 1 only while the audio is growing."""
        if not is_growing(self.audio):
            return 1
        return _STALLED_STEP if self.audio.recording.is_stalled else _LIVE_STEP

    async def stretches(
        self, start: int = 0, stop: int | None = None, *, everything: bool = False
    ) -> AsyncGenerator[tuple[list[Window], int]]:
        """Each stretch's windows and its end. The next stretch is prepared while this one is being heard."""
        everything = everything or (self.video.force_transcription and self.verdict.language is None)
        last = self.audio.samples if stop is None else min(stop, self.audio.samples)

        async def windows_from(start: int) -> tuple[list[Window], int]:
            audio = await self.audio.read(start, min(READ_AHEAD, last - start))
            return await self.preprocessors.call(
                self.attempt, Preprocessor.windows, audio, start, everything, self._least_stretch > 1
            )

        def prepare(start: int) -> asyncio.Future[tuple[list[Window], int]] | None:
            has_enough = last - start >= self._least_stretch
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

    async def hear(
        self, windows: list[Window], language: str, earlier: Sequence[Checkpoint] = (), *, insists: bool = False
    ) -> list[Heard]:
        if not windows:
            return []
        audio_s = sum(window.seconds for window in windows)
        log.info("hearing", from_s=round(windows[0].start / RATE, 2), audio_s=round(audio_s, 2))
        certainty, declared = self._certainty, self.video.declared_language
        if certainty == "unsure" and sum(one.speech_s.get(language, 0) for one in earlier) >= _ENOUGH_TO_BE_SURE_S:
            certainty = "sure"
        hints = (declared,) if declared and certainty == "unsure" else ()
        settled = (*most_first(one.speech_s for one in earlier), self.expected_language, *filter(None, [declared]))
        requests = [
            Request(window, language, certainty, hints, settled, self.names, insists and _has_some_voice(window))
            for window in windows
        ]
        heard = await self._ask(requests)
        if again := second_hearings(requests, heard):
            for place, runs in zip(again, await self._ask(list(again.values())), strict=True):
                heard[place] = runs
        return heard

    async def _ask(self, requests: list[Request]) -> list[Heard]:
        if not requests:
            return []
        video, rank = self.video, Rank(self.video.backfill, self.audio.samples > STRETCH)
        if video.live and self.audio.samples - requests[0].window.start <= STRETCH:  # Not while it catches up.
            rank = Rank(can_wait=False)
        while True:
            try:
                return await self.batcher.hear(requests, self.attempt, rank)
            except TransientError as error:
                if error.cause != NOT_DOWNLOADED:
                    raise
                await self.downloads.get(error.detail)

    @property
    def _certainty(self) -> LanguageCertainty:
        if self.video.forced_language:
            return "fixed"
        if self.verdict.confidence < SURE:
            return "unsure"
        was_heard_whole = not self.video.live and self.audio.samples <= 2 * QUICK_S * RATE
        return "fixed" if was_heard_whole else "sure"

    @property
    def has_checkpoints(self) -> bool:
        return self.audio.samples > STRETCH or self.video.stream_id is not None

    async def whole(self, name: str) -> Spoken:
        """Another attempt with the same `name` resumes from the checkpoints."""
        done = await self.catalog.results.checkpoints(self.video.id, name) if self.has_checkpoints else []
        self.attempt.compute_s += sum(checkpoint.compute_s for checkpoint in done)
        return spoken_in(done + await self.hear_on(name, done))

    async def hear_on(self, name: str, done: list[Checkpoint]) -> list[Checkpoint]:
        """What follows `done`, as far as the audio goes."""
        start = done[-1].end_sample if done else 0
        language = next((one.language for one in reversed(done) if one.speech_s), self.expected_language)
        new: list[Checkpoint] = []
        async with aclosing(self.stretches(start)) as stretches:
            cost_before_s = self.attempt.compute_s
            async for windows, end in stretches:
                heard = await self.hear(windows, language, [*done, *new])
                new.append(_checkpoint(windows, heard, end, language, self.attempt.compute_s - cost_before_s))
                language, cost_before_s = new[-1].language, self.attempt.compute_s
                if end < self.audio.samples or self.video.live:
                    await self._store(name, start, new[-1])
                start = end
        return new

    async def only(self, stretch: Interval, language: str, *, insists: bool) -> Spoken:
        """All of that stretch, whatever the voice detector makes of it."""
        done: list[Checkpoint] = []
        async with aclosing(self.stretches(*_in_samples(stretch), everything=True)) as stretches:
            async for windows, end in stretches:
                heard = await self.hear(windows, language, done, insists=insists)
                done.append(_checkpoint(windows, heard, end, language, 0))
                await self.attempt.progressed()
        return spoken_in(done)

    async def untranscribed(self, words: list[Word], stretch: Interval | None = None) -> list[Interval]:
        """By the voice detector alone."""
        words, found = sorted(words, key=lambda word: word.start_ms), []
        starts, ends = [word.start_ms for word in words], list(accumulate((word.end_ms for word in words), max))
        async with aclosing(self.stretches(*_in_samples(stretch) if stretch else ())) as stretches:
            async for windows, _ in stretches:
                for window in windows:
                    start_ms = window.start * 1000 / RATE
                    own = slice(bisect_right(ends, start_ms), bisect_left(starts, start_ms + window.seconds * 1000))
                    found += voice.untranscribed(window, words[own])
                await self.attempt.progressed()
        return omissions.joined(found)

    async def _store(self, name: str, start: int, checkpoint: Checkpoint) -> None:
        if not await self.catalog.results.add_checkpoint(self.video.id, name, start, checkpoint):
            raise NotYetError("overtaken", "Another worker has heard the same stretch.", delay_s=0)
        if self.audio.samples - checkpoint.end_sample >= _LIVE_STEP or not self.video.live:
            await self.attempt.progressed()


async def names_to_listen_for(video: Video, catalog: Catalog, alerts: View[Alert] | None) -> tuple[Name, ...]:
    corrected = parts_of(tuple(name.split()) for name in await catalog.corrected_names.like(video))
    saved = await alerts.read(_ALERTS_LAST_S) if alerts else {}
    awaited = [name for alert in saved.values() for name in names_in_query(alert.query)][-_MOST_FROM_ALERTS:]
    return tuple(dict.fromkeys([*known_names(video), *corrected, *awaited]))
