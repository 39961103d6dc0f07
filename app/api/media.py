"""A video's media and thumbnail. What is played has none of the file's metadata, which may say where it was filmed."""

import re
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Header, HTTPException, Query, Request, Response
from fastapi.responses import RedirectResponse, StreamingResponse

from app.api.access import Role, require_role
from app.api.backend import Backend, BackendDep
from app.api.downloads import named
from app.api.kept_sound import opus_on_disk
from app.api.parameters import Second
from app.api.status import present_status, require_id
from app.catalog.files import StoredFile
from app.errors import NotYetError, TransientError
from app.media.container import file_ending
from app.media.decoder import Decoder
from app.media.pcm import BYTES_PER_SAMPLE, RATE, wav_header
from app.models.messages import Download, Media
from app.models.text import web_url
from app.runtime.native import Meter

router = APIRouter(prefix="/v1/videos", tags=["videos"])
NOT_STORED = "Its media is not stored: it has not been fetched, or its retention period is over."


@dataclass(frozen=True)
class _Body:
    stream: Callable[[int, int], AsyncIterator[bytes]]
    size_bytes: int
    content_type: str
    head: bytes = b""

    @classmethod
    def of(cls, file: StoredFile, content_type: str, head: bytes = b"") -> "_Body":
        return cls(file.stream, file.size_bytes, content_type, head)


@router.get("/{video_id}/media", response_class=Response)
async def get_media(
    video_id: str,
    backend: BackendDep,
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
) -> Response:
    """The picture and sound, or only the sound if it is live, has expired or cannot be played in a browser."""
    if original:
        require_role(request, Role.WRITE)
    status = await present_status(backend, video_id)
    download = await backend.catalog.results.get(video_id, Download)
    if original:
        body = await _original(backend, video_id, download)
    elif download is None:
        body = await _recorded(backend, video_id, until_s) if status.stream_id else None
    elif audio:
        body = await _wav(backend, video_id) or await _opus(backend, video_id)
    else:
        body = await _playable(backend, video_id, download.media)
        body = body or await _opus(backend, video_id) or await _wav(backend, video_id)
    if body is not None:
        return _ranged(body, range, named(status.title, file_ending(body.content_type), inline=True))
    # A link can be followed to a page, but a player cannot use one.
    if web_url(status.page_url) and sec_fetch_dest == "document" and not original:
        return RedirectResponse(str(status.page_url))
    raise HTTPException(404, NOT_STORED)


@router.get("/{video_id}/thumbnail", response_class=Response)
async def get_thumbnail(video_id: str, backend: BackendDep, at_s: Second | None = None) -> Response:
    """A small JPEG. With `at_s` it is the frame at that time, which needs the picture to be stored still."""
    require_id(video_id)
    record = await backend.catalog.records.get(video_id)
    download = await backend.catalog.results.get(video_id, Download) if record.presence == "present" else None
    jpeg = download and download.thumbnail
    if jpeg and at_s is not None:
        jpeg = await _frame(backend, video_id, at_s)
    if not jpeg:
        raise HTTPException(404, "There is no thumbnail." if at_s is None else "Its picture is not stored.")
    return Response(jpeg, media_type="image/jpeg", headers={"Cache-Control": "private, max-age=3600"})


async def _frame(backend: Backend, video_id: str, at_s: float) -> bytes | None:
    picture = await backend.catalog.files.picture(video_id)
    if picture is None:
        return None
    with backend.scratch.workspace() as workspace:
        return await backend.remuxers.call(Meter(), Decoder.frame, await picture.on_disk(workspace), round(at_s * 1000))


async def _original(backend: Backend, video_id: str, download: Download | None) -> _Body | None:
    """Even one that could not be decoded."""
    file = await backend.catalog.files.original(video_id)
    return _Body.of(file, download.media.content_type if download else "application/octet-stream") if file else None


async def _opus(backend: Backend, video_id: str) -> _Body | None:
    file = await backend.catalog.files.opus(video_id)
    return _Body.of(file, "audio/ogg") if file else None


async def _wav(backend: Backend, video_id: str) -> _Body | None:
    file = await backend.catalog.files.pcm(video_id)
    return _Body.of(file, "audio/wav", wav_header(file.size_bytes)) if file else None


async def _recorded(backend: Backend, video_id: str, until_s: float | None) -> _Body | None:
    audio = await backend.catalog.recordings.audio(video_id)
    if audio is None or not audio.samples:
        return None
    samples = audio.samples if until_s is None else min(audio.samples, round(until_s * RATE))
    return _Body(audio.stream, samples * BYTES_PER_SAMPLE, "audio/wav", wav_header(samples * BYTES_PER_SAMPLE))


async def _playable(backend: Backend, video_id: str, media: Media) -> _Body | None:
    """Made when it is first asked for, since most videos are never played. An empty one means that none can be."""
    files = backend.catalog.files
    async with backend.remuxing.hold(video_id):
        file = await files.playable(video_id, media.sha256)
        if file is None:
            with suppress(TransientError, NotYetError):  # With no room for it, the sound still plays.
                await _make_playable(backend, video_id, media)
            file = await files.playable(video_id, media.sha256)
    return _Body.of(file, media.content_type) if file and file.size_bytes else None


async def _make_playable(backend: Backend, video_id: str, media: Media) -> None:
    catalog = backend.catalog
    original = await catalog.files.original(video_id)
    if original is None or backend.scratch.spare_bytes() < 0:
        return
    with backend.scratch.workspace() as workspace:
        workspace.reserve(original.size_bytes)
        copy = workspace.folder / "playable"
        opus = await opus_on_disk(catalog.files, video_id, media, backend.remuxers, workspace)
        source = await original.on_disk(workspace)
        is_made = await backend.remuxers.call(Meter(), Decoder.remux, source, opus, media, copy)
        await catalog.files.put_playable(video_id, media.sha256, copy if is_made else b"")
    await catalog.records.erase_again_if_removed(video_id)


def _ranged(body: _Body, range_header: str, headers: dict[str, str]) -> Response:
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
