"""Any media file to stored audio, packet by packet, on the timeline that a player shows."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import BinaryIO, Literal

import av
from av.audio.stream import AudioStream
from av.container import InputContainer

from app.errors import PermanentError
from app.media.container import content_type, open_media
from app.media.extents import WHOLE, Extent, extents_of, has_file_after
from app.media.pcm import BYTES_PER_SAMPLE, RATE, Samples
from app.media.timeline import Block, Timeline, add_at, write_at
from app.media.tracks import (
    PacketReader,
    TrackClock,
    duration_of_s,
    has_unreadable_track,
    is_broadcast,
    own_tracks,
    sound_tracks,
    trusts_layout,
)
from app.media.voices import Meter, Source, Voice, find_voices, is_audible

MOST_TRACKS = 32
_Take = Callable[[Block], None]
_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # MP3 files carry these among their packets. They are not damage.


@dataclass(frozen=True)
class Part:
    """A file, and where it starts in the whole. Only a stream with splices or gaps has more than one."""

    path: Path
    start_s: float = 0.0
    extent: Extent | None = None  # None is every one that the file has.

    def split(self) -> list["Part"]:
        return [self] if self.extent else [replace(self, extent=extent) for extent in extents_of(self.path)]


@dataclass
class Decoded:
    content_type: str = ""
    audio: Literal["decoded", "absent", "unsupported"] = "absent"
    track: int | None = None
    duration_s: float | None = None
    skipped_s: float = 0.0
    partial: bool = False
    voices: list[Voice] = field(default_factory=lambda: [[Source(0)]])
    remixed: bool = False  # A player might not play all of them: it takes one track, and leaves out a bass channel.
    parts: list[Part] = field(default_factory=list)  # Each extent that could be opened, at its place.


def decode_audio(parts: Sequence[Part], output: Path, max_duration_s: float) -> Decoded:
    """Writes the mix of everybody. `decode_voice` writes one of the voices that were found in it."""
    decoded = Decoded()
    with output.open("wb") as file:
        main = _Track(0, max_duration_s, file)
        own, count = _decode_main(parts, main, decoded)
    if main.index is None:
        return decoded
    others = {place: _decode_track(place, decoded.parts, max_duration_s) for place in own[:MOST_TRACKS] if place}
    tracks = {0: main} | others
    envelopes = {place: track.meter.envelopes() for place, track in tracks.items()}
    for place in range(min(count, MOST_TRACKS)):  # A dub or a commentary is better than silence.
        if place not in tracks and not any(map(is_audible, envelopes.values())):
            tracks[place] = _decode_track(place, decoded.parts, max_duration_s)
            envelopes[place] = tracks[place].meter.envelopes()

    decoded.voices = find_voices(envelopes)
    sources = [source for voice in decoded.voices for source in voice]
    used = [tracks[place] for place in sorted({source.track for source in sources})]
    samples = max(track.timeline.samples for track in (main, *used))
    decoded.audio, decoded.track, decoded.duration_s = "decoded", used[0].index, round(samples / RATE, 3)
    decoded.remixed = used != [main] or len(envelopes[0]) > 2
    decoded.skipped_s = round(max(track.skipped_s for track in used), 3)
    decoded.partial |= decoded.skipped_s > 0 or len(own) > MOST_TRACKS or _lack_sound(list(tracks.values()), used)
    if sources != [Source(0)]:
        decode_voice(decoded, sources, output)
    return decoded


def decode_voice(decoded: Decoded, voice: Voice, output: Path) -> None:
    """As long as the mix, and on its timeline."""
    duration_s = decoded.duration_s or 0

    def add(channels: list[int | None], block: Block) -> None:
        add_at(file, block.start, block.sum_of(channels))

    with output.open("w+b") as file:
        for place in sorted({source.track for source in voice}):
            channels = [source.channel for source in voice if source.track == place]
            _decode_track(place, decoded.parts, duration_s + 1, partial(add, channels))
        file.truncate(round(duration_s * RATE) * BYTES_PER_SAMPLE)


def _decode_main(parts: Sequence[Part], main: "_Track", decoded: Decoded) -> tuple[list[int], int]:
    """Returns the places of the tracks that may hold other people, and how many tracks there are in all."""
    own: set[int] = set()
    most_tracks = 0
    for whole in parts:
        for number, part in enumerate(whole.split()):
            placed = replace(part, start_s=main.timeline.position_s) if number else part
            try:
                own_here, count = _survey(placed, decoded, is_first=not number)
            except PermanentError:
                if not number:
                    raise
                decoded.partial = True
                continue
            own, most_tracks = own | set(own_here), max(most_tracks, count)
            decoded.parts.append(placed)
            main.is_metered |= count > 1
            main.decode(placed)
    if main.is_unreadable and not main.timeline.samples:
        raise PermanentError("corrupt_media", "None of the file's audio could be decoded: it is damaged.")
    if main.index is None:
        decoded.partial = False
        decoded.audio = "absent" if most_tracks else decoded.audio
    return sorted(own), most_tracks


def _survey(part: Part, decoded: Decoded, *, is_first: bool) -> tuple[list[int], int]:
    extent = part.extent or WHOLE
    with open_media(part.path, extent) as container:
        if is_first:
            decoded.content_type = content_type(container)
        if container.duration:
            decoded.duration_s = round(part.start_s + container.duration / av.time_base, 3)
        if container.streams.audio:
            decoded.audio = "unsupported"
        decoded.partial |= extent.is_incomplete or has_unreadable_track(container)
        return own_tracks(container), len(sound_tracks(container))


def _decode_track(place: int, parts: Sequence[Part], max_duration_s: float, take: _Take | None = None) -> "_Track":
    track = _Track(place, max_duration_s, take=take)
    for part in parts:
        track.decode(part)
    return track


def _lack_sound(tracks: list["_Track"], used: list["_Track"]) -> bool:
    """One person may leave early, so a file's stated length needs only one track that reaches it."""
    is_short = any(track.is_short for track in used) or all(track.ends_before_the_file for track in tracks)
    return is_short or any(track.is_unreadable for track in tracks)


