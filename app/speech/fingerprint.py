"""Recognises the same sound after re-encoding.

A fingerprint is a coarse spectrogram. Every third of a second must agree, so that one changed or missing word is enough
to tell two recordings apart.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.speech.pcm import RATE, Samples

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
_MAX_DIFFERENCE_DB = 1.0  # Copies differ by under 0.8, and other speech under much louder music by over 1.3.


def fingerprint(samples: Samples) -> Fingerprint:
    """Stretches that overlap by SPAN - HOP samples give rows that join into the whole's."""
    if len(samples) < SPAN:
        return np.zeros((0, BANDS), np.uint8)
    power = np.abs(np.fft.rfft(sliding_window_view(samples, SPAN)[::HOP] * _TAPER)[:, : _EDGES[-1]]) ** 2
    decibels = 10 * np.log10(np.add.reduceat(power, _EDGES[:-1], axis=1) + 1e-9)
    return np.asarray((2 * (decibels + 65)).clip(0, 255).round(), np.uint8)


def levels_of(rows: Fingerprint) -> Samples:
    """Decibels above the floor, which makes the volume irrelevant."""
    floor = np.percentile(rows.max(axis=1), 95) - 2 * _DEPTH_DB
    return np.asarray(np.maximum(rows.astype(np.float32) - np.float32(floor), 0) / 2, np.float32)


def difference_db(new: Fingerprint, known: Fingerprint) -> tuple[float, int]:
    """How much the two differ where they differ most, and by how many milliseconds `new` runs late."""
    if abs(len(new) - len(known)) > 2 * MAX_LAG_ROWS or min(len(new), len(known)) < SHORTEST_ROWS:
        return float("inf"), 0
    a, b = levels_of(new), levels_of(known)
    length = max(len(a), len(b)) + 2 * MAX_LAG_ROWS

    def placed(levels: Samples, lag: int, most: int = length) -> Samples:
        before = MAX_LAG_ROWS + lag
        return np.pad(levels[:most], ((before, length - before - len(levels[:most])), (0, 0)))[:most]

    sample = 60 * ROWS_PER_S
    lags = range(-MAX_LAG_ROWS, MAX_LAG_ROWS + 1)
    lag = min(lags, key=lambda lag: np.abs(placed(a, 0, sample) - placed(b, lag, sample)).sum())
    a, b = placed(a, 0), placed(b, lag)
    loud = np.minimum(a, b) > 6
    tone = ((a - b) * loud).sum(axis=0) / np.maximum(1, loud.sum(axis=0))  # What a codec does to a band throughout.
    a -= tone * (a > 0)
    # Each row may lie anywhere between its neighbours, since the delay is not a whole number of rows.
    near = [b, (b + np.roll(b, 1, axis=0)) / 2, (b + np.roll(b, -1, axis=0)) / 2]
    excess = np.maximum(a - np.maximum.reduce(near), np.minimum.reduce(near) - a).clip(0).mean(axis=1)
    return float(np.convolve(excess, np.ones(_MOMENT_ROWS) / _MOMENT_ROWS, "valid").max()), lag * HOP * 1000 // RATE


def delay_of_copy_ms(new: Fingerprint, known: Fingerprint) -> int | None:
    difference, delay_ms = difference_db(new, known)
    return delay_ms if difference <= _MAX_DIFFERENCE_DB else None
