"""Speech that a transcript has no words for: listing it, and putting in words that are heard there later."""

from bisect import bisect_left
from collections.abc import Callable, Iterable, Sequence
from heapq import merge

from app.models.messages import Interval, Word
from app.models.subtitles import text_of
from app.text.scripts import plain_terms

_NEAR_S = 0.5  # Stretches that are this close together are listed as one.
_LEAST_WORDS = 3  # Subtitles tidy away fewer, such as "you know".
_SLACK_MS = 250
_ECHO_WORDS = 8


def joined(stretches: Iterable[Interval]) -> list[Interval]:
    """In order, and with none that touch."""
    result: list[Interval] = []
    for one in sorted(stretches, key=lambda one: one.start_s):
        if result and one.start_s <= result[-1].end_s + _NEAR_S:
            last = result.pop()
            one = Interval(start_s=last.start_s, end_s=max(last.end_s, one.end_s))
        result.append(one)
    return result


def total_s(stretches: Iterable[Interval]) -> float:
    return sum(one.end_s - one.start_s for one in stretches)


def outside(stretches: Iterable[Interval], others: Iterable[Interval]) -> list[Interval]:
    """What is left of them, without the others."""
    left = list(stretches)
    for other in others:
        left = [part for one in left for part in _without(one, other)]
    return left


def _without(one: Interval, other: Interval) -> list[Interval]:
    if other.end_s <= one.start_s or one.end_s <= other.start_s:
        return [one]
    sides = ((one.start_s, other.start_s), (other.end_s, one.end_s))
    return [Interval(start_s=start_s, end_s=end_s) for start_s, end_s in sides if end_s - start_s > _NEAR_S]


def omitted_by(words: Sequence[Word], recognised: Sequence[Word], untranscribed: Iterable[Interval]) -> list[Interval]:
    """What a user's or a publisher's words leave out, of the words that a model heard and of what it could not hear."""
    is_covered = _coverage([(word.start_ms - _SLACK_MS, word.end_ms + _SLACK_MS) for word in words])
    omitted = [one for one in untranscribed if not is_covered((one.start_s + one.end_s) * 500)]
    run: list[Word] = []
    for word in (*recognised, None):
        if word and not is_covered(_middle_ms(word)):
            run.append(word)
            continue
        if len(run) >= _LEAST_WORDS:
            omitted.append(Interval(start_s=run[0].start_ms / 1000, end_s=run[-1].end_ms / 1000))
        run = []
    return joined(omitted)


def said_within(words: Iterable[Word], stretches: Sequence[Interval]) -> list[Word]:
    is_within = _coverage([(one.start_s * 1000, one.end_s * 1000) for one in stretches])
    return [word for word in words if is_within(_middle_ms(word))]


def is_echo(new: Sequence[Word], words: Sequence[Word]) -> bool:
    """Where a word's time was wrong, the gap beside it holds words that the transcript has already."""
    at = bisect_left(words, new[0].start_ms, key=lambda word: word.start_ms)
    nearby = set(plain_terms(text_of(words[max(0, at - _ECHO_WORDS) : at + _ECHO_WORDS])))
    terms = plain_terms(text_of(new))
    return sum(term in nearby for term in terms) > len(terms) / 2


def spans_of(words: Iterable[Word]) -> list[Interval]:
    return joined(Interval(start_s=word.start_ms / 1000, end_s=word.end_ms / 1000) for word in words)


def filled(words: Sequence[Word], new: Iterable[Word]) -> list[Word]:
    """With those of the new words that are said where it has none."""
    is_covered = _coverage([(word.start_ms, word.end_ms) for word in words])
    wanted = [word for word in new if not is_covered(_middle_ms(word))]
    return list(merge(words, wanted, key=lambda word: word.start_ms))


def _middle_ms(word: Word) -> float:
    return (word.start_ms + word.end_ms) / 2


def _coverage(spans_ms: Sequence[tuple[float, float]]) -> Callable[[float], bool]:
    """Tells whether a time is in one of the spans: more of them have started by then than have ended."""
    starts, ends = sorted(start for start, _ in spans_ms), sorted(end for _, end in spans_ms)
    return lambda time_ms: bisect_left(starts, time_ms) > bisect_left(ends, time_ms)
