"""Taking in an upload or an address. Once one is accepted, the media is stored and the broker has the message."""

import asyncio
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import PureWindowsPath
from typing import Annotated, BinaryIO, Literal

from pydantic import AfterValidator, BaseModel, Field

from app.adapters.scratch import Workspace
from app.catalog.records import listing_of
from app.catalog.results import without_recording
from app.commands.backend import Backend
from app.commands.fields import Strict, SubmitOptions
from app.commands.status import present_record, refuse_if_banned, status_of
from app.commands.videos.transcripts import Supplied, put_in_use, read_supplied, refuse_misfit, why_misfit
from app.errors import JobError, PermanentError, RefusedError
from app.media.decode import Part
from app.media.duration import measure_s
from app.models import clock
from app.models.ids import address_id, canonical_url, digest, upload_id
from app.models.messages import Video, VideoRecord, Work
from app.models.recordings import Archive, sort_archive, subtitles_language, without_clutter
from app.models.text import one_line, title_from_url, web_url
from app.runtime.logs import log
from app.runtime.native import Meter
from app.search.index.document import State, VideoStatus
from app.text.source_lists import is_opml
from app.text.transcripts.sidecars import Sidecars, read_sidecars
from app.text.transcripts.timing import require_fit


def _checked_url(text: str) -> str:
    url = web_url(text)
    if url is None:
        raise ValueError("it must be an http or https address")
    return canonical_url(url)


class Submission(SubmitOptions):
    url: Annotated[str, AfterValidator(_checked_url)]
    transcript: str | None = None  # The text of a transcript file.


class FileNames(Strict):
    names: list[Annotated[str, Field(max_length=4096)]] = Field(max_length=100_000)
    chosen: list[str] = Field([], description="Those that were named one by one, and so may have any ending.")


class KnownUpload(BaseModel):
    id: str
    state: State
    lacks: list[Literal["transcript", "info"]]  # The kinds of sidecar that it would still use.


class Accepted(BaseModel):
    id: str
    state: State
    is_new: bool = False
    warnings: list[str] = []  # Of sidecars that were not used.
    replacement: str | None = None  # The sidecar that could replace its transcript. The last warning is of that.


async def check_room(size_bytes: Annotated[int, Field(ge=0, lt=2**62)], backend: Backend) -> None:
    """The refusal that an upload of this size would get now, if any. Ask before sending a large one."""
    backend.capacity.require_for_video()
    await backend.capacity.require_for_upload(size_bytes)


def plan_uploads(files: FileNames) -> Archive:
    """Sort a folder's file names into recordings, each with its subtitles and .info.json, and the rest."""
    return sort_archive(without_clutter(files.names), frozenset(files.chosen))


async def find_upload(sha256: Annotated[str, Field(pattern="^[0-9a-f]{64}$")], backend: Backend) -> KnownUpload:
    """The video of the file with this hash, or 404 if the file has yet to be sent."""
    record = await backend.catalog.records.get(upload_id(sha256))
    refuse_if_banned(record)
    if record.video is None or await backend.catalog.files.original(record.id) is None:
        raise RefusedError("not_found", "That file is not here.")
    filled = {"transcript": "supplied_transcript", "info": "page_url"}
    lacks = [kind for kind, field in filled.items() if field not in record.edited]
    return KnownUpload(id=record.id, state=(await status_of(backend, record.id)).state, lacks=lacks)


async def add_sidecars(backend: Backend, video_id: str, sidecars: Sidecars, *, replace: bool) -> Accepted:
    record = await present_record(backend, video_id)
    await backend.require_broker()
    accepted = Accepted(id=video_id, state="queued", warnings=sidecars.warnings)
    fields = await _fields_from(sidecars, record, backend, accepted, replace=replace)
    supplied = fields.pop("supplied_transcript", None)
    if fields:
        await backend.catalog.records.edit(video_id, fields)
    if supplied:
        await put_in_use(backend, video_id, str(supplied))
    accepted.state = (await status_of(backend, video_id)).state
    return accepted


async def sidecars_from(backend: Backend, files: list[tuple[str, bytes]]) -> Sidecars:
    async with backend.searchers.turn(patient=True):
        return await backend.searchers.call(read_sidecars, files)


async def _fields_from(
    sidecars: Sidecars, record: VideoRecord, backend: Backend, accepted: Accepted, *, replace: bool = False
) -> dict[str, object]:
    """Those that no user has set. `accepted` is told of a transcript that is not used."""
    fields = {name: value for name, value in sidecars.fields.items() if name not in record.edited}
    supplied, name = sidecars.transcript, sidecars.transcript_name
    if supplied is None or (record.video and record.video.supplied_transcript == digest(supplied[0])):
        return fields
    if why := await why_misfit(backend, record.id, supplied):
        accepted.warnings.append(f"{name} was not used. {why}")
    elif "supplied_transcript" in record.edited and not replace:
        accepted.warnings.append(f"{name} was not used, since the video has another transcript.")
        accepted.replacement = name
    else:
        fields["supplied_transcript"] = await backend.catalog.results.put_supplied(record.id, *supplied)
    return fields


async def add_address(backend: Backend, asked: Submission) -> Accepted:
    record = await _record_for_address(backend, asked.url)
    video = _new_video(record.id, title_from_url(asked.url), "url", asked.url)
    if asked.keep:
        await backend.capacity.require_in_budget(0)
    supplied = await read_supplied(backend, asked.transcript.encode(errors="replace")) if asked.transcript else None
    return await _accept(backend, record, video, asked, supplied, Sidecars())


