"""Known names take the place of what was misheard, and of nothing else."""

import pytest

from app.models.subtitles import text_of
from app.text.transcripts.names import known_names, names_in_query
from app.text.transcripts.respelling import respelt, with_names_from, worth_listening_for
from tests.support import messages


def heard(text):
    """The model was sure of every word but those that end in a ~."""
    return [
        word.model_copy(update={"text": word.text.replace("~", ""), "confidence": 0.4 if "~" in word.text else 0.98})
        for word in messages.words(text)
    ]


def names(title, **fields):
    return known_names(messages.video("v", title, **fields))


@pytest.mark.parametrize(
    ("known", "text", "expected"),
    [
        (names("Vivek Ramaswamy on trade"), "We met Vivek Ram~ Swami,~ today", "We met Vivek Ramaswamy, today"),
        (names("ramaswamy_interview"), "It is Ramoswami's~ turn", "It is Ramaswamy's turn"),
        (names("-", description="With Rishi Sunak."), "Ask Rishisunak~ now", "Ask Rishi Sunak now"),
        (names("-", channel="Novartis"), "Welcome to Novartus~", "Welcome to Novartis"),
        (names("-", vocabulary=["Ozempic"]), "She takes Ozempik~ daily", "She takes Ozempic daily"),
        (names("Medicare"), "We mean Medicaid here", "We mean Medicaid here"),
        (names("Morning Markets"), "The market~ fell", "The market fell"),
        (names("Jensen Huang"), "We met Jennifer~ today", "We met Jennifer today"),
        (names("Austria and Australia"), "We left Austria~ today", "We left Austria today"),
    ],
)
def test_a_near_miss_is_mended_by_its_spelling(known, text, expected):
    before = heard(text)

    after = respelt(before, known)

    assert text_of(after) == expected
    assert "".join(word.text if word.heard is None else word.heard for word in after).strip() == text_of(before)
    assert (after[0].start_ms, after[-1].end_ms) == (before[0].start_ms, before[-1].end_ms)


def test_a_second_hearing_is_asked_for_only_near_a_name_and_gives_only_the_name():
    known, first = names("Talks with Chiwetel Ejiofor"), heard("Our guest is Chewatel~ Edgy~ Offer~ from London")

    assert worth_listening_for(heard("Our guest is late"), known) == ()
    prompt = worth_listening_for(first, known)
    assert prompt == ("Chiwetel Ejiofor",)
    mended = with_names_from(heard("Chiwetel Ejiofor. Our guest is Chiwetel Ejiofor from Lyndon"), first, prompt)
    assert text_of(mended) == "Our guest is Chiwetel Ejiofor from London"
    assert [word.heard for word in mended[3:5]] == [" Chewatel Edgy Offer", ""]
    assert [word.start_ms for word in mended] == sorted(word.start_ms for word in mended)


@pytest.mark.parametrize(
    ("query", "names"),
    [
        ('said:"Pema Khandu" AND budget NOT Nvid*', [("Pema",), ("Pema", "Khandu"), ("Khandu",)]),
        ("sounds:DSUVIA OR Fauci NEAR/3 vaccine", [("DSUVIA",), ("Fauci",)]),
        ("interest rates", []),
    ],
)
def test_an_alerts_names_are_the_words_that_were_typed_with_capitals(query, names):
    assert names_in_query(query) == names
