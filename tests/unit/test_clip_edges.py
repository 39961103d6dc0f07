"""A clip of some words holds all of each, and nothing of another."""

from hypothesis import given
from hypothesis import strategies as st

from app.models.messages import Word
from app.text.transcripts.edges import edges_ms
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

    start_ms, end_ms = edges_ms(words, words[first].start_ms, words[last].end_ms)

    assert runs_within(words, start_ms, end_ms) == [(first, last + 1)]
    assert 0 <= start_ms <= words[first].start_ms < words[last].end_ms <= end_ms


def test_rough_times_move_out_to_whole_words_and_a_pause_stays_as_it_is():
    words = timed((1000, 1400), (1400, 1800), (5000, 5400))

    assert edges_ms(words, 1100, 1700) == (850, 2000)
    assert edges_ms(words, 2500, 3000) == (2500, 3000)
