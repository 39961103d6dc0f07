"""Saved moments, across videos."""

from dataclasses import dataclass
from datetime import datetime, tzinfo
from typing import Literal

from pydantic import BaseModel

from app.models.messages import Note, Word
from app.search.answers.citations import Citations
from app.search.answers.exports import date_of
from app.search.answers.moments import Moments
from app.search.cursors import Id, Number, Place
from app.search.index import speech
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.dsl import Json, compile_query
from app.search.query.filters import SHOWN
from app.search.query.parser import parse
from app.search.query.tree import Query
from app.search.reader import TERMS

VIDEOS_A_PAGE = 20
_MOST_TAGS = 500


class SavedMoment(BaseModel):
    id: str
    video_id: str
    title: str
    channel: str | None
    date: str
    date_kind: Literal["published", "added"]
    start_s: float
    end_s: float
    text: str  # The note.
    tags: list[str]
    quote: str
    speaker: str | None
    citation: str
    url: str
    saved_at: datetime


class NotesCursor(Place):
    after: tuple[Number, Id] | None = None


@dataclass(frozen=True)
class WantedNotes:
    """Those with a tag, and whose note or words match a query. Either may be empty."""

    text: str
    tag: str
    base_url: str
    zone: tzinfo

    def body(self, after: tuple[float, str] | None) -> Json:
        """For a page of the videos that may have some, the last noted first."""
        clauses = [SHOWN, {"exists": {"field": "noted_at"}}]
        if self.tag:
            clauses.append({"term": {"note_tags": self.tag}})
        if self.text:
            clauses.append({"bool": {"should": [compile_query(parse(self.text, name)) for name in ("notes", "said")]}})
        body: Json = {
            "query": {"bool": {"filter": clauses}},
            "size": VIDEOS_A_PAGE,
            "sort": [{"noted_at": {"order": "desc", "unmapped_type": "date"}}, {"id": "asc"}],
            "_source": {"excludes": TERMS},
        }
        return body | ({"search_after": [int(after[0]), after[1]]} if after else {})

    def saved_in(self, documents: list[Document]) -> list[SavedMoment]:
        return [saved for document in documents for saved in self._saved_in(document)]

    def _saved_in(self, document: Document) -> list[SavedMoment]:
        spoken = Speech(document)
        citations = Citations(document, self.base_url, self.zone, spoken)
        about = {"video_id": document.id, "title": document.title, "channel": document.channel}
        saved = []
        for note in document.notes:
            if self.tag and self.tag.lower() not in map(str.lower, note.tags):
                continue
            citation = citations.of_time(note.start_ms, note.end_ms)
            if self.text and not _matches(parse(self.text, "said"), note, citation.quote, document.language):
                continue
            times = {"start_s": note.start_ms / 1000, "end_s": note.end_ms / 1000, "saved_at": note.at}
            cited = {
                "quote": citation.quote,
                "citation": citation.text,
                "url": citation.url,
                "speaker": citation.speaker,
            }
            saved.append(SavedMoment.model_validate(dict(note) | about | date_of(document, self.zone) | times | cited))
        return saved


def _matches(query: Query, note: Note, quote: str, language: str | None) -> bool:
    """The note is read as if it had been said, so that there is one meaning of a match."""
    texts = " ".join([note.text, *note.tags, quote]).split()
    words = [Word(text=f" {text}", start_ms=0, end_ms=0, confidence=1) for text in texts]
    document = Document(id=note.id, language=language, **(speech.pack(words, language) if words else {}))
    return len(Moments(query, document, "")) > 0


def tags_body() -> Json:
    aggs = {"tags": {"terms": {"field": "note_tags", "size": _MOST_TAGS, "order": {"_key": "asc"}}}}
    return {"query": SHOWN, "size": 0, "aggs": aggs}
