"""Listens again to a video that has its words already: to check them against the sound, or because a user insists."""

import asyncio

from app.agents.transcribe.job import TranscriptionJob
from app.catalog.spoken import Spoken
from app.media.pcm import RATE
from app.models.messages import Interval, Transcript, Word
from app.speech.alike import settled
from app.text.transcripts import omissions
from app.text.transcripts.timing import with_true_times

_MOST_TO_PATCH = 0.05  # Of a video's length. With more lost, its speech was cut into scraps, and all is heard again.


async def mended(job: TranscriptionJob, transcript: Transcript, words: list[Word]) -> Spoken | None:
    """The words of an earlier release, with any that it missed. None if the whole video must be transcribed again."""
    if not words or settled(transcript.languages) != transcript.languages:
        return None
    lost = await job.untranscribed(words)
    if omissions.total_s(lost) > _MOST_TO_PATCH * job.audio.samples / RATE:
        return None
    return await with_stretches(job, Spoken(words, transcript.languages, transcript.model, lost), lost, insists=False)


async def with_stretches(job: TranscriptionJob, spoken: Spoken, stretches: list[Interval], *, insists: bool) -> Spoken:
    """With the words of those parts of the stretches that have none."""
    words, languages, model, untranscribed = spoken
    for stretch in omissions.outside(omissions.joined(stretches), omissions.spans_of(words)):
        new = await job.only(stretch, next(iter(languages), job.expected_language), insists=insists)
        if new.words and not omissions.is_echo(new.words, words):
            words = omissions.filled(words, new.words)
            untranscribed = omissions.outside(untranscribed, [stretch]) + await job.untranscribed(words, stretch)
            languages, model = list(dict.fromkeys([*languages, *new.languages])), model or new.model
    return Spoken(words, languages, model, omissions.joined(untranscribed))


async def timed_captions(captioned: list[Word], transcript: Transcript, heard: Spoken) -> Spoken:
    estimates = [word.model_copy(update={"estimated": True}) for word in captioned]  # An earlier release marked none.
    words = await asyncio.to_thread(with_true_times, estimates, heard.words)
    omitted = omissions.omitted_by(words, heard.words, heard.untranscribed)
    return Spoken(words, transcript.languages, heard.model or transcript.model, omitted)
