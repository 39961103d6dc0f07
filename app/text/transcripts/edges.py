"""Where to cut so that some words are heard whole, and their neighbours are not."""

from collections.abc import Sequence

from app.models.messages import Word
from app.text.transcripts.stretches import runs_within

_LEAD_MS, _TAIL_MS = 150, 200  # A model's times for words are that far off.


def edges_ms(words: Sequence[Word], start_ms: int, end_ms: int) -> tuple[int, int]:
    """Around the words between two times. A margin takes at most half of the pause before another word."""
    places = {at for first, end in runs_within(words, start_ms, end_ms) for at in range(first, end)}
    if not places:
        return start_ms, end_ms
    first_ms, last_ms = min(words[at].start_ms for at in places), max(words[at].end_ms for at in places)
    start_ms, end_ms = max(0, first_ms - _LEAD_MS), last_ms + _TAIL_MS
    for at, word in enumerate(words):
        if at not in places and word.start_ms + word.end_ms < first_ms + last_ms:
            start_ms = max(start_ms, min(first_ms, (word.end_ms + first_ms) // 2))
        elif at not in places:
            end_ms = min(end_ms, max(last_ms, (last_ms + word.start_ms) // 2))
    return start_ms, end_ms
