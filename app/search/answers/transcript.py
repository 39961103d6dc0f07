"""A transcript, as the API gives it."""

from pydantic import BaseModel

from app.models.messages import Cue, Interval, Word
from app.models.subtitles import cues_of, lines_of, subtitles, text_of, with_labels
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.text.transcripts.stretches import runs_within


class TimedWord(BaseModel):
    word: str
    start_s: float
    end_s: float
    confidence: float | None  # None if it was supplied without one.
    joined: bool  # No space comes before it.
    heard: str | None = None  # What stood here before, if it was corrected or is a name that was respelt.
    correction: str | None = None  # The ID of the correction in which a user wrote it.
    speaker: str | None = None


class VideoTranscript(BaseModel):
    text: str
    words: list[TimedWord]
    languages: list[str] = []
    untranscribed: list[Interval] = []
    estimated_times: bool = False  # Its words only share out their subtitles' times.
    method: str | None = None
    model: str | None = None
    processing_version: str | None = None
    media_sha256: str | None = None


def transcript_of(document: Document, speech: Speech) -> VideoTranscript:
    words = speech.words
    timed = [
        TimedWord(
            word=word.text.strip(),
            start_s=word.start_ms / 1000,
            end_s=word.end_ms / 1000,
            confidence=speech.confidences[number],
            joined=not word.text.startswith(" "),
            heard=word.heard and word.heard.strip(),
            correction=word.correction,
            speaker=speech.speaker_of(number),
        )
        for number, word in enumerate(words)
    ]
    return VideoTranscript.model_validate(dict(document) | {"text": text_of(words), "words": timed})


def formatted(document: Document, form: str) -> str:
    speech = Speech(document)
    if form == "txt":
        return "".join(f"{cue.text}\n" for cue in with_labels(lines_of(speech.words)))
    return transcript_of(document, speech).model_dump_json() if form == "json" else subtitles(speech.words, form)


def cues_within(document: Document, start_ms: int, end_ms: int) -> list[Cue]:
    """Of a clip, and timed from its start."""
    words = Speech(document).words

    def within(word: Word) -> Word:
        times = {"start_ms": max(word.start_ms, start_ms) - start_ms, "end_ms": min(word.end_ms, end_ms) - start_ms}
        return word.model_copy(update=times)

    runs = runs_within(words, start_ms, end_ms)
    return list(with_labels(cues_of([within(word) for first, end in runs for word in words[first:end]])))
