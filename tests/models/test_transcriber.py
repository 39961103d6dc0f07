"""The model loop, without the pipeline around it."""

from dataclasses import replace

import numpy as np
import pytest

from app.media.pcm import RATE
from app.models.messages import Word
from app.speech import voice
from app.speech.hypotheses import Hypothesis, HypothesisDecoder
from app.speech.models import get_model
from app.speech.switching import Request
from app.speech.transcriber import Transcriber
from app.speech.whisper import halves
from app.speech.whisper.transcriber import in_best_language
from tests.support import media
from tests.support.servers import CACHE
from tests.support.voice import listen


def texts(transcriber, *names):
    windows = [voice.windows(listen(media.sound(name)))[0] for name in names]
    results = transcriber.hear([Request(window, "en", "sure") for window in windows])
    return ["".join(word.text for run in runs for word in run.words) for runs in results]


@pytest.fixture(scope="module")
def tiny(rounding):
    return replace(get_model("tiny", CACHE), greatest_weight=rounding)


@pytest.fixture(scope="module")
def transcriber(transcriber_of, base):
    return transcriber_of(base)


def test_a_batch_keeps_each_videos_words_and_language_to_itself(transcriber):
    recipe, german, orchard = texts(transcriber, "recipe", "german", "orchard")

    assert ["butter" in text for text in (recipe, german, orchard)] == [True, False, False]
    assert ["apples" in text for text in (recipe, german, orchard)] == [False, False, True]
    assert " und " in german


def test_a_short_window_is_said_once_at_the_first_try(onnx_whisper_of, base):
    whisper, windows = onnx_whisper_of(base), voice.windows(listen(media.sound("council")), 5)
    encoded = whisper.encode([one.samples for one in windows], [max(5, one.seconds + 1) for one in windows])

    hypotheses = HypothesisDecoder(whisper, 3, ()).decode(encoded, windows, ["en"] * len(windows), ())

    assert "".join(one.text for hypothesis in hypotheses for one in hypothesis.words).count("April") == 1


def test_encoded_steps_are_not_taken_for_a_spectrogram_whatever_their_number(ctranslate2_whisper):
    whisper = ctranslate2_whisper
    encoded = whisper.encode([media.sound("council")[: 7 * RATE]], [8])
    seconds_with_a_step_a_mel_band = whisper.engine.mel_bands * 4 / 50

    by_half = whisper.languages(halves(encoded, {0: seconds_with_a_step_a_mel_band}))

    assert [half["en"] > 0.8 for half in by_half] == [True, True]


@pytest.mark.parametrize("language", ["en", "th"])
def test_a_growl_that_reaches_the_model_gives_no_words(transcriber, language):
    requests = [Request(listen(media.growl(pitch)), language, "fixed") for pitch in (140, 220)]

    assert transcriber.hear(requests) == [[], []]


def test_a_script_that_takes_many_tokens_is_heard_to_the_end(transcriber):
    (window,) = voice.windows(listen(media.sound("russian")))

    (runs,) = transcriber.hear([Request(window, "ru", "fixed")])

    words = [word for run in runs for word in run.words]
    assert len(words) >= 20
    assert words[-1].end_ms / 1000 == pytest.approx(window.start / RATE + window.seconds, abs=1)


def test_speech_that_is_drowned_in_places_is_given_no_other_language(transcriber):
    speech = media.join("council", "science", "markets")
    swell = np.abs(np.sin(np.arange(len(speech)) / RATE / 2)) * 3 * speech.std()
    noisy = (speech + np.random.default_rng(0).normal(size=len(speech)) * swell).astype(np.float32)

    heard = transcriber.hear([Request(one, "en", "sure") for one in voice.windows(listen(noisy), 7)])

    assert {run.language for runs in heard for run in runs} == {"en"}


def hypothesis(language, score, text, left_out=False):
    words = [Word(text=f" {word}", start_ms=0, end_ms=300, confidence=0.5) for word in text.split()]
    return Hypothesis(
        language, words, score, ran_on=False, repeats=False, left_out=left_out, made_up=False, is_noise=False
    )


@pytest.mark.parametrize(
    ("favourite", "other", "alternatives", "language"),
    [
        (hypothesis("fr", -0.41, "bonsoir", left_out=True), hypothesis("en", -0.5, "good evening all"), ("en",), "fr"),
        (hypothesis("fr", -0.6, "bonsoir", left_out=True), hypothesis("en", -0.2, "good evening all"), (), "en"),
        (hypothesis("fr", -0.26, "Guten Abend!"), hypothesis("de", -0.2, "guten Abend."), (), "de"),
        (hypothesis("fr", -0.26, "bonsoir"), hypothesis("de", -0.2, "guten Abend"), (), "fr"),
        (hypothesis("fr", -1.2, "ouravez"), hypothesis("lv", -0.9, "uravēc"), (), "fr"),
        (hypothesis("fr", -1.2, "ouravez"), hypothesis("lv", -0.9, "uravēc"), ("lv",), "lv"),
        (hypothesis("ru", -1.15, "сканальдив"), hypothesis("fr", -1.34, "scandinave"), ("ru",), "fr"),
    ],
    ids=["translated", "clearly better", "same words", "barely better", "poor", "poor but known", "drowned"],
)
def test_a_french_video_changes_language_only_on_good_evidence(favourite, other, alternatives, language):
    request = Request(listen(media.silence(1)), "fr", "sure", alternatives)

    assert in_best_language(request, favourite, other).language == language


def test_speech_over_music_gets_longer_windows_than_clean_speech():
    speech = media.join("council", "science", "markets", "recipe", "lighthouse")[: 36 * RATE]

    clean, noisy = (voice.windows(listen(speech + media.music(36) * level)) for level in (0, 1))

    assert max(one.seconds for one in clean) <= voice.WINDOW_S < max(one.seconds for one in noisy)
    assert max(one.seconds for one in voice.windows(noisy[0], 6)) <= 6


def test_the_vocabulary_decides_how_a_word_is_spelt(tiny):
    assert "neighbor " in texts(Transcriber(tiny, 3, ()), "orchard")[0]
    assert "neighbour " in texts(Transcriber(tiny, 3, ["neighbour", "colour"]), "orchard")[0]


def test_a_model_in_a_folder_is_used_where_it_is_and_gets_the_full_input(tiny, tmp_path):
    (folder := tmp_path / "mine").symlink_to(tiny.folder)

    model = get_model(str(folder), tmp_path / "unused")

    assert (tiny.stands_short_input, model.stands_short_input) == (True, False)
    assert "midnight" in texts(Transcriber(model, 3, ()), "lighthouse")[0]
    assert not (tmp_path / "unused").exists()
