"""Lets only speech in an allowed language reach transcription."""

import math
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from app.adapters.limits import Recent
from app.catalog import state
from app.catalog.recordings import Audio
from app.catalog.results import as_message
from app.catalog.versions import is_reusable, is_same_sound, version_of
from app.media.pcm import RATE
from app.models.ids import digest
from app.models.messages import (
    Fetched,
    LiveAudio,
    LiveSpeech,
    Record,
    SpeechFound,
    Transcribed,
    Transcript,
    Transcription,
    Verdict,
    Video,
    Work,
)
from app.runtime.assignment import Assignment
from app.runtime.audio import AudioReader
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage, by_type
from app.settings import Settings
from app.speech.alike import alike
from app.speech.gate import CAREFUL_S, LIKELY, QUICK_S, SURE, Gate, Guess
from app.speech.models import get_model
from app.speech.speakers.models import get_segmentation

VERSION = 3
_FIRST_READ_S, _LONGEST_READ_S = 6, 120
_PLACES_BEFORE_REFUSING = 8
_LIVE_READ_S = 18
_DOUBT_FOR_S = 90  # With nothing sure by then, what may be speech decides.
_PLACES_FOR_ALIKE = 6
_NO_SOUND = {"absent": "no_audio", "unsupported": "unsupported_audio"}


