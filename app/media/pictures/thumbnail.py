"""Small pictures of a video."""

from fractions import Fraction
from pathlib import Path

import av
from av.video.stream import VideoStream

from app.media.container import open_media
from app.media.pictures.picture import fitted_size, frames_from, main_picture, next_frame
from app.media.pictures.rendering import rendered_still

_SIZE = 320
_LEGIBLE_SIZE = 640


def thumbnail_of(path: Path) -> bytes | None:
    """A JPEG from a tenth of the way in, or None if there is no picture that decodes."""
    with open_media(path) as container:
        stream = next((stream for stream in container.streams.video if stream.codec_context), None)
        if stream is None:
            return None
        try:
            if stream.frames > 1 and container.duration:
                container.seek((container.start_time or 0) + container.duration // 10)
            frame = next_frame(container, stream)
            return None if frame is None else _jpeg(frame, stream, _SIZE)
        except av.FFmpegError:
            return None


def frame_at(path: Path, at_ms: int) -> bytes | None:
    """A JPEG of what a player shows then, or None if there is no picture that decodes."""
    with open_media(path) as container:
        stream = main_picture(container)
        if stream is None:
            return None
        shown = None
        for at_s, frame in frames_from(container, stream, at_ms / 1000):
            if shown is not None and round(at_s * 1000) > at_ms:
                break
            shown = frame
        return None if shown is None else _jpeg(shown, stream, _LEGIBLE_SIZE)


def _jpeg(frame: av.VideoFrame, stream: VideoStream, size: int) -> bytes:
    pixels = rendered_still(frame, fitted_size(frame, stream, size)).to_ndarray()
    small = av.VideoFrame.from_ndarray(pixels, "rgb24")
    encoder = av.CodecContext.create("mjpeg", "w")
    encoder.width, encoder.height = small.width, small.height
    encoder.pix_fmt = "yuvj420p"
    encoder.time_base = Fraction(1, 1)
    return b"".join(bytes(packet) for packet in (*encoder.encode(small), *encoder.encode(None)))
