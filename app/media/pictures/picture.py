"""Finds a file's picture, and decodes it in bounded memory. No other module decodes an untrusted picture."""

from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream
from numpy.typing import NDArray

from app.media.tracks import Packet, PacketReader, decoding_time_s, duration_of_s, is_broadcast

_MAX_PIXELS = 8192 * 4320
_LONGEST_GROUP = 3000  # Frames from one key frame to the next.
_REORDERING_S = 1  # A key frame may be shown this long after it is decoded.
_SPLICE_S = (-0.5, 10)  # A step between timestamps that is outside these.


def main_picture(container: InputContainer) -> VideoStream | None:
    """The moving picture that a player shows. Cover art is not one."""
    moving = [stream for stream in container.streams.video if not stream.disposition & Disposition.attached_pic]
    return min(moving, key=lambda stream: not stream.disposition & Disposition.default, default=None)


def _limit_decoder(stream: VideoStream) -> bool:
    """False if the picture says that it is too large."""
    decoder = stream.codec_context
    decoder.options = {"max_pixels": str(_MAX_PIXELS)}  # A header need not give the true size.
    return decoder.width * decoder.height <= _MAX_PIXELS


def next_frame(container: InputContainer, stream: VideoStream) -> av.VideoFrame | None:
    """None if the picture is damaged or too large."""
    try:
        return next(container.decode(stream), None) if _limit_decoder(stream) else None
    except (av.FFmpegError, IndexError):
        return None


def frames_from(container: InputContainer, stream: VideoStream, from_s: float) -> Iterator[tuple[float, av.VideoFrame]]:
    """From a key frame before that time, each with its place on the timeline. Damaged ones are left out."""
    if not stream.codec_context or not _limit_decoder(stream):
        return
    origin_s, tick_s = (container.start_time or 0) / av.time_base, float(stream.time_base or 0)
    packets: Iterable[Packet] = PacketReader(container, [stream])
    if is_broadcast(container):
        packets = _from_key_frame(_spliced(packets), origin_s + from_s - _REORDERING_S)
    elif from_s > 0:
        with suppress(av.FFmpegError):
            container.seek(int((origin_s + from_s) / tick_s), stream=stream)
    for packet in packets:
        with suppress(av.FFmpegError):
            for frame in stream.codec_context.decode(packet):
                ticks = frame.dts if frame.pts is None else frame.pts
                if ticks is not None:
                    yield ticks * tick_s - origin_s, frame


def pixel_shape(stream: VideoStream) -> Fraction:
    """MPEG-TS and FLV leave it to the codec, which knows it once a frame has been decoded."""
    return stream.sample_aspect_ratio or stream.codec_context.sample_aspect_ratio or Fraction(1)


def fitted_size(frame: av.VideoFrame, stream: VideoStream, longest_side: int) -> list[int]:
    """Its width and height in square pixels, shrunk to fit, and even."""
    width = frame.width * float(pixel_shape(stream))
    scale = min(1, longest_side / max(width, frame.height))
    return [max(2, round(side * scale / 2) * 2) for side in (width, frame.height)]


def upright(frame: av.VideoFrame, stream: VideoStream, longest_side: int, form: str) -> NDArray[np.uint8]:
    """Its pixels in the shape that a player shows. It is quicker than `rendered`, and leaves the colours alone."""
    width, height = fitted_size(frame, stream, longest_side)
    pixels = frame.reformat(width, height, form, threads=1).to_ndarray()
    return np.ascontiguousarray(np.rot90(pixels, round(frame.rotation / 90)), np.uint8)


def _spliced(packets: Iterable[Packet]) -> Iterator[Packet]:
    """A broadcast's timestamps start again at each splice, so it is read from its start, and they are made to go on."""
    shift, expected_s = 0, None
    for packet in packets:
        if packet.dts is not None and packet.pts is not None:
            step_s = 0 if expected_s is None else float((packet.dts + shift) * packet.time_base) - expected_s
            if not _SPLICE_S[0] < step_s < _SPLICE_S[1]:
                shift -= round(step_s / packet.time_base)
            packet.pts, packet.dts = packet.pts + shift, packet.dts + shift
            expected_s = float(packet.dts * packet.time_base) + duration_of_s(packet)
        yield packet


def _from_key_frame(packets: Iterator[Packet], from_s: float) -> Iterator[Packet]:
    """From the last one before that time."""
    group: deque[Packet] = deque(maxlen=_LONGEST_GROUP)
    for packet in packets:
        is_due = decoding_time_s(packet) > from_s if packet.size else True
        if packet.is_keyframe and not is_due:
            group.clear()
        group.append(packet)
        if is_due:
            break
    yield from group
    yield from packets
