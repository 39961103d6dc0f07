"""Recognises the same sound after re-encoding.

A fingerprint is a coarse spectrogram. Every third of a second must agree, so that one changed or missing word is enough
to tell two recordings apart.
"""

from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.media.pcm import RATE, Samples

HOP, SPAN = 320, 2048
BANDS = 16
ROWS_PER_S = RATE // HOP
SHORTEST_ROWS = ROWS_PER_S
MAX_LAG_ROWS = 12
Fingerprint = NDArray[np.uint8]  # A row every HOP samples, in half decibels.

_EDGES = (np.geomspace(250, 3400, BANDS + 1) * SPAN / RATE).astype(int)  # What even a telephone codec keeps.
_TAPER = np.hanning(SPAN).astype(np.float32)
_DEPTH_DB = 32  # Below this, under the loud parts, codecs put their own noise.
_MOMENT_ROWS = 15
_ROWS_AT_ONCE = 300 * ROWS_PER_S
_MAX_DIFFERENCE_DB = 1.0  # Copies differ by under 0.8, and other speech under much louder music by over 1.3.


def fingerprint(samples: Samples) -> Fingerprint:
    """Stretches that overlap by SPAN - HOP samples give rows that join into the whole's."""
    if len(samples) < SPAN:
        return np.zeros((0, BANDS), np.uint8)
    power = np.abs(np.fft.rfft(sliding_window_view(samples, SPAN)[::HOP] * _TAPER)[:, : _EDGES[-1]]) ** 2
    decibels = 10 * np.log10(np.add.reduceat(power, _EDGES[:-1], axis=1) + 1e-9)
    return np.asarray((2 * (decibels + 65)).clip(0, 255).round(), np.uint8)


class Levels:
    """A fingerprint in decibels above its floor, which makes the volume irrelevant. Outside it there is silence."""

    def __init__(self, rows: Fingerprint) -> None:
        self._rows = rows
        self._floor = np.float32(np.percentile(rows.max(axis=1), 95) - 2 * _DEPTH_DB)

    def between(self, start: int, end: int) -> Samples:
        inside = np.maximum(self._rows[max(0, start) : end].astype(np.float32) - self._floor, 0) / 2
        before = max(0, -start)
        return np.pad(inside, ((before, end - start - before - len(inside)), (0, 0)))


def stretches(start: int, end: int) -> list[tuple[int, int]]:
    """Even parts of a range of rows, so that memory does not grow with a video's length."""
    return list(pairwise(np.linspace(start, end, 2 + (end - start) // _ROWS_AT_ONCE, dtype=int).tolist()))


def difference_db(new: Fingerprint, known: Fingerprint) -> tuple[float, int]:
    """How much the two differ where they differ most, and by how many milliseconds `new` runs late."""
    if abs(len(new) - len(known)) > 2 * MAX_LAG_ROWS or min(len(new), len(known)) < SHORTEST_ROWS:
        return float("inf"), 0
    new_levels = Levels(new)
    known_levels = Levels(known)
    first = -MAX_LAG_ROWS
    last = max(len(new), len(known)) + MAX_LAG_ROWS
    lag = _best_lag(new_levels, known_levels, first, min(last, 60 * ROWS_PER_S))
    differences = []
    for edge, end in stretches(first, last):
        start = max(first, edge - _MOMENT_ROWS)  # So that a moment across the edge is seen whole.
        moments = new_levels.between(start, end)
        differences.append(_worst_moment_db(moments, known_levels.between(start - lag, end - lag)))
    return max(differences), lag * HOP * 1000 // RATE


def _best_lag(new: Levels, known: Levels, start: int, end: int) -> int:
    sample = new.between(start, end)
    lags = range(-MAX_LAG_ROWS, MAX_LAG_ROWS + 1)
    return min(lags, key=lambda lag: np.abs(sample - known.between(start - lag, end - lag)).sum())


def _worst_moment_db(a: Samples, b: Samples) -> float:
    loud = np.minimum(a, b) > 6
    tone = ((a - b) * loud).sum(axis=0) / np.maximum(1, loud.sum(axis=0))  # What a codec does to a band throughout.
    a -= tone * (a > 0)
    # Each row may lie anywhere between its neighbours, since the delay is not a whole number of rows.
    edged = np.pad(b, ((1, 1), (0, 0)), "edge")
    near = [b, (b + edged[:-2]) / 2, (b + edged[2:]) / 2]
    excess = np.maximum(a - np.maximum.reduce(near), np.minimum.reduce(near) - a).clip(0).mean(axis=1)
    return float(np.convolve(excess, np.ones(_MOMENT_ROWS) / _MOMENT_ROWS, "valid").max())


def delay_of_copy_ms(new: Fingerprint, known: Fingerprint) -> int | None:
    difference, delay_ms = difference_db(new, known)
    return delay_ms if difference <= _MAX_DIFFERENCE_DB else None
