"""Matches and saved moments as CSV and JSON Lines."""

import csv
import io
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import tzinfo
from typing import Any, Literal

from app.search.answers.citations import Citations
from app.search.answers.moments import Moments, Showing
from app.search.answers.transcript import transcript_of
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.search.query.tree import Query

Form = Literal["csv", "jsonl"]
_MATCH_COLUMNS = """
id title channel source_kind language published_at duration_s state copy_of page_url
start_s end_s quote text confidence url kind crosses_sentence heard corrected date date_kind tags citation speaker track
query crosses_turn score
"""
_NOTE_COLUMNS = "citation quote text tags video_id title channel date date_kind start_s end_s url saved_at speaker"
MATCH_COLUMNS, NOTE_COLUMNS = _MATCH_COLUMNS.split(), _NOTE_COLUMNS.split()
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r", "＝", "＋", "－", "＠")


@dataclass(frozen=True)
class Export:
    query: Query
    form: Form
    base_url: str
    zone: tzinfo
    with_transcripts: bool = False
    asked: str = ""  # The query as it was written.
    metadata_keys: Sequence[str] = ()
    context_words: int | None = None

    @property
    def columns(self) -> list[str]:
        return [*MATCH_COLUMNS, *(f"meta.{key}" for key in self.metadata_keys)]

    def of(self, documents: list[Document]) -> bytes:
        videos = map(self._video, documents)
        if self.form == "csv":
            rows = (video | _flattened(video) | moment for video in videos for moment in video["moments"] or [{}])
            return csv_rows(self.columns, rows)
        return json_lines(videos)

    def _video(self, document: Document) -> dict[str, Any]:
        speech = Speech(document)
        found = Moments(self.query, document, self.base_url, speech, Showing(self.context_words))
        citations = Citations(document, self.base_url, self.zone, speech)
        moments = [
            asdict(moment)
            | {"citation": (citations.of_words(*words) if words else citations.of_place(moment.start_s)).text}
            for moment, words in zip(found.first(), found.word_ranges(), strict=True)
        ]
        video = document.status().model_dump(mode="json") | date_of(document, self.zone) | {"moments": moments}
        video["query"] = self.asked
        if self.with_transcripts:
            video["transcript"] = transcript_of(document, speech).model_dump() if document.outcome else None
        return video


def _flattened(video: dict[str, Any]) -> dict[str, Any]:
    """CSV has no column for a date's precision, so a day must not pass for its midnight."""
    has_no_time = video["published_precision"] != "time" and video["published_at"]
    metadata = {f"meta.{key}": value for key, value in video["metadata"].items()}
    return metadata | ({"published_at": video["date"]} if has_no_time else {})


def date_of(document: Document, zone: tzinfo) -> dict[str, Any]:
    if published := document.published():
        return {"date": published.iso(zone), "date_kind": "published"}
    assert document.accepted_at is not None
    return {"date": document.accepted_at.astimezone(zone).date().isoformat(), "date_kind": "added"}


def json_lines(values: Iterable[object]) -> bytes:
    return "".join(json.dumps(value) + "\n" for value in values).encode()


def csv_heading(columns: Sequence[str]) -> bytes:
    """Excel reads a file as UTF-8 only if it starts with a byte-order mark."""
    return "\ufeff".encode() + csv_rows(columns, [{name: name for name in columns}])


def csv_rows(columns: Sequence[str], rows: Iterable[Mapping[str, object]]) -> bytes:
    text = io.StringIO()
    # Quoted throughout, so that a spreadsheet which splits at semicolons cannot start a cell in the middle of one.
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(list(_cells(columns, row)) for row in rows)
    return text.getvalue().encode()


def _cells(columns: Sequence[str], row: Mapping[str, object]) -> Iterator[object]:
    """A spreadsheet would run a cell that starts like a formula."""
    for value in map(row.get, columns):
        cell = ", ".join(value) if isinstance(value, list) else value
        yield f"'{cell}" if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS) else cell
