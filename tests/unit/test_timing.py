"""Subtitles' words take their times from a model's."""

from itertools import pairwise

import pytest

from app.models.messages import Cue, Interval, Word
from app.models.subtitles import text_of
from app.text.transcripts import omissions
from app.text.transcripts.captions import spread
from app.text.transcripts.timing import with_true_times

SAID = "We paid twenty five pounds to Ramaswamy for the old stone bridge"


def heard(text, start_ms=5000):
    """A word every half second."""
    starts = range(start_ms, 10**6, 500)
    return [
        Word(text=f" {word}", start_ms=at, end_ms=at + 400, confidence=0.9)
        for word, at in zip(text.split(), starts, strict=False)
    ]


def subtitle(text, start_ms=4000, end_ms=12_000):
    return list(spread(Cue(start_ms=start_ms, end_ms=end_ms, text=text), 1))


@pytest.mark.parametrize("late_ms", [0, -3000, 8000])
def test_each_word_gets_the_time_at_which_it_was_heard_even_if_the_subtitles_are_out_of_step(late_ms):
    timed = with_true_times(subtitle(SAID.upper(), 4000 + late_ms, 12_000 + late_ms), heard(SAID))

    assert text_of(timed) == SAID.upper()
    assert [(one.start_ms, one.end_ms, one.estimated) for one in timed] == [
        (one.start_ms, one.end_ms, False) for one in heard(SAID)
    ]


def test_words_that_the_model_wrote_otherwise_or_missed_go_between_their_neighbours():
    model = heard("We paid 25 pounds to Rama Swami for old stone bridge")

    timed = {word.text.strip(): word for word in with_true_times(subtitle(SAID, 5000, 10_500), model)}

    assert (timed["twenty"].start_ms, timed["five"].end_ms) == (6000, 6400)
    assert (timed["Ramaswamy"].start_ms, timed["Ramaswamy"].end_ms) == (7500, 8400)
    assert all(one.end_ms <= following.start_ms for one, following in pairwise(timed.values()))


def test_a_translation_keeps_its_estimates_and_times_that_a_user_gave_never_move():
    translation, exact = subtitle("Wir zahlten Ramaswamy viel Geld für die alte Brücke"), heard(SAID, 5300)

    assert with_true_times(translation, heard(SAID)) == translation
    assert all(word.estimated for word in translation)
    assert with_true_times(exact, heard(SAID)) == exact


def test_a_sentence_that_the_subtitles_leave_out_is_listed_and_a_tidied_filler_is_not():
    model = heard("You know we paid for the bridge and then it fell down in the spring of that year")
    timed = with_true_times(
        subtitle("We paid for the bridge", 6000, 8500) + subtitle("in the spring of that year", 11_000, 14_000), model
    )

    assert omissions.omitted_by(timed, model, []) == [Interval(start_s=8.5, end_s=10.9)]
