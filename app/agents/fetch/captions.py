"""Gets a publisher's timed captions. They are a saving, never a need, so any failure just means none."""

import asyncio
import html
import json
import re
from contextlib import suppress
from dataclasses import dataclass

import pysubs2

from app.adapters.web.client import Web
from app.errors import JobError
from app.models.languages import known_language
from app.models.messages import CaptionTrack, Cue, Video
from app.models.subtitles import CUES
from app.models.text import one_line

_MAX_BYTES = 4_000_000
_TIMEOUT_S = 30
# Markup, sounds in brackets, music notes, and the names and dashes that mark a change of speaker.
_NOT_SPOKEN = re.compile(r"<[^<>]*>|\[[^\[\]]*\]|\([^()]*\)|[♪♫]|^(?:>>|-)\s*|^[A-Z][A-Z .]{1,20}:", re.MULTILINE)
_FROM_TIMES_ON = re.compile(r"^[\d:., ]+-->(?s:.*)", re.MULTILINE)
_Timed = tuple[float, float, str]  # The start and the end in milliseconds, and the text.


@dataclass(frozen=True)
class Captions:
    language: str
    cues_json: bytes


async def fetch_captions(web: Web, tracks: list[CaptionTrack], video: Video) -> Captions | None:
    if not tracks:
        return None
    wanted = video.forced_language or video.declared_language
    track = next((track for track in tracks if wanted and known_language(track.language) == wanted), tracks[0])
    with suppress(JobError, TimeoutError):
        async with asyncio.timeout(_TIMEOUT_S):
            body = (await web.get(track.url, _MAX_BYTES, robots=True)).body
        if cues := await asyncio.to_thread(read_cues, body):
            return Captions(known_language(track.language) or "und", CUES.dump_json(cues))
    return None


def read_cues(body: bytes) -> list[Cue]:
    """From WebVTT, SubRip or the podcast namespace's JSON."""
    cues = []
    try:
        text = body.decode("utf-8-sig").strip()
        timed = _from_json(text) if text.startswith("{") else _from_subtitles(text)
        for start, end, line in timed:
            start_ms, end_ms = int(start), int(end)
            spoken = one_line(html.unescape(_NOT_SPOKEN.sub(" ", line)), 2000)
            if spoken and 0 <= start_ms <= end_ms < 2**31:
                cues.append(Cue(start_ms=start_ms, end_ms=end_ms, text=spoken))
    except (ValueError, KeyError, TypeError, OverflowError, RecursionError, pysubs2.Pysubs2Error):
        return []
    return sorted(cues, key=lambda cue: cue.start_ms)


def _from_json(text: str) -> list[_Timed]:
    segments = json.loads(text)["segments"]
    return [(segment["startTime"] * 1000, segment["endTime"] * 1000, segment["body"]) for segment in segments]


def _from_subtitles(text: str) -> list[_Timed]:
    blocks = re.split(r"\n[ \t]*\n", "\n".join(text.splitlines()))
    # pysubs2 would take a cue's name, or a note, for the end of the cue before.
    matches = (_FROM_TIMES_ON.search(block) for block in blocks)
    cues = "\n\n".join(found[0] for found in matches if found)
    form = "vtt" if text.startswith("WEBVTT") else "srt"
    events = pysubs2.SSAFile.from_string(cues, format_=form)
    return [(event.start, event.end, event.plaintext) for event in events]
