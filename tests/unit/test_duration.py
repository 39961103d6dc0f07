"""Length is known before decoding, whatever a header says."""

import io

import av
import numpy as np
import pytest

from app.errors import PermanentError
from app.media.decode import Part, decode_audio
from app.media.duration import measure_s
from app.media.pcm import BYTES_PER_S, RATE
from tests.support import media

SPEECH = media.sound("lighthouse")
SECONDS = len(SPEECH) / RATE
HOUR_S = 3600


@pytest.fixture
def saved(tmp_path):
    def save(data, start_s=0):
        path = tmp_path / f"part-{start_s}"
        path.write_bytes(data)
        return [Part(path, start_s)]

    return save


def flac_stating(flac, samples):
    """The count of samples is the last 36 bits before STREAMINFO's checksum."""
    fields = int.from_bytes(flac[18:26]) >> 36 << 36
    return flac[:18] + (fields | samples).to_bytes(8) + flac[26:]


def stated_s(data):
    with av.open(io.BytesIO(data)) as container:
        return container.duration / av.time_base


def quiet_then_loud(form, codec, options):
    """A variable bit rate that starts low, so that an estimate from the start is far too long."""
    noise = np.random.default_rng(0).uniform(-0.5, 0.5, 10 * RATE).astype(np.float32)
    low = media.encode(media.silence(30), form, codec, options, bit_rate=8000)
    return low + media.encode(noise, form, codec, options, bit_rate=96000)


@pytest.mark.parametrize(
    ("form", "codec", "rate"),
    [
        ("mp4", "aac", 44100),
        ("webm", "libopus", 48000),
        ("ogg", "libopus", 48000),
        ("mp3", "libmp3lame", 22050),
        ("mpegts", "mp2", 32000),
        ("flv", "aac", 44100),
        ("adts", "aac", 44100),
        ("ac3", "ac3", 48000),
        ("wav", "pcm_u8", 8000),
        ("flac", "flac", 96000),
        ("aiff", "pcm_s16be", 44100),
        ("asf", "wmav2", 44100),
    ],
)
def test_the_measure_is_what_decoding_writes(saved, tmp_path, form, codec, rate):
    parts = saved(media.encode(SPEECH, form, codec, rate=rate))
    decode_audio(parts, tmp_path / "audio", HOUR_S)

    assert measure_s(parts, HOUR_S) == pytest.approx((tmp_path / "audio").stat().st_size / BYTES_PER_S, abs=0.15)


def test_a_late_start_and_a_hole_count(saved):
    late = media.with_picture(30, "matroska", lambda file: [media.add_track(file, SPEECH, start_s=4, hole=(2, 15))[1]])

    assert measure_s(saved(late), HOUR_S) == pytest.approx(4 + SECONDS + 15, abs=0.15)


def test_parts_count_from_where_they_start(saved):
    part = media.encode(SPEECH, "mpegts")
    parts = saved(part) + saved(part, start_s=100)

    assert measure_s(parts, HOUR_S) == pytest.approx(100 + SECONDS, abs=0.15)
    with pytest.raises(PermanentError, match="longer than the limit of 101 s"):
        measure_s(parts, 101)


def test_a_picture_with_no_sound_measures_nothing_however_long(saved):
    assert measure_s(saved(media.with_picture(30, "mp4")), 10) == 0


def test_thirteen_hours_of_silence_are_refused(saved):
    parts = saved(media.long_silence(13))

    with pytest.raises(PermanentError) as refusal:
        measure_s(parts, 12 * HOUR_S)

    assert refusal.value.cause == "too_long"


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [("flac", "flac", {}), ("mp4", "aac", {"movflags": "faststart"}), ("webm", "libopus", {})],
)
def test_a_header_alone_is_enough_for_a_refusal(saved, tmp_path, form, codec, options):
    with av.open(str(tmp_path / "whole"), "w", form, container_options=options) as container:
        media.add_track(container, np.resize(SPEECH, 12 * RATE), codec)[1]()
    whole = (tmp_path / "whole").read_bytes()
    half = saved(whole[: len(whole) // 2])

    assert measure_s(half, HOUR_S) < 8
    with pytest.raises(PermanentError, match="longer than the limit of 10 s"):
        measure_s(half, 10)


@pytest.mark.parametrize(
    "data",
    [
        flac_stating(media.encode(SPEECH, "flac", "flac"), 0),
        flac_stating(media.encode(SPEECH, "flac", "flac"), RATE),
        media.encode(SPEECH, "webm", "libopus", {"live": "1"}),
    ],
    ids=["FLAC of unknown length", "understated FLAC", "live WebM"],
)
def test_an_absent_or_understated_header_hides_nothing(saved, data):
    assert measure_s(saved(data), HOUR_S) == pytest.approx(SECONDS, abs=0.15)
    with pytest.raises(PermanentError, match="longer than the limit of 3 s"):
        measure_s(saved(data), 3)


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [("mp3", "libmp3lame", {"write_xing": "0", "id3v2_version": "0"}), ("adts", "aac", {})],
)
def test_an_estimate_by_bit_rate_causes_no_refusal(saved, form, codec, options):
    data = quiet_then_loud(form, codec, options)

    assert stated_s(data) > 45
    assert measure_s(saved(data), 45) == pytest.approx(40, abs=0.4)


def test_a_jump_in_a_broadcast_causes_no_refusal(saved):
    data = media.encode(SPEECH, "mpegts") + media.encode(SPEECH, "mpegts", start_s=20000)

    assert stated_s(data) > 20000
    assert measure_s(saved(data), 60) == pytest.approx(2 * SECONDS, abs=0.4)


@pytest.mark.parametrize("placeholder", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_a_streaming_wav_header_causes_no_refusal(saved, placeholder):
    header, marker, rest = media.encode(SPEECH, "wav", "pcm_s16le").partition(b"data")
    data = header + marker + placeholder.to_bytes(4, "little") + rest[4:]

    assert measure_s(saved(data), 60) == pytest.approx(SECONDS, abs=0.01)


@pytest.mark.parametrize(("form", "options"), [("matroska", {}), ("mp4", {"movflags": "dash+frag_discont"})])
def test_timestamps_that_start_hours_in_cause_no_refusal(saved, form, options):
    data = media.encode(SPEECH, form, options=options, start_s=20000)

    assert measure_s(saved(data), 60) == pytest.approx(SECONDS, abs=0.15)


def test_what_is_not_media_is_named(saved):
    with pytest.raises(PermanentError, match="web page") as refusal:
        measure_s(saved(b"<!DOCTYPE html><p>Gone"), HOUR_S)

    assert refusal.value.cause == "not_media"
