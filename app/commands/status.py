"""A video's state. Its record says what is so, and the index says whether search agrees yet."""

import asyncio
import re
from datetime import timedelta
from typing import TypeVar

from app.catalog import state
from app.commands.backend import Backend
from app.errors import BannedError, DependencyDownError, RefusedError
from app.models import clock
from app.models.ids import ID_PATTERN
from app.models.messages import Correction, Note, VideoRecord
from app.search.index.document import Document, VideoStatus
from app.search.index.parts import record_update
from app.search.query.tree import EVERYTHING, Query
from app.topology import VIDEO_PATH

Written = TypeVar("Written", Note, Correction)
_INDEXING_TIME = timedelta(seconds=10)  # A failure is told once search agrees, or after this long.
_NO_JOB = {"reason": None, "cause": None, "attempt": 0, "next_attempt_at": None}
_WITHDRAWN = "Its source no longer shows it. It comes back if the source does, and is otherwise erased in time."


def not_found(video_id: str) -> RefusedError:
    return RefusedError("not_found", f"No video has the ID {video_id[:40]!r}.")


def find(items: list[Written], item_id: str, noun: str) -> Written:
    for item in items:
        if item.id == item_id:
            return item
    raise RefusedError("not_found", f"The video has no {noun} with the ID {item_id[:40]!r}.")


def require_id(video_id: str) -> None:
    if not re.fullmatch(ID_PATTERN, video_id):
        raise not_found(video_id)


async def status_of(backend: Backend, video_id: str) -> VideoStatus:
    """Either of the two can answer while the other is down."""
    require_id(video_id)
    record, document, outage = None, None, None
    try:
        record = await backend.catalog.records.get(video_id)
    except DependencyDownError as error:
        outage = error
    try:
        document = await backend.index.get(video_id)
    except DependencyDownError as error:
        outage = error
    status = _combined(video_id, record, document, outage)
    if status is None:
        raise outage or not_found(video_id)
    return status


async def statuses_of(backend: Backend, video_ids: list[str], documents: list[Document]) -> list[VideoStatus]:
    """Of those that are known, given whatever the index has of them."""
    by_id = {document.id: document for document in documents}
    try:
        records: list[VideoRecord | None] = [*await asyncio.gather(*map(backend.catalog.records.get, video_ids))]
    except DependencyDownError:
        records = [None] * len(video_ids)
    pairs = zip(video_ids, records, strict=True)
    return list(filter(None, (_combined(video_id, record, by_id.get(video_id)) for video_id, record in pairs)))


def _combined(
    video_id: str, record: VideoRecord | None, document: Document | None, outage: DependencyDownError | None = None
) -> VideoStatus | None:
    if record and record.presence == "removed":
        is_gone = outage is None and (document is None or document.date is None)
        return VideoStatus(id=video_id, state="removed" if is_gone else "removing", reason=outage and outage.detail)
    if record and record.video:
        status = _status(record, document)
        if outage:
            status.reason = f"{outage.detail} The video may be further on than this."
        return status
    if document and (document.date or (record is None and document.state == "removed")):
        return _indexed(document)
    return None


def refuse_if_banned(record: VideoRecord) -> None:
    if record.presence == "removed":
        raise BannedError(record.id)


def require_within(video: VideoStatus, time_s: float) -> None:
    if video.duration_s is not None and time_s > video.duration_s:
        raise RefusedError("invalid", f"That is past the video's end, which is at {video.duration_s:g} s.")


async def present_record(backend: Backend, video_id: str) -> VideoRecord:
    """For what reads or changes what users have written."""
    require_id(video_id)
    record = await backend.catalog.records.get(video_id)
    _refuse_if_gone(record.presence)
    if record.video is None:
        raise not_found(video_id)
    return record


def _refuse_if_gone(state: str) -> None:
    if state in ("removing", "removed"):
        raise RefusedError("gone", "This video was removed.")
    if state == "withdrawn":
        raise RefusedError("gone", f"This video is withdrawn. {_WITHDRAWN}")


async def present_status(backend: Backend, video_id: str) -> VideoStatus:
    """For what shows a video's words, sound or picture."""
    status = await status_of(backend, video_id)
    _refuse_if_gone(status.state)
    return status


async def spoken_document(backend: Backend, video_id: str, query: Query = EVERYTHING) -> Document:
    status = await present_status(backend, video_id)
    document = await backend.index.get(video_id, with_speech=True)
    is_live = status.stream_id and status.state == "processing"  # Its first words may be yet to come.
    if document is None or (document.outcome is None and not is_live):
        raise no_transcript(status)
    return (await backend.index.with_children([document], query))[0]


def no_transcript(status: VideoStatus) -> RefusedError:
    return RefusedError(
        "conflict", f"There is no transcript: the video is {status.state}. {status.reason or ''}".strip()
    )


def _indexed(document: Document) -> VideoStatus:
    status = document.status()
    if document.withdrawn_at:
        withdrawn = {"state": "withdrawn", "stage": None, "reason": _WITHDRAWN, "live": False}
        return status.model_copy(update=_NO_JOB | withdrawn)
    return status


def _status(record: VideoRecord, document: Document | None) -> VideoStatus:
    video = record.video
    assert video is not None
    described = record_update(record).document()
    if document is None or document.generation != record.generation or document.date is None:
        document = described.model_copy(update={"submission": -1})
    if document.withdrawn_at or record.withdrawn_at:  # It is withdrawn, or back, once search agrees.
        return _indexed(document)
    status = document.status().model_copy(update=described.part("video"))
    if video.live and status.state == "queued" and described.stage:
        return status.model_copy(update=described.part("job"))
    is_described = document.updated_at is None or document.updated_at >= video.updated_at
    has_its_transcript = document.supplied_transcript == video.supplied_transcript
    is_up_to_date = is_described and has_its_transcript and document.corrected_at == video.corrected_at
    if document.submission >= video.submission and document.stage and (is_up_to_date or document.state != "done"):
        return status
    outcome = state.outcome(record)
    if outcome == "failed" and record.failure and clock.now() - record.failure.at > _INDEXING_TIME:
        return status.model_copy(update=_NO_JOB | record.failure.model_dump(include={"state", "stage", *_NO_JOB}))
    if outcome in ("done", "failed"):
        return status.model_copy(update=_NO_JOB | {"state": "processing", "stage": VIDEO_PATH[-1]})
    return status.model_copy(update=_NO_JOB | {"state": "queued", "stage": VIDEO_PATH[0]})
