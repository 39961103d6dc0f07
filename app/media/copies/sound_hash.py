"""Hashes fingerprints into buckets so that, among any number, only a few need comparing with a new one.

A bucket's key is a sound's length and a locality-sensitive hash of its broadest shape. Re-encoding can flip a bit that
was near its threshold, so a new sound also probes the few other buckets where its original is likeliest to be. Beside
each ID in a bucket is a sketch, the same shape in finer detail, which rules out the strangers that share the key.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

import numpy as np
from numpy.typing import NDArray

from app.media.copies.fingerprint import BANDS, MAX_LAG_ROWS, ROWS_PER_S, SHORTEST_ROWS, Fingerprint, Levels, stretches
from app.media.pcm import Samples

MOST_COMPARED = 8
MOST_PROBES = 4  # Each is a read from the object store.
_LEAST_CHANCE = 0.005  # That a bucket holds the original, for it to be worth a probe.
# Each bit is the sign of one cosine component of the spectrogram: its half cycles over time, and over the bands.
# The slowest are left out where most speech has the same sign, as it does for starting and ending quietly.
_COMPONENTS = [(3, 0), (5, 0), (3, 1), (1, 2), (3, 2), (1, 3), (2, 3), (1, 4), (2, 4), (1, 5), (2, 5), (2, 6)]
_LOUDNESS_WEIGHT = 0.25  # A component that is even over the bands varies, and errs, four times as much as the others.
_CODEC_ERROR = 0.04  # The scale of what re-encoding does to a component, beside the components' usual size.
_DOUBTFUL_BITS = 4
# By how many rows this sound runs late, if its original lasts as many seconds, one fewer or one more. An encoder's
# delay makes a sound both later and longer.
_LAG_CHANCES = {0: {0: 0.6, -2: 0.2, 2: 0.2}, -1: {0: 0.3, 2: 0.7}, 1: {0: 0.3, -2: 0.7}}
_LENGTH_ERROR_ROWS = 4  # The scale of what encoders add to a length.
_LIKELY_LENGTH = 0.15  # The chance of one that is about an AAC frame away.
_SKETCH_BANDS, _SKETCH_TIMES = 4, 32
_SKETCH_LAGS = (0, -3, 3)
_MAX_SKETCH_DISTANCE = 24  # Of 128 bits. Copies differ in under 15, and strangers in over 30.


@dataclass(frozen=True)
class SoundHash:
    """The first key and sketch are the sound's own. The rest are those that its original might have had."""

    keys: list[str]
    sketches: list[int]

    def shortlist(self, sketches: Sequence[int]) -> list[int]:
        """The places of those that are worth comparing, in order."""
        distances = [min((sketch ^ own).bit_count() for own in self.sketches) for sketch in sketches]
        close = [place for place, distance in enumerate(distances) if distance <= _MAX_SKETCH_DISTANCE]
        return sorted(sorted(close, key=distances.__getitem__)[:MOST_COMPARED])


def hash_bytes(sha256: str) -> SoundHash:
    """For a sound too short to recognise, which only the same bytes can find."""
    return SoundHash([f"short-{sha256[:8]}"], [0])


def hash_sound(rows: Fingerprint) -> SoundHash | None:
    """None for a sound too short to recognise."""
    if len(rows) < SHORTEST_ROWS:
        return None
    levels = Levels(rows)
    length_chances = _length_chances(len(rows))
    return SoundHash(_probes(levels, length_chances), _sketches(levels, len(rows), list(length_chances)))


def _length_chances(row_count: int) -> dict[int, float]:
    """The whole seconds that an original might last, this sound's own first."""
    own_s, spare_rows = divmod(row_count, ROWS_PER_S)
    rows_to = {own_s - 1: spare_rows + 1, own_s + 1: ROWS_PER_S - spare_rows}
    others = {
        seconds: math.exp(-rows / _LENGTH_ERROR_ROWS) / 2
        for seconds, rows in rows_to.items()
        if seconds > 0 and rows <= MAX_LAG_ROWS
    }
    return {own_s: 1 - sum(others.values()), **others}


