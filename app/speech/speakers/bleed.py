"""When a microphone holds nothing but other people. The model is better, and cheaper, for not hearing that."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from app.media.pcm import Samples

_LOUD, _AUDIBLE = 0.03, 0.003
_LEAST_FRAMES = 15
_SPREAD_DB, _LEAST_SHARE = 6, 0.35  # Bleed keeps so close to one ratio, for so much of the other's speech.
_MOST_GAIN = 0.25
_MARGIN = 4
_ECHO = [0, 0, 0.2, 1, 0.5, 0.2, 0.1]  # Of a frame, in those before and after it.
_GUARD_FRAMES = 3  # On each side of a person's own sound, whose faint edges lie under the bleed.


def only_bleed(own: Samples, others: Sequence[Samples]) -> NDArray[np.bool_]:
    """For each frame of a levelled envelope."""
    if len(own) < _LEAST_FRAMES:
        return np.zeros(len(own), bool)
    expected = np.convolve(np.sum([_gain(own, other) * other for other in others], axis=0), _ECHO, "same")
    is_explained = own <= _MARGIN * expected
    is_near_own = np.convolve(~is_explained & (own > _AUDIBLE), np.ones(2 * _GUARD_FRAMES + 1), "same") > 0
    return np.asarray(is_explained & ~is_near_own)


def _gain(own: Samples, other: Samples) -> float:
    """How much of the other's power comes through, or 0 if there is no steady share."""
    loud = other > _LOUD
    if loud.sum() < _LEAST_FRAMES:
        return 0
    ratios_db = np.sort(10 * np.log10(own[loud] / other[loud] + 1e-12))
    counts = np.searchsorted(ratios_db, ratios_db + _SPREAD_DB) - np.arange(len(ratios_db))
    first = int(counts.argmax())
    gain = float(10 ** (ratios_db[first + counts[first] // 2] / 10))
    return gain if counts[first] >= _LEAST_SHARE * len(ratios_db) and gain <= _MOST_GAIN else 0
