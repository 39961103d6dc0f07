"""The model loop, without the pipeline around it."""

import numpy as np
import pytest

from app.models.messages import Word
from app.speech import voice
from app.speech.drafts import Draft, Drafter
from app.speech.models import get_model
from app.speech.pcm import RATE
from app.speech.switching import Request
from app.speech.transcriber import WINDOW_S, Transcriber, in_best_language
from app.speech.whisper import Whisper
from tests.support import media
from tests.support.servers import CACHE


def heard(model, *names, vocabulary=()):
    windows = [voice.windows(voice.listen(media.sound(name)), WINDOW_S)[0] for name in names]
    results = Transcriber(model, 3, vocabulary).hear([Request(window, "en", "sure") for window in windows])
    return ["".join(word.text for run in runs for word in run.words) for runs in results]


@pytest.fixture(scope="module")
def tiny():
    return get_model("tiny", CACHE)


@pytest.fixture(scope="module")
def base():
    return get_model("base", CACHE)


def test_a_batch_keeps_each_videos_words_and_language_to_itself(base):
    recipe, german, orchard = heard(base, "recipe", "german", "orchard")

    assert ["butter" in text for text in (recipe, german, orchard)] == [True, False, False]
    assert ["apples" in text for text in (recipe, german, orchard)] == [False, False, True]
    assert " und " in german


def test_a_short_window_is_said_once_at_the_first_try(base):
    whisper, windows = Whisper(base), voice.windows(voice.listen(media.sound("council")), 5)
    encoded = whisper.encode([one.samples for one in windows], [max(5, one.seconds + 1) for one in windows])

    drafts = Drafter(whisper, 3, ()).draft(encoded, windows, ["en"] * len(windows))

    assert "".join(one.text for draft in drafts for one in draft.words).count("April") == 1


def test_encoded_steps_are_not_taken_for_a_spectrogram_whatever_their_number(base):
    whisper = Whisper(base)
    encoded = whisper.encode([media.sound("council")[: 7 * RATE]], [8])
    seconds_with_a_step_a_mel_band = whisper.engine.n_mels * 4 / 50

    halves = whisper.languages(whisper.halves(encoded, {0: seconds_with_a_step_a_mel_band}))

    assert [half["en"] > 0.8 for half in halves] == [True, True]


def test_a_script_that_takes_many_tokens_is_heard_to_the_end(base):
    (window,) = voice.windows(voice.listen(media.sound("russian")), WINDOW_S)

    (runs,) = Transcriber(base, 3, ()).hear([Request(window, "ru", "fixed")])

    words = [word for run in runs for word in run.words]
    assert len(words) >= 20
    assert words[-1].end_ms / 1000 == pytest.approx(window.start / RATE + window.seconds, abs=1)


def test_speech_that_is_drowned_in_places_is_given_no_other_language(base):
    speech = media.join("council", "science", "markets")
    swell = np.abs(np.sin(np.arange(len(speech)) / RATE / 2)) * 3 * speech.std()
    noisy = (speech + np.random.default_rng(0).normal(size=len(speech)) * swell).astype(np.float32)

    heard = Transcriber(base, 3, ()).hear([Request(one, "en", "sure") for one in voice.windows(voice.listen(noisy), 7)])

    assert {run.language for runs in heard for run in runs} == {"en"}


@pytest.mark.parametrize(("rival_score", "language"), [(-0.89, "fr"), (-0.5, "ar")])
def test_speech_that_was_left_out_goes_to_another_language_only_if_that_fits_about_as_well(rival_score, language):
    words = [Word(text=" word", start_ms=0, end_ms=300, confidence=0.5)]
    sound = dict.fromkeys(("ran_on", "repeats", "made_up", "is_noise"), False)

    drafts = Draft("fr", words, -0.47, left_out=True, **sound), Draft("ar", words, rival_score, left_out=False, **sound)

    assert in_best_language(*drafts).language == language


def test_the_vocabulary_decides_how_a_word_is_spelt(tiny):
    assert "neighbor " in heard(tiny, "orchard")[0]
    assert "neighbour " in heard(tiny, "orchard", vocabulary=["neighbour", "colour"])[0]


def test_a_model_in_a_folder_is_used_where_it_is_and_gets_the_full_input(tiny, tmp_path):
    (folder := tmp_path / "mine").symlink_to(tiny.folder)

    model = get_model(str(folder), tmp_path / "unused")

    assert (tiny.stands_short_input, model.stands_short_input) == (True, False)
    assert "midnight" in heard(model, "lighthouse")[0]
    assert not (tmp_path / "unused").exists()
