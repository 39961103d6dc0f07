"""Media whose picture moves, with sound throughout."""

import io
import tempfile
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import m3u8
import numpy as np

from app.media.pcm import RATE
from tests.support import media
from tests.support.broadcast import Segment

SIZE = {"width": 176, "height": 144}  # H.263 has only a few.
LEVELS_A_SECOND = 5
_BLACK = 16


def _write(container, seconds, picture, sound):
    video = container.add_stream(picture, 10, {"g": "10", "threads": "1"}, **SIZE)
    rate = 44100 if sound == "mp3" else 48000
    audio = container.add_stream(sound, rate, layout="mono", bit_rate=96000)
    for number in range(seconds * 10):
        planes = np.full((SIZE["height"] * 3 // 2, SIZE["width"]), 128, np.uint8)
        planes[: SIZE["height"]] = _BLACK + number * LEVELS_A_SECOND // 10
        shown = av.VideoFrame.from_ndarray(planes, "yuv420p")
        shown.pts, shown.time_base = number, Fraction(1, 10)
        samples = np.arange(RATE // 10) + number * RATE // 10
        heard = av.AudioFrame.from_ndarray(np.sin(samples * 0.2).astype(np.float32)[None] * 0.3, "fltp", "mono")
        heard.sample_rate, heard.pts, heard.time_base = RATE, int(samples[0]), Fraction(1, RATE)
        container.mux([*video.encode(shown), *audio.encode(heard)])
    container.mux([*video.encode(), *audio.encode()])


def brightening(form, picture="libx264", sound="aac", seconds=10):
    """A steady tone, and a grey that tells the time."""
    with av.open(output := io.BytesIO(), "w", form) as container:
        _write(container, seconds, picture, sound)
    return output.getvalue()


@cache
def brightening_segments(seconds):
    """The same, as a live stream's MPEG-TS segments of two seconds."""
    with tempfile.TemporaryDirectory() as name:
        playlist = Path(name, "all.m3u8")
        with av.open(str(playlist), "w", "hls", container_options={"hls_time": "2", "hls_list_size": "0"}) as container:
            _write(container, seconds, "libx264", "aac")
        return [Segment(Path(name, one.uri).read_bytes(), one.duration) for one in m3u8.load(str(playlist)).segments]


def times_shown_s(data):
    with av.open(io.BytesIO(data)) as container:
        return [
            (frame.to_ndarray()[: frame.height].mean() - _BLACK) / LEVELS_A_SECOND
            for frame in container.decode(video=0)
        ]


def is_heard(data):
    return np.abs(media.samples_of(data)).mean() > 0.1


def time_on_screen_s(page):
    """By the pixels that the page's player shows."""
    level = page.evaluate(
        """() => {
          const canvas = new OffscreenCanvas(1, 1).getContext("2d");
          canvas.drawImage(document.querySelector("video"), 0, 0, 1, 1);
          return canvas.getImageData(0, 0, 1, 1).data[1];
        }"""
    )
    return level * 219 / 255 / LEVELS_A_SECOND
