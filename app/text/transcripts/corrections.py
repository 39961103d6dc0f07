"""A user's corrections, laid over a transcript. Each model has its own times, so each finds its place anew."""

from collections.abc import Iterable, Sequence
from difflib import SequenceMatcher

import regex

from app.models.messages import Correction, Cue, Word
from app.models.subtitles import text_of
from app.text.analysis import DEFAULT_LANGUAGE, analyse
from app.text.scripts import plain_terms
from app.text.transcripts.captions import spread
from app.text.transcripts.stretches import closest_run, overlap, runs_within

_REACH_MS = 1000  # How far another model's times may be off.
_FAR_MS = 20_000
_MOST_WORDS_OFF = 4
_MARKED = regex.compile(r"""(?P<opening>["“„«¿¡(「]*+)(?P<words>.*?\w.*?)(?P<closing>[.,;:?!…"”“»)」。、，？！؟،।]*)""")


def _surroundings(words: Sequence[Word], first: int, end: int) -> dict[str, str]:
    return {
        "was": text_of(words[first:end]),
        "before": text_of(words[max(0, first - 1) : first]),
        "after": text_of(words[end : end + 1]),
    }


def located(words: Sequence[Word], new: Correction) -> Correction:
    """With the words that it replaces, their own times, and their neighbours. `new.was` may say which they are."""
    first, end = _place_of(words, new) if new.was else closest_run(words, new.start_ms, new.end_ms)
    times = {"start_ms": words[first].start_ms, "end_ms": words[end - 1].end_ms} if first < end else {}
    found = _surroundings(words, first, end)
    return new.model_copy(update=found | times | {"text": _with_punctuation(new.text, found["was"])})


def _with_punctuation(text: str, was: str) -> str:
    """A word that is typed over keeps the marks around it. To remove those, leave the word as it is."""
    old, new = _MARKED.fullmatch(was), _MARKED.fullmatch(text)
    if not old or not new:
        return text
    old_words, new_words = old["words"].split(), new["words"].split()
    terms = analyse(was.split()[-1:], DEFAULT_LANGUAGE).terms
    is_abbreviated = old["closing"] == "." and terms and terms[-1].stop != "."
    keeps_opening = not new["opening"] and old_words[0] != new_words[0]
    keeps_closing = not new["closing"] and old_words[-1] != new_words[-1] and not is_abbreviated
    return (old["opening"] if keeps_opening else "") + text + (old["closing"] if keeps_closing else "")


def corrected(words: Sequence[Word], corrections: Iterable[Correction]) -> list[Word]:
    result = list(words)
    for correction in corrections:
        first, end = _place_of(result, correction)
        result[first:end] = _replacement(result, first, end, correction)
    return result


def _place_of(words: Sequence[Word], correction: Correction) -> tuple[int, int]:
    """The slice that it replaces: of those near its times, the one most like what it replaced before."""
    runs = runs_within(words, correction.start_ms, correction.end_ms)
    reach = runs_within(words, correction.start_ms - _REACH_MS, correction.end_ms + _REACH_MS)
    least, most = reach[0][0], reach[-1][1]

    def near(at: int) -> range:
        return range(max(least, at - _MOST_WORDS_OFF), min(most, at + _MOST_WORDS_OFF) + 1)

    others = [(start, stop) for first, end in runs for start in near(first) for stop in near(end) if start <= stop]
    return max(
        [*runs, *others, *_moved(words, correction)], key=lambda place: _fit(words, place[0], place[1], correction)
    )


def _moved(words: Sequence[Word], correction: Correction) -> list[tuple[int, int]]:
    """Words that had only a subtitle's times can move far. They are known by their text and both their neighbours'."""
    reach = runs_within(words, correction.start_ms - _FAR_MS, correction.end_ms + _FAR_MS)
    written = {side: getattr(correction, side) for side in ("was", "before", "after")}
    count = len(correction.was.split())
    places = ((first, first + count) for first in range(reach[0][0], min(reach[-1][1], len(words) - count + 1)))
    same = [place for place in places if _surroundings(words, *place) == written]
    return sorted(same, key=lambda place: abs(words[place[0]].start_ms - correction.start_ms))[:1]


