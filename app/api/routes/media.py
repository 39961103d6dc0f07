"""A video's media, thumbnail and clips."""

import asyncio
import re
from collections.abc import AsyncGenerator, AsyncIterator
from typing import Annotated

from fastapi import Header, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from app.api.access import Role, require_role
from app.api.downloads import Download, named
from app.api.routing import Router
from app.commands.backend import Backend
from app.commands.fields import Second
from app.commands.status import present_status
from app.commands.videos.clips import clip_of, get_clip_times
from app.commands.videos.media import NOT_STORED, Body, media_of, picture_of
from app.media.container import file_ending
from app.media.pictures.clip import Stretch
from app.models.clock import timestamp
from app.models.text import web_url

router = Router(prefix="/v1/videos", tags=["videos"])
_CHUNK_BYTES = 1 << 20
_KEPT_FOR_ONE_KEY = {"Cache-Control": "private, max-age=3600", "Vary": "Cookie, Authorization, X-API-Key"}


@router.get("/{video_id}/media", response_class=Response)
async def get_media(
    video_id: str,
    backend: Backend,
    request: Request,
    audio: Annotated[bool, Query(description="Only the sound: WAV, or Ogg Opus once the media has expired.")] = False,
    original: Annotated[
        bool, Query(description="The file untouched, with its metadata. It needs a write key.")
    ] = False,
    until_s: Annotated[
        float | None, Query(ge=0, le=1e6, description="Of a live video, so that its length stays while it is played.")
    ] = None,
    range: Annotated[str, Header()] = "",
    sec_fetch_dest: Annotated[str, Header(include_in_schema=False)] = "document",
    user_agent: Annotated[str, Header(include_in_schema=False)] = "",
) -> Response:
    """The picture and sound, or only the sound if it is live, has expired or cannot be played in a browser."""
    if original:
        require_role(request, Role.WRITE)
    status = await present_status(backend, video_id)
    # Safari plays Ogg only from 18.4, and its `Accept` does not say so. Every browser on an iPhone is Safari within.
    plays_ogg = "Apple" not in user_agent or "Chrome/" in user_agent
    body = await media_of(backend, status, audio=audio, original=original, until_s=until_s, plays_ogg=plays_ogg)
    if body is not None:
        return _ranged(body, range, named(status.title, file_ending(body.content_type), inline=True))
    # A link can be followed to a page, but a player cannot use one.
    if web_url(status.page_url) and sec_fetch_dest == "document" and not original:
        return RedirectResponse(str(status.page_url))
    raise HTTPException(404, NOT_STORED)


@router.get("/{video_id}/media/part", response_class=Response)
async def get_media_part(video_id: str, backend: Backend, start_s: Second, end_s: Second) -> Response:
    """A stretch as fragmented H.264 and AAC, timed from 0, for Media Source Extensions. 404 if there is no picture."""
    return await _mp4(backend, video_id, Stretch(start_s, end_s, is_part=True), subtitles=False)


@router.get("/{video_id}/thumbnail", response_class=Response)
async def get_thumbnail(video_id: str, backend: Backend, at_s: Second | None = None) -> Response:
    """A small JPEG. With `at_s` it is the frame at that time, which needs the picture to be stored still."""
    return Response(await picture_of(backend, video_id, at_s), media_type="image/jpeg", headers=_KEPT_FOR_ONE_KEY)


@router.get("/{video_id}/clip", response_class=Response)
async def get_clip(
    video_id: str,
    backend: Backend,
    start_s: Second,
    end_s: Second,
    subtitles: Annotated[bool, Query(description="Add the transcript as a track that players can show.")] = False,
    burn: Annotated[bool, Query(description="Draw the subtitles into the picture, or on black.")] = False,
    words: Annotated[
        bool, Query(description="Cut around the words between these times, as `clip/times` does.")
    ] = False,
    audio: Annotated[bool, Query(description="Only the sound, which is quick to make.")] = False,
) -> Response:
    """An MP4 of up to ten minutes. It has only the sound while the video is live, and once the original has expired."""
    if audio and burn:
        raise HTTPException(400, "`burn` needs a picture, and `audio` leaves it out.")
    if words:
        times = await get_clip_times(video_id, backend, start_s, end_s)
        start_s, end_s = times.start_s, times.end_s
    stretch = Stretch(start_s, end_s, burns_cues=burn, has_picture=not audio)
    return await _mp4(backend, video_id, stretch, subtitles=subtitles or burn)


router.get("/{video_id}/clip/times")(get_clip_times)


async def _mp4(backend: Backend, video_id: str, stretch: Stretch, *, subtitles: bool) -> Response:
    headers: dict[str, str] = {}

    async def content() -> AsyncGenerator[bytes]:
        with backend.scratch.workspace() as workspace:
            title, path = await clip_of(backend, video_id, stretch, subtitles=subtitles, workspace=workspace)
            headers.update(named(title, f" {timestamp(stretch.start_s).replace(':', '.')}.mp4"))
            headers["Content-Length"] = str(path.stat().st_size)
            with path.open("rb") as file:
                while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
                    yield chunk

    return await Download.begun(content(), "video/mp4", headers)


def _ranged(body: Body, range_header: str, headers: dict[str, str]) -> Response:
    head = body.head
    total = len(head) + body.size_bytes
    span = _span(range_header, total)
    start, end = span or (0, total)

    async def content() -> AsyncIterator[bytes]:
        yield head[start:end]
        async for chunk in body.stream(max(0, start - len(head)), end - len(head)):
            yield chunk

    headers |= {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if span:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{total}"
    return StreamingResponse(content(), 206 if span else 200, headers, body.content_type)


def _span(header: str, total: int) -> tuple[int, int] | None:
    asked = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", header)
    if asked is None or asked.groups() == ("", ""):
        return None
    first, last = asked.groups()
    start, end = (int(first), min(total, int(last or total) + 1)) if first else (max(0, total - int(last)), total)
    if start >= end:
        raise HTTPException(416, "The range is outside the media.", {"Content-Range": f"bytes */{total}"})
    return start, end
