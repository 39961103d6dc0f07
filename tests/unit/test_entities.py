import pytest

from app.models.messages import TrackSpan
from app.search.query.question import is_a_question
from app.text.entities import key_of, unified
from app.text.transcripts.key_phrases import key_phrases
from tests.support import messages


def joined(*texts, kind="person"):
    return [span.text for span in unified([TrackSpan(start_ms=0, end_ms=0, text=text, kind=kind) for text in texts])]


@pytest.mark.parametrize(
    "names", [("the U.S.", "US"), ("Acme Inc.", "ACME", "Acme's"), ("Wal-Mart", "Walmart"), ("Zürich", "Zurich")]
)
def test_ways_to_write_one_name_have_one_key(names):
    assert len(set(map(key_of, names))) == 1


def test_a_surname_a_first_name_and_another_spelling_stand_for_the_full_name():
    assert set(joined("Jeff", "Jeff Schnitzer", "Jeff Schnitzer", "Schnitzer", "Jeff Schnitzler")) == {"Jeff Schnitzer"}


def test_a_shared_surname_is_whoever_was_named_last_and_a_shared_first_name_is_nobodys():
    assert joined("Bill Clinton", "Clinton", "Hillary Clinton", "Clinton")[1::2] == ["Bill Clinton", "Hillary Clinton"]
    assert joined("Mark Smith", "Mark Jones", "Mark")[2] == "Mark"


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        (["Mark Smith", "Mary Smith"], "person"),
        (["Austria", "Australia"], "place"),
        (["North America", "South America", "America"], "place"),
        (["Iran", "Iraq"], "place"),
    ],
)
def test_different_names_stay_apart(names, kind):
    assert joined(*names, kind=kind) == names


def test_key_phrases_say_what_it_is_about_and_not_how_it_is_said():
    text = "Please hold. Basically the next question is on gross margin in New Zealand, basically. " * 3

    assert set(key_phrases(messages.words(text), "en")) == {"gross margin", "New Zealand"}


@pytest.mark.parametrize(
    ("text", "is_one"),
    [("what did they say about tariffs", True), ("Were the tolls raised?", True), ("tag:x who's in charge here", True), ("関税はどうですか？", True),
     ("supply chain", False), ('"what a day it was"', False), ("WHO", False), ("why?", False), ("? ? ?", False)],
)  # fmt: skip
def test_a_question_is_told_from_words_to_find(text, is_one):
    assert is_a_question(text) == is_one
