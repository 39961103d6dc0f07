"""Recognises the same sound after re-encoding.

A fingerprint is a coarse spectrogram. A short key from its broadest shape finds candidates, and then every third of a
second must agree, so that one changed or missing word is enough to tell two recordings apart.
"""

from itertools import product

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from app.speech.pcm import RATE, Samples

HOP, SPAN = 320, 2048
BANDS = 16
MOST_UNDER_A_KEY = 8
Fingerprint = NDArray[np.uint8]  # A row every HOP samples, in half decibels.

_EDGES = (np.geomspace(250, 3400, BANDS + 1) * SPAN / RATE).astype(int)  # What even a telephone codec keeps.
_TAPER = np.hanning(SPAN).astype(np.float32)
_ROWS_PER_S = RATE // HOP
_DEPTH_DB = 32  # Below this, under the loud parts, codecs put their own noise.
_MAX_LAG_ROWS = 12
_MOMENT_ROWS = 15
_MAX_DIFFERENCE_DB = 1.0  # Copies differ by under 0.8, and other speech under much louder music by over 1.3.
_KEY_CELLS = (6, 4)
_DOUBTFUL_BITS = 4
_USUAL_LAG_ROWS = 3  # An encoder's delay.
_SHORTEST_ROWS = _ROWS_PER_S


def fingerprint(samples: Samples) -> Fingerprint:
    """Stretches that overlap by SPAN - HOP samples give rows that join into the whole's."""
    if len(samples) < SPAN:
        return np.zeros((0, BANDS), np.uint8)
    power = np.abs(np.fft.rfft(sliding_window_view(samples, SPAN)[::HOP] * _TAPER)[:, : _EDGES[-1]]) ** 2
    decibels = 10 * np.log10(np.add.reduceat(power, _EDGES[:-1], axis=1) + 1e-9)
    return np.asarray((2 * (decibels + 65)).clip(0, 255).round(), np.uint8)


def _levels(rows: Fingerprint) -> Samples:
    """Decibels above the floor, which makes the volume irrelevant."""
    floor = np.percentile(rows.max(axis=1), 95) - 2 * _DEPTH_DB
    return np.asarray(np.maximum(rows.astype(np.float32) - np.float32(floor), 0) / 2, np.float32)


def keys(rows: Fingerprint) -> list[str]:
    """The key to file it under, and then the others that a copy of it might have been filed under."""
    if len(rows) < _SHORTEST_ROWS:
        return []
    levels, found = _levels(rows), []
    lengths_s = dict.fromkeys((len(rows) + lag) // _ROWS_PER_S for lag in (0, -_MAX_LAG_ROWS, _MAX_LAG_ROWS))
    for seconds, lag in product(lengths_s, (0, -_USUAL_LAG_ROWS, _USUAL_LAG_ROWS)):
        shape = _shape(np.roll(levels, lag, axis=0), max(1, seconds) * _ROWS_PER_S)
        bits, doubtful = shape > 0, np.abs(shape).argsort()[:_DOUBTFUL_BITS]
        for flips in product((False, True), repeat=_DOUBTFUL_BITS):
            variant = bits.copy()
            variant[doubtful] ^= flips
            found.append(f"{seconds}-{np.packbits(variant).tobytes().hex()}")
    return list(dict.fromkeys(found))


def _shape(levels: Samples, length: int) -> Samples:
    """Overlapping cells, so that a small delay changes them little, less what all times or all bands share."""
    times, bands = _KEY_CELLS
    levels = levels[:length].reshape(-1, bands, BANDS // bands).mean(axis=2)
    position = np.arange(len(levels)) * (times + 1) / length
    cells = np.array([np.maximum(0, 1 - np.abs(position - cell - 1)) @ levels for cell in range(times)])
    cells -= cells.mean(axis=0)
    return np.asarray(cells - cells.mean(axis=1, keepdims=True) * 0.5, np.float32).ravel()


def difference_db(new: Fingerprint, known: Fingerprint) -> tuple[float, int]:
    """How much the two differ where they differ most, and by how many milliseconds `new` runs late."""
    if abs(len(new) - len(known)) > 2 * _MAX_LAG_ROWS or min(len(new), len(known)) < _SHORTEST_ROWS:
        return float("inf"), 0
    a, b = _levels(new), _levels(known)
    length = max(len(a), len(b)) + 2 * _MAX_LAG_ROWS

    def placed(levels: Samples, lag: int, most: int = length) -> Samples:
        before = _MAX_LAG_ROWS + lag
        return np.pad(levels[:most], ((before, length - before - len(levels[:most])), (0, 0)))[:most]

    sample = 60 * _ROWS_PER_S
    lags = range(-_MAX_LAG_ROWS, _MAX_LAG_ROWS + 1)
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
