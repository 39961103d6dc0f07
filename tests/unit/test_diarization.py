"""From turns to speakers, with made-up embeddings."""

import numpy as np
import pytest

from app.models.messages import Word
from app.speech.speakers.diarization import speakers_of
from app.speech.speakers.embedder import WIDTH, unit
from app.speech.speakers.turns import WINDOW_OVERLAP, Turn


def word_at(time_ms):
    return Word(text=" word", start_ms=time_ms - 100, end_ms=time_ms + 100, confidence=1)


def turns_of(voices):
    """Two seconds for each, where a voice is an embedding or the number of an axis."""
    embeddings = [np.eye(1, WIDTH, voice, np.float32)[0] if isinstance(voice, int) else voice for voice in voices]
    return [
        Turn(at * 2000, at * 2000 + 2000, one, at, 1)
        for at, one in enumerate(embeddings)
        for _ in range(WINDOW_OVERLAP)
    ]


def blend(*shares):
    return unit(np.pad(np.float32(shares), (0, WIDTH - len(shares))))


def speaker_of_each(voices):
    return speakers_of([word_at(at * 2000 + 1000) for at in range(len(voices))], turns_of(voices))


def test_a_word_far_from_any_speech_is_unknown():
    assert speakers_of([word_at(1000), word_at(8500), word_at(9500)], turns_of([0] * 4)) == [0, 0, None]


def test_a_voice_that_is_heard_too_briefly_is_unknown():
    assert speaker_of_each([0, 0, 0, 1, 0]) == [0, 0, 0, None, 0]


def test_a_turn_as_like_one_speaker_as_another_is_unknown():
    first, second, between = blend(1, 0.2), blend(0.2, 1), blend(1, 1)
    turns = [*turns_of([first] * 5 + [second] * 5), Turn(22000, 22600, between, 11, 1)]

    assert speakers_of([word_at(1000), word_at(15000), word_at(22300)], turns) == [0, 1, None]


@pytest.mark.parametrize(("likeness", "speaker"), [(0.77, 0), (0.5, 1)])
def test_a_few_odd_seconds_are_a_second_speaker_only_if_they_are_unlike_the_first(likeness, speaker):
    odd = blend(likeness, np.sqrt(1 - likeness**2))

    assert speaker_of_each([0] * 40 + [odd] * 2) == [0] * 40 + [speaker] * 2


@pytest.mark.parametrize(
    ("order", "told_apart", "count"),
    [([0] * 22 + [1] * 23, False, 1), ([0] * 22 + [1] * 23, True, 2), ([0, 1] * 22, False, 2)],
    ids=["no sign", "the segmentation hears a change", "they take turns"],
)
def test_similar_voices_are_two_speakers_only_with_a_sign_of_two_people(order, told_apart, count):
    voices = blend(1), blend(0.87, np.sqrt(1 - 0.87**2))
    turns = [
        Turn(at * 2000, at * 2000 + 2000, voices[voice], at // 5, voice if told_apart else 0)
        for at, voice in enumerate(order)
        for _ in range(WINDOW_OVERLAP)
    ]

    assert speakers_of([word_at(at * 2000 + 1000) for at in range(len(order))], turns) == [one % count for one in order]
