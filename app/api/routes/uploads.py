"""Uploads, addresses, and the files that come with them."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from fastapi import HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.types import Message

from app.adapters.scratch import Workspace
from app.api.access import FORM_OVERHEAD_BYTES, TRANSCRIPT_TOO_LARGE, is_upload
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import SubmitOptions
from app.commands.videos import adding
from app.commands.videos.adding import Accepted, Submission
from app.commands.videos.transcripts import Supplied, read_supplied
from app.models.recordings import MAX_SIDECARS
from app.models.text import MAX_TAGS, MAX_TRANSCRIPT_BYTES, one_line
from app.search.index.document import VideoStatus
from app.text.transcripts.sidecars import Sidecars

_FILE = {"type": "string", "format": "binary"}
_FILES = {"file": _FILE, "transcript": _FILE}
_SIDECARS = {"sidecar": {"type": "array", "items": _FILE}}
_REPEATED = ("sidecar", "tags")
_FORM = SubmitOptions.model_json_schema()
_FORM |= {"properties": _FORM["properties"] | _FILES | _SIDECARS}
_BODIES = {"application/json": {"schema": Submission.model_json_schema()}, "multipart/form-data": {"schema": _FORM}}
_NO_FILE = "The form has no file in a field named `file`."
_FILE_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"file": _FILE}}}}
_SIDECARS_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": _SIDECARS}}}

router = Router(prefix="/v1", tags=["videos"])
router.get("/uploads/room", status_code=204)(adding.check_room)
router.post("/uploads/plan")(adding.plan_uploads)
router.get("/uploads/{sha256}")(adding.find_upload)


@router.post("/videos", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def add_video(request: Request, response: Response, backend: Backend) -> Accepted:
    """Upload a file, or give the address of a file, an HLS playlist or a watch page. One video keeps one ID.

    A form with a `transcript` and no `file` adds the words alone.
    """
    backend.capacity.require_for_video()
    try:
        if is_upload(request):
            accepted = await _take_upload(request, backend)
        else:
            accepted = await adding.add_address(backend, Submission.model_validate_json(await request.body()))
    except ValidationError as error:
        raise RequestValidationError([{**one, "loc": ("body", *one["loc"])} for one in error.errors()]) from None
    response.headers["Location"] = f"/v1/videos/{accepted.id}"
    return accepted


@router.post("/videos/{video_id}/sidecars", status_code=202, openapi_extra={"requestBody": {"content": _SIDECARS_FORM}})
async def add_sidecars(video_id: str, request: Request, backend: Backend, replace: bool = False) -> Accepted:
    """Use subtitles or an .info.json for a video that is here already.

    They replace nothing that a user has set, except that with `replace` the subtitles replace its transcript.
    """
    async with request.form(max_files=MAX_SIDECARS, max_fields=0) as form:
        if set(form) != {"sidecar"}:
            raise HTTPException(400, "Send the files as multipart/form-data, each in a field named `sidecar`.")
        return await adding.add_sidecars(backend, video_id, await _sidecars_in(form, backend), replace=replace)


@router.post("/videos/{video_id}/recording", status_code=202, openapi_extra={"requestBody": {"content": _FILE_FORM}})
async def attach_recording(video_id: str, request: Request, backend: Backend) -> VideoStatus:
    """Give a transcript that was added alone its recording. Its notes, tracks and links stay."""
    async with _spooled(request, backend) as (form, workspace):
        upload = form.get("file")
        if not isinstance(upload, UploadFile) or len(form.multi_items()) > 1:
            raise HTTPException(400, "Send the recording as multipart/form-data, alone, in a field named `file`.")
        return await adding.attach_recording(backend, video_id, upload.file, workspace)


async def _take_upload(request: Request, backend: Backend) -> Accepted:
    async with _spooled(request, backend) as (form, _):
        upload = form.get("file")
        if not isinstance(upload, UploadFile) and (upload or "transcript" not in form):
            raise HTTPException(400, _NO_FILE)
        options = _options_in(form)
        supplied, sidecars = await _transcript_in(form, backend), await _sidecars_in(form, backend)
        if isinstance(upload, UploadFile) and (upload.size or upload.filename or not supplied):
            return await adding.add_upload(backend, upload.file, upload.filename or "", options, supplied, sidecars)
        if supplied is None:
            raise HTTPException(400, _NO_FILE)
        name = getattr(form["transcript"], "filename", None) or ""
        return await adding.add_transcript(backend, supplied, name, options, sidecars)


@asynccontextmanager
async def _spooled(request: Request, backend: Backend) -> AsyncIterator[tuple[FormData, Workspace]]:
    announced_bytes = int(request.headers.get("content-length", 0))
    await backend.capacity.require_for_upload(max(0, announced_bytes - FORM_OVERHEAD_BYTES))
    with backend.scratch.workspace() as workspace:
        workspace.reserve(announced_bytes)
        async with _reserving(request, workspace).form(max_files=2 + MAX_SIDECARS, max_fields=20 + MAX_TAGS) as form:
            yield form, workspace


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


def _options_in(form: FormData) -> SubmitOptions:
    for name, count in Counter(name for name, _ in form.multi_items()).items():
        if count > 1 and name not in _REPEATED:
            raise HTTPException(400, f"`{name[:60]}` is given {count} times, and takes one value.")
    fields = {name: value for name, value in form.items() if name not in (*_FILES, *_REPEATED)}
    return SubmitOptions.model_validate(fields | {"tags": form.getlist("tags")})


async def _transcript_in(form: FormData, backend: Backend) -> Supplied | None:
    """A browser sends a file with no name for a field that was left empty."""
    given = form.get("transcript") or ""
    if isinstance(given, str):
        return await read_supplied(backend, given.encode()) if given else None
    if (given.size or 0) > MAX_TRANSCRIPT_BYTES:
        raise HTTPException(413, TRANSCRIPT_TOO_LARGE)
    return await read_supplied(backend, await given.read()) if given.size or given.filename else None


async def _sidecars_in(form: FormData, backend: Backend) -> Sidecars:
    given = form.getlist("sidecar")
    files = [file for file in given if isinstance(file, UploadFile)]
    if len(files) < len(given):
        raise HTTPException(400, "A `sidecar` must be a file, since its name says what it is.")
    if sum(file.size or 0 for file in files) > MAX_TRANSCRIPT_BYTES:
        limit = f"{MAX_TRANSCRIPT_BYTES / 1e6:g} MB"
        return Sidecars(warnings=[f"Its subtitles and .info.json were not used: together they are over {limit}."])
    named = [(one_line(file.filename or ""), await file.read()) for file in files]
    return await adding.sidecars_from(backend, named) if named else Sidecars()
