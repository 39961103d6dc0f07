"""Corrections to a transcript. They are kept in the video's record, so no model or replay undoes them."""

import secrets
from datetime import datetime

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel

from app.api.backend import BackendDep
from app.api.fields import Times, Written
from app.api.searchers import in_turns
from app.api.status import present_record, require_within, spoken_document, status_of
from app.catalog.state import corrections_in_force
from app.models import clock
from app.models.messages import Correction
from app.search.answers import Answers, Mend
from app.search.document import VideoStatus
from app.search.filters import Filters
from app.search.query import parse
from app.search.reader import UNUSED, documents_in, matching_query
from app.search.syntax import QUOTATION_MARKS
from app.text.misheard import mishearing_in
from app.text.scripts import plain_terms

router = APIRouter(prefix="/v1/videos/{video_id}/corrections", tags=["videos"])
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


def _find(corrections: list[Correction], correction_id: str) -> Correction:
    for correction in corrections:
        if correction.id == correction_id:
            return correction
    raise HTTPException(404, f"The video has no correction with the ID {correction_id[:40]!r}.")


@router.post("", status_code=202)
async def add_correction(video_id: str, new: NewCorrection, backend: BackendDep) -> CorrectionStatus:
    """Put `text` in place of the words between two times. The video is `done` again once that is searchable."""
    await present_record(backend, video_id)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        asked = Correction(
            **new.in_ms(),
            id=secrets.token_hex(4),
            text=new.text,
            was=(new.was or "")[:_MOST_REPLACED],
            before="",
            after="",
            supplied_transcript=document.supplied_transcript,
            at=clock.now(),
        )
        correction = await backend.searchers.call(Answers.locate, document, asked)
    if not correction.was:
        require_within(document, new.start_s)
    if len(correction.was) > _MOST_REPLACED:
        raise HTTPException(400, f"One correction replaces at most {_MOST_REPLACED:,} characters. Choose fewer words.")
    if new.was is not None and plain_terms(new.was) != plain_terms(correction.was):
        raise HTTPException(409, f"The transcript has changed, and now has “{correction.was}” there.")
    if not correction.was and not correction.text:
        raise HTTPException(400, "There are no words between those times, and `text` has none to put there.")

    def with_it(corrections: list[Correction]) -> list[Correction]:
        if len(corrections) >= MAX_CORRECTIONS:
            raise HTTPException(409, f"A video may have {MAX_CORRECTIONS:,} corrections. Supply a transcript instead.")
        return [*corrections, correction]

    await backend.require_broker()
    await backend.catalog.records.correct(video_id, with_it)
    return _status(correction)


@router.get("")
async def list_corrections(video_id: str, backend: BackendDep) -> Corrections:
    """Those of the transcript that is in use, oldest first."""
    return Corrections(corrections=list(map(_status, corrections_in_force(await present_record(backend, video_id)))))


@router.delete("/{correction_id}", status_code=202)
async def undo_correction(video_id: str, correction_id: str, backend: BackendDep) -> VideoStatus:
    """Go back to what stood there before."""
    _find((await present_record(backend, video_id)).corrections, correction_id)
    await backend.require_broker()
    await backend.catalog.records.correct(video_id, lambda known: [one for one in known if one.id != correction_id])
    return await status_of(backend, video_id)


@router.get("/{correction_id}/elsewhere")
async def find_elsewhere(video_id: str, correction_id: str, backend: BackendDep) -> Elsewhere:
    """The other places, in this video and then in others, where the corrected name was written in the same way."""
    correction = _find((await present_record(backend, video_id)).corrections, correction_id)
    mishearing = mishearing_in(correction)
    if mishearing is None:
        return Elsewhere()
    phrase = mishearing.wrong[:200].translate(dict.fromkeys(map(ord, QUOTATION_MARKS), " "))
    others = matching_query(parse(f'said:"{phrase}"'), Filters())
    others["bool"]["must_not"] = {"ids": {"values": [video_id]}}
    async with backend.searchers.turn():
        reply = await backend.index.ask({"query": others, "size": _MOST_OTHER_VIDEOS, "_source": UNUSED})
        found = [await spoken_document(backend, video_id), *documents_in(reply)]
    places = []
    for documents in in_turns(found):
        async with backend.searchers.turn(patient=True):
            places += await backend.searchers.call(Answers.mends, mishearing, documents)
    places = [place for place in places if place.video_id != video_id or not _is_within(place, correction)]
    has_more = len(places) > _MOST_MENDS or reply["hits"]["total"]["value"] > _MOST_OTHER_VIDEOS
    return Elsewhere(wrong=mishearing.wrong, right=mishearing.right, places=places[:_MOST_MENDS], has_more=has_more)


def _is_within(place: Mend, correction: Correction) -> bool:
    """The index may not have the correction yet."""
    return correction.start_ms <= (place.start_s + place.end_s) * 500 <= correction.end_ms
