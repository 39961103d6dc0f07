"""What is served plays as the upload does, and says nothing more."""

import io
import struct
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction

import av
import numpy as np
import pytest
from av.stream import Disposition

from app.media import pcm
from app.media.container import content_type, open_media
from app.media.decode import Part, decode_audio
from app.media.embedded_tags import without_vorbis_comments
from app.media.pcm import RATE
from app.media.pictures.remux import remux_for_playback
from tests.support import media

SPEECH = media.sound("lighthouse")[: 2 * RATE]
OTHER = media.sound("orchard")[: 2 * RATE]
SECRET = "+48.8584+002.2945/"
TAGS = dict.fromkeys(("location", "title", "comment", "make", "model", "artist"), SECRET)
ID3V1 = (b"TAG" + SECRET.encode()).ljust(128, b"\0")
APE_ITEM = struct.pack("<II", len(SECRET), 0) + b"Title\0" + SECRET.encode()
APE = APE_ITEM + b"APETAGEX" + struct.pack("<IIII8x", 2000, len(APE_ITEM) + 32, 1, 0)


@pytest.fixture
def remux(tmp_path):
    def run(data):
        (tmp_path / "source").write_bytes(data)
        is_copied = remux_for_playback(tmp_path / "source", tmp_path / "output")
        assert (tmp_path / "output").exists() == is_copied
        return (tmp_path / "output").read_bytes() if is_copied else None

    return run


@pytest.fixture
def heard(tmp_path):
    def run(data):
        (tmp_path / "heard").write_bytes(data)
        decode_audio([Part(tmp_path / "heard")], tmp_path / "audio", 60)
        return pcm.to_samples((tmp_path / "audio").read_bytes())

    return run


def tagged(form, codec="aac", picture=None, rotation=0, options=None, add_more=lambda _: [], **track):
    with av.open(output := io.BytesIO(), "w", form, container_options=options or {}) as container:
        container.metadata.update(TAGS, creation_time="2021-03-04T05:06:07Z")
        if picture:
            video = container.add_stream(picture, 10, width=64, height=48)
            video.pix_fmt = "yuvj420p" if picture == "mjpeg" else "yuv420p"
            video.metadata.update(TAGS, handler_name=SECRET)
            video.set_display_rotation(rotation)
        sound, write = media.add_track(container, SPEECH, codec, 48000, **track)
        sound.metadata.update(TAGS, handler_name=SECRET)
        writers = [*add_more(container), write]
        if picture:
            ramp = np.arange(48 * 64 * 3).astype(np.uint8).reshape(48, 64, 3)
            for number in range(30):
                container.mux(video.encode(av.VideoFrame.from_ndarray(np.roll(ramp, number, axis=1), "rgb24")))
            container.mux(video.encode())
        for write in writers:
            write()
    return output.getvalue()


def one_packet(container, stream, data):
    packet = av.Packet(data)
    packet.stream = stream
    packet.time_base = Fraction(1, 1)
    packet.pts = packet.dts = 0
    packet.duration = 1
    return lambda: container.mux(packet)


def seen(data):
    with av.open(io.BytesIO(data)) as container:
        frames = container.decode(video=0)
        return [(round(frame.time, 2), frame.rotation, frame.to_ndarray().tobytes()) for frame in frames]


def stream_types(data):
    with av.open(io.BytesIO(data)) as container:
        return [stream.type for stream in container.streams]


@pytest.mark.parametrize(
    ("form", "codec", "options"),
    [
        ("mp4", "aac", {}),
        ("mov", "aac", {"movflags": "use_metadata_tags"}),
        ("webm", "libopus", {}),
        ("matroska", "flac", {}),
        ("mp3", "libmp3lame", {"write_id3v1": "1"}),
        ("ogg", "libopus", {}),
        ("ogg", "flac", {}),
        ("flac", "flac", {}),
        ("wav", "pcm_s16le", {"write_bext": "1"}),
    ],
)
def test_tags_go_and_the_sound_and_content_type_stay(remux, heard, tmp_path, form, codec, options):
    source = tagged(form, codec, options=options)

    output = remux(source)

    assert SECRET.encode() in source
    assert SECRET.encode() not in output
    assert np.array_equal(heard(output), heard(source))
    with open_media(tmp_path / "source") as before, open_media(tmp_path / "output") as after:
        assert content_type(after) == content_type(before)
        assert "creation_time" not in after.metadata


