"""SubRip, WebVTT and YouTube's SBV, which all have a line of times above lines of text.

pysubs2 reads no SBV, and takes a WebVTT note, a cue's name or a mistyped line of times for speech.
"""

import re

from app.models.text import one_line
from app.text.transcripts.captions import LONGEST_LINE, TIME, Block, ms_of, timed_block, unusable

_TIMING = re.compile(rf"\s*{TIME}\s*-->\s*{TIME}(?:\s.*)?")
_LOOKS_LIKE_TIMING = re.compile(r"\s*-?\d+:[\w:.,]*\s*[-–—=]*(?:>|→)|[\s\d:.,]*-->")
_NOT_A_CUE = re.compile(r"(?:NOTE|STYLE|REGION)(?:\s|$)")
_SBV_TIMING = re.compile(r"^\s*(\d+:\w+:\w+\.\w+) ?, ?(?=\d+:)")
_NO_FORMAT = "this is not SRT, WebVTT, SBV, TTML, ASS or JSON. It needs times, as in 00:00:01,000 --> 00:00:02,500."


def read_blocks(text: str) -> list[Block]:
    """By the lines of times, since empty lines are found inside cues and are missing between them."""
    lines = text.split("\n")
    if _SBV_TIMING.match(text.lstrip()):
        lines = [_SBV_TIMING.sub(r"\1 --> ", line) for line in lines]
    is_vtt = next((line for line in lines if line.strip()), "").strip().startswith("WEBVTT")
    blocks: list[Block] = []
    is_note = False
    for at, line in enumerate(lines):
        follows_gap = at == 0 or not lines[at - 1].strip()
        following = next((one for one in lines[at + 1 : at + 3] if one.strip()), "")
        is_number = line.strip().isdigit()
        if len(line) > LONGEST_LINE:
            raise unusable(at + 1, f"a line may have at most {LONGEST_LINE:,} characters.")
        if _LOOKS_LIKE_TIMING.match(line):
            blocks.append(_timed_block(line, at + 1))
            is_note = False
        elif (
            (_LOOKS_LIKE_TIMING.match(following) and _is_identifier(lines, at, is_vtt))
            or not line.strip()
            or (is_vtt and not blocks)
        ):
            continue
        elif not blocks:
            raise unusable(at + 1, _NO_FORMAT)
        elif is_number and follows_gap and blocks[-1].lines:
            raise unusable(at + 2, f"cue {line.strip()[:20]} has no times, as in 00:00:01,000 --> 00:00:02,500.")
        elif is_vtt and (is_note := (is_note and not follows_gap) or (follows_gap and bool(_NOT_A_CUE.match(line)))):
            continue
        else:
            blocks[-1].lines.append(line)
    return blocks


def _is_identifier(lines: list[str], at: int, is_vtt: bool) -> bool:
    """Of a line that comes just before one of times."""
    starts_block = at == 0 or not lines[at - 1].strip()
    is_next_to_times = bool(lines[at + 1].strip())
    is_number = lines[at].strip().isdigit()
    if is_next_to_times:
        return is_number or (is_vtt and starts_block)
    is_only_text = any(_LOOKS_LIKE_TIMING.match(line) for line in lines[max(0, at - 2) : at])
    return is_number and starts_block and not is_only_text  # In a file with an empty line after every line.


def _timed_block(line: str, number: int) -> Block:
    found = _TIMING.fullmatch(line)
    if found is None or any(int(found[group]) > 59 for group in (3, 7)):
        raise unusable(number, f"{one_line(line, 80)!r} is not a pair of times, as in 00:00:01,000 --> 00:00:02,500.")
    return timed_block(ms_of(*found.groups()[:4]), ms_of(*found.groups()[4:]), number)
