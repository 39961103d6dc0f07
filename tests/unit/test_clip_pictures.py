"""A clip or a thumbnail looks as the video does in a player."""

import io
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from app.errors import UserError
from app.media.decode import Part, decode_audio
from app.media.opus import encode_opus
from app.media.pictures.clip import Stretch, clip_of_video, make_clip
from app.media.pictures.remux import remux_for_playback
from app.media.pictures.thumbnail import frame_at, thumbnail_of
from app.models import clock
from app.models.messages import Cue, Interval, Media, Work
from tests.support import media, moving

HLG, PQ = "arib-std-b67", "smpte2084"


@pytest.fixture
def source(tmp_path):
    return tmp_path / "source"


@pytest.fixture
def clip(source, tmp_path):
    def run(stretch):
        assert make_clip(source, None, stretch, tmp_path / "clip")
        return (tmp_path / "clip").read_bytes()

    return run


def filmed(form, pictures, x264="", pixel_shape=1, pix_fmt="yuv420p", matrix=None):
    with av.open(output := io.BytesIO(), "w", form) as container:
        height, width, _ = pictures[0].shape
        video = container.add_stream("libx264", 25, {"x264-params": x264, "crf": "5"}, width=width, height=height)
        video.pix_fmt, video.codec_context.sample_aspect_ratio = pix_fmt, Fraction(pixel_shape)
        for picture in pictures:
            frame = av.VideoFrame.from_ndarray(picture, "rgb24")
            container.mux(video.encode(frame.reformat(format=pix_fmt, dst_colorspace=matrix, dst_color_range="MPEG")))
        container.mux(video.encode())
    return output.getvalue()


def frames_of(data):
    with av.open(io.BytesIO(data)) as container:
        return list(container.decode(video=0))


def pictures_of(source, clip):
    """From a clip, and from each kind of thumbnail."""
    stills = (np.asarray(Image.open(io.BytesIO(jpeg))) for jpeg in (thumbnail_of(source), frame_at(source, 200)))
    return [frames_of(clip(Stretch(0, 0.4)))[5].to_ndarray(format="rgb24"), *stills]


@pytest.mark.parametrize("form", ["mpegts", "flv", "mp4"])
def test_wide_pixels_are_made_square(source, clip, tmp_path, form):
    source.write_bytes(filmed(form, [np.zeros((144, 192, 3), np.uint8)] * 12, pixel_shape=Fraction(4, 3)))

    assert [picture.shape[:2] for picture in pictures_of(source, clip)] == [(144, 256)] * 3
    assert remux_for_playback(source, tmp_path / "copy")
    with av.open(str(tmp_path / "copy")) as copy:
        assert copy.streams.video[0].sample_aspect_ratio == Fraction(4, 3)


