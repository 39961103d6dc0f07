"""A transcript in stretches of a sentence or two, each of which gets one vector.

A passage that cuts a sentence, or borrows from its neighbours, is found less often than one of whole sentences.
"""

from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

import regex

from app.models.messages import Cue, Word
from app.models.subtitles import text_of

# In letters and spaces, of which a minute of speech has about 850.
_SHORTEST = 110
_LEAST_MEAN = 175  # So five vectors a minute at most, however short the sentences.
_LONGEST = 320
_LONG_PAUSE_MS = 15_000
_SYLLABLE = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}]")
_SENTENCE_END = regex.compile(r"""[.?!。？！؟।۔]["'”’»)」]?$""")


def passages_of(words: Sequence[Word]) -> list[Cue]:
    """In order. Every word that says anything is in one, and none spans a long pause."""
    pauses = [at for at in range(1, len(words)) if words[at].start_ms - words[at - 1].end_ms > _LONG_PAUSE_MS]
    parts = [part for start, end in pairwise([0, *pauses, len(words)]) for part in _parts(words[start:end])]
    return [
        Cue(start_ms=part[0].start_ms, end_ms=max(word.end_ms for word in part), text=text_of(part))
        for part in parts
        if any(map(str.isalnum, text_of(part)))
    ]


def _parts(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    before = [0, *accumulate(_letters(word.text) for word in words)]
    start, count = 0, 1
    for end, word in enumerate(words, 1):
        length = before[end] - before[start]
        is_due = length >= _SHORTEST and before[end] >= count * _LEAST_MEAN
        may_end = length >= _LONGEST or (is_due and _SENTENCE_END.search(word.text))
        if may_end and before[-1] - before[end] >= _SHORTEST:
            yield words[start:end]
            start, count = end, count + 1
    yield words[start:]


def _letters(text: str) -> int:
    """A Chinese, Japanese or Korean character says about as much as three letters."""
    return len(text) + 2 * len(_SYLLABLE.findall(text))
