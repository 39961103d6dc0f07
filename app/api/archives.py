"""Bringing many files: which belong together, which are here already, and what lies beside each."""

from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Path, Query, Request, Response
from pydantic import BaseModel, Field
from starlette.datastructures import FormData, UploadFile

from app.api.backend import Backend, BackendDep
from app.api.status import present_record, refuse_if_banned, status_of
from app.api.strict import Strict
from app.models.ids import upload_id
from app.models.messages import VideoRecord
from app.models.recordings import MAX_SIDECARS, Archive, sort_archive
from app.models.text import MAX_TRANSCRIPT_BYTES, one_line
from app.search.answers import Answers
from app.search.document import State
from app.text.sidecars import Sidecars

router = APIRouter(prefix="/v1", tags=["videos"])
SIDECARS_SCHEMA = {"type": "array", "items": {"type": "string", "format": "binary"}}
_FORM = {"multipart/form-data": {"schema": {"type": "object", "properties": {"sidecar": SIDECARS_SCHEMA}}}}


class FileNames(Strict):
    names: list[Annotated[str, Field(max_length=4096)]] = Field(max_length=100_000)
    chosen: list[str] = Field([], description="Those that were named one by one, and so may have any ending.")


class KnownUpload(BaseModel):
    id: str
    state: State
    lacks: list[Literal["transcript", "info"]]  # The kinds of sidecar that it would still use.


class Accepted(BaseModel):
    id: str
    state: State
    is_new: bool = False
    warnings: list[str] = []  # Of sidecars that were not used.


@router.get("/uploads/room", status_code=204)
async def check_room(size_bytes: Annotated[int, Query(ge=0, lt=2**62)], backend: BackendDep) -> Response:
    """The refusal that an upload of this size would get now, if any. Ask before sending a large one."""
    backend.room.require_for_video()
    await backend.room.require_for_upload(size_bytes)
    return Response(status_code=204)


@router.post("/uploads/plan")
def plan_uploads(files: FileNames) -> Archive:
    """Sort a folder's file names into recordings, each with its subtitles and .info.json, and the rest."""
    return sort_archive(files.names, frozenset(files.chosen))


@router.get("/uploads/{sha256}")
async def find_upload(sha256: Annotated[str, Path(pattern="^[0-9a-f]{64}$")], backend: BackendDep) -> KnownUpload:
    """The video of the file with this hash, or 404 if the file has yet to be sent."""
    record = await backend.catalog.records.get(upload_id(sha256))
    refuse_if_banned(record)
    if record.video is None or await backend.catalog.files.original(record.id) is None:
        raise HTTPException(404, "That file is not here.")
    filled = {"transcript": "supplied_transcript", "info": "page_url"}
    lacks = [kind for kind, field in filled.items() if field not in record.edited]
    return KnownUpload.model_validate(
        {"id": record.id, "state": (await status_of(backend, record.id)).state, "lacks": lacks}
    )


@router.post("/videos/{video_id}/sidecars", status_code=202, openapi_extra={"requestBody": {"content": _FORM}})
async def add_sidecars(video_id: str, request: Request, backend: BackendDep) -> Accepted:
    """Use subtitles or an .info.json for a video that is here already. They replace nothing that a user has set."""
    record = await present_record(backend, video_id)
    async with request.form(max_files=MAX_SIDECARS, max_fields=0) as form:
        if set(form) != {"sidecar"}:
            raise HTTPException(400, "Send the files as multipart/form-data, each in a field named `sidecar`.")
        sidecars = await sidecars_in(form, backend)
    await backend.require_broker()
    fields = await fields_from(sidecars, record, backend)
    supplied = fields.pop("supplied_transcript", None)
    await backend.catalog.records.edit(video_id, fields)
    if supplied:
        await backend.catalog.records.supply(video_id, str(supplied))
    return Accepted(id=video_id, state=(await status_of(backend, video_id)).state, warnings=sidecars.warnings)


async def sidecars_in(form: FormData, backend: Backend) -> Sidecars:
    given = form.getlist("sidecar")
    files = [file for file in given if isinstance(file, UploadFile)]
    if len(files) < len(given):
        raise HTTPException(400, "A `sidecar` must be a file, since its name says what it is.")
    if sum(file.size or 0 for file in files) > MAX_TRANSCRIPT_BYTES:
        limit = f"{MAX_TRANSCRIPT_BYTES / 1e6:g} MB"
        return Sidecars(warnings=[f"Its subtitles and .info.json were not used: together they are over {limit}."])
    if not files:
        return Sidecars()
    named = [(one_line(file.filename or ""), await file.read()) for file in files]
    async with backend.searchers.turn(patient=True):
        return await backend.searchers.call(Answers.sidecars, named)


async def fields_from(sidecars: Sidecars, record: VideoRecord, backend: Backend) -> dict[str, object]:
    """Those that no user has set."""
    fields = {name: value for name, value in sidecars.fields.items() if name not in record.edited}
    if sidecars.transcript and "supplied_transcript" not in record.edited:
        fields["supplied_transcript"] = await backend.catalog.results.put_supplied(record.id, *sidecars.transcript)
    return fields
