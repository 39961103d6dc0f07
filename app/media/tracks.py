"""Which sound track is the main one, how to read all of it, and where its timestamps fall on a player's timeline."""

from collections.abc import Iterator, Sequence
from typing import Any

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

_DRIFT_S = 0.1
# Players wait out a hole in the timestamps, except that in broadcast formats a long one marks a splice.
_LONGEST_HOLE_S = 3600.0
_LONGEST_BROADCAST_HOLE_S = 10.0
_MOST_FAILURES_IN_A_ROW = 100
_SIDE_TRACKS = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions


def sound_tracks(container: InputContainer) -> list[AudioStream]:
    """Those that have a decoder, the main one first."""
    decodable = [stream for stream in container.streams.audio if stream.codec_context]
    return sorted(decodable, key=_preference)


def _preference(stream: AudioStream) -> tuple[bool, bool, bool]:
    is_original = bool(stream.disposition & Disposition.original)
    is_side_track = bool(stream.disposition & _SIDE_TRACKS)
    is_default = bool(stream.disposition & Disposition.default)
    return not is_original, is_side_track, not is_default


def is_broadcast(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def duration_of_s(packet: "av.Packet[Any]") -> float:
    time_base = packet.time_base
    if not packet.duration or not time_base:
        return 0.0
    return packet.duration * time_base.numerator / time_base.denominator


class PacketReader:
    """The packets of some streams, read past any damage. Each stream ends with an empty packet."""

    def __init__(self, container: InputContainer, streams: Sequence[Stream]) -> None:
        self._container = container
        self._streams = list(streams)
        self.failures = 0
        wanted = {stream.index for stream in streams}
        for stream in container.streams:
            if stream.index not in wanted:
                stream.discard = Discard.all  # So that most of a video file is never read.

    def __iter__(self) -> Iterator["av.Packet[Any]"]:
        failures_in_a_row = 0
        while failures_in_a_row < _MOST_FAILURES_IN_A_ROW:
            try:  # An error ends a demuxing generator, but a new one goes on from the same place.
                for packet in self._container.demux(self._streams):
                    failures_in_a_row = 0
                    yield packet
                return
            except av.FFmpegError:
                failures_in_a_row += 1
                self.failures += 1
            except IndexError:  # PyAV's flush, after a broadcast has announced a new stream midway.
                return


class TrackClock:
    """Turns one track's timestamps into places on the timeline, for a file that starts at `start_s`."""

    def __init__(self, container: InputContainer, start_s: float) -> None:
        self._shift_s = start_s - (container.start_time or 0) / av.time_base
        self._longest_hole_s = _LONGEST_HOLE_S  # Even a broadcast's sound may start late.
        self._is_broadcast = is_broadcast(container)

    def place_s(self, timestamp_s: float | None, position_s: float) -> float:
        """Where the next sound belongs, given that the sound so far ends at `position_s`. Never before that."""
        longest_hole_s = self._longest_hole_s
        if self._is_broadcast:
            self._longest_hole_s = _LONGEST_BROADCAST_HOLE_S
        if timestamp_s is None:
            return position_s
        hole_s = timestamp_s + self._shift_s - position_s
        if _DRIFT_S < hole_s <= longest_hole_s:
            return timestamp_s + self._shift_s
        if abs(hole_s) > _DRIFT_S:
            self._shift_s -= hole_s
        return position_s
