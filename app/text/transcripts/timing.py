"""Puts supplied words where they are said: within the recording, and at the times at which a model heard them."""

from bisect import bisect_left
from collections.abc import Sequence
from itertools import accumulate, groupby, pairwise

from rapidfuzz.distance import Levenshtein

from app.errors import PermanentError
from app.models.clock import timestamp
from app.models.messages import Media, Word
from app.text.scripts import plain_terms

# How far from its estimate a word may be found. Chance matches a few words, so those must be near.
_REACH_MS, _REACH_OF_FEW_MS, _FEW_TERMS = 20_000, 1500, 3
_LEAST_SHARE_FOUND = 0.3  # With less, the text is a translation, or is of some other recording.
_MOST_INFERRED = 4  # Words in a row that were not found, and whose times still follow from their neighbours'.
_MS_PER_CHARACTER = 70
_HOUR_MS = 3_600_000
_SLACK_MS = 5000
_MOST_OVERRUN_MS, _MOST_OVERRUN = 60_000, 0.1  # Subtitles may be of a slightly longer cut, or another frame rate.
Span = tuple[int, int]  # In milliseconds.


def _fits(words: Sequence[Word], media: Media, shift_ms: int = 0) -> bool:
    if media.duration_s is None:
        return True
    end_ms, starts = media.duration_s * 1000, [word.start_ms - shift_ms for word in words]
    return min(starts) <= end_ms + _SLACK_MS and max(starts) <= end_ms + max(_MOST_OVERRUN_MS, _MOST_OVERRUN * end_ms)


def without_timecode(words: list[Word], media: Media) -> list[Word]:
    """A broadcaster's or an editor's clock starts at a whole hour. It is taken off if only then do the words fit."""
    shift_ms = (min(word.start_ms for word in words) + _SLACK_MS) // _HOUR_MS * _HOUR_MS
    if _fits(words, media) or not _fits(words, media, shift_ms):
        return words
    spans = ((max(0, word.start_ms - shift_ms), max(0, word.end_ms - shift_ms)) for word in words)
    return [_at(word, span, estimated=word.estimated) for word, span in zip(words, spans, strict=True)]


def require_fit(words: list[Word], media: Media) -> None:
    """A recording that is known to be cut short may have the transcript of the whole."""
    if not media.partial and not _fits(without_timecode(words, media), media):
        first, last = (timestamp(edge(word.start_ms for word in words) / 1000) for edge in (min, max))
        raise PermanentError(
            "bad_transcript",
            f"Its words run from {first} to {last}, but the recording ends at {timestamp(media.duration_s or 0)}. "
            "It may be of another recording.",
        )


def with_true_times(words: Sequence[Word], recognised: Sequence[Word]) -> list[Word]:
    """Only the times that are estimates change."""
    recognised = sorted(recognised, key=lambda word: word.start_ms)
    found = _found(words, recognised)
    if len(found) < _LEAST_SHARE_FOUND * len(words):
        return list(words)
    found |= {at: (word.start_ms, word.end_ms) for at, word in enumerate(words) if not word.estimated}
    timed: list[Word] = []
    for is_found, own in groupby(range(len(words)), found.__contains__):
        run = list(own)
        if is_found:
            timed += [_at(words[at], found[at], estimated=False) for at in run]
            continue
        lost = words[run[0] : run[-1] + 1]
        earliest_ms = found[run[0] - 1][1] if run[0] else 0
        latest_ms = found[run[-1] + 1][0] if run[-1] + 1 < len(words) else lost[-1].end_ms + _REACH_OF_FEW_MS
        timed += _between(lost, (earliest_ms, max(earliest_ms, latest_ms)), recognised)
    return timed


def _found(words: Sequence[Word], recognised: Sequence[Word]) -> dict[int, Span]:
    """When each word that the model also heard was said, by the word's number."""
    (terms, owners), (model_terms, model_owners) = _terms(words), _terms(recognised)
    found: dict[int, Span] = {}
    for block in Levenshtein.opcodes(terms, model_terms).as_matching_blocks():
        reach_ms = _REACH_OF_FEW_MS if block.size <= _FEW_TERMS else _REACH_MS
        for offset in range(block.size):
            at, same = owners[block.a + offset], recognised[model_owners[block.b + offset]]
            if abs(words[at].start_ms - same.start_ms) <= reach_ms:
                found[at] = (found[at][0] if at in found else same.start_ms, same.end_ms)
    return found


def _terms(words: Sequence[Word]) -> tuple[list[str], list[int]]:
    """And the number of each one's word."""
    pairs = [(term, at) for at, word in enumerate(words) for term in plain_terms(word.text)]
    return [term for term, _ in pairs], [at for _, at in pairs]


def _between(lost: Sequence[Word], bounds: Span, recognised: Sequence[Word]) -> list[Word]:
    """Words that the model wrote otherwise go where it wrote those. Ones that it missed go near their estimates."""
    reach_ms = max(bounds[0], lost[0].start_ms - _REACH_OF_FEW_MS), min(bounds[1], lost[-1].end_ms + _REACH_OF_FEW_MS)
    first, end = (bisect_left(recognised, edge_ms, key=lambda word: word.start_ms) for edge_ms in reach_ms)
    instead, is_long = recognised[first:end], len(lost) > _MOST_INFERRED
    if len(instead) == len(lost):
        spans = [(word.start_ms, min(word.end_ms, bounds[1])) for word in instead]
    elif is_long:
        spans = [(_within(word.start_ms, bounds), _within(word.end_ms, bounds)) for word in lost]
    elif instead:
        spans = _shared(lost, (instead[0].start_ms, min(instead[-1].end_ms, bounds[1])))
    else:
        length_ms = min(bounds[1] - bounds[0], _MS_PER_CHARACTER * sum(len(word.text) for word in lost))
        start_ms = _within(lost[0].start_ms, (bounds[0], bounds[1] - length_ms))
        spans = _shared(lost, (start_ms, start_ms + length_ms))
    is_estimate = is_long and len(instead) != len(lost)
    return [_at(word, span, estimated=is_estimate) for word, span in zip(lost, spans, strict=True)]


def _shared(words: Sequence[Word], span: Span) -> list[Span]:
    offsets = list(accumulate((len(word.text) for word in words), initial=0))
    edges = [span[0] + (span[1] - span[0]) * count // offsets[-1] for count in offsets]
    return list(pairwise(edges))


def _within(time_ms: int, span: Span) -> int:
    return min(max(time_ms, span[0]), span[1])


def _at(word: Word, span: Span, *, estimated: bool) -> Word:
    return word.model_copy(update={"start_ms": span[0], "end_ms": span[1], "estimated": estimated})
