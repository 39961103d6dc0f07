"""Who says each word. A turn is a stretch of time, so it holds for any transcript of the same sound."""

import re
from bisect import bisect_right
from collections.abc import Sequence
from itertools import groupby

from app.models.messages import TrackSpan, Word
from app.models.tracks import UNKNOWN_SPEAKER

Turn = tuple[int, int, str]  # Its start, its end and its speaker.
_SAME_TIME_MS = 10  # The index keeps times in hundredths of a second.
_REACH_MS = 1000
_MOST_AT_ONCE = 16
_UNNAMED = re.compile(rf"Speaker \d+|{UNKNOWN_SPEAKER}")


def numbered(number: int | None) -> str:
    return UNKNOWN_SPEAKER if number is None else f"Speaker {number + 1}"


def is_named(speaker: str) -> bool:
    return not _UNNAMED.fullmatch(speaker)


def are_worth_showing(speakers: Sequence[str | None]) -> bool:
    """A lone voice with no name says nothing."""
    named = {speaker for speaker in speakers if speaker and speaker != UNKNOWN_SPEAKER}
    return len(named) > 1 or any(map(is_named, named))


def turns_of(words: Sequence[Word], speakers: Sequence[str]) -> list[TrackSpan]:
    turns = []
    for speaker, pairs in groupby(zip(words, speakers, strict=True), key=lambda pair: pair[1]):
        own = [word for word, _ in pairs]
        start_ms, end_ms = min(word.start_ms for word in own), max(word.end_ms for word in own)
        turns.append(TrackSpan(start_ms=start_ms, end_ms=end_ms, text=speaker))
    return turns


def speakers_by_word(times_ms: Sequence[tuple[int, int]], turns: Sequence[Turn]) -> list[str]:
    """Where people talk at once, a word is in the turn of the word before it, unless it starts the next."""
    by_start = sorted(range(len(turns)), key=lambda number: turns[number][0])
    starts = [turns[number][0] for number in by_start]
    speakers, current = [], -1
    for start_ms, end_ms in times_ms:
        middle_ms = (start_ms + end_ms) // 2
        last = bisect_right(starts, middle_ms + _REACH_MS)
        nearby = {*by_start[max(0, last - _MOST_AT_ONCE) : last], *range(max(0, current), min(len(turns), current + 2))}
        ranked = []
        for number in nearby:
            turn_start_ms, turn_end_ms, _ = turns[number]
            distance_ms = max(0, turn_start_ms - middle_ms - _SAME_TIME_MS, middle_ms - turn_end_ms - _SAME_TIME_MS)
            starts_it = number == current + 1 and abs(start_ms - turn_start_ms) <= _SAME_TIME_MS
            ranked.append((distance_ms, not starts_it, number != current, number))
        distance_ms, _, _, best = min(ranked, default=(_REACH_MS + 1, False, False, current))
        if distance_ms <= _REACH_MS:
            current = best
        speakers.append(turns[best][2] if distance_ms <= _REACH_MS else UNKNOWN_SPEAKER)
    return speakers
