"""Taking in an upload or an address. A 202 means that the media is stored and the broker has the message."""

import asyncio
import hashlib
from collections import Counter
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Annotated

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, ValidationError
from starlette.datastructures import FormData, UploadFile
from starlette.types import Message

from app.adapters.scratch import Workspace
from app.api.access import FORM_OVERHEAD_BYTES, TRANSCRIPT_TOO_LARGE, is_upload
from app.api.archives import SIDECARS_SCHEMA, Accepted, fields_from, sidecars_in
from app.api.backend import Backend, BackendDep
from app.api.fields import SubmitOptions
from app.api.status import refuse_if_banned, status_of
from app.api.transcripts import Supplied, read_supplied
from app.catalog.records import listing_of
from app.errors import JobError
from app.models import clock
from app.models.ids import address_id, canonical_url, digest, upload_id
from app.models.messages import Video, VideoRecord
from app.models.recordings import MAX_SIDECARS
from app.models.tags import MAX_TAGS
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line, title_from_url, web_url
from app.runtime.logs import log
from app.text.sidecars import Sidecars
from app.text.source_lists import is_opml

router = APIRouter(prefix="/v1", tags=["videos"])


def _checked_url(text: str) -> str:
    url = web_url(text)
    if url is None:
        raise ValueError("it must be an http or https address")
    return canonical_url(url)


class Submission(SubmitOptions):
    url: Annotated[str, AfterValidator(_checked_url)]
    transcript: str | None = None  # The text of an SRT, WebVTT or JSON file.


_FORM = SubmitOptions.model_json_schema()
_FILES = {name: {"type": "string", "format": "binary"} for name in ("file", "transcript")}
_REPEATED = ("sidecar", "tags")
_FORM |= {"properties": _FORM["properties"] | _FILES | {"sidecar": SIDECARS_SCHEMA}, "required": ["file"]}
_BODIES = {"application/json": {"schema": Submission.model_json_schema()}, "multipart/form-data": {"schema": _FORM}}


@router.post("/videos", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def add_video(request: Request, response: Response, backend: BackendDep) -> Accepted:
    """Upload a file, or give the address of a file, an HLS playlist or a watch page. One video keeps one ID."""
    backend.room.require_for_video()
    try:
        accepted = await (_take_upload if is_upload(request) else _take_address)(request, backend)
    except ValidationError as error:
        raise RequestValidationError([{**one, "loc": ("body", *one["loc"])} for one in error.errors()]) from None
    response.headers["Location"] = f"/v1/videos/{accepted.id}"
    with suppress(JobError, TimeoutError):
        accepted.state = (await asyncio.wait_for(status_of(backend, accepted.id), 0.5)).state
    return accepted


async def _take_address(request: Request, backend: Backend) -> Accepted:
    asked = Submission.model_validate_json(await request.body())
    record = await _record_for_address(backend, asked.url)
    video = _new_video(record.id, title_from_url(asked.url), "url", asked.url)
    if asked.keep:
        await backend.room.require_in_budget(0)
    supplied = await read_supplied(backend, asked.transcript.encode(errors="replace")) if asked.transcript else None
    return await _accept(backend, record, video, asked, supplied, Sidecars())


async def _record_for_address(backend: Backend, url: str) -> VideoRecord:
    """A live stream's address stands for the video that is being recorded now, or else for a new one."""
    record = await _open_record(backend, address_id(url))
    if record.video is None or record.video.stream_id is None:
        return record
    latest_id, recording = await backend.catalog.recordings.latest(record.video.stream_id)
    latest = await backend.catalog.records.get(latest_id)
    has_ended = recording is not None and recording.stream is None and bool(recording.pieces)
    if has_ended or latest.presence == "removed":
        return await _open_record(backend, digest(latest_id, "again"))
    return record if latest.video is None else latest


async def _take_upload(request: Request, backend: Backend) -> Accepted:
    announced_bytes = int(request.headers.get("content-length", 0))
    await backend.room.require_for_upload(max(0, announced_bytes - FORM_OVERHEAD_BYTES))
    with backend.scratch.workspace() as workspace:
        workspace.reserve(announced_bytes)
        async with _reserving(request, workspace).form(max_files=2 + MAX_SIDECARS, max_fields=20 + MAX_TAGS) as form:
            upload, options = _parts_of(form)
            supplied = await _transcript_in(form, backend)
            sidecars = await sidecars_in(form, backend)
            await _refuse_list_of_sources(upload)
            size_bytes = upload.size or 0
            backend.room.require_within_limit(size_bytes)
            await backend.room.require_in_budget(size_bytes)
            sha256 = await asyncio.to_thread(hashlib.file_digest, upload.file, "sha256")  # type: ignore[arg-type]
            title = one_line(PureWindowsPath(upload.filename or "").stem) or "Upload"
            video = _new_video(upload_id(sha256.hexdigest()), title, "upload")
            record = await _open_record(backend, video.id)
            await upload.seek(0)
            # It is never taken back, whatever fails next: another process may have accepted the same file.
            await backend.catalog.files.put_original(video.id, upload.file, kept=True)
            backend.room.count_bytes(size_bytes)
    return await _accept(backend, record, video, options, supplied, sidecars)


async def _refuse_list_of_sources(upload: UploadFile) -> None:
    start = await upload.read(1024)
    await upload.seek(0)
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n").startswith(b"<") and is_opml(start):
        raise HTTPException(415, "That is a list of feeds, not a recording. Import it as sources.")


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
        if count > 1 and name not in _REPEATED:
            raise HTTPException(400, f"`{name[:60]}` is given {count} times, and takes one value.")
    fields = {name: value for name, value in form.items() if name not in (*_FILES, *_REPEATED)}
    return upload, SubmitOptions.model_validate(fields | {"tags": form.getlist("tags")})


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


async def _open_record(backend: Backend, video_id: str) -> VideoRecord:
    """Before anything is stored, so that a refusal leaves nothing."""
    record = await backend.catalog.records.get(video_id)
    refuse_if_banned(record)
    await backend.require_broker()
    return record


async def _accept(
    backend: Backend,
    before: VideoRecord,
    video: Video,
    options: SubmitOptions,
    supplied: Supplied | None,
    sidecars: Sidecars,
) -> Accepted:
    fields = await fields_from(sidecars, before, backend) | options.fields_for(before)
    if supplied:
        fields["supplied_transcript"] = await backend.catalog.results.put_supplied(video.id, *supplied)
    record = await backend.catalog.records.submit(listing_of(video), fields)
    refuse_if_banned(record)
    backend.count_if_pending(record)
    log.info("accepted", video_id=video.id)
    return Accepted(id=video.id, state="queued", is_new=before.video is None, warnings=sidecars.warnings)