@pytest.mark.parametrize(
    ("form", "codec", "picture"),
    [
        ("mov", "aac", "h264"),
        ("mp4", "aac", "hevc"),
        ("mp4", "aac", "mpeg4"),
        ("mp4", "libopus", "vp9"),
        ("webm", "libopus", "vp8"),
        ("webm", "libopus", "libsvtav1"),
        ("matroska", "aac", "h264"),
    ],
)
def test_every_frame_keeps_its_pixels_time_and_rotation(remux, heard, form, codec, picture):
    # Under root, SVT-AV1 gives its caller's thread real-time priority, which every later server would inherit.
    with ThreadPoolExecutor() as apart:
        source = apart.submit(tagged, form, codec, picture, rotation=90).result()

    output = remux(source)

    assert SECRET.encode() not in output
    assert seen(output) == seen(source)
    assert [rotation for _, rotation, _ in seen(output)] == [90] * 30
    assert np.array_equal(heard(output), heard(source))


def test_an_mp4_can_play_before_it_has_all_arrived(remux):
    output = remux(tagged("mp4"))

    assert output.index(b"moov") < output.index(b"mdat")


@pytest.mark.parametrize(("form", "start_s"), [("mp4", 1.5), ("matroska", 1.5), ("mp4", -0.5)])
def test_a_late_start_or_a_trimmed_one_stays(remux, heard, form, start_s):
    source = tagged(form, picture="mpeg4", start_s=start_s)

    samples = heard(remux(source))

    assert len(samples) / RATE == pytest.approx(2 + start_s, abs=0.05)
    assert np.array_equal(samples, heard(source))


def test_only_the_main_sound_and_picture_remain(remux, heard):
    def add_more(container):
        original, write = media.add_track(container, OTHER)
        original.disposition = Disposition.original.value
        container.add_attachment("notes.txt", "text/plain", SECRET.encode())
        container.set_chapters([{"id": 1, "start": 0, "end": 1, "time_base": Fraction(1), "metadata": TAGS}])
        return [write, one_packet(container, container.add_mux_stream("subrip"), SECRET.encode())]

    source = tagged("matroska", picture="mpeg4", add_more=add_more)

    output = remux(source)

    assert sorted(stream_types(source)) == ["attachment", "audio", "audio", "subtitle", "video"]
    assert stream_types(output) == ["video", "audio"]
    assert SECRET.encode() not in output
    assert heard(output) == pytest.approx(heard(source), abs=1e-4)


@pytest.mark.parametrize(("form", "codec"), [("mp3", "libmp3lame"), ("flac", "flac"), ("mp4", "aac")])
def test_cover_art_goes(remux, form, codec):
    def add_cover(container):
        cover = container.add_mux_stream("mjpeg", 1, width=8, height=8)
        cover.disposition = Disposition.attached_pic.value
        return [one_packet(container, cover, b"\xff\xd8\xff\xe1" + SECRET.encode())]

    source = tagged(form, codec, add_more=add_cover)

    output = remux(source)

    assert (stream_types(source), stream_types(output)) == (["audio", "video"], ["audio"])
    assert SECRET.encode() not in output


def test_a_tag_between_joined_mp3s_goes_even_where_it_looks_like_sound(remux, heard):
    plain = media.encode(SPEECH, "mp3", "libmp3lame", {"id3v2_version": "0", "write_xing": "0"})
    body = plain[:300] + SECRET.encode() + plain[300:900] + SECRET.encode()
    tag = b"ID3\x04\x00\x00" + bytes([0, 0, len(body) >> 7, len(body) & 127]) + body

    output = remux(plain + tag + plain)

    assert SECRET.encode() not in output
    assert len(heard(output)) / RATE == pytest.approx(4.1, abs=0.1)


@pytest.mark.parametrize(("form", "codec", "cut"), [("flac", "flac", 0), ("mp3", "libmp3lame", 50)])
@pytest.mark.parametrize("tags", [ID3V1, APE, APE + ID3V1], ids=["ID3v1", "APE", "both"])
def test_a_tag_stuck_to_the_last_packet_goes(remux, form, codec, cut, tags):
    plain = media.encode(SPEECH, form, codec)

    output = remux(plain[: len(plain) - cut] + tags)

    assert SECRET.encode() not in output


