"""Cutting speech into windows, for any pattern of voice."""

from itertools import pairwise

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from app.speech.voice import FRAME, WINDOW_S, Window, windows


def spans(*runs):
    """Each run is a probability of speech and a count of frames."""
    voice = np.concatenate([np.full(count, chance, np.float32) for chance, count in runs])
    found = windows(Window(0, np.zeros(len(voice) * FRAME, np.float32), voice))
    return [(window.start // FRAME, window.start // FRAME + len(window.voice)) for window in found]


@given(st.lists(st.tuples(st.sampled_from([0, 0.1, 0.6, 0.9]), st.integers(1, 300)), min_size=1, max_size=12))
def test_whatever_may_be_speech_is_heard_exactly_once(runs):
    found, ends = spans(*runs), np.cumsum([count for _, count in runs])
    heard = {frame for span in found for frame in range(*span)}

    assert all(earlier[1] <= later[0] for earlier, later in pairwise(found))
    assert all(0 < (end - first) * FRAME / 16000 <= WINDOW_S for first, end in found)
    for (chance, count), end in zip(runs, ends, strict=True):
        assert not chance or count < 4 or heard >= set(range(end - count, end))


def test_faint_voice_is_heard_even_alone_and_silence_is_not():
    assert spans((0, 100), (0.3, 20), (0.9, 50), (0.3, 15), (0, 200), (0.1, 50)) == [(90, 195), (375, 435)]