async def _record_for_address(backend: Backend, url: str) -> VideoRecord:
    """A live stream's address stands for the video that is being recorded now, or else for a new one."""
    record = await _open_record(backend, address_id(url))
    if record.video is None or record.video.stream_id is None:
        return record
    latest_id, recording = await backend.catalog.recordings.latest(record.video.stream_id)
    latest = await backend.catalog.records.get(latest_id)
    has_ended = recording is not None and recording.stream is None and bool(recording.pieces)
    if has_ended or latest.presence == "removed":
        return await _open_record(backend, digest(latest_id, "again"))
    return record if latest.video is None else latest


async def add_upload(
    backend: Backend, file: BinaryIO, name: str, options: SubmitOptions, supplied: Supplied | None, sidecars: Sidecars
) -> Accepted:
    start, size_bytes = file.read(1024), file.seek(0, os.SEEK_END)
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \r\n").startswith(b"<") and is_opml(start):
        raise RefusedError("wrong_kind", "That is a list of feeds, not a recording. Import it as sources.")
    backend.capacity.require_within_limit(size_bytes)
    await backend.capacity.require_in_budget(size_bytes)
    file.seek(0)
    sha256 = await asyncio.to_thread(hashlib.file_digest, file, "sha256")  # type: ignore[arg-type]
    file.seek(0)
    video = _new_video(upload_id(sha256.hexdigest()), one_line(PureWindowsPath(name).stem) or "Upload", "upload")
    accepted = await _accept(backend, await _open_record(backend, video.id), video, options, supplied, sidecars, file)
    backend.capacity.count_bytes(size_bytes)
    return accepted


async def add_transcript(
    backend: Backend, supplied: Supplied, name: str, options: SubmitOptions, sidecars: Sidecars
) -> Accepted:
    """One with no recording. Sending it again does not undo a later change of transcript."""
    stem = PureWindowsPath(name).stem
    title = one_line(stem.rpartition(".")[0] if subtitles_language(name) else stem) or "Transcript"
    video = _new_video(digest("transcript", digest(supplied[0])), title, "upload")
    before, sidecars.transcript = await _open_record(backend, video.id), None
    video = video.model_copy(update={"has_recording": False})
    return await _accept(backend, before, video, options, None if before.video else supplied, sidecars)


async def attach_recording(backend: Backend, video_id: str, file: BinaryIO, workspace: Workspace) -> VideoStatus:
    """The transcript stays, so a recording that it does not fit is refused."""
    catalog, video = backend.catalog, (await present_record(backend, video_id)).video
    if video is None or video.has_recording or video.supplied_transcript is None:
        raise RefusedError("conflict", "It has a recording already.")
    size_bytes, path = file.seek(0, os.SEEK_END), workspace.folder / "recording"
    await backend.capacity.require_for_upload(size_bytes)
    workspace.reserve(2 * size_bytes)
    file.seek(0)
    with path.open("wb") as copy:
        await asyncio.to_thread(shutil.copyfileobj, file, copy)
    duration_s = await backend.remuxers.run(Meter(), measure_s, [Part(path)], backend.settings.fetch.max_duration_s)
    words = await catalog.results.supplied_words(video_id, video.supplied_transcript)
    media = without_recording(Work(version="", finished_at=clock.now(), wall_s=0, compute_s=0))
    try:
        await asyncio.to_thread(require_fit, words, media.model_copy(update={"duration_s": duration_s}))
    except PermanentError as error:
        raise RefusedError("invalid", f"The transcript does not fit that recording. {error}") from None
    await backend.require_broker()
    await catalog.files.put_original(video_id, path, kept=True)
    backend.count_if_pending(await catalog.records.attach_recording(video_id))
    backend.capacity.count_bytes(size_bytes)
    return await status_of(backend, video_id)


def _new_video(video_id: str, title: str, source_kind: str, url: str | None = None) -> Video:
    now = clock.now()
    return Video(
        id=video_id, title=title, source_kind=source_kind, media_url=url, page_url=url, accepted_at=now, updated_at=now
    )


async def _open_record(backend: Backend, video_id: str) -> VideoRecord:
    """Before anything is stored, so that a refusal leaves nothing."""
    record = await backend.catalog.records.get(video_id)
    refuse_if_banned(record)
    await backend.require_broker()
    return record


async def _accept(
    backend: Backend,
    before: VideoRecord,
    video: Video,
    options: SubmitOptions,
    supplied: Supplied | None,
    sidecars: Sidecars,
    file: BinaryIO | None = None,
) -> Accepted:
    """A failure takes nothing back, since another process may have accepted the same file. Housekeeping does that."""
    catalog = backend.catalog
    accepted = Accepted(id=video.id, state="queued", is_new=before.video is None, warnings=sidecars.warnings)
    if supplied:
        await refuse_misfit(backend, video.id, supplied)
        sidecars.transcript = None
    async with catalog.markers.outbox(video.id):
        if file:
            await catalog.files.put_original(video.id, file, kept=True)
        fields = await _fields_from(sidecars, before, backend, accepted) | options.fields_for(before)
        if supplied:
            fields["supplied_transcript"] = await catalog.results.put_supplied(video.id, *supplied)
        record = await catalog.records.submit(listing_of(video), fields)
    refuse_if_banned(record)
    backend.count_if_pending(record)
    log.info("accepted", video_id=video.id)
    await catalog.results.forget_supplied_words(before, record)
    with suppress(JobError, TimeoutError):
        accepted.state = (await asyncio.wait_for(status_of(backend, video.id), 0.5)).state
    return accepted
