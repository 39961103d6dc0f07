"""Which sound tracks to hear, how to read all of one, and where its timestamps fall on a player's timeline."""

import re
from collections.abc import Iterator, Sequence
from typing import Any, TypeAlias

import av
from av.audio.stream import AudioStream
from av.container import InputContainer
from av.stream import Discard, Disposition, Stream

Packet: TypeAlias = "av.Packet[Any]"
_DRIFT_S = 0.1
# Players wait out a hole in the timestamps, except that in broadcast formats a long one marks a splice.
_LONGEST_HOLE_S = 3600.0
_LONGEST_BROADCAST_HOLE_S = 10.0
_MOST_FAILURES_IN_A_ROW = 100
_SIDE_TRACKS = Disposition.dub | Disposition.comment | Disposition.visual_impaired | Disposition.descriptions
_SIDE_TITLES = re.compile(
    r"\b(dub(bed|bing|lado)?|doblaje|doublage|comment(ary|aire|ario)s?|\w*kommentar|audio.?des[ck]ri\w+|descriptive"
    r"|described|description)\b",
    re.IGNORECASE,
)
_NO_LANGUAGE = ("", "und", "unk", "mul", "mis", "zxx")


def sound_tracks(container: InputContainer) -> list[AudioStream]:
    """Those that have a decoder, the main one first."""
    decodable = [stream for stream in container.streams.audio if stream.codec_context]
    return sorted(decodable, key=_preference)


def _preference(stream: AudioStream) -> tuple[bool, bool, bool]:
    is_original = bool(stream.disposition & Disposition.original)
    is_default = bool(stream.disposition & Disposition.default)
    return not is_original, _is_side_track(stream), not is_default


def _is_side_track(stream: AudioStream) -> bool:
    names = (value for tag, value in stream.metadata.items() if tag.lower() in ("title", "name", "handler_name"))
    return bool(stream.disposition & _SIDE_TRACKS) or any(map(_SIDE_TITLES.search, names))


def own_tracks(container: InputContainer) -> list[int]:
    """The places in `sound_tracks` of those that belong to the recording: not dubs, commentaries or descriptions."""
    tracks = sound_tracks(container)
    tags = [(stream.language or "").lower().partition("-")[0] for stream in tracks]
    language = next((tag for tag in tags if tag not in _NO_LANGUAGE), "")

    def is_own(stream: AudioStream, tag: str) -> bool:
        is_like_the_main = _preference(stream)[:2] == _preference(tracks[0])[:2]
        return is_like_the_main and tag in (language, *_NO_LANGUAGE)

    return [place for place, stream in enumerate(tracks) if is_own(stream, tags[place])]


def has_unreadable_track(container: InputContainer) -> bool:
    """One that an MP4 has switched off is the same sound in a newer codec, as a phone's spatial sound is."""
    unreadable = [stream for stream in container.streams.audio if not stream.codec_context]
    if container.format.name.startswith("mov"):
        unreadable = [stream for stream in unreadable if stream.disposition & Disposition.default]
    return not all(map(_is_side_track, unreadable))


def trusts_layout(container: InputContainer, stream: AudioStream) -> bool:
    """A recorder's six microphones are often labelled 5.1, only because there are six."""
    codec = stream.codec_context.name
    return not codec.startswith("pcm_") and not (codec == "flac" and container.format.name == "flac")


def is_broadcast(container: InputContainer) -> bool:
    return av.format.Flags.ts_discont in av.format.Flags(container.format.flags)


def duration_of_s(packet: Packet) -> float:
    time_base = packet.time_base
    if not packet.duration or not time_base:
        return 0.0
    return packet.duration * time_base.numerator / time_base.denominator


def decoding_time_s(packet: Packet) -> float:
    return float((packet.dts or 0) * packet.time_base)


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

    def __iter__(self) -> Iterator[Packet]:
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