def _probes(levels: Levels, length_chances: dict[int, float]) -> list[str]:
    """The sound's own key, the one that it would have but for padding at its end, then the likeliest others."""
    chances: dict[str, float] = defaultdict(float)
    unchanged = []
    own_s = next(iter(length_chances))
    for seconds, length_chance in length_chances.items():
        for lag, lag_chance in _LAG_CHANCES[seconds - own_s].items():
            hashes = _likely_hashes(_components(levels, seconds * ROWS_PER_S, lag))
            keys = {f"{seconds}-{bits:03x}": chance for bits, chance in hashes}
            if lag == 0 and length_chance >= _LIKELY_LENGTH:
                unchanged.append(next(iter(keys)))
            for key, chance in keys.items():
                chances[key] += chance * length_chance * lag_chance
    others = [key for key in chances if key not in unchanged and chances[key] >= _LEAST_CHANCE]
    others.sort(key=chances.__getitem__, reverse=True)
    return [*unchanged, *others][:MOST_PROBES]


def _components(levels: Levels, length: int, lag: int) -> Samples:
    over_time, over_bands = np.array(_COMPONENTS).T
    band_waves = _cosines(np.arange(BANDS), BANDS, over_bands)
    components = np.zeros(len(_COMPONENTS))
    for start, end in stretches(0, length):
        time_waves = _cosines(np.arange(start, end), length, over_time)
        emphasised = levels.between(start + lag, end + lag) ** 2  # Codecs change the quiet parts most.
        components += (emphasised @ band_waves * time_waves).sum(axis=0)
    components[over_bands == 0] *= _LOUDNESS_WEIGHT
    return components.astype(np.float32)


def _cosines(places: NDArray[np.int_], length: int, half_cycles: NDArray[np.int_]) -> NDArray[np.float64]:
    """A column for each number of half cycles."""
    angles = np.pi * np.outer((places + 0.5) / length, half_cycles)
    return np.asarray(np.cos(angles))


def _likely_hashes(components: Samples) -> list[tuple[int, float]]:
    """The components' hash first, then each with some of its most doubtful bits flipped, and the chance of each."""
    own = sum(1 << bit for bit, component in enumerate(components) if component > 0)
    margins = np.abs(components) / (np.abs(components).mean() + 1e-9)
    hashes = [(own, 1.0)]
    for bit in margins.argsort()[:_DOUBTFUL_BITS].tolist():
        flip_chance = math.exp(-margins[bit] / _CODEC_ERROR) / 2
        kept = [(bits, chance * (1 - flip_chance)) for bits, chance in hashes]
        flipped = [(bits ^ (1 << bit), chance * flip_chance) for bits, chance in hashes]
        hashes = kept + flipped
    return hashes


def _sketches(levels: Levels, row_count: int, lengths_s: list[int]) -> list[int]:
    parts = (levels.between(start, end) for start, end in stretches(0, row_count))
    coarse = np.concatenate([part.reshape(len(part), _SKETCH_BANDS, -1).mean(axis=2) for part in parts])
    sketches = []
    for seconds, lag in product(lengths_s, _SKETCH_LAGS):
        shape = _shape(np.roll(coarse, lag, axis=0), seconds * ROWS_PER_S, _SKETCH_TIMES)
        sketches.append(int.from_bytes(np.packbits(shape > 0).tobytes()))
    return sketches


def _shape(levels: Samples, length: int, times: int) -> Samples:
    """Overlapping cells, so that a small delay changes them little, less what all times or all bands share."""
    levels = levels[:length]
    position = np.arange(len(levels)) * (times + 1) / length
    cells = np.array([np.maximum(0, 1 - np.abs(position - cell - 1)) @ levels for cell in range(times)])
    cells -= cells.mean(axis=0)
    return np.asarray(cells - cells.mean(axis=1, keepdims=True) * 0.5, np.float32).ravel()
