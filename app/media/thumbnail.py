"""A small picture of a video."""

from fractions import Fraction
from pathlib import Path

import av

from app.media.container import open_media
from app.media.picture import next_frame

_SIZE = 320


def thumbnail(path: Path) -> bytes | None:
    """A JPEG from a tenth of the way in, or None if there is no picture that decodes."""
    with open_media(path) as container:
        stream = next((stream for stream in container.streams.video if stream.codec_context), None)
        if stream is None:
            return None
        try:
            if stream.frames > 1 and container.duration:
                container.seek((container.start_time or 0) + container.duration // 10)
            frame = next_frame(container, stream)
            return None if frame is None else _jpeg(frame)
        except av.FFmpegError:
            return None


def _jpeg(frame: av.VideoFrame) -> bytes:
    scale = min(1, _SIZE / max(frame.width, frame.height))
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width = _even(frame.width * scale)
    encoder.height = _even(frame.height * scale)
    encoder.pix_fmt = "yuvj420p"
    encoder.time_base = Fraction(1, 1)
    small = frame.reformat(encoder.width, encoder.height, "yuvj420p")
    small.pts = None
    return b"".join(bytes(packet) for packet in (*encoder.encode(small), *encoder.encode(None)))


def _even(pixels: float) -> int:
    return max(2, round(pixels / 2) * 2)
