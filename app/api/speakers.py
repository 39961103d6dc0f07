"""Naming a video's speakers, merging two, and giving words to another."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Annotated

from fastapi import APIRouter, HTTPException
from pydantic import AfterValidator, Field

from app.api.backend import Backend, BackendDep
from app.api.fields import Times
from app.api.status import present_record, spoken_document
from app.api.strict import Strict
from app.api.tracks import MAX_SPEAKER_NAME, ShownTrack, shown, write_track
from app.errors import DependencyDownError
from app.models.messages import TrackSpan
from app.models.text import one_line
from app.models.tracks import SPEAKERS
from app.operations.documents import track_update
from app.search.speech import Speech
from app.text.stretches import words_within
from app.text.turns import speakers_by_word, turns_of

router = APIRouter(prefix="/v1/videos/{video_id}", tags=["tracks"])


def _name(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("a name needs a letter or a digit")
    return one_line(text)


SpeakerName = Annotated[str, Field(max_length=MAX_SPEAKER_NAME), AfterValidator(_name)]


class Renaming(Strict):
    speaker: SpeakerName
    name: SpeakerName


class Reassignment(Times):
    speaker: SpeakerName


@router.post("/speakers")
async def name_speaker(video_id: str, asked: Renaming, backend: BackendDep) -> ShownTrack:
    """Rename all of a speaker's turns in this video. Giving another speaker's name merges the two."""

    def renamed(turns: list[TrackSpan]) -> list[TrackSpan]:
        known = dict.fromkeys(turn.text for turn in turns)
        if asked.speaker not in known:
            raise HTTPException(404, f"No speaker is called that. The video has: {', '.join(known) or 'none yet'}.")
        return [turn.model_copy(update={"text": asked.name}) if turn.text == asked.speaker else turn for turn in turns]

    return await _change(backend, video_id, renamed)


@router.post("/turns")
async def move_turn(video_id: str, asked: Reassignment, backend: BackendDep) -> ShownTrack:
    """Give the words between two times to a speaker, who may be a new one."""
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
    words = await asyncio.to_thread(lambda: Speech(document).words)
    first, end = words_within(words, **asked.in_ms())
    if first == end:
        raise HTTPException(400, "Nothing is said between those times.")

    def moved(turns: list[TrackSpan]) -> list[TrackSpan]:
        times_ms = [(word.start_ms, word.end_ms) for word in words]
        speakers = speakers_by_word(times_ms, [(turn.start_ms, turn.end_ms, turn.text) for turn in turns])
        speakers[first:end] = [asked.speaker] * (end - first)
        return turns_of(words, speakers)

    return await _change(backend, video_id, moved)


async def _change(backend: Backend, video_id: str, change: Callable[[list[TrackSpan]], list[TrackSpan]]) -> ShownTrack:
    record = await present_record(backend, video_id)
    if record.finish is None:
        raise HTTPException(409, "Speakers can be named once the video is finished.")
    track = await write_track(backend, record, SPEAKERS, change)
    with suppress(DependencyDownError):  # The index stage does the same, but the user is waiting to see it.
        if update := await track_update(backend.catalog, track):
            await backend.index_writer.write(update)
            await backend.index.refresh()
    return shown(track)
