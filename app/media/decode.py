"""Any media file to stored audio, packet by packet, on the timeline that a player shows."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, Literal

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer

from app.errors import PermanentError
from app.media import pcm
from app.media.container import content_type, open_media
from app.media.pcm import RATE, Samples
from app.media.tracks import PacketReader, TrackClock, duration_of_s, is_broadcast, sound_tracks

_TAGS = (b"ID3", b"TAG", b"APETAGEX")  # MP3 files carry these among their packets. They are not damage.
_CHANNEL_WEIGHTS = {"FC": 2.0, "LFE": 0.0}  # Dialogue is mixed to the centre.


@dataclass(frozen=True)
class Part:
    """A file, and where it starts in the whole. Only a stream with splices or gaps has more than one."""

    path: Path
    start_s: float = 0.0


@dataclass
class Decoded:
    content_type: str = ""
    audio: Literal["decoded", "absent", "unsupported"] = "absent"
    track: int | None = None
    duration_s: float | None = None
    skipped_s: float = 0.0
    partial: bool = False


def decode_audio(parts: Sequence[Part], output: Path, max_duration_s: float) -> Decoded:
    decoded = Decoded()
    with output.open("wb") as file:
        timeline = _Timeline(file, max_duration_s)
        for part in parts:
            _decode_part(part, timeline, decoded)
    if decoded.track is not None:
        decoded.audio = "decoded"
        decoded.duration_s = round(timeline.samples / RATE, 3)
    decoded.partial |= decoded.skipped_s > 0
    return decoded


def _decode_part(part: Part, timeline: "_Timeline", decoded: Decoded) -> None:
    with open_media(part.path) as container:
        decoded.content_type = content_type(container)
        if container.duration:
            decoded.duration_s = round(part.start_s + container.duration / av.time_base, 3)
        if container.streams.audio:
            decoded.audio = "unsupported"
        tracks = [stream.index for stream in sound_tracks(container)]
    damaged = False
    for index in tracks:
        with open_media(part.path) as container:
            stream = container.streams[index]
            assert isinstance(stream, AudioStream)
            track = _Track(container, stream, timeline, part.start_s)
            track.decode()
            if track.heard_anything:
                decoded.track = index
                decoded.skipped_s += round(track.skipped_s, 3)
                decoded.partial |= track.is_shorter_than_claimed()
                return
            damaged |= track.bad_packets > 0
    if damaged and not timeline.samples:
        raise PermanentError("corrupt_media", "None of the file's audio could be decoded: it is damaged.")
    if tracks and not damaged:
        decoded.audio = "absent"


def check_length(duration_s: float, max_duration_s: float) -> None:
    if duration_s > max_duration_s:
        raise PermanentError("too_long", f"The audio is longer than the limit of {max_duration_s:g} s.")


class _Track:
    def __init__(self, container: InputContainer, stream: AudioStream, timeline: "_Timeline", start_s: float) -> None:
        self._container = container
        self._stream = stream
        self._timeline = timeline
        self._start_s = start_s
        self.heard_anything = False
        self.bad_packets = 0
        self.skipped_s = 0.0

    def decode(self) -> None:
        clock = TrackClock(self._container, self._start_s)
        for frame in self._frames():
            if not self.heard_anything:
                self._timeline.pad_to(self._start_s)
            self._timeline.pad_to(clock.place_s(frame.time, self._timeline.position_s))
            self._timeline.add(frame)
            self.heard_anything = True
        self._timeline.flush()

    def _frames(self) -> Iterator[av.AudioFrame]:
        packets = PacketReader(self._container, [self._stream])
        last_lost_s = 0.0
        for packet in packets:
            if packet.size:  # A bad packet counts only once another follows: many files end in half of one.
                self.skipped_s += last_lost_s
                last_lost_s = 0.0
            try:
                yield from self._stream.codec_context.decode(packet)
            except av.FFmpegError:
                if not packet.size or bytes(packet).startswith(_TAGS):
                    continue
                self.bad_packets += 1
                last_lost_s = duration_of_s(packet)
        self.bad_packets += packets.failures

    def is_shorter_than_claimed(self) -> bool:
        stream = self._stream
        if stream.duration and stream.time_base:
            claimed_s = float(stream.duration * stream.time_base)
        else:
            claimed_s = (self._container.duration or 0) / av.time_base
        heard_s = self._timeline.position_s - self._start_s
        return not is_broadcast(self._container) and claimed_s - heard_s > max(1, claimed_s * 0.02)


class _Timeline:
    """Resamples and mixes frames of any rate and layout into the output, a second at a time."""

    def __init__(self, file: BinaryIO, max_duration_s: float) -> None:
        self._file = file
        self._max_duration_s = max_duration_s
        self._format: tuple[int, str, str] | None = None
        self._resampler: av.AudioResampler | None = None
        self._weights = np.ones(1, np.float32)
        self._pending: list[Samples] = []
        self._written_at_s = 0.0
        self.samples = 0
        self.position_s = 0.0

    def add(self, frame: av.AudioFrame) -> None:
        form = (frame.sample_rate, frame.layout.name, frame.format.name)
        if form != self._format:
            self.flush()
            self._format = form
            self._resampler = av.AudioResampler("flt", frame.layout, RATE)
            self._weights = np.array([_CHANNEL_WEIGHTS.get(c.name, 1.0) for c in frame.layout.channels], np.float32)
        self._advance_to(self.position_s + frame.samples / frame.sample_rate)
        frame.pts = None
        self._resample(frame)
        if self.position_s - self._written_at_s >= 1:
            self._write()

    def pad_to(self, position_s: float) -> None:
        if position_s > self.position_s:
            self.flush()
            self._advance_to(position_s)
            self.samples = max(self.samples, round(position_s * RATE))
            self._file.truncate(self.samples * pcm.BYTES_PER_SAMPLE)
            self._file.seek(0, 2)

    def flush(self) -> None:
        self._resample(None)
        self._write()
        self._format = self._resampler = None

    def _advance_to(self, position_s: float) -> None:
        check_length(position_s, self._max_duration_s)
        self.position_s = position_s

    def _resample(self, frame: av.AudioFrame | None) -> None:
        if self._resampler is None:
            return
        for resampled in self._resampler.resample(frame):
            interleaved = np.frombuffer(bytes(resampled.planes[0]), np.float32, resampled.samples * len(self._weights))
            self._pending.append(interleaved)

    def _write(self) -> None:
        if self._pending:
            mono = _mix(np.concatenate(self._pending).reshape(-1, len(self._weights)), self._weights)
            self._file.write(pcm.to_bytes(mono))
            self.samples += len(mono)
            self._pending.clear()
        self._written_at_s = self.position_s


def _mix(channels: Samples, weights: Samples) -> Samples:
    """The mean of the channels that carry sound, after turning over any that would cancel the loudest."""
    if len(weights) == 1:
        return channels[:, 0]
    products = channels.T @ channels
    energy = products.diagonal() * (weights > 0)
    loudest = int(energy.argmax())
    inverted = products[loudest] < -0.5 * np.sqrt(energy * energy[loudest])
    used = weights * (energy >= energy[loudest] / 1000)
    mixed: Samples = channels @ (np.where(inverted, -used, used) / (used.sum() or 1))
    return mixed
