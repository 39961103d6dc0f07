"""Ordinary files that break naive decoding, each made afresh from one clip."""

import io

import av
import numpy as np
import pytest
from av.stream import Disposition

from app.errors import PermanentError
from app.media import pcm
from app.media.decode import Part, decode_audio
from app.media.pcm import RATE
from app.media.pictures.thumbnail import thumbnail_of
from tests.support import media

SPEECH, OTHER = media.sound("lighthouse"), media.sound("orchard")
SECONDS = len(SPEECH) / RATE


@pytest.fixture
def decode(tmp_path):
    def run(data, name="upload", max_duration_s=3600):
        (tmp_path / name).write_bytes(data)
        decoded = decode_audio([Part(tmp_path / name)], tmp_path / "audio", max_duration_s)
        return decoded, pcm.to_samples((tmp_path / "audio").read_bytes())

    return run


def place_s(needle, samples):
    """Where `needle` is heard, at a good part of its own strength."""
    size = 1 << (len(samples) + len(needle)).bit_length()  # Other lengths can take ten times as long.
    match = np.abs(np.fft.irfft(np.fft.rfft(samples, size) * np.fft.rfft(needle, size).conj(), size))
    assert match.max() > 0.45 * needle @ needle
    return match.argmax() / RATE if match.argmax() < len(samples) else 0


@pytest.mark.parametrize(
    ("form", "codec", "rate"),
    [
        ("mp4", "aac", 44100),
        ("webm", "libopus", 48000),
        ("mp3", "libmp3lame", 22050),
        ("mpegts", "mp2", 32000),
        ("flv", "aac", 44100),
        ("wav", "pcm_u8", 8000),
        ("flac", "flac", 96000),
        ("aiff", "pcm_s16be", 44100),
        ("asf", "wmav2", 44100),
    ],
)
def test_common_formats_keep_their_length_and_timing(decode, form, codec, rate):
    decoded, samples = decode(media.encode(SPEECH, form, codec, rate=rate))

    assert (decoded.audio, decoded.partial) == ("decoded", False)
    assert decoded.duration_s == pytest.approx(SECONDS, abs=0.15)
    assert place_s(SPEECH[RATE:], samples) == pytest.approx(1, abs=0.08)


@pytest.mark.parametrize(
    ("layout", "gains"),
    [("stereo", [1, -1]), ("stereo", [0, 1]), ("5.1", [0, 0, 1, 0, 0, 0]), ("5.1", [0, 0, 0, 0, 1, -1])],
    ids=["inverted", "one-sided", "centre", "inverted surround"],
)
def test_speech_survives_the_mix_in_any_channels(decode, layout, gains):
    _, samples = decode(media.encode(np.outer(gains, SPEECH), "flac", "flac", layout=layout))

    assert samples.std() == pytest.approx(SPEECH.std(), rel=0.05)


def test_a_damaged_stretch_loses_only_itself_and_is_counted(decode):
    whole = media.encode(media.join(SPEECH, OTHER))
    with av.open(io.BytesIO(whole)) as container:
        damaged = [packet for packet in container.demux() if packet.pts and 1 <= packet.pts * packet.time_base < 2]
    start, end = damaged[0].pos, damaged[-1].pos + damaged[-1].size

    decoded, samples = decode(whole[:start] + bytes(end - start) + whole[end:])

    assert decoded.partial
    assert decoded.skipped_s == pytest.approx(1, abs=0.1)
    assert place_s(OTHER, samples) == pytest.approx(SECONDS, abs=0.02)


@pytest.mark.parametrize(
    ("form", "codec", "second"),
    [
        ("mp3", "libmp3lame", {}),
        ("mpegts", "aac", {"rate": 48000}),
        ("adts", "aac", {"layout": "stereo"}),
        ("ogg", "libopus", {}),
    ],
    ids=["joined mp3", "rate change", "layout change", "chained ogg"],
)
def test_joined_streams_are_heard_to_the_end(decode, form, codec, second):
    other = np.stack([OTHER, OTHER]) if second.get("layout") else OTHER

    decoded, samples = decode(media.encode(SPEECH, form, codec) + media.encode(other, form, codec, **second))

    assert not decoded.partial
    assert place_s(OTHER, samples) == pytest.approx(SECONDS, abs=0.3)


def test_a_late_start_and_a_hole_keep_the_times_that_a_player_shows(decode):
    both = media.join(SPEECH, OTHER)
    late = media.with_picture(
        30, "matroska", lambda file: [media.add_track(file, both, start_s=4, hole=(SECONDS, 15))[1]]
    )

    _, samples = decode(late)

    assert place_s(SPEECH, samples) == pytest.approx(4, abs=0.1)
    assert place_s(OTHER, samples) == pytest.approx(4 + SECONDS + 15, abs=0.1)


