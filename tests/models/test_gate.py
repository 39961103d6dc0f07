import pytest

from app.media.pcm import RATE
from app.speech.gate import SURE, Gate, Guess
from app.speech.models import get_model
from app.speech.speakers.models import get_segmentation
from tests.support import media
from tests.support.servers import CACHE


@pytest.fixture(scope="module")
def gate():
    return Gate(get_model("tiny", CACHE), get_model("base", CACHE), get_segmentation(CACHE))


def leaning_to(language):
    return Guess(language, 0.7, {language: 0.7})


def test_the_quick_guess_tips_an_unsure_careful_one_but_does_not_make_it_sure(gate):
    mumble = media.sound("german")[: 2 * RATE]

    guesses = [gate.guess(mumble, leaning_to(language)) for language in ("de", "en")]

    assert [guess.language for guess in guesses] == ["de", "en"]
    assert max(guess.confidence for guess in guesses) < SURE


def test_the_quick_guess_cannot_overrule_a_sure_careful_one(gate):
    assert gate.guess(media.sound("council"), leaning_to("de")).language == "en"


def test_an_accent_is_not_taken_for_latin(gate):
    assert gate.guess(media.sound("german"), leaning_to("de")).chances["la"] < 0.02
