"""Several voices' words as one transcript, in which what two microphones picked up is said once."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import combinations, groupby, pairwise

from app.media.pcm import RATE, Samples
from app.media.voices import FRAME
from app.models.messages import Word
from app.models.subtitles import MOST_DISORDER_MS, SENTENCE_ENDS

_FRAME_MS = FRAME * 1000 // RATE
_PAUSE_MS = 1500
_LONGEST_UTTERANCE_MS = MOST_DISORDER_MS - 5000
_REACH_MS = 600  # How far apart two hearings may time one word.
_MOST_WORDS_BETWEEN = 2  # That were heard differently, within words that were heard alike.
_LOUDER_DB, _MUCH_LOUDER_DB = 5, 10
_DOUBTED = 0.5


@dataclass(eq=False)
class _Measured:
    word: Word
    place: int
    term: str
    middle_ms: int
    utterance: int
    lead_db: dict[int, float]  # Over each other voice, while it is said.
    is_bleed: bool = False
    is_confirmed: bool = False  # Another voice had it too, and gave way.


_Pairs = list[tuple[_Measured, _Measured]]  # The same words, as each of two voices has them.


def merged(voices: Sequence[list[Word]], envelopes: Sequence[Samples]) -> list[Word]:
    """By the start of each utterance, which stays whole, so that a phrase is found though another talks over it."""
    measured = [list(_measured(words, number, envelopes)) for number, words in enumerate(voices)]
    for one, other in combinations(range(len(measured)), 2):
        for run in _runs_in_common(measured[one], measured[other]):
            leads_db = [(first.lead_db[other] - second.lead_db[one]) / 2 for first, second in run]
            _mark_the_fainter(run, leads_db, measured[one], measured[other])
    utterances: list[list[Word]] = []
    for voice in measured:
        by_utterance = groupby(voice, lambda each: each.utterance)
        utterances += _utterances([word for _, utterance in by_utterance for word in _own_words(list(utterance))])
    return [word for utterance in sorted(utterances, key=lambda words: words[0].start_ms) for word in utterance]


def _utterances(words: list[Word]) -> Iterator[list[Word]]:
    start = 0
    for end, (word, following) in enumerate(pairwise(words), 1):
        if word.text.endswith(SENTENCE_ENDS) or following.start_ms - word.end_ms > _PAUSE_MS:
            yield words[start:end]
            start = end
        while start < end and following.end_ms - words[start].start_ms > _LONGEST_UTTERANCE_MS:
            cut = max(range(end, start, -1), key=lambda at: words[at].start_ms - words[at - 1].end_ms)
            yield words[start:cut]
            start = cut
    if words:
        yield words[start:]


def _measured(words: list[Word], voice: int, envelopes: Sequence[Samples]) -> Iterator[_Measured]:
    numbered = ((number, word) for number, utterance in enumerate(_utterances(words)) for word in utterance)
    for place, (utterance, word) in enumerate(numbered):
        frames = slice(word.start_ms // _FRAME_MS, word.end_ms // _FRAME_MS + 1)
        levels_db = [10 * math.log10(envelope[frames].sum() + 1e-9) for envelope in envelopes]
        leads_db = {other: levels_db[voice] - level_db for other, level_db in enumerate(levels_db) if other != voice}
        term = "".join(filter(str.isalnum, word.text.casefold()))
        yield _Measured(word, place, term, (word.start_ms + word.end_ms) // 2, utterance, leads_db)


def _runs_in_common(ones: list[_Measured], others: list[_Measured]) -> Iterator[_Pairs]:
    """Pairs of the same word at the same time, for as long as both voices go on alike."""
    times = [other.middle_ms for other in others]
    run: _Pairs = []
    free = 0
    for one in ones:
        first, end = bisect_left(times, one.middle_ms - _REACH_MS), bisect_right(times, one.middle_ms + _REACH_MS)
        same = next((other for other in others[max(first, free) : end] if other.term == one.term), None)
        if same is None:
            continue
        if run and not (_follows(run[-1][0], one) and _follows(run[-1][1], same)):
            yield run
            run = []
        run.append((one, same))
        free = same.place + 1
    if run:
        yield run


def _follows(earlier: _Measured, later: _Measured) -> bool:
    is_near = later.word.start_ms - earlier.word.end_ms <= _PAUSE_MS
    return is_near and later.place - earlier.place <= _MOST_WORDS_BETWEEN + 1


def _mark_the_fainter(run: _Pairs, leads_db: list[float], ones: list[_Measured], others: list[_Measured]) -> None:
    """A run can span a change of speaker. Otherwise it stays with one voice, so that no phrase is shared out."""
    if len(run) < 3 and not _is_all_they_say(run, ones, others):  # Two people may well say "the" at once.
        return
    margin_db = _MUCH_LOUDER_DB if len(run) == 1 else _LOUDER_DB
    clear_db = [lead_db for lead_db in leads_db if abs(lead_db) >= margin_db]
    if len(run) == 1 and not clear_db:
        return
    loser, before = int(not clear_db or clear_db[0] > 0), None
    for at, pair in enumerate(run):
        coming_db = leads_db[at : at + 2]
        if min(coming_db) >= margin_db or max(coming_db) <= -margin_db:
            loser = int(coming_db[0] > 0)
        voice = (ones, others)[loser]
        first = before.place + 1 if before is not None and before is run[at - 1][loser] else pair[loser].place
        for between in voice[first : pair[loser].place]:
            between.is_bleed |= min(between.lead_db.values()) < _LOUDER_DB
        before = pair[loser]
        before.is_bleed = pair[1 - loser].is_confirmed = True


def _is_all_they_say(run: _Pairs, ones: list[_Measured], others: list[_Measured]) -> bool:
    """Whether it is a whole utterance of either voice."""

    def is_whole(first: _Measured, last: _Measured, voice: list[_Measured]) -> bool:
        beside = [*voice[max(0, first.place - 1) : first.place], *voice[last.place + 1 : last.place + 2]]
        return all(each.utterance not in (first.utterance, last.utterance) for each in beside)

    return is_whole(run[0][0], run[-1][0], ones) or is_whole(run[0][1], run[-1][1], others)


def _own_words(utterance: list[_Measured]) -> list[Word]:
    """Bleed is often misheard. So faint words go too, beside words that are bleed, or if all are faint and doubted."""
    faint = [each for each in utterance if min(each.lead_db.values()) <= -_MUCH_LOUDER_DB and not each.is_confirmed]
    confidence = sum(each.word.confidence for each in utterance) / len(utterance)
    has_bleed = any(each.is_bleed for each in utterance)
    if has_bleed or (len(faint) == len(utterance) and confidence < _DOUBTED):
        return [each.word for each in utterance if not each.is_bleed and each not in faint]
    return [each.word for each in utterance]
