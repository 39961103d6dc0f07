import pytest

from app.models.subtitles import text_of
from app.text.transcripts.corrections import corrected
from tests.support.messages import words
from tests.unit.test_corrections import correction


@pytest.mark.parametrize(
    ("was", "typed", "now"),
    [
        ("Smith,", "Smyth", "Smyth,"),
        ("Rama Swami.", "Ramaswamy", "Ramaswamy."),
        ("smith?", "Smith", "Smith?"),
        ("“Smith,”", "Smyth", "“Smyth,”"),
        ("背|景。", "北京", "北京。"),
        ("Smith,", "Smyth.", "Smyth."),
        ("Smith,", "Smith", "Smith"),
        ("Jon Smith,", "John Smith", "John Smith"),
        ("Mr.", "Doctor", "Doctor"),
        ("U.S.", "UK", "UK"),
    ],
)
def test_a_word_that_is_typed_over_keeps_its_punctuation_unless_that_is_what_was_changed(was, typed, now):
    heard = words(f"Ask {was} too")

    assert text_of(corrected(heard, [correction(heard, 1, len(heard) - 2, typed)])) == f"Ask {now} too"
