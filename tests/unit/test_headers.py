"""A header that understates the length does not end the reading, and what is not sound does not become noise."""

import io
import re

import av
import numpy as np
import pytest

from app.media import pcm
from app.media.decode import Part, decode_audio
from app.media.duration import measure_s
from app.media.pcm import RATE
from tests.support import media
from tests.unit.test_decode import place_s

SPEECH, OTHER = media.sound("lighthouse"), media.sound("orchard")
BOTH = media.join(SPEECH, OTHER)
SECONDS, BOTH_S = len(SPEECH) / RATE, len(BOTH) / RATE
NOISE = np.random.default_rng(0).bytes(40_000)
ID3 = b"ID3\3\0\0" + bytes([0, 2, 56, 64]) + NOISE  # 40,000, in bytes of seven bits.
APE = NOISE + b"APETAGEX" + b"".join(n.to_bytes(4, "little") for n in (2000, len(NOISE) + 32, 1, 0, 0, 0))
CODECS = {"wav": "pcm_s16le", "w64": "pcm_s16le", "aiff": "pcm_s16be", "caf": "pcm_s16be", "flac": "flac"}
# The marker of the chunk that holds the samples, and how far after it the size is, how long, and in what order.
SIZES = {
    "wav": (b"data", 4, 4, "little"),
    "w64": (b"data", 16, 8, "little"),
    "aiff": (b"SSND", 4, 4, "big"),
    "caf": (b"data", 4, 8, "big"),
}


@pytest.fixture
def decode(tmp_path):
    def run(data):
        (tmp_path / "upload").write_bytes(data)
        parts = [Part(tmp_path / "upload")]
        decoded = decode_audio(parts, tmp_path / "audio", 3600)
        assert measure_s(parts, 3600) == pytest.approx(decoded.duration_s, abs=0.3)
        return decoded, pcm.to_samples((tmp_path / "audio").read_bytes())

    return run


def patched(data, marker, offset, length, order, value):
    at = data.index(marker) + offset
    return data[:at] + value.to_bytes(length, order) + data[at + length :]


