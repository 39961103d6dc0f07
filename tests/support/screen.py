"""Videos with text on screen."""

import io
from fractions import Fraction

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from tests.support import media


def showing(texts, seconds, sound=None, *, rate=10, size=(640, 360), rotation=0, form="mp4", start_s=0):
    """A file's bytes. Each text is (start_s, end_s, text) for a caption, or has the y of its top as well.

    The font has no accents. `sound` is another file's bytes, or samples. `rotation` stores the picture on its side.
    """
    with av.open(output := io.BytesIO(), "w", form) as container:
        video = container.add_stream("libx264", Fraction(rate), {"preset": "veryfast", "g": "40"})
        video.width, video.height = size[::-1] if rotation % 180 else size
        video.set_display_rotation(rotation)
        if sound is not None:
            samples = media.samples_of(sound) if isinstance(sound, bytes) else sound
            _, write_sound = media.add_track(container, samples, start_s=start_s)
        for number in range(round(seconds * rate)):
            upright = _picture(texts, number / rate, size)
            frame = av.VideoFrame.from_ndarray(np.rot90(upright, -rotation // 90).copy(), "rgb24")
            frame.pts, frame.time_base = round(start_s * rate) + number, 1 / Fraction(rate)
            container.mux(video.encode(frame))
        container.mux(video.encode())
        if sound is not None:
            write_sound()
    return output.getvalue()


def _picture(texts, at_s, size):
    image = Image.new("RGB", size, (30, 50, 90))
    draw = ImageDraw.Draw(image)
    draw.circle((float(at_s * 60 % size[0]), size[1] / 2), 30, fill=(200, 120, 40))
    for start_s, end_s, text, *top in texts:
        if start_s <= at_s < end_s:
            draw.text((24, top[0] if top else size[1] - 70), text, "white", ImageFont.load_default(24))
    return np.asarray(image)
