"""Words into text and into subtitle lines."""

import html
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import pairwise

from pydantic import TypeAdapter

from app.models.messages import Cue, Word

CUES = TypeAdapter(list[Cue])
WORDS = TypeAdapter(list[Word])
SENTENCE_ENDS = tuple(".?!。？！")
# Where people talk at once, each one's utterance stays whole. No word is timed further than this before an earlier one.
MOST_DISORDER_MS = 30_000
_MAX_CHARACTERS = 84
_MOST_LINES = 8
_MAX_MS = 7000
_PAUSE_MS = 1000
_NOT_MARKUP = str.maketrans("<>{}", "‹›()")  # SubRip has no escapes, so these become look-alikes.


def text_of(words: Sequence[Word]) -> str:
    return "".join(word.text for word in words).strip()


def cues_of(words: Sequence[Word]) -> list[Cue]:
    """In the order in which they start. Those of people who talk at once overlap."""
    return sorted(lines_of(words), key=lambda cue: cue.start_ms)


def one_at_a_time(cues: Sequence[Cue]) -> Iterator[Cue]:
    """For a format that shows only one: while several overlap, each is a line of it."""
    starting = defaultdict(list)
    for cue in cues:
        starting[cue.start_ms].append((max(cue.end_ms, cue.start_ms + 1), cue.text))
    ends = {end_ms for started in starting.values() for end_ms, _ in started}
    shown: list[tuple[int, str]] = []
    for start_ms, end_ms in pairwise(sorted({*starting, *ends})):
        shown = [line for line in (*shown, *starting[start_ms]) if line[0] > start_ms][-_MOST_LINES:]
        if shown:
            yield Cue(start_ms=start_ms, end_ms=end_ms, text="\n".join(text for _, text in shown))


def lines_of(words: Sequence[Word]) -> Iterator[Cue]:
    """Lines that end with a sentence, at a pause, or before they grow too long to read."""
    start = characters = 0
    for index, word in enumerate(words):
        characters += len(word.text)
        following = words[index + 1] if index + 1 < len(words) else None
        if (
            following is None
            or word.text.endswith(SENTENCE_ENDS)
            or following.start_ms < word.start_ms
            or (word.voice and following.voice and following.voice != word.voice)
            or following.start_ms - word.end_ms > _PAUSE_MS
            or following.end_ms - words[start].start_ms > _MAX_MS
            or characters + len(following.text) > _MAX_CHARACTERS
        ):
            yield Cue(start_ms=words[start].start_ms, end_ms=word.end_ms, text=text_of(words[start : index + 1]))
            start, characters = index + 1, 0


def subtitles(words: Sequence[Word], form: str) -> str:
    """As WebVTT if `form` is vtt, and otherwise as SubRip."""

    def stamp(ms: int) -> str:
        point = "." if form == "vtt" else ","
        return f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{point}{ms % 1000:03}"

    blocks = ["WEBVTT\n"] if form == "vtt" else []
    for number, cue in enumerate(cues_of(words), 1):
        text = html.escape(cue.text, quote=False) if form == "vtt" else cue.text.translate(_NOT_MARKUP)
        blocks.append(f"{number}\n{stamp(cue.start_ms)} --> {stamp(max(cue.end_ms, cue.start_ms + 1))}\n{text}\n")
    return "\n".join(blocks)
