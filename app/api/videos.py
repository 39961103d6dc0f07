"""One video: its status, its transcript and its removal."""

import html
import re
from datetime import datetime
from typing import Literal

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from app.api.backend import Backend, BackendDep
from app.errors import DependencyDownError
from app.models.clock import from_ms, to_ms
from app.models.ids import ID_PATTERN
from app.models.messages import Video, Word
from app.models.subtitles import cues_of, text_of
from app.search.reader import Document
from app.search.speech import Speech

router = APIRouter(prefix="/v1/videos", tags=["videos"])
State = Literal["queued", "processing", "retrying", "done", "failed", "removed"]


class VideoStatus(BaseModel):
    id: str
    state: State
    stage: str | None = None
    reason: str | None = None
    cause: str | None = None
    attempt: int = 0
    next_attempt_at: datetime | None = None
    title: str | None = None
    description: str | None = None
    channel: str | None = None
    source: str | None = None
    source_kind: str | None = None
    page_url: str | None = None
    published_at: datetime | None = None
    accepted_at: datetime | None = None
    language: str | None = None
    languages: list[str] = []
    duration_s: float | None = None
    partial: bool = False
    skipped_s: float = 0
    has_thumbnail: bool = False
    copy_of: str | None = None
    key_phrases: list[str] = []


class TimedWord(BaseModel):
    word: str
    start_s: float
    end_s: float
    confidence: float
    joined: bool  # No space comes before it.


class VideoTranscript(BaseModel):
    text: str
    words: list[TimedWord]
    languages: list[str] = []
    method: str | None = None
    model: str | None = None
    processing_version: str | None = None
    media_sha256: str | None = None


def described(document: Document) -> dict[str, object]:
    """A document's fields, with its times as times."""
    times = {
        name: from_ms(document[name]) for name in ("published_at", "accepted_at", "next_attempt_at") if name in document
    }
    return document | times


def _not_found(video_id: str) -> HTTPException:
    return HTTPException(404, f"No video has the ID {video_id[:40]!r}.")


async def status_of(backend: Backend, video_id: str) -> VideoStatus:
    """From the index, unless the object store knows of a later submission or a removal that has yet to reach it."""
    if not re.fullmatch(ID_PATTERN, video_id):
        raise _not_found(video_id)
    archive, outage, submitted = backend.archive, None, None
    try:
        if await archive.is_removed(video_id):
            return VideoStatus(id=video_id, state="removed")
        submitted = await archive.stored(video_id, Video)
    except DependencyDownError as error:
        outage = error
    try:
        document = await backend.index.get(video_id)
    except DependencyDownError as error:
        document, outage = None, error
    status = VideoStatus.model_validate(described(document)) if document else None
    if submitted and status is None:
        reason = outage and f"{outage.detail} The video may be further on than this."
        known = {"title": submitted.title, "accepted_at": submitted.accepted_at}
        return VideoStatus.model_validate(
            {"id": video_id, "state": "queued", "stage": "fetch", "reason": reason} | known
        )
    if status is None or document is None:
        raise outage or _not_found(video_id)
    if submitted and to_ms(submitted.updated_at) > document.get("job_for", 0):
        has_failed = status.state == "done" and await archive.has_failed(submitted)
        if status.state in ("done", "failed") and not has_failed:
            return status.model_copy(
                update={"state": "queued", "stage": "fetch", "reason": None, "cause": None, "attempt": 0}
            )
    return status


async def spoken_document(backend: Backend, video_id: str) -> Document:
    status = await status_of(backend, video_id)
    if status.state == "removed":
        raise HTTPException(410, "This video was removed.")
    document = await backend.index.get(video_id, with_speech=True)
    if document is None or "outcome" not in document:
        raise HTTPException(409, f"There is no transcript: the video is {status.state}. {status.reason or ''}".strip())
    return document


@router.get("/{video_id}")
async def get_video(video_id: str, backend: BackendDep) -> VideoStatus:
    """`done` means searchable now. A `reason` says why there are no words, or what went wrong and what to do."""
    return await status_of(backend, video_id)


@router.delete("/{video_id}", status_code=202)
async def remove_video(video_id: str, backend: BackendDep) -> VideoStatus:
    """Erase a video from search, the object store and the topics, for good."""
    await backend.services.remove(video_id, "user", (await status_of(backend, video_id)).accepted_at)
    return VideoStatus(id=video_id, state="removed")


@router.get("/{video_id}/transcript", response_model=VideoTranscript)
async def get_transcript(
    video_id: str, backend: BackendDep, format: Literal["json", "vtt", "srt", "txt"] = "json"
) -> object:
    """The words with their times, or subtitles. Empty if nobody speaks."""
    document = await spoken_document(backend, video_id)
    words = Speech(document).words()
    if format == "txt":
        return Response("".join(f"{cue.text}\n" for cue in cues_of(words)), media_type="text/plain")
    if format != "json":
        return Response(subtitles(words, format), media_type="text/vtt" if format == "vtt" else "application/x-subrip")
    timed = [
        {
            "word": w.text.strip(),
            "start_s": w.start_ms / 1000,
            "end_s": w.end_ms / 1000,
            "confidence": w.confidence,
            "joined": w.text[0] != " ",
        }
        for w in words
    ]
    return document | {"text": text_of(words), "words": timed}


def subtitles(words: list[Word], form: str) -> str:
    def stamp(ms: int) -> str:
        point = "." if form == "vtt" else ","
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"

    blocks = ["WEBVTT\n"] if form == "vtt" else []
    for number, cue in enumerate(cues_of(words), 1):
        # SubRip has no escapes, so what would be markup there becomes a look-alike.
        text = (
            html.escape(cue.text, quote=False) if form == "vtt" else cue.text.translate(str.maketrans("<>{}", "‹›()"))
        )
        blocks.append(f"{number}\n{stamp(cue.start_ms)} --> {stamp(max(cue.end_ms, cue.start_ms + 1))}\n{text}\n")
    return "\n".join(blocks)