class _Track:
    """One place among the sound tracks, followed through the parts. It is metered and written, or else taken."""

    def __init__(
        self, place: int, max_duration_s: float, file: BinaryIO | None = None, take: _Take | None = None
    ) -> None:
        self._place = place
        self._file = file
        self._bad_packets = 0
        self._last_position: int | None = None
        self.timeline = Timeline(take or self._keep, max_duration_s)
        self.meter = Meter()
        self.is_metered = place > 0  # A lone channel has nothing to be compared with.
        self.index: int | None = None
        self.skipped_s = 0.0
        self.is_unreadable = self.is_short = self.ends_before_the_file = False

    def _keep(self, block: Block) -> None:
        if self._file:
            write_at(self._file, block.start, block.mix())
        channels: Samples = block.separable()
        if self.is_metered or channels.shape[1] > 1:
            self.meter.add(block.start, channels)

    def decode(self, part: Part) -> None:
        """If the main track proves empty, the next takes its place."""
        for place in range(self._place, self._place + 1 if self._place else MOST_TRACKS):
            with open_media(part.path, part.extent or WHOLE) as container:
                streams = sound_tracks(container)
                if place >= len(streams):
                    return
                self._bad_packets, self._last_position = 0, None
                if self._decode_stream(container, streams[place], part.start_s):
                    self.index = streams[place].index
                    self._compare_lengths(container, streams[place], part.start_s)
                    if self._last_position and content_type(container) != "video/mp4":  # Its index may come last.
                        self.is_short |= has_file_after(part.path, part.extent or WHOLE, self._last_position)
                    return
                self.is_unreadable |= self._bad_packets > 0

    def _decode_stream(self, container: InputContainer, stream: AudioStream, start_s: float) -> bool:
        timeline, clock, is_trusted = self.timeline, TrackClock(container, start_s), trusts_layout(container, stream)
        has_frames = False
        for frame in self._frames(container, stream):
            if not has_frames:
                timeline.pad_to(start_s)
            timeline.pad_to(clock.place_s(frame.time, timeline.position_s))
            timeline.add(frame, trusts_layout=is_trusted)
            has_frames = True
        timeline.flush()
        return has_frames

    def _frames(self, container: InputContainer, stream: AudioStream) -> Iterator[av.AudioFrame]:
        packets = PacketReader(container, [stream])
        last_lost_s = 0.0
        for packet in packets:
            if packet.size:  # A bad packet counts only once another follows: many files end in half of one.
                self.skipped_s += last_lost_s
                last_lost_s = 0.0
                self._last_position = packet.pos or self._last_position
            try:
                yield from stream.codec_context.decode(packet)
            except av.FFmpegError:
                if not packet.size or bytes(packet).startswith(_TAGS):
                    continue
                self._bad_packets += 1
                last_lost_s = duration_of_s(packet)
        self._bad_packets += packets.failures

    def _compare_lengths(self, container: InputContainer, stream: AudioStream, start_s: float) -> None:
        own_s = float((stream.duration or 0) * (stream.time_base or 0))
        claimed_s = own_s or (container.duration or 0) / av.time_base
        missing_s = claimed_s - (self.timeline.position_s - start_s)
        if not is_broadcast(container) and missing_s > max(1, claimed_s * 0.02):
            self.is_short |= own_s > 0
            self.ends_before_the_file = True
