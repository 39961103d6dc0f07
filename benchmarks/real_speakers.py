"""How many words of a real recording get the right speaker, against the turns in an RTTM file.

A word's true speaker is that of the nearest turn. Where turns overlap, any of their speakers is right.
Found and true speakers are paired one to one, in the best way.
"""

from collections import Counter
from functools import cache
from pathlib import Path
from typing import NamedTuple

from app.agents.speakers.stage import STRETCH
from app.media import pcm
from app.settings import load_settings
from app.speech.speakers.diarization import speakers_of
from app.speech.speakers.models import get_speaker_models
from app.speech.speakers.turns import TurnFinder


class Score(NamedTuple):
    """Three shares of the words, which add up to 1, and two numbers of speakers."""

    right: float
    wrong: float
    unknown: float
    found: int
    true: int


def speakers_right(samples, words, rttm_path):
    turns = []
    for start in range(0, len(samples), STRETCH):
        turns += finder().find(pcm.to_bytes(samples[start : start + STRETCH]), start)
    return score(words, speakers_of(words, turns), read_rttm(rttm_path))


@cache
def finder():
    return TurnFinder(get_speaker_models(load_settings().cache_dir))


def read_rttm(path):
    """The start and end in seconds, and the speaker, of each turn."""
    rows = [line.split() for line in Path(path).read_text(encoding="utf-8").splitlines() if line.startswith("SPEAKER")]
    return [(float(row[3]), float(row[3]) + float(row[4]), row[7]) for row in rows]


def names_at(word, turns):
    middle_s = (word.start_ms + word.end_ms) / 2000
    gaps = [(max(0, start_s - middle_s, middle_s - end_s), name) for start_s, end_s, name in turns]
    least = min(gaps)[0]
    return {name for gap, name in gaps if gap == least}


def score(words, speakers, turns):
    pairs = Counter(
        (speaker, name) for word, speaker in zip(words, speakers, strict=True) for name in names_at(word, turns)
    )
    found, names = set(speakers) - {None}, {name for _, _, name in turns}

    @cache
    def most_right(speakers_left, names_left):
        if not speakers_left:
            return 0
        speaker, *others = speakers_left
        paired = (pairs[speaker, name] + most_right(tuple(others), names_left - {name}) for name in names_left)
        return max([most_right(tuple(others), names_left), *paired])

    right, unknown, total = most_right(tuple(found), frozenset(names)), speakers.count(None), len(words) or 1
    return Score(right / total, (len(words) - right - unknown) / total, unknown / total, len(found), len(names))
