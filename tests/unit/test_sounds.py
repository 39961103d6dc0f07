"""`sounds:` reaches further where the model doubted, and less where it was sure."""

import numpy as np
import pytest

from app.search.answers.moments import Moments
from app.search.query.parser import parse
from benchmarks.corpus import Clip
from benchmarks.real_names import ClipNames, names_found, names_in
from tests.support import hearings, messages


def quotes(text, message, words=None):
    document = messages.indexed(message, words).document()
    return [moment.quote for moment in Moments(parse(text), document, "").first()]


def heard(said, *confidences):
    return hearings.by_a_model(messages.transcribed(messages.video(said), said), confidences)


@pytest.mark.parametrize(("text", "said", "ways"), hearings.CASES)
def test_how_far_a_sound_reaches_depends_on_the_confidence_and_on_who_wrote_the_word(text, said, ways):
    assert {how for how in hearings.WAYS if quotes(text, hearings.transcribed(said, how))} == ways


def test_only_the_place_that_was_doubted_is_a_moment():
    message = heard("ask Fouchy and then Foochy", 1, 1, 1, 1, 0.3)

    assert quotes("sounds:Fauci", message) == ["Foochy"]


def test_a_doubted_likeness_is_listed_even_beside_the_name_itself():
    message = heard("DSUVIA sells and Disturbia grows", 1, 1, 1, 0.3, 1)

    assert quotes("sounds:DSUVIA", message) == ["DSUVIA", "Disturbia"]


def test_a_name_in_pieces_is_as_doubted_as_its_least_sure_piece():
    assert quotes("sounds:Pasighat", heard("in Possy Gat today", 1, 1, 0.3, 1)) == ["Possy Gat"]
    assert quotes("sounds:Pasighat", heard("in Possy Gat today", 0.3, 1, 1, 0.3)) == []


@pytest.mark.parametrize("how", ["doubted", "supplied"])
def test_a_word_that_a_user_corrected_is_sure(how):
    message = hearings.transcribed("rain in Nagland today", how)
    words = list(message.transcript.words)
    words[2] = words[2].model_copy(update={"correction": "one"})

    assert quotes("sounds:Nagaland", message) == ["Nagland"]
    assert quotes("sounds:Nagaland", message, words) == []
    assert quotes("sounds:Nagglant", message, words) == ["Nagland"]


def test_the_benchmark_counts_names_at_their_places_and_moments_elsewhere_as_wrong():
    clips = [
        Clip("one", "en", "Today we met Anthony Fauci in Kiev. Later the Bank shut.", np.zeros(0)),
        Clip("two", "en", "The bank has fuzzy plans.", np.zeros(0)),
    ]
    written = [
        heard("Today we met Anthony Fouchy in Paris. Later the Bank shut.", *[0.3] * 11),
        heard("The bank has Fouchy plans.", *[0.3] * 5),
    ]

    found = names_found(clips, [one.transcript.words for one in written])

    assert names_in(clips) == [["Anthony", "Anthony Fauci", "Fauci", "Kiev"], []]
    assert found.clips == [ClipNames(names=4, as_spelt=1, by_sound=3), ClipNames()]
    assert found.precision == 3 / 4


def test_the_confidences_in_a_supplied_file_count_as_a_models_do():
    message = heard("the launch of Disturbia", 1, 1, 1, 0.3)
    supplied = message.model_copy(update={"transcript": message.transcript.model_copy(update={"method": "supplied"})})

    assert quotes("sounds:DSUVIA", supplied) == ["Disturbia"]
