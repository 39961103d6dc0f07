"""Tracks, and naming the speakers in one. Notes have their own commands."""

import asyncio
import unicodedata
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, BaseModel, Field, FiniteFloat

from app.catalog.tracks import is_a_users
from app.commands.backend import Backend
from app.commands.fields import MAX_WRITTEN, Strict, Times
from app.commands.status import present_record, spoken_document
from app.errors import RefusedError
from app.models.messages import Track, TrackSpan, VideoRecord
from app.models.text import one_line
from app.models.tracks import MAX_SPANS, MAX_TRACKS, NAME_PATTERN, SPEAKERS, USERS_OWN, kind_of
from app.search.entities import Kind
from app.search.index.speech import Speech
from app.text.transcripts.stretches import words_within
from app.text.transcripts.turns import speakers_by_word, turns_of

Name = Annotated[str, Field(pattern=f"^{NAME_PATTERN}$", description="Small letters, digits, - and _.")]
MAX_SPEAKER_NAME = 100


def _lines(text: str) -> str:
    lines = (one_line(line, MAX_WRITTEN) for line in unicodedata.normalize("NFC", text).splitlines())
    return "\n".join(filter(None, lines))


class GivenSpan(Times):
    text: Annotated[str, Field(max_length=MAX_WRITTEN), AfterValidator(_lines)]
    score: FiniteFloat | None = None
    kind: Kind | None = Field(None, description="Of a name, in the track `entities`.")


class GivenTrack(Strict):
    spans: list[GivenSpan] = Field(max_length=MAX_SPANS)


class ShownSpan(BaseModel):
    start_s: float
    end_s: float
    text: str
    score: float | None = Field(None, exclude_if=lambda score: score is None)
    kind: str | None = Field(None, exclude_if=lambda kind: kind is None)


class ShownTrack(BaseModel):
    spans: list[ShownSpan]


class VideoTracks(BaseModel):
    tracks: dict[str, ShownTrack]


def shown(track: Track) -> ShownTrack:
    spans = [
        ShownSpan(start_s=one.start_ms / 1000, end_s=one.end_ms / 1000, text=one.text, score=one.score, kind=one.kind)
        for one in track.spans
    ]
    return ShownTrack(spans=spans)


async def get_tracks(video_id: str, backend: Backend) -> VideoTracks:
    """By name, all that have anything in them, but for the passages of `meaning`."""
    record, tracks = await present_record(backend, video_id), backend.catalog.tracks
    names = [name for name in await tracks.names(record) if kind_of(name).holds != "vectors"]
    found = [await tracks.get(record, name) for name in names]
    return VideoTracks(tracks={track.name: shown(track) for track in found if track and track.spans})


async def get_track(video_id: str, name: Name, backend: Backend) -> ShownTrack:
    """404 until somebody has written it, or its annotator has reached the video."""
    track = await backend.catalog.tracks.get(await present_record(backend, video_id), name)
    if track is None:
        raise RefusedError("not_found", f"The video has no track named {name} yet.")
    return shown(track)


async def put_track(video_id: str, name: Name, given: GivenTrack, backend: Backend) -> ShownTrack:
    """Replace it. It is then found by `track.NAME:word`. No annotator writes over it, unless it has no spans."""
    record = await present_record(backend, video_id)
    spans = [TrackSpan(**span.in_ms(), text=span.text, score=span.score, kind=span.kind) for span in given.spans]
    if kind_of(name).holds != "turns":  # Where people talk at once, turns are in the order of their words.
        spans.sort(key=lambda span: span.start_ms)
    elif not all(0 < len(span.text) <= MAX_SPEAKER_NAME for span in spans):
        raise RefusedError("invalid", f"Each turn's text is a speaker's name, of 1 to {MAX_SPEAKER_NAME} characters.")
    return shown(await write_track(backend, record, name, lambda _: spans))


async def delete_track(video_id: str, name: Name, backend: Backend) -> None:
    """Free its name. An annotator's track that a user changed goes back to its annotator."""
    record = await present_record(backend, video_id)
    await get_track(video_id, name, backend)
    if name not in record.user_tracks and kind_of(name) is not USERS_OWN:
        raise RefusedError("conflict", f"No user has written the track {name}.")
    await write_track(backend, record, name, None)


