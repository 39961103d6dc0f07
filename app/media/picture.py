"""Finds a file's picture, and decodes a frame of it in bounded memory."""

import av
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

_MAX_PIXELS = 8192 * 4320


def main_picture(container: InputContainer) -> VideoStream | None:
    """The moving picture that a player shows. Cover art is not one."""
    moving = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    return min(moving, key=lambda stream: not stream.disposition & Disposition.default, default=None)


def next_frame(container: InputContainer, stream: VideoStream) -> av.VideoFrame | None:
    """None if the picture is damaged or too large. This is the only place that decodes an untrusted picture."""
    decoder = stream.codec_context
    if decoder.width * decoder.height > _MAX_PIXELS:
        return None
    decoder.options = {"max_pixels": str(_MAX_PIXELS)}  # A header need not give the true size.
    try:
        return next(container.decode(stream), None)
    except (av.FFmpegError, IndexError):
        return None