def test_a_splice_in_a_broadcast_adds_no_hours_of_silence(decode):
    decoded, _ = decode(media.encode(SPEECH, "mpegts") + media.encode(OTHER, "mpegts", start_s=20000))

    assert decoded.duration_s == pytest.approx(SECONDS + len(OTHER) / RATE, abs=0.4)


@pytest.mark.parametrize(
    "flags",
    [(0, Disposition.default), (Disposition.default, Disposition.original), (Disposition.default | Disposition.dub, 0)],
    ids=["default", "original over default", "not the dub"],
)
def test_the_right_track_is_chosen(decode, flags):
    def tracks(file):
        added = [media.add_track(file, samples) for samples in (OTHER, SPEECH)]
        for (stream, _), flag in zip(added, flags, strict=True):
            stream.disposition = Disposition(flag).value
        return [write for _, write in added]

    decoded, samples = decode(media.with_picture(5, "matroska", tracks))

    assert decoded.track == 2
    assert place_s(SPEECH, samples) < 0.1


def test_a_track_with_no_decoder_is_passed_over(decode):
    def tracks(file):
        return [media.add_track(file, OTHER, "ac3", 48000)[1], media.add_track(file, SPEECH)[1]]

    two = media.with_picture(5, "matroska", tracks).replace(b"A_AC3", b"A_XYZ")

    assert decode(two)[0].track == 2
    assert decode(two.replace(b"A_AAC", b"A_XYZ"))[0].audio == "unsupported"


def test_half_a_packet_at_the_very_end_is_not_damage(decode):
    whole = media.encode(SPEECH, "adts")

    decoded, _ = decode(whole[:-20])

    assert (decoded.partial, decoded.skipped_s) == (False, 0)


def test_half_a_file_gives_what_there_is_and_says_so(decode):
    whole = media.encode(media.join(SPEECH, OTHER), "mp3", "libmp3lame")

    decoded, _ = decode(whole[: len(whole) // 2])

    assert decoded.partial
    assert decoded.duration_s == pytest.approx(SECONDS, abs=0.5)


def test_tags_that_are_not_utf_8_do_no_harm(decode):
    with av.open(output := io.BytesIO(), "w", "flac") as container:
        container.metadata["title"] = "MARKER"
        media.add_track(container, SPEECH, "flac")[1]()

    assert decode(output.getvalue().replace(b"MARKER", b"\xff\xfe\xed\xa0\x80\xc0"))[0].audio == "decoded"


def test_the_length_limit_counts_decoded_samples(decode):
    with pytest.raises(PermanentError, match="longer than the limit of 3 s"):
        decode(media.encode(SPEECH, "adts"), max_duration_s=3)


@pytest.mark.parametrize(
    ("data", "words"),
    [
        (b"", "empty"),
        (b"<!DOCTYPE html><p>Gone", "web page"),
        (media.encode(SPEECH)[:9000], "cut short"),
        (b"text" * 99, "not audio"),
    ],
    ids=["empty", "page", "index lost", "text"],
)
def test_what_is_not_media_is_named(decode, data, words):
    with pytest.raises(PermanentError, match=words):
        decode(data)


@pytest.mark.parametrize("name", ["upload", "upload.m3u8", "upload.mp4"])
def test_a_playlist_can_reach_neither_a_neighbouring_file_nor_the_network(decode, tmp_path, site, name):
    (tmp_path / "neighbour.ts").write_bytes(stream := media.encode(SPEECH, "mpegts"))
    playlist = "#EXTM3U\n#EXT-X-TARGETDURATION:9\n#EXTINF:5,\n{}\n#EXT-X-ENDLIST\n"
    texts = [playlist.format(tmp_path / "neighbour.ts"), playlist.format(site.put("/a.ts", stream))]

    for text in (*texts, "ffconcat version 1.0\nfile neighbour.ts\n"):
        with pytest.raises(PermanentError, match="not audio or video"):
            decode(text.encode(), name)
    assert site.requests == []


def test_a_thumbnail_is_made_only_where_there_is_a_picture(tmp_path):
    (tmp_path / "video").write_bytes(media.clip("orchard"))
    (tmp_path / "audio").write_bytes(media.encode(SPEECH))

    with av.open(io.BytesIO(thumbnail_of(tmp_path / "video"))) as picture:
        assert next(picture.decode()).width == 320
    assert thumbnail_of(tmp_path / "audio") is None


def test_a_file_of_one_sample_is_sound_with_no_length(decode):
    decoded, _ = decode(media.encode(SPEECH[:1], "wav", "pcm_s16le", rate=RATE))

    assert (decoded.audio, decoded.duration_s) == ("decoded", 0)
