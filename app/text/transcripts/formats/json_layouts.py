"""Transcripts in JSON: our own, the podcast namespace's, those of Whisper and its kin, and YouTube's json3."""

import json
import re
from itertools import pairwise
from typing import Annotated, Any, Self, TypeVar

from pydantic import AliasChoices, BaseModel, Field, ValidationError, model_validator

from app.text.transcripts.captions import LATEST_MS, LONGEST_LINE, marked_up, spoken_cues, timed_block, unusable
from app.text.transcripts.formats import whisper
from app.text.transcripts.formats.pieces import (
    MAX_WORDS,
    TOO_LONG,
    Milliseconds,
    Piece,
    Seconds,
    cue_of,
    without_formatting,
)

Entry = TypeVar("Entry", bound=BaseModel)
_LAST_WORD_MS = 1000
_NO_LAYOUT = (
    "JSON must be Whisper's, whisper.cpp's, WhisperX's, YouTube's json3 or a podcast's, or else "
    'must be like {"words": [{"word": "Hello", "start_s": 0.5, "end_s": 0.9}]}.'
)


class _Word(BaseModel):
    """One of our own or of OpenAI's API, or a segment of the podcast namespace."""

    word: str = Field(validation_alias=AliasChoices("word", "body"), max_length=LONGEST_LINE)
    start_s: Seconds = Field(validation_alias=AliasChoices("start_s", "startTime", "start"))
    end_s: Seconds = Field(validation_alias=AliasChoices("end_s", "endTime", "end"))
    confidence: Annotated[float, Field(ge=0, le=1)] | None = None
    joined: bool | None = None
    speaker: str | int | None = None

    @model_validator(mode="after")
    def _ends_after_it_starts(self) -> Self:
        if self.end_s < self.start_s:
            raise ValueError("it ends before it starts")
        return self

    def piece(self, text: str) -> Piece:
        return Piece(cue_of(self.start_s, self.end_s, text, self.speaker), self.confidence, self.joined)


class _Run(BaseModel):
    utf8: str = ""
    offset_ms: Milliseconds = Field(0, alias="tOffsetMs")


class _Event(BaseModel):
    start_ms: Milliseconds = Field(alias="tStartMs")
    duration_ms: Milliseconds = Field(0, alias="dDurationMs")
    segs: list[_Run] = []


def read_pieces(text: str) -> list[Piece]:
    parsed = parse_json(text)
    lists = {name: one for name, one in parsed.items() if isinstance(one, list)} if isinstance(parsed, dict) else {}

    def entries(name: str, kind: type[Entry], noun: str) -> list[Entry]:
        return _entries(text, name, lists[name], kind, noun)

    known = [name for name in ("words", "segments", "transcription", "events") if name in lists]
    if not known:
        raise unusable(1, _NO_LAYOUT)
    name = next(filter(lists.get, known), known[0])
    if name == "events":
        return _of_youtube(entries(name, _Event, "event"))
    if name != "words" and any(isinstance(one, dict) and "text" in one and "body" not in one for one in lists[name]):
        return whisper.pieces_of(entries(name, whisper.Segment, "segment"))
    words = sorted(entries(name, _Word, "word"), key=lambda word: word.start_s)
    return [word.piece(word.word if name == "words" else without_formatting(word.word)) for word in words]


def _of_youtube(events: list[_Event]) -> list[Piece]:
    """Automatic captions give each word's start, but say only how long its line is shown."""
    events = sorted((one for one in events if any(run.utf8.strip() for run in one.segs)), key=lambda one: one.start_ms)
    is_automatic, blocks = any(run.offset_ms for event in events for run in event.segs), []
    for event, following in pairwise([*events, _Event(tStartMs=LATEST_MS)]):
        runs = [(event.start_ms + run.offset_ms, without_formatting(run.utf8)) for run in event.segs]
        end_ms = event.start_ms + event.duration_ms if event.duration_ms else runs[-1][0] + _LAST_WORD_MS
        if is_automatic and len(runs[-1][1].split()) == 1:
            end_ms = min(end_ms, runs[-1][0] + _LAST_WORD_MS, max(following.start_ms, runs[-1][0]))
        blocks.append(timed_block(event.start_ms, end_ms, None, marked_up(runs)))
    return list(map(Piece, spoken_cues(blocks)))


def parse_json(text: str) -> object:
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise unusable(error.lineno, f"this is not valid JSON. {error.msg}, at column {error.colno}.") from None
    except (RecursionError, ValueError):
        raise unusable(1, "the JSON is nested too deeply, or has a number that is too long.") from None


def _entries(text: str, name: str, listed: list[Any], kind: type[Entry], noun: str) -> list[Entry]:
    if len(listed) > MAX_WORDS:
        raise unusable(None, TOO_LONG)
    entries = []
    for number, entry in enumerate(listed):
        try:
            entries.append(kind.model_validate(entry))
        except ValidationError as error:
            first = error.errors()[0]
            place = [str(part) for part in first["loc"] if "_Token" not in str(part)]
            problem = ": ".join([*place, first["msg"].removeprefix("Value error, ")])
            raise unusable(_line_of_entry(text, name, number), f"{noun} {number + 1}: {problem}.") from None
    return entries


def _line_of_entry(text: str, name: str, number: int) -> int:
    opening = re.search(rf'"{name}"\s*:\s*\[\s*', text)
    at = opening.end() if opening else 0
    decoder, separator = json.JSONDecoder(), re.compile(r"[\s,]*")
    try:
        for _ in range(number):
            between = separator.match(text, decoder.raw_decode(text, at)[1])
            at = between.end() if between else at
    except ValueError:  # That was some other list of the same name.
        at = 0
    return text.count("\n", 0, at) + 1
