"""Taking in an upload or an address. A 202 means that the media is stored and the broker has the message."""

import asyncio
import hashlib
from collections import Counter
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.types import Message

from app.adapters.scratch import Workspace
from app.api.access import FORM_OVERHEAD_BYTES, TRANSCRIPT_TOO_LARGE, is_upload
from app.api.backend import Backend, BackendDep
from app.api.status import status_of
from app.api.strict import Strict
from app.api.transcripts import Supplied, read_supplied
from app.catalog import state
from app.catalog.records import listing_of
from app.errors import JobError
from app.models import clock
from app.models.ids import address_id, canonical_url, upload_id
from app.models.languages import language_code
from app.models.messages import Video, VideoRecord
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line, title_from_url, web_url
from app.runtime.logs import log
from app.search.document import State

router = APIRouter(prefix="/v1", tags=["videos"])


def _checked_url(text: str) -> str:
    url = web_url(text)
    if url is None:
        raise ValueError("it must be an http or https address")
    return canonical_url(url)


Language = Annotated[Annotated[str, AfterValidator(language_code)] | None, BeforeValidator(lambda text: text or None)]


class SubmitOptions(Strict):
    title: Annotated[str, AfterValidator(one_line)] | None = None
    language: Language = None
    force_transcription: bool | None = None
    keep: bool | None = None

    def fields(self) -> dict[str, object]:
        """Those of the video that the user has set."""
        given = {
            "title": self.title or None,
            "forced_language": self.language,
            "force_transcription": self.force_transcription,
            "keep": self.keep,
        }
        return {name: value for name, value in given.items() if value is not None}


class Submission(SubmitOptions):
    url: Annotated[str, AfterValidator(_checked_url)]
    transcript: str | None = None  # The text of an SRT, WebVTT or JSON file.


class Accepted(BaseModel):
    id: str
    state: State


_FORM = SubmitOptions.model_json_schema()
_FILES = {name: {"type": "string", "format": "binary"} for name in ("file", "transcript")}
_FORM |= {"properties": _FORM["properties"] | _FILES, "required": ["file"]}
_BODIES = {"application/json": {"schema": Submission.model_json_schema()}, "multipart/form-data": {"schema": _FORM}}


@router.get("/uploads/room", status_code=204)
async def check_room(size_bytes: Annotated[int, Query(ge=0, lt=2**62)], backend: BackendDep) -> Response:
    """The refusal that an upload of this size would get now, if any. Ask before sending a large one."""
    backend.room.require_for_video()
    await backend.room.require_for_upload(size_bytes)
    return Response(status_code=204)


@router.post("/videos", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def add_video(request: Request, response: Response, backend: BackendDep) -> Accepted:
    """Upload a file, or give the address of a file, an HLS playlist or a watch page. One video keeps one ID."""
    backend.room.require_for_video()
    try:
        record = await (_take_upload if is_upload(request) else _take_address)(request, backend)
    except ValidationError as error:
        raise RequestValidationError([{**one, "loc": ("body", *one["loc"])} for one in error.errors()]) from None
    response.headers["Location"] = f"/v1/videos/{record.id}"
    try:
        return Accepted(id=record.id, state=(await asyncio.wait_for(status_of(backend, record.id), 0.5)).state)
    except (JobError, TimeoutError):
        return Accepted(id=record.id, state="queued")


async def _take_address(request: Request, backend: Backend) -> VideoRecord:
    asked = Submission.model_validate_json(await request.body())
    video = _new_video(address_id(asked.url), title_from_url(asked.url), "url", asked.url)
    if asked.keep:
        await backend.room.require_in_budget(0)
    supplied = await read_supplied(backend, asked.transcript.encode(errors="replace")) if asked.transcript else None
    await _require_open(backend, video.id)
    return await _accept(backend, video, asked, supplied)


async def _take_upload(request: Request, backend: Backend) -> VideoRecord:
    announced_bytes = int(request.headers.get("content-length", 0))
    await backend.room.require_for_upload(max(0, announced_bytes - FORM_OVERHEAD_BYTES))
    with backend.scratch.workspace() as workspace:
        workspace.reserve(announced_bytes)
        async with _reserving(request, workspace).form(max_files=2, max_fields=10) as form:
            upload, options = _parts_of(form)
            supplied = await _transcript_in(form, backend)
            size_bytes = upload.size or 0
            backend.room.require_within_limit(size_bytes)
            await backend.room.require_in_budget(size_bytes)
            digest = await asyncio.to_thread(hashlib.file_digest, upload.file, "sha256")  # type: ignore[arg-type]
            title = one_line(PureWindowsPath(upload.filename or "").stem) or "Upload"
            video = _new_video(upload_id(digest.hexdigest()), title, "upload")
            await _require_open(backend, video.id)
            await upload.seek(0)
            # It is never taken back, whatever fails next: another process may have accepted the same file.
            await backend.catalog.files.put_original(video.id, upload.file, kept=True)
            backend.room.count_bytes(size_bytes)
    return await _accept(backend, video, options, supplied)


def _reserving(request: Request, workspace: Workspace) -> Request:
    """A body that does not announce its length is given room as it comes."""
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        workspace.reserve(received)
        return message

    return Request(request.scope, receive)


def _parts_of(form: FormData) -> tuple[UploadFile, SubmitOptions]:
    upload = form.get("file")
    if not isinstance(upload, UploadFile):
        raise HTTPException(400, "The form has no file in a field named `file`.")
    for name, count in Counter(name for name, _ in form.multi_items()).items():
        if count > 1:
            raise HTTPException(400, f"`{name[:60]}` is given {count} times, and takes one value.")
    return upload, SubmitOptions.model_validate({name: value for name, value in form.items() if name not in _FILES})


async def _transcript_in(form: FormData, backend: Backend) -> Supplied | None:
    """A browser sends a file with no name for a field that was left empty."""
    given = form.get("transcript") or ""
    if isinstance(given, str):
        return await read_supplied(backend, given.encode()) if given else None
    if (given.size or 0) > MAX_TRANSCRIPT_BYTES:
        raise HTTPException(413, TRANSCRIPT_TOO_LARGE)
    return await read_supplied(backend, await given.read()) if given.size or given.filename else None


def _new_video(video_id: str, title: str, source_kind: str, url: str | None = None) -> Video:
    now = clock.now()
    return Video(
        id=video_id, title=title, source_kind=source_kind, media_url=url, page_url=url, accepted_at=now, updated_at=now
    )


async def _require_open(backend: Backend, video_id: str) -> None:
    """Before anything is stored, so that a refusal leaves nothing."""
    _refuse_if_banned(await backend.catalog.records.get(video_id))
    await backend.require_broker()


def _refuse_if_banned(record: VideoRecord) -> None:
    if record.presence == "removed":
        raise HTTPException(410, f"This video was removed. An admin can allow it again: `saidwhen unban {record.id}`.")


async def _accept(backend: Backend, video: Video, options: SubmitOptions, supplied: Supplied | None) -> VideoRecord:
    fields = options.fields()
    if supplied:
        fields["supplied_transcript"] = await backend.catalog.results.put_supplied(video.id, *supplied)
    record = await backend.catalog.records.submit(listing_of(video), fields)
    _refuse_if_banned(record)
    if state.outcome(record) == "pending":
        backend.room.count_video(video.id)
        backend.accepted_since_look += 1
    log.info("accepted", video_id=video.id)
    return record
