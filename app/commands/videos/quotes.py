"""A stretch of a video, as a citation or as a clip."""

import asyncio
from datetime import tzinfo
from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.recordings import RecordedAudio
from app.commands.backend import Backend
from app.commands.fields import BaseUrl, Second
from app.commands.status import present_status, require_within, spoken_document
from app.commands.videos.media import NOT_STORED, opus_on_disk
from app.errors import RefusedError, UserError
from app.media.pcm import RATE, wav_header
from app.media.pictures.clip import MAX_CLIP_S, MOST_BYTES_PER_S, Stretch, clip_of_video, make_clip
from app.models.messages import Download, Media
from app.runtime.native import Meter
from app.search.answers.citations import Citation, Ends, citation_of
from app.search.answers.transcript import cues_within

_SHORTEST_CLIP_S = 0.05


async def get_citation(
    video_id: str,
    backend: Backend,
    base_url: BaseUrl,
    zone: tzinfo,
    start_s: Second,
    end_s: Second,
    exact: bool = False,
    move_start: int = 0,
    move_end: int = 0,
) -> Citation:
    """The sentences that are said between two times, or with `exact` just the words, with the title, date and link.

    `move_start` and `move_end` then move each end by that many words: later, or earlier if negative.
    """
    if end_s < start_s:
        raise RefusedError("invalid", "`end_s` is before `start_s`.")
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        times_ms = round(start_s * 1000), round(end_s * 1000)
        return await backend.searchers.call(
            citation_of, document, *times_ms, base_url, zone, Ends(exact, move_start, move_end)
        )


async def clip_of(
    backend: Backend, video_id: str, start_s: float, end_s: float, *, subtitles: bool, workspace: Workspace
) -> tuple[str | None, Path]:
    """The video's title, and the clip in the workspace."""
    if end_s - start_s < _SHORTEST_CLIP_S:
        raise RefusedError("invalid", "A clip must end after it starts.")
    if end_s - start_s > MAX_CLIP_S:
        raise RefusedError("invalid", f"A clip may be at most {MAX_CLIP_S // 60} minutes long.")
    status = await present_status(backend, video_id)
    download = await backend.catalog.results.get(video_id, Download)
    recorded = await backend.catalog.recordings.audio(video_id) if status.stream_id and not download else None
    if download is None and recorded is None:
        raise RefusedError("conflict", f"It has not been fetched: the video is {status.state}.")
    require_within(status, start_s + _SHORTEST_CLIP_S)
    end_s = min(end_s, (download.media.duration_s if download else status.duration_s) or end_s)
    cues = []
    if subtitles:
        async with backend.searchers.turn():
            document = await spoken_document(backend, video_id)
            cues = await backend.searchers.call(cues_within, document, round(start_s * 1000), round(end_s * 1000))
    if backend.clip_turns.locked():
        raise RefusedError("busy", "Too many clips are being made. Try again shortly.")
    async with backend.clip_turns:
        stretch = Stretch(start_s, end_s, cues)
        if download:
            return status.title, await _make(backend, video_id, download.media, stretch, workspace)
        assert recorded is not None
        return status.title, await _make_while_live(backend, recorded, stretch, workspace)


async def _make(backend: Backend, video_id: str, media: Media, stretch: Stretch, workspace: Workspace) -> Path:
    stored = await backend.catalog.files.original(video_id)
    original = await stored.on_disk(workspace) if stored else None
    opus = await opus_on_disk(backend.catalog.files, video_id, media, backend.clippers, workspace)
    if not original and not opus:
        raise RefusedError("not_found", NOT_STORED)
    workspace.reserve(workspace.reserved_bytes + stretch.length_s * MOST_BYTES_PER_S)
    path = workspace.folder / "clip.mp4"
    if not await backend.clippers.run(Meter(), clip_of_video, original, opus, media, stretch, path):
        raise UserError("Neither its picture nor its sound can be decoded.")
    return path


async def _make_while_live(backend: Backend, recorded: RecordedAudio, stretch: Stretch, workspace: Workspace) -> Path:
    workspace.reserve(stretch.length_s * MOST_BYTES_PER_S)
    sound, path = workspace.folder / "sound.wav", workspace.folder / "clip.mp4"
    audio = await recorded.read(round(stretch.start_s * RATE), round(stretch.length_s * RATE))
    if not audio:
        raise RefusedError("invalid", "That has yet to be broadcast.")
    await asyncio.to_thread(sound.write_bytes, wav_header(len(audio)) + audio)
    await backend.clippers.run(Meter(), make_clip, sound, 0, Stretch(0, stretch.length_s, stretch.cues), path)
    return path