@dataclass(frozen=True)
class LanguageGate:
    services: Services
    pool: NativePool[Gate]
    audio: AudioReader
    recipe: str
    _live: Recent[Guess | None] = field(default_factory=lambda: Recent(1000))

    async def pass_video(self, fetched: Fetched, attempt: Attempt) -> list[Record]:
        catalog, video = self.services.catalog, fetched.video
        if fetched.is_check and not await catalog.files.has_sound(video.id):
            return [as_message(video, await catalog.results.skip_check(video.id, fetched.media))]
        if state.has_supplied_transcript(attempt.record) and not (fetched.is_check or video.transcribe_anyway):
            return [as_message(video, await catalog.results.without_listening(video.id, fetched.media))]
        verdict = await self._verdict(fetched, attempt)
        outcome = self._why_not_transcribed(fetched, verdict)
        if outcome is None:
            return [SpeechFound(video=video, media=fetched.media, verdict=verdict, is_check=fetched.is_check)]
        return [await self._without_words(fetched, verdict, outcome)]

    async def pass_live(self, step: LiveAudio, attempt: Attempt) -> list[Record]:
        """It listens to the latest seconds until it is sure. Silence passes too, since speech may follow at once."""
        video = step.video
        guess = self._live.get(video.id)
        if guess is None or guess.confidence < SURE or self._rules_out(guess):
            audio = await self.audio.open_live(video)
            latest, _ = await self._guess_from(max(0, audio.samples - _LIVE_READ_S * RATE), audio, attempt)
            guess = self._live.put(video.id, await self._settled(latest, video, audio, attempt) or guess)
        verdict = _as_verdict(guess, attempt.work(self.recipe))
        return [] if self._is_refused(video, verdict) else [LiveSpeech(video=video, verdict=verdict)]

    async def _verdict(self, fetched: Fetched, attempt: Attempt) -> Verdict:
        """It is stored with the transcript, which saves a write for each video."""
        video, media, version = fetched.video, fetched.media, version_of(self.recipe, fetched)
        stored = await self.services.catalog.results.get(video.id, Transcription)
        if (
            stored
            and is_same_sound(stored.media, media)
            and is_reusable(stored.verdict.work, version, attempt.forced_at)
        ):
            return stored.verdict
        guess = None
        if media.audio == "decoded":
            guess = await self.listen(video, await self.audio.open(video.id, media, attempt), attempt)
        for voice in range(1, media.voices + 1) if media.voices > 1 else ():
            if guess is None or self._rules_out(guess):  # In the mix, a loud track can drown a quiet one.
                audio = await self.audio.open(video.id, media, attempt, voice)
                guess = await self.listen(video, audio, attempt) or guess
        return _as_verdict(guess, attempt.work(version))

    def _why_not_transcribed(self, fetched: Fetched, verdict: Verdict) -> str | None:
        video = fetched.video
        if fetched.media.audio != "decoded":
            return _NO_SOUND[fetched.media.audio]
        if video.force_transcription or video.transcribe_anyway or fetched.is_check:
            return None
        if verdict.language is None:
            return "no_speech"
        return "language_not_allowed" if self._is_refused(video, verdict) else None

    def _is_refused(self, video: Video, verdict: Verdict) -> bool:
        if video.force_transcription or video.forced_language or verdict.language is None:
            return False
        return self._rules_out(Guess(verdict.language, verdict.confidence))

    async def _without_words(self, fetched: Fetched, verdict: Verdict, outcome: str) -> Transcribed:
        languages = [verdict.language] if verdict.language else []
        transcript = Transcript.model_validate(
            {"outcome": outcome, "languages": languages, "work": verdict.work, "sound_check": "done"}
        )
        result = Transcription(media=fetched.media, verdict=verdict, transcript=transcript)
        await self.services.catalog.results.put(fetched.video.id, result)
        return as_message(fetched.video, result)

    def _rules_out(self, guess: Guess) -> bool:
        """A wrong refusal loses a video, so doubt lets it pass."""
        allowed = self.services.settings.detect_language.allowed
        return bool(allowed) and set(allowed).isdisjoint(alike(guess.language)) and guess.confidence >= SURE

    async def listen(self, video: Video, audio: Audio, attempt: Attempt) -> Guess | None:
        """The first speech decides, unless it would be refused: a video may go on in another language."""
        first, start = await self._guess_from(0, audio, attempt)
        guess = first
        while guess and self._rules_out(guess) and start < audio.samples:
            guess, end = await self._guess_from(start, audio, attempt)
            start = max(end, start + audio.samples // _PLACES_BEFORE_REFUSING)
        return await self._settled(guess if guess and not self._rules_out(guess) else first, video, audio, attempt)

    async def _settled(self, guess: Guess | None, video: Video, audio: Audio, attempt: Attempt) -> Guess | None:
        """Of languages that sound alike, a video gets one for all of its length. Its publisher knows best which."""
        languages = alike(guess.language) if guess else ()
        if guess is None or len(languages) == 1:
            return guess
        if video.declared_language in languages:
            return replace(guess, language=video.declared_language)
        step = max(CAREFUL_S * RATE, math.ceil(audio.samples / _PLACES_FOR_ALIKE))
        samples = [await audio.read(start, CAREFUL_S * RATE) for start in range(0, audio.samples, step)]
        return replace(guess, language=await self.pool.call(attempt, Gate.which_of, languages, samples))

    async def _guess_from(self, start: int, audio: Audio, attempt: Attempt) -> tuple[Guess | None, int]:
        """Reads no further than it must, and says how far that was."""
        sure = doubtful = np.zeros(0, np.float32)
        guess, read_s, patience_ends = None, _FIRST_READ_S, start + _DOUBT_FOR_S * RATE
        for enough_s in (QUICK_S, CAREFUL_S):
            while len(sure) < enough_s * RATE and start < audio.samples:
                if start >= patience_ends and len(doubtful) >= CAREFUL_S * RATE:
                    break
                more, possible = await self.pool.call(attempt, Gate.speech_in, await audio.read(start, read_s * RATE))
                # The latest first, since it is the least likely to be an introduction.
                sure, doubtful = np.concatenate([sure, more]), np.concatenate([possible, doubtful])[: CAREFUL_S * RATE]
                start += read_s * RATE
                if read_s == _LONGEST_READ_S:
                    await attempt.progressed()
                read_s = min(read_s * 2, _LONGEST_READ_S)
            speech = sure if len(sure) >= min(RATE, len(doubtful) / 2) else doubtful
            if not len(speech):
                break
            guess = await self.pool.call(attempt, Gate.guess, speech, guess)
            if speech is doubtful:  # It may be music, which must neither be refused nor send for a language's model.
                guess = replace(guess, confidence=min(guess.confidence, LIKELY))
            allowed = self.services.settings.detect_language.allowed
            if guess.confidence >= LIKELY and (not allowed or guess.language in allowed):
                break
        return guess, start


def _as_verdict(guess: Guess | None, work: Work) -> Verdict:
    if guess is None:
        return Verdict(confidence=0, work=work)
    return Verdict(language=guess.language, confidence=guess.confidence, work=work)


@asynccontextmanager
async def open_gate(services: Services, _: Assignment | None = None) -> AsyncIterator[Handler]:
    config, cache = services.settings.detect_language, services.settings.cache_dir
    segmentation = get_segmentation(cache, services.settings.speakers.models)
    build = partial(Gate, get_model(config.quick_model, cache), get_model(config.careful_model, cache), segmentation)
    idle_s = services.settings.worker.unload_after_s
    async with NativePool(build, config.workers, config.timeout_s, idle_s=idle_s).started() as pool:
        recipe = f"gate-{VERSION}-{digest(config.quick_model, config.careful_model, sorted(config.allowed), length=6)}"
        await services.catalog.results.post_recipe("detect-language", recipe)
        gate = LanguageGate(services, pool, AudioReader(services, pool, 3 * _FIRST_READ_S * RATE), recipe)
        yield by_type({Fetched: gate.pass_video, LiveAudio: gate.pass_live})


def stage(settings: Settings) -> Stage:
    config = settings.detect_language
    return Stage("detect-language", open_gate, config.concurrency, timeout_s=config.timeout_s * config.concurrency)
