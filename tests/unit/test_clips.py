"""A file has a flash and a beep at one moment, and its clip must have both at the right time."""

import io
from datetime import UTC
from fractions import Fraction

import av
import numpy as np
import pytest

from app.media.container import open_media
from app.media.decode import Part, decode_audio
from app.media.opus import encode_opus
from app.media.own_tags import own_tags
from app.media.pcm import RATE
from app.media.pictures.clip import Stretch, make_clip
from app.media.pictures.remux import remux_for_playback
from app.models.messages import Cue
from tests.support import media
from tests.support.media import signalled

SECRET = "+48.8584+002.2945/"


def signals_in(path):
    with av.open(str(path)) as container:
        frames = container.decode(video=0) if container.streams.video else ()
        flash_s = next((frame.time for frame in frames if frame.to_ndarray(format="gray").mean() > 128), None)
    samples = media.samples_of(path.read_bytes())
    return flash_s, np.flatnonzero(np.abs(samples) > 0.1)[0] / RATE, len(samples) / RATE


@pytest.fixture
def clip(tmp_path):
    def run(data, start_s, end_s, cues=()):
        (tmp_path / "source").write_bytes(data)
        track = decode_audio([Part(tmp_path / "source")], tmp_path / "pcm", 100).track
        assert make_clip(tmp_path / "source", track, Stretch(start_s, end_s, cues), tmp_path / "clip.mp4")
        return tmp_path / "clip.mp4"

    return run


@pytest.mark.parametrize(
    ("form", "picture", "sound", "start_s"),
    [
        ("mp4", "libx264", "aac", 0),
        ("mp4", "libx264", "eac3", 0),
        ("matroska", "libx264", "ac3", 3),
        ("webm", "libvpx", "libopus", 0),
        ("avi", "mpeg4", "mp3", 0),
        ("flv", "libx264", "aac", 0),
        ("mpegts", "mpeg2video", "mp2", 700),
        ("mp3", None, "mp3", 0),
    ],
)
def test_a_clip_is_cut_where_it_was_asked_for_and_far_from_a_key_frame(clip, form, picture, sound, start_s):
    made = clip(signalled(form, picture, sound, at_s=8, start_s=start_s), 7.3, 9.1)

    flash_s, beep_s, length_s = signals_in(made)

    assert (beep_s, length_s) == pytest.approx((0.7, 1.8), abs=0.1)
    assert flash_s == (picture and pytest.approx(0.7, abs=0.1))
    with av.open(str(made)) as container:
        assert [stream.codec_context.name for stream in container.streams] == ["h264", "aac"][not picture :]


def test_a_broadcast_whose_timestamps_start_again_is_cut_by_the_players_time(clip):
    first, second = (signalled("mpegts", "libx264", "aac", at_s=at_s, start_s=50) for at_s in (1, 5))

    flash_s, beep_s, _ = signals_in(clip(first + second, 14, 16))

    assert (flash_s, beep_s) == pytest.approx((1, 1), abs=0.2)


def test_a_clip_stands_upright_has_its_subtitles_as_they_are_and_none_of_the_metadata(clip):
    source = signalled("mp4", "libx264", "aac", at_s=1, rotation=90, tags={"location": SECRET, "title": SECRET})

    made = clip(source, 0, 3, [Cue(start_ms=500, end_ms=1500, text="Café {\\b1}<b>")])

    assert SECRET.encode() not in made.read_bytes()
    with av.open(str(made)) as container:
        assert next(container.decode(video=0)).rotation == 90
    with av.open(str(made)) as container:
        cues = [
            (packet.pts * packet.time_base, bytes(packet)[2:].decode())
            for packet in container.demux(subtitles=0)
            if packet.size > 2
        ]
    assert cues == [(Fraction(1, 2), "Café {\\b1}<b>")]


@pytest.mark.parametrize(
    ("form", "sound", "start_s"), [("mp4", "ac3", 0), ("mp4", "eac3", 0), ("matroska", "ac3", 3), ("mov", "alac", 0)]
)
def test_sound_that_browsers_lack_is_replaced_in_step_with_the_picture(tmp_path, form, sound, start_s):
    source, pcm, opus, copy = (tmp_path / name for name in ("source", "pcm", "opus", "copy"))
    source.write_bytes(signalled(form, "libx264", sound, at_s=4, start_s=start_s))
    decode_audio([Part(source)], pcm, 100)
    encode_opus(pcm, opus)

    assert not remux_for_playback(source, copy)
    assert remux_for_playback(source, copy, opus)

    with open_media(copy) as container:
        assert [stream.codec_context.codec.canonical_name for stream in container.streams] == ["h264", "opus"]
    flash_s, beep_s, _ = signals_in(copy)
    assert (flash_s - start_s, beep_s) == pytest.approx((4, 4), abs=0.1)


@pytest.mark.parametrize(
    ("form", "codec", "tags", "title", "date"),
    [
        ("mp3", "mp3", {"title": "Café", "date": "2014"}, "Café", "2014"),
        ("ogg", "libopus", {"TITLE": "Café", "DATE": "2014-05-06"}, "Café", "2014-05-06"),
        ("matroska", "aac", {"DATE": "20140506", "creation_time": "2020-01-02T03:04:05Z"}, "", "2014-05-06"),
        ("mp4", "aac", {"title": "Untitled", "creation_time": "2014-05-06T07:08:09Z"}, "", "2014-05-06"),
        ("matroska", "aac", {"creation_time": "1970-01-01T00:00:07Z", "date": "last year"}, "", None),
    ],
)
def test_a_file_gives_its_own_title_and_date(tmp_path, form, codec, tags, title, date):
    with av.open(output := io.BytesIO(), "w", form) as container:
        container.metadata.update(tags)
        media.add_track(container, media.silence(1), codec)[1]()
    (tmp_path / "file").write_bytes(output.getvalue())

    found = own_tags(tmp_path / "file")

    assert (found.title, found.published and found.published.iso(UTC)) == (title, date)
