"""Parakeet hears what it can, and Whisper the rest."""

from dataclasses import replace

import numpy as np
import pytest
from app.speech.first_pass import FirstPass

from app.errors import UserError
from app.media.pcm import RATE
from app.settings import load_settings
from app.speech import voice
from app.speech.models import choose_device, get_model
from app.speech.switching import Request
from app.speech.transcriber import Transcriber
from tests.support import media
from tests.support.servers import CACHE


@pytest.fixture(scope="module")
def model():
    return get_model("parakeet", CACHE)


@pytest.fixture(scope="module")
def first_pass(model):
    return FirstPass(model, model.language_model, ())


@pytest.fixture(scope="module")
def transcriber(model):
    return Transcriber(model, 3, ())


def request(sound, language="en", certainty="sure", **more):
    return Request(voice.listen(media.join(sound)), language, certainty, **more)


def text(runs):
    return "".join(word.text for run in runs for word in run.words)


def test_words_are_timed_on_the_videos_timeline_within_half_a_second_of_whispers(model, first_pass):
    asked = Request(voice.listen(media.sound("lighthouse"), 60 * RATE), "en", "sure")

    (ours,) = first_pass.hear(asked)
    ((whispers,),) = Transcriber(model.fallback, 3, ()).hear([asked])

    assert "lighthouse keeper counted seven ships" in text([ours])
    assert [one.start_ms for one in ours.words] == pytest.approx([one.start_ms for one in whispers.words], abs=500)
    assert all(0 < word.confidence <= 1 and word.start_ms < word.end_ms for word in ours.words)


def test_whisper_small_is_not_loaded_for_clear_speech_in_parakeets_languages(model, tmp_path):
    without_whisper = replace(model, fallback=replace(model.fallback, folder=tmp_path))

    requests = [request("recipe"), request("german", "de", "fixed")]

    english, german = Transcriber(without_whisper, 3, ()).hear(requests)

    assert "butter" in text(english)
    assert " und " in text(german)


def test_a_window_in_another_language_than_was_expected_is_named_rightly(transcriber):
    heard = transcriber.hear([request("german"), request("recipe"), request("russian", "ja")])

    assert [{run.language for run in runs} for runs in heard] == [{"de"}, {"en"}, {"ru"}]
    assert "butter" in text(heard[1])


def test_a_change_of_language_within_a_window_is_found(transcriber):
    (runs,) = transcriber.hear([request(media.join("orchard", media.sound("german")[: 5 * RATE]))])

    assert list(dict.fromkeys(run.language for run in runs)) == ["en", "de"]


def test_a_prompt_or_a_language_that_parakeet_lacks_is_left_to_whisper(first_pass):
    assert first_pass.hear(request("recipe", "en", "fixed"))
    assert first_pass.hear(request("recipe", "en", "fixed", names=("Nvidia",))) is None
    assert first_pass.hear(request("recipe", "ja", "fixed")) is None


def test_a_doubted_word_that_is_like_one_of_the_vocabulary_is_left_to_whisper(model):
    expecting = FirstPass(model, model.language_model, ["Volodymyr Zelenskyy"])

    assert expecting.hear(request("recipe"))
    assert expecting.hear(request("guest")) is None


def test_parakeet_gives_no_words_for_sound_without_speech_however_short(first_pass):
    sounds = (media.growl(140), media.music(5), media.silence(3), np.zeros(1, np.float32))

    assert [first_pass.hear(request(sound, certainty="fixed")) for sound in sounds] == [None] * 4


def test_parakeet_is_refused_on_a_gpu():
    with pytest.raises(UserError, match="only on a CPU"):
        choose_device(load_settings(transcribe={"model": "parakeet", "device": "cuda"}).transcribe)
