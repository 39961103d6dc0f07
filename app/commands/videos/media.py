"""A video's media and thumbnail. What is played has none of the file's metadata, which may say where it was filmed."""

from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from app.adapters.scratch import Workspace
from app.catalog.files import Files, StoredAudio, StoredFile
from app.commands.backend import Backend
from app.commands.status import require_id
from app.errors import NotYetError, RefusedError, TransientError
from app.media.opus import MAX_BYTES_PER_MINUTE, encode_opus
from app.media.pcm import BYTES_PER_SAMPLE, RATE, wav_header
from app.media.pictures.remux import playable_type, remux_for_playback
from app.media.pictures.thumbnail import frame_at
from app.models.messages import Download, Media
from app.runtime.audio import AudioReader
from app.runtime.native import Meter, NativePool
from app.search.index.document import VideoStatus

NOT_STORED = "Its media is not stored: it has not been fetched, or its retention period is over."


@dataclass(frozen=True)
class Body:
    stream: Callable[[int, int], AsyncIterator[bytes]]
    size_bytes: int
    content_type: str
    head: bytes = b""


def _body(file: StoredFile | None, content_type: str, head: bytes = b"") -> Body | None:
    return Body(file.stream, file.size_bytes, content_type, head) if file else None


async def media_of(
    backend: Backend, video: VideoStatus, *, audio: bool, original: bool, until_s: float | None, plays_ogg: bool
) -> Body | None:
    download = await backend.catalog.results.get(video.id, Download)
    if original:  # Even one that could not be decoded.
        content_type = download.media.content_type if download else "application/octet-stream"
        return _body(await backend.catalog.files.original(video.id), content_type)
    if download is None:
        return await _recorded(backend, video.id, until_s) if video.stream_id else None
    media = download.media
    body = None if audio else await _playable(backend, video.id, media)
    if body and (plays_ogg or body.content_type != "audio/ogg"):
        return body
    if not plays_ogg:
        return await _wav(backend, video.id) if await sound_of(backend, video.id, media) else body
    if audio:
        return await _wav(backend, video.id) or await _opus(backend, video.id)
    return await _opus(backend, video.id) or await _wav(backend, video.id)


async def picture_of(backend: Backend, video_id: str, at_s: float | None) -> bytes:
    require_id(video_id)
    record = await backend.catalog.records.get(video_id)
    download = await backend.catalog.results.get(video_id, Download) if record.presence == "present" else None
    jpeg = download and download.thumbnail
    if jpeg and at_s is not None:
        jpeg = await _frame(backend, video_id, at_s)
    if not jpeg:
        raise RefusedError("not_found", "There is no thumbnail." if at_s is None else "Its picture is not stored.")
    return jpeg


async def _frame(backend: Backend, video_id: str, at_s: float) -> bytes | None:
    picture = await backend.catalog.files.picture(video_id)
    if picture is None:
        return None
    with backend.scratch.workspace() as workspace:
        return await backend.remuxers.run(Meter(), frame_at, await picture.on_disk(workspace), round(at_s * 1000))


async def _opus(backend: Backend, video_id: str) -> Body | None:
    return _body(await backend.catalog.files.opus(video_id), "audio/ogg")


async def _wav(backend: Backend, video_id: str) -> Body | None:
    file = await backend.catalog.files.pcm(video_id)
    return _body(file, "audio/wav", wav_header(file.size_bytes)) if file else None


async def sound_of(backend: Backend, video_id: str, media: Media) -> StoredAudio | None:
    """If the decoded sound has expired, it is made again from the kept Opus, and expires as before."""
    catalog = backend.catalog
    audio = await catalog.files.open_pcm(video_id, 1)
    if audio is None and await catalog.files.opus(video_id):
        async with backend.remuxing.hold(video_id):
            audio = await AudioReader(backend.services, backend.remuxers, 1).open(video_id, media, Meter())
        await catalog.records.erase_again_if_removed(video_id)
    return audio


async def _recorded(backend: Backend, video_id: str, until_s: float | None) -> Body | None:
    audio = await backend.catalog.recordings.audio(video_id)
    if audio is None or not audio.samples:
        return None
    samples = audio.samples if until_s is None else min(audio.samples, round(until_s * RATE))
    return Body(audio.stream, samples * BYTES_PER_SAMPLE, "audio/wav", wav_header(samples * BYTES_PER_SAMPLE))


async def _playable(backend: Backend, video_id: str, media: Media) -> Body | None:
    """Made when it is first asked for, since most videos are never played. An empty one means that none can be."""
    files = backend.catalog.files
    async with backend.remuxing.hold(video_id):
        file = await files.playable(video_id, media.sha256)
        if file is None:
            with suppress(TransientError, NotYetError):  # With no room for it, the sound still plays.
                await _make_playable(backend, video_id, media)
            file = await files.playable(video_id, media.sha256)
    return _body(file, playable_type(media.content_type)) if file and file.size_bytes else None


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
        duration_s = media.duration_s if media.audio == "decoded" else None
        is_made = await backend.remuxers.run(
            Meter(), remux_for_playback, source, copy, opus, remixed=media.remixed, duration_s=duration_s
        )
        await catalog.files.put_playable(video_id, media.sha256, copy if is_made else b"")
    await catalog.records.erase_again_if_removed(video_id)


async def opus_on_disk(
    files: Files, video_id: str, media: Media, decoders: NativePool[object], workspace: Workspace
) -> Path | None:
    """If none is kept, and the original would leave somebody out or close a gap, it is made for the occasion."""
    if opus := await files.opus(video_id):
        return await opus.on_disk(workspace)
    pcm = await files.pcm(video_id) if media.remixed or media.gaps else None
    if pcm is None:
        return None
    workspace.reserve(workspace.reserved_bytes + (media.duration_s or 0) / 60 * MAX_BYTES_PER_MINUTE)
    path = workspace.folder / "sound.opus"
    await decoders.run(Meter(), encode_opus, await pcm.on_disk(workspace), path)
    return path
