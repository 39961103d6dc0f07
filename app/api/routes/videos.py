"""The library, and one video with its transcript and corrections."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response

from app.api.downloads import named
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import CursorText, Name, Second, Words
from app.commands.operations import StageName
from app.commands.search import library
from app.commands.videos import corrections, editing, history, quotes, transcripts
from app.search.answers.transcript import Excerpt, VideoTranscript
from app.search.cursors import Id
from app.search.index.document import VideoStatus
from app.search.library import Order, Sort
from app.search.query.filters import Filters

VIDEO = "/videos/{video_id}"
_MOST_VIDEOS = 100
_TYPES = {"json": "application/json", "txt": "text/plain", "vtt": "text/vtt", "srt": "application/x-subrip"}
_FILE = {"required": True, "content": {_TYPES[form]: {"schema": {"type": "string"}} for form in ("vtt", "srt", "json")}}

router = Router(prefix="/v1", tags=["videos"])
router.get(VIDEO)(editing.get_video)
router.patch(VIDEO)(editing.edit_video)
router.delete(VIDEO, status_code=202)(editing.remove_video)
router.post(f"{VIDEO}/retry", status_code=202)(editing.retry_video)
router.post(f"{VIDEO}/stop", status_code=202)(editing.stop_recording)
router.get(f"{VIDEO}/history")(history.get_history)
router.get(f"{VIDEO}/comparison")(history.get_comparison)
router.get("/removals")(library.list_removals)
router.delete("/removals/{video_id}", status_code=204)(editing.lift_ban)
router.get(f"{VIDEO}/citation")(quotes.get_citation)
router.post(f"{VIDEO}/corrections", status_code=202)(corrections.add_correction)
router.get(f"{VIDEO}/corrections")(corrections.list_corrections)
router.delete(f"{VIDEO}/corrections/{{correction_id}}", status_code=202)(corrections.undo_correction)
router.get(f"{VIDEO}/corrections/{{correction_id}}/elsewhere")(corrections.find_elsewhere)
router.post(f"{VIDEO}/transcript/stretches", status_code=202)(transcripts.transcribe_anyway)
router.delete(f"{VIDEO}/transcript", status_code=202)(transcripts.remove_supplied_transcript)


@router.get(f"{VIDEO}/transcript", response_model=VideoTranscript)
async def get_transcript(
    video_id: str,
    backend: Backend,
    format: Literal["json", "vtt", "srt", "txt"] = "json",
    start_s: Second = 0,
    end_s: Second | None = None,
    speaker: Annotated[Name, Query(description="Only their words. A part of the name will do.")] = None,
) -> Response:
    """The words with their times, or subtitles: all, or those between two times. Empty if nobody speaks."""
    title, content = await transcripts.get_transcript(video_id, backend, format, Excerpt(start_s, end_s, speaker))
    return Response(content, headers=named(title, f".{format}", inline=True), media_type=_TYPES[format])


@router.put(f"{VIDEO}/transcript", status_code=202, openapi_extra={"requestBody": _FILE})
async def supply_transcript(video_id: str, request: Request, backend: Backend) -> VideoStatus:
    """Use this SRT, WebVTT, SBV, TTML, ASS or JSON file, if it fits the recording. No replay or model replaces it."""
    if request.headers.get("content-type", "").lower().startswith("multipart/"):
        raise HTTPException(400, "Send the file itself as the body, as curl does with --data-binary, and not a form.")
    return await transcripts.supply_transcript(video_id, await request.body(), backend)


@router.get("/videos")
async def list_videos(
    request: Request,
    backend: Backend,
    filters: Filters,
    ids: Annotated[
        list[Id],
        Query(alias="id", description="Just these, in one call.", max_length=_MOST_VIDEOS, default_factory=list),
    ],
    q: Words = "",
    stage: Annotated[StageName | None, Query(description="Where it is, or where it failed.")] = None,
    sort: Sort = "added",
    order: Order | None = None,
    limit: Annotated[int, Query(ge=1, le=_MOST_VIDEOS)] = 50,
    cursor: CursorText = None,
) -> library.Library:
    """The library. It takes search's query and filters. `recency` is by a video's date, and `added` by its arrival."""
    if not ids:
        return await library.list_videos(backend, filters, q, stage, sort, order, limit, cursor)
    if set(request.query_params) != {"id"}:
        raise HTTPException(400, "`id` names the videos, and takes no other parameter beside it.")
    return await library.get_videos(backend, ids)
