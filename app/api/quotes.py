"""A stretch of a video, as a citation or as a clip."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from app.adapters.scratch import Workspace
from app.api import downloads
from app.api.backend import Backend, BackendDep, BaseUrl
from app.api.kept_sound import opus_on_disk
from app.api.media import NOT_STORED
from app.api.parameters import Second, Zone
from app.api.problems import RETRY_SOON
from app.api.status import present_status, require_within, spoken_document
from app.catalog.recordings import RecordedAudio
from app.media.clip import MAX_CLIP_S, MOST_BYTES_PER_S, Stretch
from app.media.decoder import Decoder
from app.media.pcm import RATE, wav_header
from app.models.clock import timestamp
from app.models.messages import Download, Media
from app.runtime.native import Meter
from app.search.answers import Answers
from app.search.citations import Citation

router = APIRouter(prefix="/v1/videos/{video_id}", tags=["videos"])
_SHORTEST_CLIP_S = 0.05
_CHUNK_BYTES = 1 << 20


@router.get("/citation")
async def get_citation(
    video_id: str, backend: BackendDep, base_url: BaseUrl, zone: Zone, start_s: Second, end_s: Second
) -> Citation:
    """The sentences that are said between two times, with the title, the date and a link."""
    if end_s < start_s:
        raise HTTPException(400, "`end_s` is before `start_s`.")
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        times_ms = round(start_s * 1000), round(end_s * 1000)
        return await backend.searchers.call(Answers.citation, document, *times_ms, base_url, zone)


@router.get("/clip", response_class=Response)
async def get_clip(
    video_id: str,
    backend: BackendDep,
    start_s: Second,
    end_s: Second,
    subtitles: Annotated[bool, Query(description="Add the transcript as a track that players can show.")] = False,
) -> Response:
    """An MP4 of up to ten minutes. It has only the sound while the video is live, and once the original has expired."""
    if end_s - start_s < _SHORTEST_CLIP_S:
        raise HTTPException(400, "A clip must end after it starts.")
    if end_s - start_s > MAX_CLIP_S:
        raise HTTPException(400, f"A clip may be at most {MAX_CLIP_S // 60} minutes long.")
    status = await present_status(backend, video_id)
    download = await backend.catalog.results.get(video_id, Download)
    recorded = await backend.catalog.recordings.audio(video_id) if status.stream_id and not download else None
    if download is None and recorded is None:
        raise HTTPException(409, f"It has not been fetched: the video is {status.state}.")
    require_within(status, start_s + _SHORTEST_CLIP_S)
    end_s = min(end_s, (download.media.duration_s if download else status.duration_s) or end_s)
    cues = []
    if subtitles:
        async with backend.searchers.turn():
            document = await spoken_document(backend, video_id)
            cues = await backend.searchers.call(Answers.cues, document, round(start_s * 1000), round(end_s * 1000))
    if backend.clip_turns.locked():
        raise HTTPException(503, "Too many clips are being made. Try again shortly.", RETRY_SOON)
    async with AsyncExitStack() as files, backend.clip_turns:
        workspace = files.enter_context(backend.scratch.workspace())
        stretch = Stretch(start_s, end_s, cues)
        if download:
            path = await _make(backend, video_id, download.media, stretch, workspace)
        elif recorded:
            path = await _make_while_live(backend, recorded, stretch, workspace)
        headers = downloads.named(status.title, f" {timestamp(start_s).replace(':', '.')}.mp4")
        headers["Content-Length"] = str(path.stat().st_size)
        return downloads.Download(_chunks(path), "video/mp4", headers, files.pop_all().aclose)


async def _make(backend: Backend, video_id: str, media: Media, stretch: Stretch, workspace: Workspace) -> Path:
    stored = await backend.catalog.files.original(video_id)
    original = await stored.on_disk(workspace) if stored else None
    opus = await opus_on_disk(backend.catalog.files, video_id, media, backend.clippers, workspace)
    if not original and not opus:
        raise HTTPException(404, NOT_STORED)
    workspace.reserve(workspace.reserved_bytes + stretch.length_s * MOST_BYTES_PER_S)
    path = workspace.folder / "clip.mp4"
    if not await backend.clippers.call(Meter(), Decoder.clip, original, opus, media, stretch, path):
        raise HTTPException(422, "Neither its picture nor its sound can be decoded.")
    return path


async def _make_while_live(backend: Backend, recorded: RecordedAudio, stretch: Stretch, workspace: Workspace) -> Path:
    workspace.reserve(stretch.length_s * MOST_BYTES_PER_S)
    sound, path = workspace.folder / "sound.wav", workspace.folder / "clip.mp4"
    audio = await recorded.read(round(stretch.start_s * RATE), round(stretch.length_s * RATE))
    if not audio:
        raise HTTPException(400, "That has yet to be broadcast.")
    await asyncio.to_thread(sound.write_bytes, wav_header(len(audio)) + audio)
    await backend.clippers.call(Meter(), Decoder.clip_of_sound, sound, Stretch(0, stretch.length_s, stretch.cues), path)
    return path


async def _chunks(path: Path) -> AsyncIterator[bytes]:
    with path.open("rb") as file:
        while chunk := await asyncio.to_thread(file.read, _CHUNK_BYTES):
            yield chunk