def test_vorbis_headers_lose_only_their_comments():
    identification = b"\x01vorbis".ljust(30, b"i")
    comments = b"\x03vorbis".ljust(600, b"c")
    setup = b"\x05vorbis setup"

    bare = without_vorbis_comments(bytes([2, 30, 255, 255, 90]) + identification + comments + setup)

    assert bare == bytes([2, 30, 16]) + identification + b"\x03vorbis\0\0\0\0\0\0\0\0\x01" + setup


def test_a_picture_with_no_sound_is_copied(remux):
    assert stream_types(remux(media.with_picture(3, "mp4"))) == ["video"]


def test_a_timeline_that_would_move_is_refused(remux):
    def add_earlier_dub(container):
        dub, write = media.add_track(container, OTHER)
        dub.disposition = Disposition.dub.value
        return [write]

    assert remux(tagged("matroska", add_more=add_earlier_dub, start_s=4)) is None


@pytest.mark.parametrize(
    "make",
    [
        lambda: tagged("mpegts", picture="mpeg2video"),
        lambda: tagged("mpegts", picture="h264") * 2,
        lambda: tagged("flv", picture="flv"),
        lambda: tagged("mov", picture="mjpeg"),
        lambda: tagged("ogg", "libopus") + tagged("ogg", "libopus"),
        lambda: b"text" * 99,
    ],
    ids=["MPEG-2", "spliced broadcast", "Sorenson", "MJPEG", "chained Ogg", "not media"],
)
def test_what_cannot_be_made_safe_is_refused(remux, make):
    assert remux(make()) is None


@pytest.mark.parametrize(("picture", "sei_header"), [("h264", b"\x06"), ("hevc", b"\x4e\x01")])
def test_a_position_that_a_camera_wrote_into_each_frame_goes(remux, picture, sei_header):
    user_data = b"U" * 16 + SECRET.encode()
    filler_message = b"\x03\x02\xff\xff"
    unit = sei_header + filler_message + bytes([5, len(user_data)]) + user_data + b"\x80"
    with av.open(io.BytesIO(tagged("mp4", "aac", picture))) as plain, av.open(data := io.BytesIO(), "w", "mp4") as out:
        copies = {stream: out.add_stream_from_template(stream, opaque=True) for stream in plain.streams}
        for packet in filter(lambda packet: packet.size, plain.demux()):
            prefix = len(unit).to_bytes(4) + unit if packet.stream.type == "video" else b""
            copy = av.Packet(prefix + bytes(packet))
            copy.pts, copy.dts, copy.duration = packet.pts, packet.dts, packet.duration
            copy.time_base, copy.is_keyframe, copy.stream = packet.time_base, packet.is_keyframe, copies[packet.stream]
            out.mux(copy)
    source = data.getvalue()

    output = remux(source)

    assert source.count(SECRET.encode()) == 30
    assert SECRET.encode() not in output
    assert seen(output) == seen(source)


@pytest.mark.parametrize(
    ("form", "picture", "start_s"), [("mpegts", "libx264", 700), ("mpegts", "libx265", 0), ("flv", "libx264", 5)]
)
def test_a_broadcast_or_flv_moves_to_an_mp4_that_starts_at_0(remux, heard, form, picture, start_s):
    source = media.signalled(form, picture, "aac", at_s=4, start_s=start_s, tags=TAGS)

    output = remux(source)

    assert (output[4:8], SECRET.encode() in output) == (b"ftyp", False)
    assert (b"x26" in source, b"x26" in output) == (True, False)  # The encoder signs its work as a camera does.
    assert [pixels for _, _, pixels in seen(output)] == [pixels for _, _, pixels in seen(source)]
    flash_s = next(at_s for at_s, _, pixels in seen(output) if pixels[0] > 128)
    assert (flash_s, np.argmax(np.abs(heard(output)) > 0.1) / RATE) == pytest.approx((4, 4), abs=0.1)


def test_a_broadcast_that_is_shorter_than_its_transcribed_sound_is_refused(tmp_path):
    (source := tmp_path / "source").write_bytes(tagged("mpegts", picture="h264"))

    assert remux_for_playback(source, tmp_path / "output", duration_s=2.2)
    assert not remux_for_playback(source, tmp_path / "output", duration_s=20)
