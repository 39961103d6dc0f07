"""A video's stored media and thumbnail, for playing."""

import re
import struct
from collections.abc import AsyncIterator
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from app.api.backend import BackendDep
from app.api.videos import status_of
from app.media.pcm import BYTES_PER_S, BYTES_PER_SAMPLE, RATE
from app.models.ids import ID_PATTERN
from app.models.messages import Media
from app.models.text import web_url
from app.runtime.archive import audio_key, original_key, thumbnail_key

router = APIRouter(prefix="/v1/videos", tags=["videos"])
_BROWSERS_PLAY = ("video/mp4", "video/webm", "audio/mpeg", "audio/ogg", "audio/flac", "audio/wav")


@router.get("/{video_id}/media", response_class=Response)
async def get_media(
    video_id: str,
    backend: BackendDep,
    audio: bool = False,
    range: Annotated[str, Header()] = "",
    sec_fetch_dest: Annotated[str, Header(include_in_schema=False)] = "document",
) -> Response:
    """The original, or the decoded sound as WAV if `audio` is set or browsers cannot play the original."""
    status = await status_of(backend, video_id)
    objects = backend.archive.objects
    media = None if status.state == "removed" else await backend.archive.stored(video_id, Media)
    as_original = media is not None and not audio and media.content_type in _BROWSERS_PLAY
    key = original_key(video_id) if as_original else audio_key(video_id)
    if media is None or (size := await objects.size(key)) is None:
        if (
            web_url(status.page_url) and sec_fetch_dest == "document"
        ):  # A link was followed; a player cannot use a page.
            return RedirectResponse(str(status.page_url))
        raise HTTPException(404, "Its media is not stored: it has not been fetched, or its retention period is over.")
    head = b"" if as_original else _wav_header(size)
    total = len(head) + size
    start, end = _span(range, total) or (0, total)

    async def content() -> AsyncIterator[bytes]:
        yield head[start:end]
        async for chunk in objects.stream(key, max(0, start - len(head)), end - len(head)):
            yield chunk

    headers = {"Accept-Ranges": "bytes", "Content-Length": str(end - start)}
    if is_part := _span(range, total) is not None:
        headers["Content-Range"] = f"bytes {start}-{end - 1}/{total}"
    return StreamingResponse(
        content(), 206 if is_part else 200, headers, media.content_type if as_original else "audio/wav"
    )


@router.get("/{video_id}/thumbnail", response_class=Response)
async def get_thumbnail(video_id: str, backend: BackendDep) -> Response:
    """A small JPEG."""
    if (
        not re.fullmatch(ID_PATTERN, video_id)
        or (picture := await backend.archive.objects.get(thumbnail_key(video_id))) is None
    ):
        raise HTTPException(404, "There is no thumbnail.")
    return Response(picture, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


def _span(header: str, total: int) -> tuple[int, int] | None:
    asked = re.fullmatch(r"bytes=([0-9]{0,18})-([0-9]{0,18})", header)
    if asked is None or asked.groups() == ("", ""):
        return None
    first, last = asked.groups()
    start, end = (int(first), min(total, int(last or total) + 1)) if first else (max(0, total - int(last)), total)
    if start >= end:
        raise HTTPException(416, "The range is outside the media.", {"Content-Range": f"bytes */{total}"})
    return start, end


def _wav_header(size: int) -> bytes:
    layout = (16, 1, 1, RATE, BYTES_PER_S, BYTES_PER_SAMPLE, 16)
    return struct.pack(
        "<4sI8sIHHIIHH4sI", b"RIFF", min(36 + size, 2**32 - 1), b"WAVEfmt ", *layout, b"data", min(size, 2**32 - 1)
    )
