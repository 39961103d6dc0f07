"""Where to cut so that some words are heard whole, and their neighbours are not.

A model's times for words are a tenth of a second out, so each cut moves to the quietest moment near it.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from app.media import pcm
from app.models.messages import Word

_LEAD_MS, _TAIL_MS = 150, 200
_REACH_MS = 100
_STEP_MS = 10  # As the player shows times.
_WINDOW_MS = 30
_DECIBELS_A_MS = 0.03  # How much quieter a moment must be for being further away.
_SAMPLES_A_MS = pcm.RATE // 1000


class Edge(NamedTuple):
    likely_ms: int
    earliest_ms: int
    latest_ms: int

    @property
    def sound(self) -> tuple[int, int]:
        """The first of the samples that `quietest_ms` needs, and how many."""
        first_ms = max(0, self.earliest_ms - _WINDOW_MS // 2)
        return first_ms * _SAMPLES_A_MS, (self.latest_ms + _WINDOW_MS // 2 - first_ms) * _SAMPLES_A_MS

    def quietest_ms(self, sound: bytes) -> int:
        samples, window = pcm.to_samples(sound), _WINDOW_MS * _SAMPLES_A_MS
        if len(samples) < self.sound[1] or self.earliest_ms < _WINDOW_MS // 2:
            return self.likely_ms
        power = sliding_window_view(samples**2, window)[:: _STEP_MS * _SAMPLES_A_MS].mean(axis=1)
        times_ms = self.earliest_ms + _STEP_MS * np.arange(len(power))
        costs = 10 * np.log10(power + 1e-9) + _DECIBELS_A_MS * np.abs(times_ms - self.likely_ms)
        return int(times_ms[costs.argmin()])


def edges_of(chosen: Sequence[Word], others: Sequence[Word]) -> tuple[Edge, Edge]:
    """Neither passes the middle of a word, so the words between them, and the subtitles, are just those chosen."""
    first_ms, last_ms = min(word.start_ms for word in chosen), max(word.end_ms for word in chosen)
    inner_ms = min(map(_middle_ms, chosen)), max(map(_middle_ms, chosen))
    before = [word for word in others if _middle_ms(word) < inner_ms[0]]
    after = [word for word in others if _middle_ms(word) > inner_ms[1]]
    start_ms = max([first_ms - _LEAD_MS, *((word.end_ms + first_ms) // 2 for word in before)])
    end_ms = min([last_ms + _TAIL_MS, *((last_ms + word.start_ms) // 2 for word in after)])
    return (
        _between(start_ms, max(map(_middle_ms, before), default=-_STEP_MS), inner_ms[0]),
        _between(end_ms, inner_ms[1], min(map(_middle_ms, after), default=end_ms + 2 * _REACH_MS)),
    )


def _middle_ms(word: Word) -> int:
    return (word.start_ms + word.end_ms) // 2


def _between(likely_ms: int, low_ms: int, high_ms: int) -> Edge:
    low_ms, high_ms = low_ms + _STEP_MS, max(low_ms + _STEP_MS, high_ms - _STEP_MS)
    likely_ms = min(max(likely_ms, low_ms), high_ms)
    return Edge(likely_ms, max(low_ms, likely_ms - _REACH_MS), min(high_ms, likely_ms + _REACH_MS))
