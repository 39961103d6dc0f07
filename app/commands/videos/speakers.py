"""Naming a video's speakers, merging two, and giving words to another."""

import asyncio
from collections.abc import Callable
from typing import Annotated

from pydantic import AfterValidator, Field

from app.commands.backend import Backend
from app.commands.fields import Times
from app.commands.status import present_record, spoken_document
from app.commands.strict import Strict
from app.commands.videos.tracks import MAX_SPEAKER_NAME, ShownTrack, shown, write_track
from app.errors import RefusedError
from app.models.messages import TrackSpan
from app.models.text import one_line
from app.models.tracks import SPEAKERS
from app.search.index.speech import Speech
from app.text.stretches import words_within
from app.text.turns import speakers_by_word, turns_of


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


async def name_speaker(video_id: str, asked: Renaming, backend: Backend) -> ShownTrack:
    """Rename all of a speaker's turns in this video. Giving another speaker's name merges the two."""

    def renamed(turns: list[TrackSpan]) -> list[TrackSpan]:
        known = dict.fromkeys(turn.text for turn in turns)
        if asked.speaker not in known:
            raise RefusedError(
                "not_found", f"No speaker is called that. The video has: {', '.join(known) or 'none yet'}."
            )
        return [turn.model_copy(update={"text": asked.name}) if turn.text == asked.speaker else turn for turn in turns]

    return await _change(backend, video_id, renamed)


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
        speakers = speakers_by_word(times_ms, [(turn.start_ms, turn.end_ms, turn.text) for turn in turns])
        speakers[first:end] = [asked.speaker] * (end - first)
        return turns_of(words, speakers)

    return await _change(backend, video_id, moved)


async def _change(backend: Backend, video_id: str, change: Callable[[list[TrackSpan]], list[TrackSpan]]) -> ShownTrack:
    track = await write_track(backend, await present_record(backend, video_id), SPEAKERS, change)
    await backend.index_now(backend.indexer.write_change(video_id, SPEAKERS))
    return shown(track)