def stating(samples, form, size):
    """With that size for both the whole file and its samples."""
    data = patched(media.encode(samples, form, CODECS[form]), *SIZES[form], size)
    if form == "aiff":
        data = patched(data, b"COMM", 10, 4, "big", size // 2)
    return data if form == "caf" else patched(data, data[:4], *SIZES[form][1:], size)


def assert_whole(decoded, samples, slack_s=0.01):
    assert decoded.duration_s == pytest.approx(BOTH_S, abs=slack_s)
    assert place_s(OTHER, samples) == pytest.approx(SECONDS, abs=slack_s)
    assert not decoded.partial


@pytest.mark.parametrize("form", SIZES)
@pytest.mark.parametrize("size", [0, 24, 32_001, 0x7FFFFFFF, 0xFFFFFFFF])
def test_samples_are_read_past_a_size_that_is_zero_too_small_or_a_placeholder(decode, form, size):
    assert_whole(*decode(stating(BOTH, form, size)))


@pytest.mark.parametrize("size", [None, 0, 32_000])
def test_so_are_those_of_rf64(decode, size):
    data = media.encode(BOTH, "wav", "pcm_s16le", {"rf64": "always"})

    assert_whole(*decode(data if size is None else patched(data, b"ds64", 16, 8, "little", size)))


@pytest.mark.parametrize("size", [len(BOTH) * 2, 0, 32_000, 0xFFFFFFFF])
@pytest.mark.parametrize(
    "tag",
    [
        b"LIST" + (40_004).to_bytes(4, "little") + b"INFO" + NOISE,
        b"id3 " + len(ID3).to_bytes(4, "little") + ID3 + b"cue \3\0\0\0abc",
        ID3,
        APE + b"TAG" + NOISE[:125],
    ],
    ids=["LIST", "two chunks", "bare ID3", "APE and ID3v1"],
)
def test_tags_after_the_samples_are_not_heard(decode, size, tag):
    assert_whole(*decode(stating(BOTH, "wav", size) + tag), slack_s=0.001)


def test_junk_after_a_tag_is_not_heard(decode):
    data = media.encode(BOTH, "wav", "pcm_s16le") + b"LIST\4\0\0\0INFO" + NOISE

    assert_whole(*decode(data), slack_s=0.001)


def test_a_tag_that_is_cut_short_is_not_heard(decode):
    data = media.encode(BOTH, "aiff", "pcm_s16be") + b"ID3 " + (90_000).to_bytes(4) + ID3

    assert_whole(*decode(data), slack_s=0.001)


@pytest.mark.parametrize("form", SIZES)
def test_samples_that_end_before_their_stated_size_are_partial(decode, form):
    whole = media.encode(BOTH, form, CODECS[form])

    decoded, _ = decode(whole[: len(whole) // 2])

    assert decoded.partial
    assert decoded.duration_s == pytest.approx(BOTH_S / 2, abs=0.05)


@pytest.mark.parametrize("form", ["wav", "w64", "aiff"])
@pytest.mark.parametrize("size", [0, 0x7FFFFFFF, 0xFFFFFFFF])
def test_what_a_streaming_writer_left_is_read_across_its_joins(decode, form, size):
    assert_whole(*decode(stating(SPEECH, form, size) + stating(OTHER, form, size)), slack_s=0.001)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        *[((form, codec), (form, codec)) for form, codec in CODECS.items()],
        (("wav", "pcm_s16le"), ("wav", "pcm_s24le")),
        (("wav", "pcm_s16le"), ("mp3", "libmp3lame")),
        (("wav", "pcm_s16le"), ("flac", "flac")),
        (("mp3", "libmp3lame"), ("mp3", "libmp3lame")),
        (("ogg", "libopus"), ("ogg", "libopus")),
        (("ogg", "libopus"), ("ogg", "flac")),
        (("mp4", "aac"), ("mp4", "aac")),
        (("mp4", "aac", {"movflags": "dash"}), ("mp4", "aac", {"movflags": "dash"})),
        (("matroska", "aac"), ("matroska", "flac")),
        (("webm", "libopus", {"live": "1"}), ("webm", "libopus", {"live": "1"})),
        (("avi", "pcm_s16le"), ("avi", "pcm_s16le")),
        (("asf", "wmav2"), ("asf", "wmav2")),
        (("flv", "aac"), ("flv", "aac")),
    ],
    ids=lambda kind: "-".join(kind[:2]),
)
def test_files_joined_end_to_end_are_all_heard_whatever_their_rates(decode, first, second):
    data = media.encode(SPEECH, *first) + media.encode(np.stack([OTHER, OTHER]), *second, rate=48000, layout="stereo")

    assert_whole(*decode(data), slack_s=0.3)


@pytest.mark.parametrize(("form", "codec"), [("wav", "pcm_s16le"), ("mp4", "aac"), ("ogg", "libopus")])
def test_a_joined_file_that_cannot_be_read_makes_the_whole_partial(decode, form, codec):
    decoded, _ = decode(media.encode(SPEECH, form, codec) + media.encode(OTHER, form, codec)[:16] + NOISE)

    assert decoded.partial
    assert decoded.duration_s == pytest.approx(SECONDS, abs=0.1)


@pytest.mark.parametrize("second", [("wav", "pcm_s16le"), ("mp3", "libmp3lame"), ("mp4", "aac")], ids="-".join)
@pytest.mark.parametrize(
    "first", [("flac", "flac"), ("ogg", "libopus"), ("matroska", "aac"), ("mp4", "aac")], ids="-".join
)
def test_a_joined_file_of_another_format_is_heard_or_else_makes_the_whole_partial(decode, first, second):
    decoded, _ = decode(media.encode(SPEECH, *first) + media.encode(OTHER, *second))

    assert decoded.duration_s == pytest.approx(SECONDS if decoded.partial else BOTH_S, abs=0.3)


@pytest.mark.parametrize("samples", [0, RATE, 2**36 - 1])
def test_a_flac_is_read_whatever_it_counts(decode, samples):
    data = media.encode(BOTH, "flac", "flac")
    fields = int.from_bytes(data[18:26]) >> 36 << 36

    assert_whole(*decode(patched(data, b"fLaC", 18, 8, "big", fields | samples)))


@pytest.mark.parametrize("frames", [0, 20])
def test_an_mp3_is_read_whatever_its_xing_frame_counts(decode, frames):
    data = patched(media.encode(BOTH, "mp3", "libmp3lame"), b"Info", 8, 4, "big", frames)

    assert_whole(*decode(patched(data, b"Info", 12, 4, "big", frames * 216)), slack_s=0.15)


def mp4_stating(seconds, boxes=(b"mvhd", b"tkhd", b"mdhd", b"elst"), options=None):
    data = media.encode(BOTH, options=options)
    places = {b"mvhd": (20, 1000), b"tkhd": (24, 1000), b"mdhd": (20, RATE), b"elst": (12, 1000)}
    for box in boxes:
        offset, scale = places[box]
        data = patched(data, box, offset, 4, "big", min(seconds * scale, 0xFFFFFFFF))
    return data


@pytest.mark.parametrize("seconds", [0, 1, 10**9])
@pytest.mark.parametrize("boxes", [(b"mvhd", b"tkhd", b"mdhd"), (b"mvhd", b"tkhd", b"mdhd", b"elst")], ids=len)
def test_an_mp4_is_read_whatever_length_it_states(decode, seconds, boxes):
    assert_whole(*decode(mp4_stating(seconds, boxes)), slack_s=0.1)


def test_an_mp4_that_was_trimmed_by_its_edit_list_ends_where_a_player_ends_it(decode):
    decoded, _ = decode(mp4_stating(2, (b"mvhd", b"tkhd", b"elst")))

    assert (decoded.duration_s, decoded.partial) == (pytest.approx(2, abs=0.1), False)


def test_an_mp4_with_more_data_than_its_index_covers_is_partial(decode):
    data = media.encode(SPEECH)
    start, end = data.index(b"mdat") - 4, data.index(b"moov") - 4
    longer = data[:start] + (end - start + len(NOISE)).to_bytes(4) + data[start + 4 : end] + NOISE + data[end:]

    assert decode(longer)[0].partial


def test_a_matroska_is_read_past_the_size_of_its_segment(decode):
    with av.open(output := io.BytesIO(), "w", "matroska", container_options={"cluster_time_limit": "500"}) as file:
        media.add_track(file, BOTH)[1]()
    data = output.getvalue()
    third_cluster = [found.start() for found in re.finditer(b"\x1f\x43\xb6\x75", data)][2]
    size = third_cluster - data.index(b"\x18\x53\x80\x67") - 12

    assert_whole(*decode(patched(data, b"\x18\x53\x80\x67", 5, 7, "big", size)), slack_s=0.15)
