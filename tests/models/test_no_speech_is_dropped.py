"""Speech may be misheard, but it is never left out unmarked. Music and noise get no words."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from app.media.pcm import RATE
from app.models.subtitles import text_of
from app.speech import voice
from app.speech.alike import with_one_of_each
from app.speech.graph import FULL_WEIGHT, SAFE_WEIGHT
from app.speech.models import get_model
from app.speech.switching import Request, Run, second_hearings, words_in
from tests.support import media, messages
from tests.support.servers import CACHE
from tests.support.voice import DEGRADATIONS, dropped_unmarked, listen, unintelligible

MODELS = {
    "parakeet": ("parakeet", 0),
    "base without VNNI": ("base", SAFE_WEIGHT),
    "base with VNNI": ("base", FULL_WEIGHT),
}


@pytest.fixture(scope="module", params=MODELS)
def transcribe(request, transcriber_of):
    name, rounding = MODELS[request.param]
    transcriber = transcriber_of(replace(get_model(name, CACHE), greatest_weight=rounding))

    def words_and_untranscribed(samples):
        windows = voice.windows(listen(samples))
        heard = list(map(words_in, transcriber.hear([Request(window, "en", "sure") for window in windows])))
        gaps = [gap for pair in zip(windows, heard, strict=True) for gap in voice.untranscribed(*pair)]
        return [word for words in heard for word in words], gaps

    return words_and_untranscribed


@pytest.fixture(scope="module")
def said(transcribe):
    return transcribe(media.sound("council"))[0]


@pytest.fixture(scope="module")
def degraded(transcribe):
    """The sound, its words and what is untranscribed, for the name of a degradation."""

    @cache
    def run(degradation):
        sound = DEGRADATIONS[degradation](media.sound("council"))
        return sound, *transcribe(sound)

    return run


def test_a_low_voice_on_a_telephone_is_transcribed_though_the_detector_is_never_sure_of_it(degraded):
    call, words, untranscribed = degraded("lower, by telephone")

    assert not listen(call).has_sure_speech
    assert all(phrase in text_of(words) for phrase in ("old stone bridge", "six weeks", "interest rates"))
    assert untranscribed == []


@pytest.mark.parametrize("degradation", DEGRADATIONS)
def test_hard_sound_has_words_or_is_listed(said, degraded, degradation):
    hard, words, untranscribed = degraded(degradation)

    assert len(dropped_unmarked(said, [], [])) == len(said) > 30
    assert dropped_unmarked(said, words, untranscribed, len(hard) / len(media.sound("council"))) == []


@pytest.mark.parametrize("pause_s", [0, 0.6, 1.5])
def test_a_short_last_phrase_in_another_voice_is_not_skipped(transcribe, pause_s):
    last = media.sound("orchard")[: int(2.7 * RATE)]

    words, _ = transcribe(media.join("recipe", media.silence(pause_s), last))

    assert [text_of(words).lower().count(word) for word in ("butter", "apples")] == [1, 1]


def test_speech_that_gives_no_words_is_listed(transcribe):
    words, (stretch,) = transcribe(media.join(media.silence(4), unintelligible("orchard")))

    assert words == []
    assert (stretch.start_s, stretch.end_s) == pytest.approx((4.5, 8.7), abs=0.7)


def test_music_and_noise_get_no_words(transcribe):
    hiss = np.random.default_rng(0).normal(0, 0.1, 5 * RATE).astype(np.float32)

    heard = [transcribe(sound)[0] for sound in (media.music(12, 1), media.music(12, 2), hiss, media.growl(180))]

    assert heard == [[]] * 4


def test_loud_sound_between_two_sentences_is_heard_whatever_the_detectors_make_of_it():
    whistle = np.sin(np.arange(5 * RATE, dtype=np.float32) * 0.4) * 0.2

    loud, quiet = (media.join("recipe", between, "orchard") for between in (whistle, media.silence(5)))

    left_out_s = [len(one) / RATE - sum(w.seconds for w in voice.windows(listen(one))) for one in (loud, quiet)]
    assert left_out_s[0] < 1 and left_out_s[1] > 4


def test_a_gap_is_the_speech_between_words_with_none_of_theirs():
    window = listen(media.sound("council"))
    spans_ms = [(500, 3000), (8000, round(window.seconds * 1000))]
    words = [messages.words("a")[0].model_copy(update={"start_ms": a, "end_ms": b}) for a, b in spans_ms]

    (gap,) = voice.untranscribed(window, words)

    assert (gap.start_s, gap.end_s) == pytest.approx((3, 8), abs=0.6)
    assert gap.start_s >= 2.98 and gap.end_s <= 8.02


@pytest.mark.parametrize(("own", "other"), [("hi", "ur"), ("ur", "hi"), ("sr", "hr"), ("ms", "id"), ("no", "sv")])
def test_a_recording_keeps_to_one_of_two_languages_that_sound_alike(own, other):
    asked = [Request(listen(media.silence(1)), "en", "sure")] * 3
    heard = [
        [Run(language, messages.words("word " * count), "-")] for language, count in (("en", 9), (own, 5), (other, 2))
    ]

    again = second_hearings(asked, heard)

    assert list(again) == [2]
    assert with_one_of_each({"en": 0.125, own: 0.125, other: 0.75}, again[2].languages) == {"en": 0.125, own: 0.875}
