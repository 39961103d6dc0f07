"""Telling voices apart. Markets and lighthouse are one voice; council, orchard and guest a second; science and recipe a third."""

import asyncio
import shutil
import tracemalloc
from collections import Counter
from functools import partial

import numpy as np
import pytest

from app.errors import UserError
from app.media import pcm
from app.media.pcm import RATE
from app.runtime.native import Meter, NativePool
from app.speech.speakers.diarization import speakers_of
from app.speech.speakers.models import get_speaker_models
from app.speech.speakers.turns import TurnFinder
from tests.support import media
from tests.support.servers import CACHE
from tests.unit.test_diarization import turns_of, word_at

CONVERSATION = ("science", "markets", "council", "lighthouse", "recipe", "orchard")


@pytest.fixture(scope="module")
def models():
    return get_speaker_models(CACHE)


@pytest.fixture(scope="module")
def finder(models):
    return TurnFinder(models)


def speakers_by_clip(names, turns):
    """With a word every 300 ms, each clip's speaker if nine in ten of its words have it, and otherwise the counts."""
    edges = np.cumsum([0, *(len(media.sound(name)) * 1000 // RATE for name in names)]).tolist()
    times = [range(edges[at] + 700, edges[at + 1] - 900, 300) for at in range(len(names))]
    speakers = iter(speakers_of([word_at(time) for clip in times for time in clip], turns))
    counts = [Counter(next(speakers) for _ in clip) for clip in times]
    return [max(count, key=count.get) if max(count.values()) >= 0.9 * count.total() else count for count in counts]


@pytest.mark.parametrize(("level", "music"), [(1, 0), (0.02, 0), (1, 0.3)], ids=["clean", "quiet", "over music"])
def test_voices_are_numbered_as_they_appear_and_known_when_they_return(finder, level, music):
    speech = media.join(*CONVERSATION)
    audio = pcm.to_bytes(speech * level + media.music(60)[: len(speech)] * music)

    assert speakers_by_clip(CONVERSATION, finder.find(audio)) == [0, 1, 2, 1, 0, 2]


def test_stretches_heard_apart_in_a_child_process_and_in_any_order_share_their_speakers(models):
    audio, cut = pcm.to_bytes(media.join(*CONVERSATION)), 31 * RATE

    async def find():
        async with NativePool(partial(TurnFinder, models), 1, 120).started() as pool:
            late = await pool.call(Meter(), TurnFinder.find, audio[2 * cut :], cut)
            return late + await pool.call(Meter(), TurnFinder.find, audio[: 2 * cut], 0)

    assert speakers_by_clip(CONVERSATION, asyncio.run(find())) == [0, 1, 2, 1, 0, 2]


@pytest.mark.parametrize("names", [("recipe",), ("russian",), ("council", "orchard", "guest")], ids="+".join)
def test_one_voice_is_one_speaker(finder, names):
    assert speakers_by_clip(names, finder.find(pcm.to_bytes(media.join(*names)))) == [0] * len(names)


def test_two_people_in_short_turns_on_a_poor_telephone_line_are_two_speakers(finder):
    turns = [media.sound(name)[2 * at * RATE :][: 2 * RATE] for at in range(7) for name in ("markets", "council")]
    overdriven = np.clip(media.join(*(part for turn in turns for part in (turn, media.silence(0.3)))), -0.05, 0.05)
    hertz = np.fft.rfftfreq(len(overdriven), 1 / RATE)
    call = np.fft.irfft(np.fft.rfft(overdriven) * ((hertz > 300) & (hertz < 3400)))
    times = [2300 * turn + within for turn in range(len(turns)) for within in range(300, 1800, 300)]

    speakers = speakers_of([word_at(time) for time in times], finder.find(pcm.to_bytes(call)))

    assert set(speakers) - {None} == {0, 1}
    assert np.mean([speaker == time // 2300 % 2 for speaker, time in zip(speakers, times, strict=True)]) >= 0.9


@pytest.mark.parametrize("samples", [0, 1, 500, RATE])
def test_the_shortest_audio_has_one_speaker(finder, samples):
    turns = finder.find(pcm.to_bytes(media.sound("council")[RATE : RATE + samples]))

    assert speakers_of([word_at(200), word_at(600)], turns) == [0, 0]
    assert speakers_of([], turns) == []


def test_many_words_where_no_voice_is_found_are_unknown(finder):
    turns = finder.find(pcm.to_bytes(media.silence(25)))

    assert turns == []
    assert speakers_of([word_at(500 * at) for at in range(1, 50)], turns) == [None] * 49


def test_twelve_hours_keep_their_speakers_in_little_memory():
    voices = [at // 10 % 3 + at // 1800 for at in range(12 * 1800)]  # Each hour, one of three gives way to another.
    turns, words = turns_of(voices), [word_at(at * 2000 + 1000) for at in range(0, len(voices), 10)]

    tracemalloc.start()
    speakers = speakers_of(words, turns)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()

    assert speakers == voices[::10]
    assert peak < 20e6


def test_a_folder_of_models_needs_no_cache(models, tmp_path):
    for path in models:
        shutil.copy(path, tmp_path)

    assert [path.parent for path in get_speaker_models(tmp_path / "cache", tmp_path)] == [tmp_path, tmp_path]
    assert not (tmp_path / "cache").exists()


def test_a_folder_with_a_missing_or_altered_model_is_refused(models, tmp_path):
    shutil.copy(models.segmentation, tmp_path)
    with pytest.raises(UserError, match=r"There is no .*pretrained\.pt"):
        get_speaker_models(CACHE, tmp_path)

    (tmp_path / "pretrained.pt").write_bytes(models.embedder.read_bytes()[:-1])
    with pytest.raises(UserError, match="is damaged"):
        get_speaker_models(CACHE, tmp_path)
