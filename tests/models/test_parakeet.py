"""Parakeet hears what it can, and a Whisper the rest."""

import numpy as np
import pytest

from app.errors import TransientError, UserError
from app.media.pcm import RATE
from app.models.subtitles import text_of
from app.settings import load_settings
from app.speech.models import NOT_DOWNLOADED, PARAKEET, choose_device, get_model, transcription_model
from app.speech.switching import Request, words_in
from app.speech.transcriber import Transcriber
from tests.support import media
from tests.support.servers import CACHE
from tests.support.voice import cache_with, listen


@pytest.fixture(scope="module")
def transcriber(transcriber_of):
    return transcriber_of(get_model("parakeet", CACHE))


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    """With no Whisper to fall back on."""
    return Transcriber(get_model("parakeet", cache_with(tmp_path_factory.mktemp("cache"), "parakeet", "base")), 3, ())


def request(sound, language="en", certainty="sure", **more):
    return Request(listen(media.join(sound)), language, certainty, **more)


def text(runs):
    return text_of(words_in(runs))


def test_it_is_the_default_on_a_cpu_and_is_refused_on_a_gpu():
    assert transcription_model(load_settings(transcribe={"device": "cpu"}).transcribe) == "parakeet"
    with pytest.raises(UserError, match="only on a CPU"):
        choose_device(load_settings(transcribe={"model": "parakeet", "device": "cuda"}).transcribe)


def test_words_are_timed_on_the_videos_timeline_within_half_a_second_of_whispers(transcriber, transcriber_of, base):
    asked = Request(listen(media.sound("science")[: 17 * RATE // 4], 60 * RATE), "en", "sure")

    ((ours,),), ((whispers,),) = transcriber.hear([asked]), transcriber_of(base).hear([asked])

    assert "has found water in the clouds of a distant planet" in text([ours])
    assert ours.model == PARAKEET
    assert [one.start_ms for one in ours.words] == pytest.approx([one.start_ms for one in whispers.words], abs=500)
    assert all(0 < word.confidence <= 1 and word.start_ms < word.end_ms for word in ours.words)


@pytest.mark.parametrize("seconds", [2.2, 2.4])
def test_speech_that_breaks_off_is_not_finished_for_the_speaker(first_run, seconds):
    (runs,) = first_run.hear([Request(listen(media.sound("science")[: round(seconds * RATE)]), "en", "fixed")])

    heard = text(runs).lower().strip(".").split()
    assert heard[:6] == ["a", "new", "telescope", "has", "found", "water"]
    assert set(heard[6:]) <= {"in", "the", "a"}


def test_a_snatch_of_speech_that_it_is_deaf_to_is_not_written_as_yeah(transcriber):
    snatches = (media.sound("science")[start * RATE // 10 :][: RATE * 6 // 10] for start in (6, 12, 15, 18, 24))

    heard = transcriber.hear([Request(listen(snatch), "en", "fixed") for snatch in snatches])

    assert "yeah" not in " ".join(map(text, heard)).lower()


def test_clear_speech_in_parakeets_languages_needs_no_other_model(first_run):
    english, german = first_run.hear([request("recipe"), request("weather", "de", "fixed")])

    assert "butter" in text(english)
    assert " und " in text(german)


@pytest.mark.parametrize(("language", "certainty"), [("en", "fixed"), ("nn", "unsure")])
def test_sound_without_speech_gives_no_words_and_needs_no_other_model(first_run, language, certainty):
    sounds = (media.growl(140), media.music(5), media.silence(3), np.zeros(1, np.float32))

    assert first_run.hear([request(sound, language, certainty) for sound in sounds]) == [[]] * 4


@pytest.mark.parametrize(("language", "model"), [("ja", "small"), ("hi", "large-v3-turbo"), ("sr", "large-v3-turbo")])
def test_a_language_that_parakeet_lacks_asks_for_the_whisper_that_is_fit_for_it(first_run, language, model):
    with pytest.raises(TransientError) as missing:
        first_run.hear([request("recipe", language, "fixed")])

    assert (missing.value.cause, missing.value.detail) == (NOT_DOWNLOADED, f"openai/whisper-{model}")


def test_a_window_in_another_language_than_was_expected_is_named_rightly(transcriber):
    heard = transcriber.hear([request("german"), request("recipe"), request("russian", "ja")])

    assert [{run.language for run in runs} for runs in heard] == [{"de"}, {"en"}, {"ru"}]
    assert "butter" in text(heard[1])


def test_a_change_of_language_within_a_window_is_found(transcriber):
    (runs,) = transcriber.hear([request(media.join("orchard", media.sound("german")[: 5 * RATE]))])

    assert list(dict.fromkeys(run.language for run in runs)) == ["en", "de"]


def test_a_known_name_is_spelt_so_in_the_first_pass_and_one_that_is_not_said_is_not_written(first_run):
    said, unsaid = (("Zelenskyy",),), (("Kandinsky",), ("Zielinska",), ("Valdemar",), ("Midnight",))

    plain, named, other = first_run.hear([request("guest", names=names) for names in ((), said, unsaid)])

    assert "Zelenskyy" not in text(plain)
    assert [word.text for word in words_in(named) if word.heard] == [" Zelenskyy"]
    assert text(other) == text(plain)
