"""A video's transcript: reading it, and supplying one."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

from app.api.backend import Backend, BackendDep
from app.api.downloads import named
from app.api.status import present_status, spoken_document, status_of
from app.errors import PermanentError
from app.search.answers import Answers
from app.search.document import VideoStatus
from app.search.transcript import VideoTranscript

router = APIRouter(prefix="/v1/videos/{video_id}/transcript", tags=["videos"])
_TYPES = {"json": "application/json", "txt": "text/plain", "vtt": "text/vtt", "srt": "application/x-subrip"}
_FILE = {"required": True, "content": {_TYPES[form]: {"schema": {"type": "string"}} for form in ("vtt", "srt", "json")}}


class Supplied(NamedTuple):
    file: bytes
    words_json: bytes


async def read_supplied(backend: Backend, file: bytes) -> Supplied:
    try:
        async with backend.searchers.turn(patient=True):
            return Supplied(file, await backend.searchers.call(Answers.supplied_words, file))
    except PermanentError as error:
        raise HTTPException(400, f"The transcript cannot be used. {error}") from None


@router.get("", response_model=VideoTranscript)
async def get_transcript(
    video_id: str, backend: BackendDep, format: Literal["json", "vtt", "srt", "txt"] = "json"
) -> Response:
    """The words with their times, or subtitles. Empty if nobody speaks."""
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        content = await backend.searchers.call(Answers.transcript, document, format)
    return Response(content, headers=named(document.title, f".{format}", inline=True), media_type=_TYPES[format])


@router.put("", status_code=202, openapi_extra={"requestBody": _FILE})
async def supply_transcript(video_id: str, request: Request, backend: BackendDep) -> VideoStatus:
    """Use this SRT, WebVTT or JSON file as it is, whatever the sound. No replay or model replaces it."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(400, "Send the file itself as the body, as curl does with --data-binary, and not a form.")
    await present_status(backend, video_id)
    supplied = await read_supplied(backend, await request.body())
    await backend.require_broker()
    await backend.catalog.records.supply(video_id, await backend.catalog.results.put_supplied(video_id, *supplied))
    return await status_of(backend, video_id)


@router.delete("", status_code=202)
async def remove_supplied_transcript(video_id: str, backend: BackendDep) -> VideoStatus:
    """Go back to what the model hears."""
    await present_status(backend, video_id)
    await backend.require_broker()
    await backend.catalog.records.supply(video_id, None)
    return await status_of(backend, video_id)
