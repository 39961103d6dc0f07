"""A video's transcript: reading it, and supplying one."""

from typing import Literal, NamedTuple

from fastapi import APIRouter, HTTPException, Request, Response

from app.api.backend import Backend, BackendDep
from app.api.downloads import named
from app.api.fields import Times
from app.api.status import present_status, require_within, spoken_document, status_of
from app.errors import PermanentError
from app.models.messages import Interval
from app.search.answers import Answers
from app.search.document import VideoStatus
from app.search.transcript import VideoTranscript

router = APIRouter(prefix="/v1/videos/{video_id}/transcript", tags=["videos"])
_SHORTEST_STRETCH_S, _MOST_STRETCHES = 0.2, 200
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


@router.post("/stretches", status_code=202)
async def transcribe_anyway(video_id: str, times: Times, backend: BackendDep) -> VideoStatus:
    """Add whatever the model hears between two times, however doubtful. The words that are there stay."""
    video, stretch = await present_status(backend, video_id), Interval(start_s=times.start_s, end_s=times.end_s)
    require_within(video, stretch.start_s)
    if stretch.end_s - stretch.start_s < _SHORTEST_STRETCH_S:
        raise HTTPException(400, f"A stretch must be at least {_SHORTEST_STRETCH_S} s long.")
    if video.live or video.duration_s is None:
        raise HTTPException(409, "A stretch can be transcribed once all of the video's sound is stored.")
    if not await backend.catalog.files.has_sound(video_id):
        raise HTTPException(409, "None of its sound is stored, so there is nothing to listen to.")

    def with_it(stretches: list[Interval]) -> list[Interval]:
        if stretch not in stretches and len(stretches) >= _MOST_STRETCHES:
            raise HTTPException(409, f"A video may have {_MOST_STRETCHES} such stretches. Correct its words instead.")
        return list(dict.fromkeys([*stretches, stretch]))

    backend.room.require_for_video()
    await backend.require_broker()
    backend.count_if_pending(await backend.catalog.records.transcribe_anyway(video_id, with_it))
    return await status_of(backend, video_id)


@router.delete("", status_code=202)
async def remove_supplied_transcript(video_id: str, backend: BackendDep) -> VideoStatus:
    """Go back to what the model hears."""
    await present_status(backend, video_id)
    await backend.require_broker()
    await backend.catalog.records.supply(video_id, None)
    return await status_of(backend, video_id)