async def write_track(
    backend: Backend, record: VideoRecord, name: str, change: Callable[[list[TrackSpan]], list[TrackSpan]] | None
) -> Track:
    """None deletes it. The record hears of it first, so that a publisher's deletion cannot slip in between."""
    catalog, kind = backend.catalog, kind_of(name)
    if not kind.users_may_write:
        raise RefusedError("conflict", f"Only its annotator writes the track {name}. Choose another name.")
    if kind.holds == "turns" and record.finish is None:
        raise RefusedError("conflict", "Speakers can be given once the video has its transcript.")
    before = await catalog.tracks.get(record, name)
    spans = change(before.spans if before else []) if change else None
    if before and before.version is None and before.spans == spans:
        return before

    def with_it(known: dict[str, bool]) -> dict[str, bool]:
        others = {one: has_spans for one, has_spans in known.items() if one != name}
        if change and kind is USERS_OWN and sum(kind_of(one) is USERS_OWN for one in others) >= MAX_TRACKS:
            raise RefusedError(
                "conflict", f"A video may have at most {MAX_TRACKS} tracks of your own. Delete one first."
            )
        return others | {name: bool(spans)} if change else others

    await backend.require_broker()
    async with catalog.markers.outbox(record.id):
        await catalog.records.change_user_tracks(record.id, with_it)
        track = await (catalog.tracks.write(record, name, change) if change else catalog.tracks.delete(record, name))
        is_given_back = kind.annotates and is_a_users(before) and not spans  # Its annotator must see the video again.
        record = await catalog.records.get(record.id)
        if is_given_back:
            await catalog.records.announce(record, work=False)
        else:
            await catalog.records.announce(record, "track", name)
    return track


def _name(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("a name needs a letter or a digit")
    return one_line(text)


SpeakerName = Annotated[str, Field(max_length=MAX_SPEAKER_NAME), AfterValidator(_name)]


class Renaming(Strict):
    speaker: SpeakerName
    name: SpeakerName


class Unmerging(Strict):
    speaker: SpeakerName  # As they were called before the merge.


class Merge(BaseModel):
    speaker: str
    into: str


class Merges(BaseModel):
    merges: list[Merge]


class Reassignment(Times):
    speaker: SpeakerName


async def name_speaker(video_id: str, asked: Renaming, backend: Backend) -> ShownTrack:
    """Rename all of a speaker's turns in this video. Giving another speaker's name merges the two."""

    def renamed(turns: list[TrackSpan]) -> list[TrackSpan]:
        known = dict.fromkeys(turn.text for turn in turns)
        if asked.speaker not in known:
            raise RefusedError(
                "not_found", f"No speaker is called that. The video has: {', '.join(known) or 'none yet'}."
            )
        merged = [asked.speaker] if asked.name in known and asked.name != asked.speaker else []
        return [
            _given_to(turn, asked.name, [*turn.merged_from, *merged]) if turn.text == asked.speaker else turn
            for turn in turns
        ]

    return await _change(backend, video_id, renamed)


def _given_to(turn: TrackSpan, speaker: str, merged_from: list[str]) -> TrackSpan:
    return turn.model_copy(update={"text": speaker, "merged_from": merged_from})


async def list_merges(video_id: str, backend: Backend) -> Merges:
    """The speakers who were merged into others, and can be parted from them again."""
    track = await backend.catalog.tracks.get(await present_record(backend, video_id), SPEAKERS)
    pairs = dict.fromkeys((name, turn.text) for turn in (track.spans if track else ()) for name in turn.merged_from)
    return Merges(merges=[Merge(speaker=speaker, into=into) for speaker, into in pairs])


async def unmerge_speaker(video_id: str, asked: Unmerging, backend: Backend) -> ShownTrack:
    """Give a speaker who was merged into another their turns back."""

    def parted(turn: TrackSpan) -> TrackSpan:
        if asked.speaker not in turn.merged_from:
            return turn
        return _given_to(turn, asked.speaker, turn.merged_from[: turn.merged_from.index(asked.speaker)])

    def unmerged(turns: list[TrackSpan]) -> list[TrackSpan]:
        if not any(asked.speaker in turn.merged_from for turn in turns):
            raise RefusedError("not_found", "No speaker of that name was merged into another.")
        return list(map(parted, turns))

    return await _change(backend, video_id, unmerged)


async def move_turn(video_id: str, asked: Reassignment, backend: Backend) -> ShownTrack:
    """Give the words between two times to a speaker, who may be a new one."""
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
    words = await asyncio.to_thread(lambda: Speech(document).words)
    first, end = words_within(words, **asked.in_ms())
    if first == end:
        raise RefusedError("invalid", "Nothing is said between those times.")

    def moved(turns: list[TrackSpan]) -> list[TrackSpan]:
        times_ms = [(word.start_ms, word.end_ms) for word in words]
        # Each name is led by its earlier ones, so that a merge can still be undone.
        named = [(turn.start_ms, turn.end_ms, "\0".join([*turn.merged_from, turn.text])) for turn in turns]
        speakers = speakers_by_word(times_ms, named)
        speakers[first:end] = [asked.speaker] * (end - first)
        return [_given_to(turn, (names := turn.text.split("\0"))[-1], names[:-1]) for turn in turns_of(words, speakers)]

    return await _change(backend, video_id, moved)


async def _change(backend: Backend, video_id: str, change: Callable[[list[TrackSpan]], list[TrackSpan]]) -> ShownTrack:
    track = await write_track(backend, await present_record(backend, video_id), SPEAKERS, change)
    await backend.index_now(backend.indexer.write_change(video_id, SPEAKERS))
    return shown(track)
