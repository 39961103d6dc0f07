"""Taking in an upload or an address. A 202 means that the media is stored and the broker has the message."""

import asyncio
import hashlib
from pathlib import PureWindowsPath
from typing import IO, Annotated, Any

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import AfterValidator, BaseModel, BeforeValidator, ValidationError
from starlette.datastructures import UploadFile

from app.adapters.scratch import disk_errors
from app.api.backend import Backend, BackendDep
from app.api.videos import State, status_of
from app.errors import JobError
from app.models import clock
from app.models.ids import address_id, canonical_url, upload_id
from app.models.languages import language_code
from app.models.messages import Discovered, Video
from app.models.text import one_line, title_from_url, web_url
from app.runtime.archive import original_key
from app.runtime.logs import log

router = APIRouter(tags=["videos"])


def _checked_url(text: str) -> str:
    if (url := web_url(text)) is None:
        raise ValueError("it must be an http or https address")
    return canonical_url(url)


class SubmitOptions(BaseModel):
    title: Annotated[str, AfterValidator(one_line)] | None = None
    language: Annotated[
        Annotated[str, AfterValidator(language_code)] | None, BeforeValidator(lambda text: text or None)
    ] = None
    force_transcription: bool | None = None


class Submission(SubmitOptions):
    url: Annotated[str, AfterValidator(_checked_url)]


class Accepted(BaseModel):
    id: str
    state: State


_FORM = SubmitOptions.model_json_schema()
_FORM |= {"properties": _FORM["properties"] | {"file": {"type": "string", "format": "binary"}}, "required": ["file"]}
_BODIES = {"application/json": {"schema": Submission.model_json_schema()}, "multipart/form-data": {"schema": _FORM}}


@router.post("/v1/videos", status_code=202, openapi_extra={"requestBody": {"required": True, "content": _BODIES}})
async def add_video(request: Request, response: Response, backend: BackendDep) -> Accepted:
    """Upload a file, or give the address of a file, an HLS playlist or a watch page. One video keeps one ID."""
    if (backlog := backend.backlog) >= backend.settings.api.max_backlog:
        raise HTTPException(429, f"{backlog} videos are waiting already. Send this one later.", {"Retry-After": "30"})
    try:
        if request.headers.get("content-type", "").lower().startswith("multipart/form-data"):
            video = await _upload(request, backend)
        else:
            asked = Submission.model_validate_json(await request.body())
            new = {
                "title": title_from_url(asked.url),
                "source_kind": "url",
                "media_url": asked.url,
                "page_url": asked.url,
            }
            video = await _accept(backend, address_id(asked.url), asked, new)
    except ValidationError as error:
        raise RequestValidationError([{**one, "loc": ("body", *one["loc"])} for one in error.errors()]) from None
    response.headers["Location"] = f"/v1/videos/{video.id}"
    try:
        return Accepted(id=video.id, state=(await asyncio.wait_for(status_of(backend, video.id), 2)).state)
    except (JobError, TimeoutError):
        return Accepted(id=video.id, state="queued")


async def _upload(request: Request, backend: Backend) -> Video:
    backend.scratch.require_room(backend.archive.objects.folder)
    with disk_errors():
        async with request.form(max_files=1, max_fields=10) as form:
            if not isinstance(upload := form.get("file"), UploadFile):
                raise HTTPException(400, "The form has no file in a field named `file`.")
            if (upload.size or 0) > backend.settings.api.max_upload_mb * 1e6:
                raise HTTPException(413, f"The limit for an upload is {backend.settings.api.max_upload_mb:g} MB.")
            options = SubmitOptions.model_validate({name: value for name, value in form.items() if name != "file"})
            sha256 = (await asyncio.to_thread(hashlib.file_digest, upload.file, "sha256")).hexdigest()  # type: ignore[arg-type]
            await upload.seek(0)
            new = {"title": one_line(PureWindowsPath(upload.filename or "").stem) or "Upload", "source_kind": "upload"}
            return await _accept(backend, upload_id(sha256), options, new, upload.file)


async def _accept(
    backend: Backend, video_id: str, options: SubmitOptions, new: dict[str, Any], media: IO[bytes] | None = None
) -> Video:
    archive = backend.archive
    async with backend.submitting.hold(video_id):
        if await archive.is_removed(video_id):
            raise HTTPException(410, "This video was removed for good, and cannot be added again.")
        known, now = await archive.stored(video_id, Video), clock.now()
        video = known or Video(id=video_id, accepted_at=await archive.accept(video_id, now), updated_at=now, **new)
        changes = {
            "title": options.title or None,
            "forced_language": options.language,
            "force_transcription": options.force_transcription,
        }
        video = video.model_copy(update={name: value for name, value in changes.items() if value is not None})
        if known and (video != known or await archive.has_failed(known)):
            video = video.model_copy(update={"updated_at": clock.after(known.updated_at), "backfill": False})
        try:
            if media is not None:
                await archive.objects.put(original_key(video_id), media)
            await backend.services.publish(Discovered(video=video))
        except BaseException:
            if known is None:
                await archive.erase(video_id)
            raise
        await archive.newest(video)
        if await archive.is_removed(video_id):  # In the meantime.
            await archive.erase(video_id)
    backend.accepted_since_look += 1
    log.info("accepted", video_id=video_id)
    return video
