"""Saved moments. They are each video's `notes` track."""

import secrets
from collections.abc import AsyncGenerator, Callable
from datetime import datetime, tzinfo
from typing import Annotated

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, CursorText, Name, Strict, Tags, Times, Words, Written
from app.commands.status import find, present_record
from app.errors import RefusedError
from app.models import clock
from app.models.messages import Note
from app.models.text import tag_of
from app.search.answers.exports import NOTE_COLUMNS, Form, csv_heading, csv_rows, json_lines
from app.search.answers.notes import VIDEOS_A_PAGE, NotesCursor, SavedMoment, WantedNotes, tags_body
from app.search.reader import documents_in

MAX_NOTES, MAX_NOTE_BYTES = 1000, 500_000  # They travel in one message.
_ENOUGH_FOR_A_PAGE = 20
_MOST_READS_A_PAGE = 10


class NewSpan(Times):
    text: Written = ""
    tags: Tags = Field([])
    id: Annotated[str, Field(pattern="^[0-9a-f]{8}$")] | None = None  # So that a track can be read and put back.
    saved_at: datetime | None = None

    def note(self, known: list[Note]) -> Note:
        earlier = next((note for note in known if note.id == self.id), None)
        note_id, at = (earlier.id, earlier.at) if earlier else (secrets.token_hex(4), clock.now())
        return Note(**self.in_ms(), id=note_id, at=at, text=self.text, tags=self.tags)


class NewTrack(Strict):
    spans: list[NewSpan] = Field(max_length=MAX_NOTES)


class SpanChange(Strict):
    text: Written | None = None
    tags: Tags | None = None


class Span(BaseModel):
    id: str
    start_s: float
    end_s: float
    text: str
    tags: list[str]
    saved_at: datetime


class Track(BaseModel):
    spans: list[Span]


class SavedMoments(BaseModel):
    moments: list[SavedMoment]
    next_cursor: str | None
    tags: list[str]  # All that any saved moment has, in small letters.


def _span(note: Note) -> Span:
    times = {"start_s": note.start_ms / 1000, "end_s": note.end_ms / 1000, "saved_at": note.at}
    return Span.model_validate(dict(note) | times)


async def _change(backend: Backend, video_id: str, change: Callable[[list[Note]], list[Note]]) -> list[Note]:
    def checked(known: list[Note]) -> list[Note]:
        notes = list({note.id: note for note in change(known)}.values())
        size_bytes = sum(len(text.encode()) + 2 for note in notes for text in (note.text, *note.tags))
        if len(notes) > MAX_NOTES or size_bytes > MAX_NOTE_BYTES:
            limits = f"{MAX_NOTES:,} saved moments, with {MAX_NOTE_BYTES // 1000} kB of notes"
            raise RefusedError("conflict", f"A video may have {limits}. Remove some first.")
        return notes

    await present_record(backend, video_id)
    await backend.require_broker()
    return (await backend.catalog.records.annotate(video_id, checked)).notes


async def get_notes(video_id: str, backend: Backend) -> Track:
    """A video's saved moments, in order of time."""
    return Track(spans=list(map(_span, (await present_record(backend, video_id)).notes)))


async def put_notes(video_id: str, track: NewTrack, backend: Backend) -> Track:
    """Replace them all."""
    notes = await _change(backend, video_id, lambda known: [span.note(known) for span in track.spans])
    return Track(spans=list(map(_span, notes)))


async def add_note(video_id: str, span: NewSpan, backend: Backend) -> Span:
    """Save one more, whatever others save meanwhile."""
    note = span.note([])
    await _change(backend, video_id, lambda known: [*known, note])
    return _span(note)


async def change_note(video_id: str, note_id: str, change: SpanChange, backend: Backend) -> Span:
    """Set its note or its tags."""

    def changed(known: list[Note]) -> list[Note]:
        return [*known, find(known, note_id, "saved moment").model_copy(update=change.model_dump(exclude_none=True))]

    return _span(find(await _change(backend, video_id, changed), note_id, "saved moment"))


async def remove_note(video_id: str, note_id: str, backend: Backend) -> None:
    """Forget one saved moment."""
    find((await present_record(backend, video_id)).notes, note_id, "saved moment")
    await _change(backend, video_id, lambda known: [note for note in known if note.id != note_id])


async def _read(
    backend: Backend, wanted: WantedNotes, place: NotesCursor
) -> tuple[list[SavedMoment], NotesCursor | None]:
    async with backend.searchers.turn(patient=True):
        reply = await backend.index.ask(wanted.body(place.after))
        hits, documents = reply["hits"]["hits"], await backend.index.with_children(documents_in(reply))
    turns = backend.searchers.in_turns(WantedNotes.saved_in, wanted, documents)
    moments = [moment async for _, some in turns for moment in some]
    is_last = len(hits) < VIDEOS_A_PAGE
    return moments, None if is_last else place.model_copy(update={"after": tuple(hits[-1]["sort"])})


async def list_notes(
    backend: Backend, base_url: BaseUrl, zone: tzinfo, q: Words = "", tag: Name = None, cursor: CursorText = None
) -> SavedMoments:
    """Saved moments with their citations, a video at a time, the last noted first. `q` looks in notes and words."""
    wanted = WantedNotes(q.strip(), tag_of(tag or ""), base_url, zone)
    first = NotesCursor(began_ms=clock.to_ms(clock.now()))
    place: NotesCursor | None = NotesCursor.decoded(cursor) if cursor else first
    moments: list[SavedMoment] = []
    for _ in range(_MOST_READS_A_PAGE):
        if place and len(moments) < _ENOUGH_FOR_A_PAGE:
            found, place = await _read(backend, wanted, place)
            moments += found
    tags = (await backend.index.ask(tags_body()))["aggregations"]["tags"]["buckets"]
    return SavedMoments(moments=moments, next_cursor=place and place.encoded(), tags=[tag["key"] for tag in tags])


async def export_notes(
    backend: Backend, base_url: BaseUrl, zone: tzinfo, q: str, tag: str | None, form: Form
) -> AsyncGenerator[bytes]:
    """Any refusal comes before the first piece."""
    wanted = WantedNotes(q.strip(), tag_of(tag or ""), base_url, zone)
    place: NotesCursor | None = NotesCursor(began_ms=clock.to_ms(clock.now()))
    heading = csv_heading(NOTE_COLUMNS) if form == "csv" else b""
    while place:
        moments, place = await _read(backend, wanted, place)
        rows = [moment.model_dump(mode="json") for moment in moments]
        yield heading + (csv_rows(NOTE_COLUMNS, rows) if form == "csv" else json_lines(rows))
        heading = b""