def test_moving_edges_are_not_combed(source, clip):
    pictures = np.zeros((12, 144, 256, 3), np.uint8)
    for field in range(24):
        pictures[field // 2, (field + 1) % 2 :: 2, field * 8 : field * 8 + 40] = 255
    source.write_bytes(filmed("mpegts", pictures, "bff=1"))

    for picture in pictures_of(source, clip):
        assert np.abs(np.diff(picture[8:-8].astype(int), axis=0)).max() < 100


# The signals of BT.2408's reference white, and of BT.709's green at that brightness.
@pytest.mark.parametrize(("transfer", "white", "green"), [(HLG, 191, (142, 188, 83)), (PQ, 148, (120, 146, 89))])
def test_hdr_is_not_washed_out(source, clip, transfer, white, green):
    picture = np.full((64, 192, 3), white, np.uint8)
    picture[:, 64:128], picture[:, 128:] = green, 230
    tags = f"colorprim=bt2020:transfer={transfer}:colormatrix=bt2020nc"
    source.write_bytes(filmed("mp4", [picture] * 12, tags, pix_fmt="yuv420p10le", matrix="BT2020"))

    for shown in pictures_of(source, clip):
        shown_white, shown_green, highlight = shown[32, 32::64].astype(int)
        assert 235 < min(shown_white) <= max(shown_white) < min(highlight)
        assert max(shown_green[::2]) < 60 < 230 < shown_green[1]
    frame = frames_of(clip(Stretch(0, 0.1)))[0]
    assert (frame.colorspace, frame.color_trc, frame.color_primaries) == (1, 1, 1)


@pytest.mark.parametrize(("lines", "matrix"), [(144, "ITU601"), (720, "ITU709")])
def test_untagged_colours_stay_as_players_take_them(source, clip, lines, matrix):
    picture = np.full((lines, lines, 3), (30, 200, 60), np.uint8)
    yuv = av.VideoFrame.from_ndarray(picture, "rgb24").reformat(
        format="yuv420p", dst_colorspace=matrix, dst_color_range="MPEG"
    )
    with av.open(str(source), "w", "mp4") as container:
        video = container.add_stream("mpeg4", 25, width=lines, height=lines)
        container.mux([*video.encode(av.VideoFrame.from_ndarray(yuv.to_ndarray(), "yuv420p")), *video.encode()])

    shown = frames_of(clip(Stretch(0, 0.04)))[0].to_ndarray(format="rgb24")

    assert shown[9, 9].tolist() == pytest.approx([30, 200, 60], abs=5)


@pytest.mark.parametrize(
    ("form", "picture", "rotation", "size"),
    [("mp4", "libx264", 0, (512, 384)), ("mp4", "libx264", 90, (384, 512)), ("adts", None, 0, (1280, 720))],
)
def test_subtitles_are_burnt_in_upright_at_the_foot_and_on_time(source, clip, form, picture, rotation, size):
    source.write_bytes(media.signalled(form, picture, "aac", at_s=8, rotation=rotation))
    cue = Cue(start_ms=300, end_ms=600, text="Café {\\b1} Привет, " + "and so on " * 6)

    frames = frames_of(clip(Stretch(0, 1, [cue], burns_cues=True)))

    assert {(frame.width, frame.height, frame.rotation) for frame in frames} == {(*size, 0)}
    lit = {frame.time: np.argwhere(frame.to_ndarray(format="gray") > 128) for frame in frames}
    shown_s = [at_s for at_s, places in lit.items() if len(places)]
    assert (shown_s[0], shown_s[-1]) == pytest.approx((0.3, 0.55), abs=0.06)
    (top, left), (bottom, right) = lit[shown_s[0]].min(axis=0), lit[shown_s[0]].max(axis=0)
    assert size[1] * 0.6 < top < bottom < size[1] * 0.96
    assert size[0] * 0.04 < left == pytest.approx(size[0] - right, abs=8)


def test_subtitles_that_no_font_can_write_are_refused(source, clip):
    source.write_bytes(moving.brightening("mp4", seconds=1))

    with pytest.raises(UserError, match="No font"):
        clip(Stretch(0, 1, [Cue(start_ms=0, end_ms=900, text="A \U0004abcd")], burns_cues=True))


@pytest.mark.parametrize("lost", [range(0), range(2, 3), range(2, 8), (1, *range(3, 9))])
def test_a_recording_has_picture_and_sound_on_both_sides_of_its_gaps(source, tmp_path, lost):
    segments, pcm, opus = moving.brightening_segments(24), tmp_path / "pcm", tmp_path / "opus"
    source.write_bytes(b"".join(segment.data for segment in segments))
    duration_s = decode_audio([Part(source)], pcm, 100).duration_s
    encode_opus(pcm, opus)
    source.write_bytes(b"".join(segment.data for at, segment in enumerate(segments) if at not in lost))
    starts, ends = ([at for at in lost if at + step not in lost] for step in (-1, 1))
    gaps = [Interval(start_s=2 * first, end_s=2 * last + 2) for first, last in zip(starts, ends, strict=True)]
    work = Work(version="1", finished_at=clock.now(), wall_s=0, compute_s=0)
    facts = {"sha256": "", "size_bytes": 0, "content_type": "video/mp2t", "audio": "decoded", "work": work}
    recorded = Media(duration_s=duration_s, gaps=gaps, partial=bool(gaps), **facts)

    for start_s in (0.5, 20):
        assert clip_of_video(source, opus, recorded, Stretch(start_s, start_s + 1), tmp_path / "clip")
        made = (tmp_path / "clip").read_bytes()
        assert moving.is_heard(made)
        assert moving.times_shown_s(made)[::9] == pytest.approx([start_s, start_s + 0.9], abs=0.5)


def test_parts_join_with_no_click_and_need_a_picture(source, clip, tmp_path):
    source.write_bytes(moving.brightening("avi", "mpeg4", "pcm_s16le"))
    first = Stretch(0, 3.2, is_part=True)
    packets = []
    for part in (first, replace(first, start_s=3.2, end_s=6.4)):
        with av.open(io.BytesIO(clip(part))) as container:
            packets += [bytes(packet) for packet in container.demux(audio=0) if packet.size]
            extradata = container.streams.audio[0].codec_context.extradata
    decoder = av.CodecContext.create("aac", "r")
    decoder.extradata = extradata

    sound = np.concatenate([frame.to_ndarray()[0] for data in packets for frame in decoder.decode(av.Packet(data))])

    assert len(sound) == 6.4 * 48000
    assert np.abs(sound[2:] + sound[:-2] - 2 * np.cos(0.2 / 3) * sound[1:-1])[48000:].max() < 0.01
    source.write_bytes(media.encode(media.silence(4)))
    assert not make_clip(source, None, first, tmp_path / "part")
