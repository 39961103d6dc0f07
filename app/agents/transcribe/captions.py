"""Uses a publisher's captions in place of the model, if they cover the speech and samples of it agree with them."""

from contextlib import aclosing

import numpy as np
from rapidfuzz.distance import Indel

from app.agents.transcribe.job import TranscriptionJob
from app.media.pcm import RATE
from app.models.messages import Cue, Media, Word
from app.speech import voice
from app.speech.switching import words_in
from app.speech.voice import FRAME, LIKELY, Window
from app.text.scripts import plain_terms
from app.text.transcripts.captions import spread

_SAMPLE_S = 8
_MORE_SAMPLES_AFTER_S = 45
_MIN_AGREEMENT = 0.7
_MIN_COVERED = 0.9
_LEAST_SPEECH_S = 0.5
_SLACK_MS = 1000
_MS_PER_FRAME = FRAME * 1000 // RATE


async def words_from_captions(job: TranscriptionJob, media: Media) -> list[Word] | None:
    language = job.expected_language
    if media.caption_language not in (language, "und"):
        return None
    cues = await job.catalog.results.captions(job.video.id)
    end_ms = job.audio.samples * 1000 // RATE
    if not cues or cues[-1].start_ms > end_ms + _SLACK_MS:
        return None
    samples = await _samples_if_covered(job, cues)
    if not samples:
        return None
    words = [word for cue in cues for word in spread(cue, 0)]
    agreements = [
        _agreement(words_in(heard), words, sample)
        for sample, heard in zip(samples, await job.hear(samples, language), strict=True)
    ]
    if min(agreements) < _MIN_AGREEMENT:
        return None
    confidence = round(sum(agreements) / len(agreements), 2)
    return [word.model_copy(update={"confidence": confidence}) for word in words]


async def _samples_if_covered(job: TranscriptionJob, cues: list[Cue]) -> list[Window]:
    """From the start, and in a longer video the middle and the end too, since an advert shifts what follows."""
    captioned = np.zeros(job.audio.samples // FRAME + 2, bool)
    for cue in cues:
        captioned[max(0, cue.start_ms - _SLACK_MS) // _MS_PER_FRAME : (cue.end_ms + _SLACK_MS) // _MS_PER_FRAME] = True
    voiced = covered = 0
    places: dict[str, Window] = {}
    async with aclosing(job.stretches()) as stretches:
        async for windows, _ in stretches:
            for window in windows:
                if window.speech_s < _LEAST_SPEECH_S:  # It is likely to be music, which says nothing of the captions.
                    continue
                speaking = np.flatnonzero(window.voice >= LIKELY) + window.start // FRAME
                voiced, covered = voiced + len(speaking), covered + int(captioned[speaking].sum())
                spoken = [one for one in voice.windows(window, _SAMPLE_S) if one.speech_s >= _LEAST_SPEECH_S]
                pieces = spoken or [window]
                places.setdefault("start", pieces[0])
                if window.start <= job.audio.samples // 2:
                    places["middle"] = pieces[-1]
                if window.seconds >= _SAMPLE_S / 2:
                    places["end"] = pieces[-1]
    samples = list({sample.start: sample for sample in places.values()}.values())
    is_long = job.audio.samples > _MORE_SAMPLES_AFTER_S * RATE
    return samples[: None if is_long else 1] if covered >= _MIN_COVERED * voiced else []


def _agreement(heard: list[Word], captioned: list[Word], sample: Window) -> float:
    """The share of the terms that were heard which the captions have, in order, at about that time."""
    start_ms = sample.start * 1000 // RATE - _SLACK_MS
    end_ms = start_ms + sample.seconds * 1000 + 2 * _SLACK_MS
    said = plain_terms("".join(word.text for word in heard))
    written = plain_terms(
        "".join(word.text for word in captioned if word.end_ms >= start_ms and word.start_ms <= end_ms)
    )
    return Indel.similarity(said, written) / 2 / len(said) if said else 0
