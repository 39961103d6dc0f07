"""Corrections to a transcript. They are kept in the video's record, so no model or replay undoes them."""

import asyncio
import secrets
from datetime import datetime

from pydantic import BaseModel

from app.catalog.state import corrections_in_force
from app.commands.backend import Backend
from app.commands.fields import Times, Written
from app.commands.status import find, no_transcript, present_record, require_within, spoken_document, status_of
from app.errors import RefusedError
from app.models import clock
from app.models.messages import Correction, VideoRecord, Word
from app.search.answers.mends import Mend, mends_in
from app.search.index.document import VideoStatus
from app.search.query.parser import parse
from app.search.query.syntax import QUOTATION_MARKS
from app.text.scripts import plain_terms
from app.text.transcripts.corrections import located, without
from app.text.transcripts.misheard import mishearing_in
from app.text.transcripts.stretches import words_within

MAX_CORRECTIONS = 5000
_MOST_REPLACED = 4000  # Characters.
_MOST_OTHER_VIDEOS, _MOST_MENDS = 50, 500


class NewCorrection(Times):
    text: Written
    was: str | None = None  # The words to replace. If they are no longer there, the answer is 409.


class CorrectionStatus(BaseModel):
    id: str
    start_s: float
    end_s: float
    text: str
    was: str
    at: datetime


class Corrections(BaseModel):
    corrections: list[CorrectionStatus]


class Elsewhere(BaseModel):
    wrong: str | None = None  # Null unless a name was corrected.
    right: str | None = None
    places: list[Mend] = []
    has_more: bool = False


def _status(correction: Correction) -> CorrectionStatus:
    times = {"start_s": correction.start_ms / 1000, "end_s": correction.end_ms / 1000}
    return CorrectionStatus.model_validate(dict(correction) | times)


async def add_correction(video_id: str, new: NewCorrection, backend: Backend) -> CorrectionStatus:
    """Put `text` in place of the words between two times. The video is `done` again once that is searchable."""
    while True:
        record, words = await _words_of(backend, video_id)
        assert record.video is not None
        correction = await asyncio.to_thread(_located, words, new, record.video.supplied_transcript)
        if not correction.was:
            require_within(await status_of(backend, video_id), new.start_s)
        if len(record.corrections) >= MAX_CORRECTIONS:
            raise RefusedError(
                "conflict", f"A video may have {MAX_CORRECTIONS:,} corrections. Supply a transcript instead."
            )
        await backend.require_broker()
        if await backend.catalog.records.correct(record, [*record.corrections, correction]):
            return _status(correction)


async def _words_of(backend: Backend, video_id: str, *, corrected: bool = True) -> tuple[VideoRecord, list[Word]]:
    """From the store, since the index may not have the last correction or transcript yet."""
    record = await present_record(backend, video_id)
    assert record.video is not None
    uncorrected = {"corrections": [], "video": record.video.model_copy(update={"corrected_at": None})}
    async with backend.searchers.turn():
        words = await backend.catalog.views.words(record if corrected else record.model_copy(update=uncorrected))
    if words is None:
        raise no_transcript(await status_of(backend, video_id))
    return record, words


def _located(words: list[Word], new: NewCorrection, supplied_transcript: str | None) -> Correction:
    about = {"id": secrets.token_hex(4), "at": clock.now(), "supplied_transcript": supplied_transcript}
    texts = {"text": new.text, "was": (new.was or "")[:_MOST_REPLACED], "before": "", "after": ""}
    correction = located(words, Correction.model_validate(new.in_ms() | about | texts))
    if len(correction.was) > _MOST_REPLACED:
        raise RefusedError(
            "invalid", f"One correction replaces at most {_MOST_REPLACED:,} characters. Choose fewer words."
        )
    if new.was is not None:
        first, end = words_within(words, correction.start_ms, correction.end_ms)
        # Another user may have changed only a capital or a comma.
        compared = str.split if any(word.correction for word in words[first:end]) else plain_terms
        if compared(new.was) != compared(correction.was):
            raise RefusedError("conflict", f"The transcript has changed, and now has “{correction.was}” there.")
    if not correction.was and not correction.text:
        raise RefusedError("invalid", "There are no words between those times, and `text` has none to put there.")
    return correction


async def list_corrections(video_id: str, backend: Backend) -> Corrections:
    """Those of the transcript that is in use, oldest first."""
    return Corrections(corrections=list(map(_status, corrections_in_force(await present_record(backend, video_id)))))


async def undo_correction(video_id: str, correction_id: str, backend: Backend) -> VideoStatus:
    """Go back to what stood there before. Later corrections to part of what it wrote go with it."""
    while True:
        record, words = await _words_of(backend, video_id, corrected=False)
        find(record.corrections, correction_id, "correction")
        in_force = corrections_in_force(record)
        kept = await asyncio.to_thread(without, words, in_force, correction_id)
        undone = {correction_id} | ({one.id for one in in_force} - {one.id for one in kept})
        await backend.require_broker()
        if await backend.catalog.records.correct(record, [one for one in record.corrections if one.id not in undone]):
            return await status_of(backend, video_id)


async def find_elsewhere(video_id: str, correction_id: str, backend: Backend) -> Elsewhere:
    """The other places, in this video and then in others, where the corrected name was written in the same way."""
    correction = find((await present_record(backend, video_id)).corrections, correction_id, "correction")
    mishearing = mishearing_in(correction)
    if mishearing is None:
        return Elsewhere()
    phrase = mishearing.wrong[:200].translate(dict.fromkeys(map(ord, QUOTATION_MARKS), " "))
    async with backend.searchers.turn():
        total, others = await backend.index.others_matching(parse(f'said:"{phrase}"'), video_id, _MOST_OTHER_VIDEOS)
        found = [await spoken_document(backend, video_id), *others]
    turns = backend.searchers.in_turns(mends_in, mishearing, found)
    places = [place async for _, some in turns for place in some]
    places = [place for place in places if place.video_id != video_id or not _is_within(place, correction)]
    has_more = len(places) > _MOST_MENDS or total > _MOST_OTHER_VIDEOS
    return Elsewhere(wrong=mishearing.wrong, right=mishearing.right, places=places[:_MOST_MENDS], has_more=has_more)


def _is_within(place: Mend, correction: Correction) -> bool:
    """The index may not have the correction yet."""
    return correction.start_ms <= (place.start_s + place.end_s) * 500 <= correction.end_ms
