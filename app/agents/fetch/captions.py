"""Gets a publisher's captions, or the file's own. They are a saving, never a need, so any failure just means none.

They go with their video, which robots.txt has allowed.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass

from app.adapters.web.client import Web
from app.errors import JobError
from app.models.languages import known_language
from app.models.messages import CaptionTrack, Cue, Video
from app.models.subtitles import CUES
from app.text.transcripts.captions import spoken_cues
from app.text.transcripts.formats.ass import block_of
from app.text.transcripts.reading import read_cues

_MAX_BYTES = 4_000_000
_TIMEOUT_S = 30


@dataclass(frozen=True)
class Captions:
    language: str
    cues_json: bytes


def captions_of_track(shown: list[Cue]) -> Captions | None:
    """A track's language tag is often wrong, so only the samples will say whether it is what is spoken."""
    with suppress(JobError):
        if cues := spoken_cues([block_of(cue.start_ms, cue.end_ms, cue.text) for cue in shown]):
            return Captions("und", CUES.dump_json(cues))
    return None


async def fetch_captions(web: Web, tracks: list[CaptionTrack], video: Video) -> Captions | None:
    if not tracks:
        return None
    wanted = video.forced_language or video.declared_language
    track = next((track for track in tracks if wanted and known_language(track.language) == wanted), tracks[0])
    with suppress(JobError, TimeoutError):
        async with asyncio.timeout(_TIMEOUT_S):
            body = (await web.get(track.url, _MAX_BYTES)).body
        if cues := await asyncio.to_thread(read_cues, body):
            return Captions(known_language(track.language) or "und", CUES.dump_json(cues))
    return None
