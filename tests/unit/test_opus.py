import tracemalloc

import av
import numpy as np
import pytest

from app.media import pcm
from app.media.opus import MAX_BYTES_PER_MINUTE, decode_opus, encode_opus
from app.media.pcm import BYTES_PER_S, RATE
from tests.support import media

SPEECH = media.sound("markets")


@pytest.fixture
def encoded(tmp_path):
    def encode(samples):
        (tmp_path / "in").write_bytes(pcm.to_bytes(samples))
        encode_opus(tmp_path / "in", tmp_path / "opus")
        return tmp_path / "opus"

    return encode


def decoded(opus):
    decode_opus(opus, opus.with_name("out"))
    return pcm.to_samples(opus.with_name("out").read_bytes())


def envelope(samples):
    """Loudness every 5 ms. A speech codec keeps this, though not the waveform."""
    return np.abs(samples[: len(samples) // 80 * 80]).reshape(-1, 80).mean(axis=1)


@pytest.mark.parametrize(
    "content", [SPEECH, np.random.default_rng(0).uniform(-1, 1, RATE), media.music(4)], ids=["speech", "noise", "music"]
)
def test_a_minute_fits_the_budget_whatever_it_holds(encoded, content):
    size = encoded(np.resize(content, 60 * RATE)).stat().st_size

    assert 0.99 * MAX_BYTES_PER_MINUTE < size <= MAX_BYTES_PER_MINUTE == 200_000


@pytest.mark.parametrize("length", [0, 100, 959, 960, RATE, 3 * RATE + 7])
def test_the_length_comes_back(encoded, length):
    assert len(decoded(encoded(SPEECH[RATE : RATE + length]))) == length


def test_one_sample_comes_back_to_within_a_sample(encoded):
    assert len(decoded(encoded(SPEECH[:1]))) <= 1


def test_speech_comes_back_on_the_same_timeline(encoded):
    before = envelope(SPEECH)
    after = envelope(decoded(encoded(SPEECH)))
    likeness = {lag: np.corrcoef(before, np.roll(after, lag))[0, 1] for lag in range(-3, 4)}

    assert max(likeness, key=likeness.get) == 0
    assert likeness[0] > 0.97


def test_the_file_is_ogg_opus_with_no_tags(encoded):
    with av.open(str(encoded(SPEECH[:RATE]))) as container:
        (stream,) = container.streams

        assert (container.format.name, stream.codec_context.name) == ("ogg", "opus")
        assert (container.metadata, stream.metadata) == ({}, {})


def test_neither_direction_holds_the_whole_sound(tmp_path):
    (tmp_path / "in").write_bytes(bytes(60 * BYTES_PER_S))

    tracemalloc.start()
    encode_opus(tmp_path / "in", tmp_path / "opus")
    decode_opus(tmp_path / "opus", tmp_path / "out")
    _, peak_bytes = tracemalloc.get_traced_memory()
    tracemalloc.stop()

    assert peak_bytes < 30 * BYTES_PER_S
