"""Several voices make one transcript, and whatever reads a transcript stands times that step back."""

from datetime import UTC

import numpy as np
import pytest

from app.media.voices import Meter, levelled
from app.models import clock
from app.models.messages import Correction, Word
from app.models.subtitles import MOST_DISORDER_MS, cues_of, one_at_a_time, text_of
from app.search.answers.citations import citation_of
from app.search.answers.transcript import cues_within
from app.search.index.document import Document
from app.search.index.speech import pack
from app.speech.speakers.bleed import only_bleed
from app.speech.speakers.crosstalk import merged
from app.text.transcripts.corrections import corrected, located
from tests.support import media
from tests.support.recordings import SECONDS, bleed, placed

FIRST, SECOND = "The keeper counted seven ships before midnight.", "Our neighbor grows the best apples."


def said(text, at_s, db=0, confidence=0.9):
    """A word every 0.4 s, each with how loud it is."""
    starts = [round(at_s * 1000) + 400 * number for number in range(len(text.split()))]
    return [
        (Word(text=f" {word}", start_ms=start, end_ms=start + 290, confidence=confidence), db)
        for word, start in zip(text.split(), starts, strict=True)
    ]


def merge(*voices):
    envelopes = np.zeros((len(voices), 2000), np.float32)
    for envelope, voice in zip(envelopes, voices, strict=True):
        for word, db in voice:
            envelope[word.start_ms // 100 : word.end_ms // 100 + 1] = 10 ** (db / 10)
    numbered = [[word.model_copy(update={"voice": n}) for word, _ in voice] for n, voice in enumerate(voices, 1)]
    return merged(numbered, envelopes)


AT_ONCE = merge(said(FIRST, 1) + said("Then he slept.", 6), said(SECOND, 1.5))
DOCUMENT = Document.model_construct(id="a", title="Talk", language="en", **pack(AT_ONCE, "en"))


def envelope_of(samples):
    meter = Meter()
    meter.add(0, samples[:, np.newaxis])
    return levelled(meter.envelopes()[0])


def test_a_microphone_is_muted_while_it_holds_only_somebody_else():
    own, other = placed("lighthouse", 0.5), placed("recipe", 7)

    muted = only_bleed(envelope_of(own + bleed(other, -15)), [envelope_of(other + bleed(own, -15))])

    assert not muted[envelope_of(own) > 0.001].any()
    assert muted[envelope_of(other) > 0.01].mean() > 0.9


@pytest.mark.parametrize("other", [placed("orchard", 0.5), media.music(SECONDS), placed("lighthouse", 0.5)])
def test_nobody_is_muted_for_speech_or_music_that_does_not_bleed_or_for_their_own_copy(other):
    own = envelope_of(placed("lighthouse", 0.5))

    assert not only_bleed(own, [envelope_of(other)])[own > 0.001].any()


def test_sentences_that_are_said_at_once_each_stay_whole():
    assert text_of(AT_ONCE) == f"{FIRST} {SECOND} Then he slept."


def test_what_bleeds_is_said_once_by_whoever_is_louder():
    one = said(FIRST, 1) + said("Our labour grows the best apple", 3.9, -18)
    other = said("A keeper counted eleven ships before midnight", 1.1, -18) + said(SECOND, 3.9)

    words = merge(one, other)

    assert text_of(words) == f"{FIRST} {SECOND}"
    assert [word.voice for word in words] == [1] * 7 + [2] * 6


def test_a_phrase_that_two_tracks_have_as_loud_is_not_shared_out():
    wavering = [(word, 3 * (-1) ** number) for number, (word, _) in enumerate(said(FIRST, 1.1))]

    words = merge(said(FIRST, 1), wavering + said(SECOND, 5))

    assert text_of(words) == f"{FIRST} {SECOND}"
    assert {word.voice for word in words[:7]} == {1}


@pytest.mark.parametrize(("db", "expected"), [(0, "Yes. Yes."), (-20, "Yes.")])
def test_one_word_is_bleed_only_if_it_is_faint(db, expected):
    assert text_of(merge(said("Yes.", 1), said("Yes.", 1, db))) == expected


@pytest.mark.parametrize(("confidence", "expected"), [(0.9, f"{FIRST} {SECOND}"), (0.2, FIRST)])
def test_somebody_faint_is_kept_unless_the_model_was_guessing(confidence, expected):
    assert text_of(merge(said(FIRST, 1), said(SECOND, 1, -15, confidence))) == expected


def test_times_step_back_only_so_far_though_nobody_ends_a_sentence():
    words = merge(said("on " * 400, 1), said("and " * 400, 1.2))

    starts = np.array([word.start_ms for word in words])
    assert len(words) == 800
    assert 0 < (np.maximum.accumulate(starts) - starts).max() < MOST_DISORDER_MS


def test_subtitles_are_in_order_and_a_clip_shows_both_lines_while_both_speak():
    cues = cues_of(AT_ONCE)

    assert [(cue.start_ms, cue.text) for cue in cues] == [(1000, FIRST), (1500, SECOND), (6000, "Then he slept.")]
    assert [cue.text for cue in one_at_a_time(cues)] == [FIRST, f"{FIRST}\n{SECOND}", SECOND, "Then he slept."]


def test_a_clip_has_the_words_of_both_that_fall_within_it():
    cues = cues_within(DOCUMENT, 1800, 2950)

    assert [cue.text for cue in cues] == ["counted seven ships", "neighbor grows the"]


@pytest.mark.parametrize(
    ("start_ms", "end_ms", "quote"), [(1800, 2490, FIRST), (1900, 2590, SECOND), (1000, 4000, f"{FIRST} {SECOND}")]
)
def test_a_citation_quotes_the_person_whose_words_have_those_times(start_ms, end_ms, quote):
    assert citation_of(DOCUMENT, start_ms, end_ms, "http://host", UTC).quote == quote


@pytest.mark.parametrize("says_what_it_replaces", [True, False])
@pytest.mark.parametrize("at", range(len(AT_ONCE)))
def test_a_correction_replaces_only_its_own_word(at, says_what_it_replaces):
    word = AT_ONCE[at]
    was = word.text.strip() if says_what_it_replaces else ""
    times = {"start_ms": word.start_ms, "end_ms": word.end_ms}
    asked = Correction(**times, id="c", text="mended", was=was, before="", after="", at=clock.now())

    words = corrected(AT_ONCE, [located(AT_ONCE, asked)])

    assert words[:at] + words[at + 1 :] == AT_ONCE[:at] + AT_ONCE[at + 1 :]
    assert (words[at].text, words[at].voice) == (" mended." if word.text.endswith(".") else " mended", word.voice)
