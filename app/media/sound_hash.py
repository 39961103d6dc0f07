"""Files fingerprints so that, among any number, only a few need comparing with a new one.

A key comes from a sound's length and broadest shape. Beside each ID under a key is a sketch, the same shape in finer
detail, which rules out the strangers that share the key.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import product, starmap

import numpy as np

from app.media.fingerprint import BANDS, MAX_LAG_ROWS, ROWS_PER_S, SHORTEST_ROWS, Fingerprint, Levels, stretches
from app.media.pcm import Samples

MOST_UNDER_A_KEY = 256
MOST_COMPARED = 8
_BANDS = 4
_KEY_TIMES, _SKETCH_TIMES = 6, 32
_DOUBTFUL_BITS = 4
_USUAL_LAG_ROWS = 3  # An encoder's delay.
_MAX_SKETCH_DISTANCE = 24  # Of 128 bits. Copies differ in under 15, and strangers in over 30.


@dataclass(frozen=True)
class SoundHash:
    """The first key and sketch are the sound's own. The rest are those that its original might have had."""

    keys: list[str]
    sketches: list[int]

    def shortlist(self, filed: Iterable[bytes]) -> list[str]:
        """The IDs worth comparing, in the order of their filing, from what the keys hold."""
        distances = {}
        for line in (line for lines in filed for line in lines.decode().splitlines()):
            video_id, _, sketch = line.partition(" ")
            distances[video_id] = min((int(sketch, 16) ^ own).bit_count() for own in self.sketches)
        close = [video_id for video_id, distance in distances.items() if distance <= _MAX_SKETCH_DISTANCE]
        closest = sorted(close, key=distances.__getitem__)[:MOST_COMPARED]
        return [video_id for video_id in close if video_id in closest]

    def added_to(self, filed: bytes, video_id: str) -> bytes:
        """What the first key should hold next. The oldest make way, since most copies follow their original soon."""
        others = [line for line in filed.decode().splitlines() if not line.startswith(video_id)]
        return "\n".join([*others, f"{video_id} {self.sketches[0]:x}"][-MOST_UNDER_A_KEY:]).encode()


def hash_sound(rows: Fingerprint) -> SoundHash | None:
    """None for a sound too short to recognise."""
    if len(rows) < SHORTEST_ROWS:
        return None
    parts = starmap(Levels(rows).between, stretches(0, len(rows)))
    levels = np.concatenate([part.reshape(-1, _BANDS, BANDS // _BANDS).mean(axis=2) for part in parts])
    keys, sketches = [], []
    lengths_s = dict.fromkeys((len(rows) + lag) // ROWS_PER_S for lag in (0, -MAX_LAG_ROWS, MAX_LAG_ROWS))
    for seconds, lag in product(lengths_s, (0, -_USUAL_LAG_ROWS, _USUAL_LAG_ROWS)):
        shifted, length = np.roll(levels, lag, axis=0), max(1, seconds) * ROWS_PER_S
        sketches.append(int.from_bytes(np.packbits(_shape(shifted, length, _SKETCH_TIMES) > 0).tobytes()))
        shape = _shape(shifted, length, _KEY_TIMES)
        bits, doubtful = shape > 0, np.abs(shape).argsort()[:_DOUBTFUL_BITS]
        for flips in product((False, True), repeat=_DOUBTFUL_BITS):
            variant = bits.copy()
            variant[doubtful] ^= flips
            keys.append(f"{seconds}-{np.packbits(variant).tobytes().hex()}")
    return SoundHash(list(dict.fromkeys(keys)), sketches)


def _shape(levels: Samples, length: int, times: int) -> Samples:
    """Overlapping cells, so that a small delay changes them little, less what all times or all bands share."""
    levels = levels[:length]
    position = np.arange(len(levels)) * (times + 1) / length
    cells = np.array([np.maximum(0, 1 - np.abs(position - cell - 1)) @ levels for cell in range(times)])
    cells -= cells.mean(axis=0)
    return np.asarray(cells - cells.mean(axis=1, keepdims=True) * 0.5, np.float32).ravel()
