"""SubStation Alpha, which is also how FFmpeg gives every text track of a file."""

import html
import re
import warnings

from pysubs2 import SSAEvent, SSAFile

from app.text.transcripts.captions import LONGEST_LINE, Block, timed_block, unusable, with_speakers

_HEADING = re.compile(r"\s*(?:;.*\s+)*\[(?:Script Info|V4\+? Styles|Events)\]", re.IGNORECASE)
_DRAWING_SHOWS_WITHIN = 500  # Characters. pysubs2's time grows with the square of a line's tags.
_FIELDS = "Layer, Start, End, Style, Name, MarginL, MarginR, MarginV, Effect, Text"
_USUAL_ORDER = re.compile(r"Format:\w+,Start,End,Style,(?:Name|Actor)(?:,\w+){4},Text", re.IGNORECASE)


def is_ass(text: str) -> bool:
    return bool(_HEADING.match(text[:LONGEST_LINE]))


def read_blocks(text: str) -> list[Block]:
    """A line at a time, so that an error names its line, and an odd style or font does no harm."""
    blocks = []
    for number, line in enumerate(map(str.strip, text.split("\n")), 1):
        is_of_events = line.startswith("Format:") and "start" in line.lower()
        if is_of_events and not _USUAL_ORDER.fullmatch("".join(line.split())):  # pysubs2 assumes that order.
            raise unusable(number, f"the fields must be {_FIELDS}.")
        if line.startswith("Dialogue:"):
            event = _event(line, number)
            blocks.append((block_of(event.start, event.end, event.text, number), event.name.strip()))
    return with_speakers(blocks)


def _event(line: str, number: int) -> SSAEvent:
    problem = unusable(number, f"a Dialogue needs {_FIELDS}, with times such as 0:00:01.50.")
    if line.count(",") < _FIELDS.count(","):
        raise problem
    try:
        with warnings.catch_warnings(action="ignore"):  # Of margins that are no numbers.
            return SSAFile.from_string(line, "ass")[0]
    except ValueError:
        raise problem from None


def block_of(start_ms: int, end_ms: int, text: str, line: int | None = None) -> Block:
    is_drawing = SSAEvent(text=text[:_DRAWING_SHOWS_WITHIN]).is_drawing
    plain = text if len(text) > LONGEST_LINE else SSAEvent(text=text).plaintext
    return timed_block(start_ms, end_ms, line, "" if is_drawing else html.escape(plain, quote=False))
