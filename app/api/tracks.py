"""Tracks: whatever else is known about a video, as spans of time with a text. Notes have their own calls."""

import unicodedata
from collections.abc import Callable
from typing import Annotated

from fastapi import APIRouter, HTTPException, Path
from pydantic import AfterValidator, BaseModel, Field

from app.api.backend import Backend, BackendDep
from app.api.fields import MAX_WRITTEN, Times
from app.api.status import present_record
from app.api.strict import Strict
from app.models.messages import Track, TrackSpan, VideoRecord
from app.models.text import one_line
from app.models.tracks import MAX_SPANS, MAX_TRACKS, MEANING, NAME_PATTERN, NOTES, SPEAKERS

router = APIRouter(prefix="/v1/videos/{video_id}/tracks", tags=["tracks"])
Name = Annotated[str, Path(pattern=f"^{NAME_PATTERN}$", description="Small letters, digits, - and _.")]
MAX_SPEAKER_NAME = 100


def _lines(text: str) -> str:
    lines = (one_line(line, MAX_WRITTEN) for line in unicodedata.normalize("NFC", text).splitlines())
    return "\n".join(filter(None, lines))


class GivenSpan(Times):
    text: Annotated[str, Field(max_length=MAX_WRITTEN), AfterValidator(_lines)]


class GivenTrack(Strict):
    spans: list[GivenSpan] = Field(max_length=MAX_SPANS)


class ShownSpan(BaseModel):
    start_s: float
    end_s: float
    text: str


class ShownTrack(BaseModel):
    spans: list[ShownSpan]


class VideoTracks(BaseModel):
    tracks: dict[str, ShownTrack]


def shown(track: Track) -> ShownTrack:
    return ShownTrack(
        spans=[
            ShownSpan(start_s=span.start_ms / 1000, end_s=span.end_ms / 1000, text=span.text) for span in track.spans
        ]
    )


@router.get("")
async def get_tracks(video_id: str, backend: BackendDep) -> VideoTracks:
    """By name, all that have anything in them, but for the passages of `meaning`."""
    tracks = await backend.catalog.tracks.all_of(await present_record(backend, video_id))
    return VideoTracks(tracks={track.name: shown(track) for track in tracks if track.spans and track.name != MEANING})


@router.get("/{name}")
async def get_track(video_id: str, name: Name, backend: BackendDep) -> ShownTrack:
    """404 until somebody has written it, or its annotator has reached the video."""
    await present_record(backend, video_id)
    track = await backend.catalog.tracks.get(video_id, name)
    if track is None:
        raise HTTPException(404, f"The video has no track named {name} yet.")
    return shown(track)


@router.put("/{name}")
async def put_track(video_id: str, name: Name, given: GivenTrack, backend: BackendDep) -> ShownTrack:
    """Replace it. It is then found by `track.NAME:word`. No annotator writes over it, unless it has no spans."""
    record = await present_record(backend, video_id)
    if name in (MEANING, NOTES):
        raise HTTPException(409, f"Only its annotator writes the track {name}. Choose another name.")
    if name == SPEAKERS and record.finish is None:
        raise HTTPException(409, "Speakers can be given once the video has its transcript.")
    if name == SPEAKERS and not all(0 < len(span.text) <= MAX_SPEAKER_NAME for span in given.spans):
        raise HTTPException(400, f"Each turn's text is a speaker's name, of 1 to {MAX_SPEAKER_NAME} characters.")
    names = await backend.catalog.tracks.names(video_id)
    if name not in names and len(names) >= MAX_TRACKS:
        raise HTTPException(409, f"A video may have at most {MAX_TRACKS} tracks.")
    spans = [TrackSpan(**span.in_ms(), text=span.text) for span in given.spans]
    if name != SPEAKERS:  # Where people talk at once, turns are in the order of their words.
        spans.sort(key=lambda span: span.start_ms)
    return shown(await write_track(backend, record, name, lambda _: spans))


async def write_track(
    backend: Backend, record: VideoRecord, name: str, change: Callable[[list[TrackSpan]], list[TrackSpan]]
) -> Track:
    """Enrich publishes it, so that the last message on the topic is the last that was written."""
    catalog = backend.catalog
    await backend.require_broker()
    async with catalog.markers.outbox(record.id):
        track = await catalog.tracks.write(record, name, change)
        await catalog.records.announce(await catalog.records.get(record.id), work=False)
    return track
