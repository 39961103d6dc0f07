"""How much audio a file holds, without decoding it, so that disk can be reserved and a long file refused early."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from app.errors import PermanentError
from app.media.container import content_type, open_media
from app.media.decode import Part
from app.media.extents import WHOLE
from app.media.timeline import check_length
from app.media.tracks import Packet, PacketReader, TrackClock, duration_of_s, sound_tracks


def measure_s(parts: Sequence[Part], max_duration_s: float) -> float:
    """About the seconds of the main track. Packets can lie too, so decode_audio keeps its own limit."""
    position_s = 0.0
    for part in parts:
        first, *joined = part.split()
        position_s = _end_of_part_s(first, position_s, max_duration_s)
        for other in joined:
            try:
                position_s = _end_of_part_s(replace(other, start_s=position_s), position_s, max_duration_s)
            except PermanentError as error:
                if error.cause != "not_media":
                    raise
    return position_s


def _end_of_part_s(part: Part, position_s: float, max_duration_s: float) -> float:
    with open_media(part.path, part.extent or WHOLE) as container:
        indexes = [stream.index for stream in sound_tracks(container)]
    for index in indexes:
        with open_media(part.path, part.extent or WHOLE) as container:
            stream = container.streams[index]
            assert isinstance(stream, AudioStream)
            check_length(part.start_s + _stated_s(container, stream), max_duration_s)
            clock = TrackClock(container, part.start_s)
            start_s = end_s = max(position_s, part.start_s)
            for _, _, end_s in placed_packets(container, stream, clock, start_s):
                check_length(end_s, max_duration_s)
        if end_s > start_s:
            return end_s
    return position_s


def _stated_s(container: InputContainer, stream: AudioStream) -> float:
    """The length that a header gives, or 0 where FFmpeg's figure may be an estimate or a placeholder."""
    track_s = float((stream.duration or 0) * (stream.time_base or 0))
    match content_type(container):
        case "audio/flac":
            return track_s
        case "video/mp4" if stream.frames:  # A fragmented file counts no frames, and gives its last timestamp.
            return track_s
        case "video/webm" if not track_s:  # Only an estimate by bit rate gives a Matroska track its own length.
            end = container.duration or 0
            return (end - max(0, container.start_time or 0)) / av.time_base
        case _:
            return 0.0


def placed_packets(
    container: InputContainer, stream: AudioStream, clock: TrackClock, position_s: float
) -> Iterator[tuple[Packet, float, float]]:
    """Each with where it starts and ends on the timeline."""
    tick_s = float(stream.time_base or 0)
    for packet in PacketReader(container, [stream]):
        if packet.size and not packet.is_discard:
            place_s = clock.place_s(None if packet.pts is None else packet.pts * tick_s, position_s)
            position_s = place_s + duration_of_s(packet)
            yield packet, place_s, position_s
