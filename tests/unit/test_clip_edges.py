"""A clip of some words holds all of each, and nothing of another."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from app.media import pcm
from app.media.edges import edges_of
from app.models.messages import Word
from app.text.transcripts.stretches import runs_within


def timed(*spans):
    return [Word(text=" word", start_ms=start, end_ms=end, confidence=1) for start, end in spans]


@given(st.lists(st.tuples(st.integers(0, 600), st.integers(40, 600)), min_size=1, max_size=8), st.data())
def test_margins_stop_short_of_the_neighbours_so_subtitles_have_just_the_selection(pauses_and_lengths, data):
    spans = [(0, 0)]
    for pause, length in pauses_and_lengths:
        spans.append((spans[-1][1] + pause, spans[-1][1] + pause + length))
    words = timed(*spans[1:])
    first = data.draw(st.integers(0, len(words) - 1))
    last = data.draw(st.integers(first, len(words) - 1))

    start, end = edges_of(words[first : last + 1], words[:first] + words[last + 1 :])

    assert min(start) >= 0
    for start_ms, end_ms in zip(start, end, strict=True):
        assert runs_within(words, start_ms, end_ms) == [(first, last + 1)]


@pytest.mark.parametrize(("breaks_ms", "cuts_ms"), [((1330, 1870), (1330, 1870)), ((1100, 2100), (1400, 1800))])
def test_a_cut_moves_to_a_break_in_the_sound_that_is_near(breaks_ms, cuts_ms):
    before, chosen, after = timed((1000, 1400), (1400, 1800), (1800, 2200))
    samples = np.sin(np.arange(3 * pcm.RATE) * np.pi / 8) * 0.3
    for at_ms in breaks_ms:
        samples[(at_ms - 15) * 16 : (at_ms + 15) * 16] = 0

    edges = edges_of([chosen], [before, after])

    sounds = [pcm.to_bytes(samples[edge.sound[0] :][: edge.sound[1]]) for edge in edges]
    assert tuple(edge.quietest_ms(sound) for edge, sound in zip(edges, sounds, strict=True)) == cuts_ms
    assert [edge.quietest_ms(b"") for edge in edges] == [1400, 1800]
