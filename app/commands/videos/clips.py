"""A stretch of a video as an MP4."""

import asyncio
from dataclasses import replace
from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.recordings import RecordedAudio
from app.commands.backend import Backend
from app.commands.fields import Second
from app.commands.status import present_status, require_within, spoken_document
from app.commands.videos.media import NOT_STORED, opus_on_disk, sound_of
from app.errors import RefusedError, UserError
from app.media.edges import Edge, edges_of
from app.media.pcm import RATE, wav_header
from app.media.pictures.clip import MAX_CLIP_S, MOST_BYTES_PER_S, Stretch, clip_of_video, make_clip
from app.models.messages import Download, Interval, Media
from app.runtime.native import Meter
from app.search.answers.transcript import cues_within
from app.search.index.document import Document
from app.search.index.speech import Speech
from app.text.transcripts.stretches import runs_within

_SHORTEST_CLIP_S = 0.05
_NO_PICTURE = "Its picture is not stored."


async def get_clip_times(video_id: str, backend: Backend, start_s: Second, end_s: Second) -> Interval:
    """Where to cut so that a clip has the words between two times, with margins that stop short of other words."""
    if end_s < start_s:
        raise RefusedError("invalid", "`end_s` is before `start_s`.")
    status = await present_status(backend, video_id)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        edges = await backend.searchers.call(_edges_in, document, round(start_s * 1000), round(end_s * 1000))
    if edges:
        download = await backend.catalog.results.get(video_id, Download)
        recordings = backend.catalog.recordings
        audio = await (sound_of(backend, video_id, download.media) if download else recordings.audio(video_id))
        start_s, end_s = [edge.quietest_ms(await audio.read(*edge.sound) if audio else b"") / 1000 for edge in edges]
    return Interval(start_s=start_s, end_s=min(end_s, status.duration_s or end_s))


def _edges_in(document: Document, start_ms: int, end_ms: int) -> tuple[Edge, Edge] | None:
    words = Speech(document).words
    places = {at for first, end in runs_within(words, start_ms, end_ms) for at in range(first, end)}
    others = [word for at, word in enumerate(words) if at not in places]
    return edges_of([words[at] for at in places], others) if places else None


async def clip_of(
    backend: Backend, video_id: str, stretch: Stretch, *, subtitles: bool, workspace: Workspace
) -> tuple[str | None, Path]:
    """The video's title, and the clip in the workspace."""
    _require_length(stretch.length_s)
    status = await present_status(backend, video_id)
    download = await backend.catalog.results.get(video_id, Download)
    recorded = await backend.catalog.recordings.audio(video_id) if status.stream_id and not download else None
    if download is None and recorded is None:
        raise RefusedError("conflict", f"It has not been fetched: the video is {status.state}.")
    require_within(status, stretch.start_s + _SHORTEST_CLIP_S)
    duration_s = download.media.duration_s if download else status.duration_s
    stretch = replace(stretch, end_s=min(stretch.end_s, duration_s or stretch.end_s))
    if subtitles:
        async with backend.searchers.turn():
            document = await spoken_document(backend, video_id)
            times_ms = round(stretch.start_s * 1000), round(stretch.end_s * 1000)
            stretch = replace(stretch, cues=await backend.searchers.call(cues_within, document, *times_ms))
    if backend.clip_turns.locked():
        raise RefusedError("busy", "Too many clips are being made. Try again shortly.")
    async with backend.clip_turns:
        if download:
            return status.title, await _make(backend, video_id, download.media, stretch, workspace)
        assert recorded is not None
        return status.title, await _make_while_live(backend, recorded, stretch, workspace)


def _require_length(length_s: float) -> None:
    if length_s < _SHORTEST_CLIP_S:
        raise RefusedError("invalid", "A clip must end after it starts.")
    if length_s > MAX_CLIP_S:
        raise RefusedError("invalid", f"A clip may be at most {MAX_CLIP_S // 60} minutes long.")


async def _make(backend: Backend, video_id: str, media: Media, stretch: Stretch, workspace: Workspace) -> Path:
    stored = await backend.catalog.files.original(video_id)
    if stretch.is_part and not stored:
        raise RefusedError("not_found", _NO_PICTURE)
    original = await stored.on_disk(workspace) if stored else None
    opus = await opus_on_disk(backend.catalog.files, video_id, media, backend.clippers, workspace)
    if not original and not opus:
        raise RefusedError("not_found", NOT_STORED)
    workspace.reserve(workspace.reserved_bytes + stretch.length_s * MOST_BYTES_PER_S)
    path = workspace.folder / "clip.mp4"
    if await backend.clippers.run(Meter(), clip_of_video, original, opus, media, stretch, path):
        return path
    if stretch.is_part:
        raise RefusedError("not_found", "It has no moving picture that can be played in step with its sound.")
    raise UserError("Neither its picture nor its sound can be decoded." if stretch.has_picture else "It has no sound.")


async def _make_while_live(backend: Backend, recorded: RecordedAudio, stretch: Stretch, workspace: Workspace) -> Path:
    if stretch.is_part:
        raise RefusedError("not_found", "Its picture can be played once the recording has ended.")
    workspace.reserve(stretch.length_s * MOST_BYTES_PER_S)
    sound, path = workspace.folder / "sound.wav", workspace.folder / "clip.mp4"
    audio = await recorded.read(round(stretch.start_s * RATE), round(stretch.length_s * RATE))
    if not audio:
        raise RefusedError("invalid", "That has yet to be broadcast.")
    await asyncio.to_thread(sound.write_bytes, wav_header(len(audio)) + audio)
    await backend.clippers.run(Meter(), make_clip, sound, 0, replace(stretch, start_s=0, end_s=stretch.length_s), path)
    return path