def _fit(words: Sequence[Word], first: int, end: int, correction: Correction) -> float:
    found = _surroundings(words, first, end)
    said = plain_terms(found["was"])
    sides = sum(plain_terms(found[side]) == plain_terms(getattr(correction, side)) for side in ("before", "after"))
    is_same = said == plain_terms(correction.was)
    is_right_already = bool(said) and said == plain_terms(correction.text)
    if first == end:
        return sides + 2.5 * is_same
    shared = overlap(words[first], words[end - 1], correction.start_ms, correction.end_ms)
    # What a user typed where the model had nothing stands for whatever a later model hears just there.
    fills_the_hole = not correction.was and sides == 2
    return sides + 2.5 * is_same + 2 * (is_right_already or fills_the_hole) + max(0, shared)


def _replacement(words: Sequence[Word], first: int, end: int, correction: Correction) -> list[Word]:
    """A word that stays keeps its times, and is not marked."""
    old = words[first:end]
    earliest_ms = words[first - 1].end_ms if first else 0
    latest_ms = max(earliest_ms, words[end].start_ms if end < len(words) else correction.end_ms)
    start_ms = old[0].start_ms if old else min(max(correction.start_ms, earliest_ms), latest_ms)
    end_ms = max(word.end_ms for word in old) if old else min(max(correction.end_ms, start_ms), latest_ms)
    new = list(spread(Cue(start_ms=start_ms, end_ms=end_ms, text=correction.text), 1))
    is_joined = first < len(words) and not words[first].text.startswith(" ")
    if new and first and is_joined:
        new[0] = new[0].model_copy(update={"text": new[0].text.lstrip()})
    was, now = ([word.text.strip() for word in one] for one in (old, new))
    result: list[Word] = []
    for change, start, stop, new_start, new_stop in SequenceMatcher(None, was, now, autojunk=False).get_opcodes():
        gone, written = old[start:stop], new[new_start:new_stop]
        if change == "equal":
            result += [kept.model_copy(update={"text": word.text}) for kept, word in zip(gone, written, strict=True)]
        elif gone:
            result += _marked(written, gone[0].start_ms, max(word.end_ms for word in gone), gone, correction)
        else:
            from_ms = result[-1].end_ms if result else start_ms
            to_ms = max(from_ms, old[stop].start_ms if stop < len(old) else end_ms)
            result += _marked(written, from_ms, to_ms, gone, correction)
    return result


def _marked(
    written: list[Word], start_ms: int, end_ms: int, gone: Sequence[Word], correction: Correction
) -> list[Word]:
    """The first keeps what stood there before any correction."""
    was = "".join(word.text if word.heard is None else word.heard for word in gone)
    edges = [start_ms + (end_ms - start_ms) * number // max(1, len(written)) for number in range(len(written) + 1)]
    return [
        Word(
            text=word.text,
            start_ms=edges[number],
            end_ms=edges[number + 1],
            confidence=1,
            heard="" if number else was,
            correction=correction.id,
            voice=gone[0].voice if gone else None,
        )
        for number, word in enumerate(written)
    ]


def without(words: Sequence[Word], corrections: Sequence[Correction], undone_id: str) -> list[Correction]:
    """Less one, and any that later changed just part of what it wrote: those would land on other words."""
    result, undone, kept = list(words), {undone_id}, []
    for correction in corrections:
        first, end = _place_of(result, correction)
        written = [at for at, word in enumerate(result) if word.correction in undone]
        covers_it = written and first <= written[0] and written[-1] < end
        touches_it = any(first <= at < end for at in written) or (written and written[0] < first == end <= written[-1])
        if correction.id == undone_id or (touches_it and not covers_it):
            undone.add(correction.id)
        else:
            kept.append(correction)
        result[first:end] = _replacement(result, first, end, correction)
    return kept
