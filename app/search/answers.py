"""The parts of an answer whose cost grows with a video's length. The API has them made in a child process."""

import csv
import io
import json
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import Any

from pydantic import BaseModel
from pydantic_core import to_json

from app.models.subtitles import WORDS, cues_of, subtitles, text_of
from app.search.also_heard import Subject, Variant, variants_in
from app.search.document import Document
from app.search.moments import Moment, Moments
from app.search.speech import Speech
from app.search.tree import Query
from app.text.transcripts import read_words

_VIDEO_COLUMNS = (
    "id",
    "title",
    "channel",
    "source_kind",
    "language",
    "published_at",
    "duration_s",
    "state",
    "copy_of",
    "page_url",
)
_MOMENT_COLUMNS = ("start_s", "end_s", "quote", "text", "confidence", "url", "kind", "crosses_sentence", "heard")
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


class TimedWord(BaseModel):
    word: str
    start_s: float
    end_s: float
    confidence: float
    joined: bool  # No space comes before it.
    heard: str | None = None  # What the model wrote, if this is a name that was respelt.


class VideoTranscript(BaseModel):
    text: str
    words: list[TimedWord]
    languages: list[str] = []
    method: str | None = None
    model: str | None = None
    processing_version: str | None = None
    media_sha256: str | None = None


class Answers:
    def first_moments(
        self, query: Query, documents: list[Document], base_url: str, limit: int
    ) -> list[tuple[list[Moment], int]]:
        """For each document, its first moments and how many it has."""
        found = (Moments(query, document, base_url) for document in documents)
        return [(moments.first(limit), len(moments)) for moments in found]

    def all_moments(self, query: Query, document: Document, base_url: str) -> bytes:
        return to_json({"moments": Moments(query, document, base_url).first()})

    def transcript(self, document: Document, form: str) -> str:
        words = Speech(document).words()
        if form == "txt":
            return "".join(f"{cue.text}\n" for cue in cues_of(words))
        if form != "json":
            return subtitles(words, form)
        timed = [
            TimedWord(
                word=word.text.strip(),
                start_s=word.start_ms / 1000,
                end_s=word.end_ms / 1000,
                confidence=word.confidence,
                joined=not word.text.startswith(" "),
                heard=word.heard and word.heard.strip(),
            )
            for word in words
        ]
        return VideoTranscript.model_validate(
            dict(document) | {"text": text_of(words), "words": timed}
        ).model_dump_json()

    def supplied_words(self, file: bytes) -> bytes:
        return WORDS.dump_json(read_words(file), exclude_none=True)

    def sound_alikes(self, subjects: list[Subject], documents: list[Document]) -> list[Variant]:
        return variants_in(subjects, documents)

    def export(self, query: Query, documents: list[Document], base_url: str, form: str) -> bytes:
        videos = [
            document.status().model_dump(mode="json")
            | {"moments": [asdict(moment) for moment in Moments(query, document, base_url).first()]}
            for document in documents
        ]
        if form == "csv":
            return _csv(row for video in videos for row in _rows(video))
        return "".join(json.dumps(video) + "\n" for video in videos).encode()


def csv_heading() -> bytes:
    """Excel reads a file as UTF-8 only if it starts with a byte-order mark."""
    return "\ufeff".encode() + _csv([(*_VIDEO_COLUMNS, *_MOMENT_COLUMNS)])


def _as_text(cell: object) -> object:
    """A spreadsheet would run a cell that starts like a formula."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell


def _csv(rows: Iterable[Iterable[object]]) -> bytes:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons cannot start a cell in the middle of one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows([_as_text(cell) for cell in row] for row in rows)
    return text.getvalue().encode()


def _rows(video: dict[str, Any]) -> Iterator[list[object]]:
    for moment in video["moments"] or [{}]:
        yield [*(video[name] for name in _VIDEO_COLUMNS), *(moment.get(name) for name in _MOMENT_COLUMNS)]
