"""What every format is read into: a word or a line, with its times."""

import html
import re
import unicodedata
from typing import Annotated, NamedTuple

from pydantic import Field

from app.models.messages import Cue
from app.models.text import one_line
from app.text.transcripts.captions import LATEST_MS, LONGEST_LINE

MAX_WORDS, MAX_CHARACTERS = 250_000, 1_500_000
TOO_LONG = f"A transcript may have at most {MAX_WORDS:,} words and {MAX_CHARACTERS:,} characters."
Seconds = Annotated[float, Field(ge=0, le=LATEST_MS // 1000, allow_inf_nan=False)]
Milliseconds = Annotated[int, Field(ge=0, le=LATEST_MS)]
_FORMATTING = re.compile(r"</?(?:[biup]|br|em|strong|font|span)\b[^<>]{0,300}>", re.IGNORECASE)


class Piece(NamedTuple):
    cue: Cue
    confidence: float | None = None
    joined: bool | None = None  # No space comes before it. None leaves that to its script.
    estimated: bool = False


def without_formatting(text: str) -> str:
    """What is left in a line that was converted from subtitles or a web page."""
    return html.unescape(_FORMATTING.sub(lambda tag: " " if tag[0][1:3].lower() in ("br", "/p") else "", text))


def cue_of(start_s: float, end_s: float, text: str, speaker: str | int | None) -> Cue:
    return Cue(
        start_ms=round(start_s * 1000),
        end_ms=round(end_s * 1000),
        text=one_line(unicodedata.normalize("NFC", text), LONGEST_LINE),
        speaker=None if speaker is None else one_line(str(speaker), 100) or None,
    )
