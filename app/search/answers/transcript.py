"""A transcript, as the API gives it."""

import math
from dataclasses import dataclass
from datetime import tzinfo
from itertools import groupby, islice

from pydantic import BaseModel

from app.models.messages import Cue, Interval, Word
from app.models.subtitles import cues_of, lines_of, subtitles, text_of, with_labels
from app.search.answers.citations import Citation, Citations, Ends
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.tokens import speaker_token
from app.search.query.tree import Speakers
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


@dataclass(frozen=True)
class Excerpt:
    """Some of a transcript. By default, all of it."""

    start_s: float = 0
    end_s: float | None = None
    speaker: str | None = None  # Or a part of their name.

    def numbers_in(self, speech: Speech) -> list[int]:
        start_ms, end_ms = self.start_s * 1000, math.inf if self.end_s is None else self.end_s * 1000
        wanted = Speakers((speaker_token(self.speaker),) if self.speaker else ())
        turns = (turn for turn in speech.turns if wanted.include(turn.speaker))
        theirs = (number for turn in turns for number in range(turn.first, turn.last + 1))
        words = speech.words
        return [at for at in theirs if start_ms <= (words[at].start_ms + words[at].end_ms) / 2 <= end_ms]


def transcript_of(document: Document, speech: Speech, excerpt: Excerpt = Excerpt()) -> VideoTranscript:
    numbers = excerpt.numbers_in(speech)
    words = [speech.words[number] for number in numbers]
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
        for number, word in zip(numbers, words, strict=True)
    ]
    return VideoTranscript.model_validate(dict(document) | {"text": text_of(words), "words": timed})


def formatted(document: Document, form: str, excerpt: Excerpt = Excerpt()) -> str:
    speech = Speech(document)
    if form == "json":
        return transcript_of(document, speech, excerpt).model_dump_json()
    words = [speech.words[number] for number in excerpt.numbers_in(speech)]
    return "".join(f"{cue.text}\n" for cue in with_labels(lines_of(words))) if form == "txt" else subtitles(words, form)


def quoted(document: Document, excerpt: Excerpt, base_url: str, zone: tzinfo, most: int) -> list[Citation]:
    """Its first paragraphs, each cut to one turn."""
    speech = Speech(document)
    citations = Citations(document, base_url, zone, speech)
    runs = groupby(excerpt.numbers_in(speech), lambda at: (speech.paragraph_at(at), speech.turns_over(at, at)))
    numbers = (list(run) for _, run in runs)
    return [citations.of_words(own[0], own[-1], Ends(exact=True)) for own in islice(numbers, most)]


def cues_within(document: Document, start_ms: int, end_ms: int) -> list[Cue]:
    """Of a clip, and timed from its start."""
    words = Speech(document).words

    def within(word: Word) -> Word:
        times = {"start_ms": max(word.start_ms, start_ms) - start_ms, "end_ms": min(word.end_ms, end_ms) - start_ms}
        return word.model_copy(update=times)

    runs = runs_within(words, start_ms, end_ms)
    return list(with_labels(cues_of([within(word) for first, end in runs for word in words[first:end]])))
