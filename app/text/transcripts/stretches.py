"""Which words are said between two times. Where people talk at once, they lie in more than one place."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from app.models.messages import Word
from app.models.subtitles import MOST_DISORDER_MS

Run = tuple[int, int]  # A slice of the words.
_EXACT_MS = 20


def _middle_ms(word: Word) -> int:
    return (word.start_ms + word.end_ms) // 2


def runs_within(words: Sequence[Word], start_ms: int, end_ms: int) -> list[Run]:
    """Those that lie mostly in that time, or else the one that is being said throughout, or else an empty run."""
    least = bisect_left(words, start_ms - MOST_DISORDER_MS, key=_middle_ms)
    most = bisect_right(words, end_ms + MOST_DISORDER_MS, key=_middle_ms)
    runs: list[Run] = []
    for at in range(least, most):
        if start_ms <= _middle_ms(words[at]) <= end_ms:
            goes_on = runs and runs[-1][1] == at and words[at].start_ms >= words[at - 1].start_ms
            runs.append((runs.pop()[0] if goes_on else at, at + 1))
    if runs:
        return runs
    for at in range(max(0, least - 1), min(len(words), most + 1)):
        if words[at].start_ms <= start_ms and end_ms <= words[at].end_ms:
            return [(at, at + 1)]
    following = next((at for at in range(least, most) if _middle_ms(words[at]) > end_ms), most)
    return [(following, following)]


def overlap(first: Word, last: Word, start_ms: int, end_ms: int) -> float:
    """1 if the words from `first` to `last` have just those times, and less the more they differ."""
    starts, ends = (first.start_ms, start_ms), (last.end_ms, end_ms)
    return (min(ends) - max(starts) + 1) / max(1, max(ends) - min(starts) + 1)


def closest_run(words: Sequence[Word], start_ms: int, end_ms: int) -> Run:
    runs = runs_within(words, start_ms, end_ms)
    if len(runs) == 1:
        return runs[0]
    return max(runs, key=lambda run: overlap(words[run[0]], words[run[1] - 1], start_ms, end_ms))


def words_within(words: Sequence[Word], start_ms: int, end_ms: int) -> Run:
    """One person's, if the times are just theirs, as a moment's are. Otherwise from the first run to the last."""
    first, end = closest_run(words, start_ms, end_ms)
    if first == end or abs(words[first].start_ms - start_ms) + abs(words[end - 1].end_ms - end_ms) <= _EXACT_MS:
        return first, end
    runs = runs_within(words, start_ms, end_ms)
    return runs[0][0], runs[-1][1]
