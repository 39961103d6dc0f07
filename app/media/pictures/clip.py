"""A stretch of a file as H.264 and AAC in an MP4. It is encoded anew, so that it can start at any frame."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.video.stream import VideoStream

from app.media.container import open_media
from app.media.decode import Part
from app.media.duration import measure_s, placed_packets
from app.media.extents import WHOLE, extents_of
from app.media.pcm import Samples
from app.media.pictures.picture import fitted_size, frames_from, main_picture
from app.media.tracks import Packet, TrackClock, decoding_time_s, is_broadcast
from app.models.messages import Cue, Media
from app.models.subtitles import one_at_a_time

MAX_CLIP_S = 600
MOST_BYTES_PER_S = 600_000
_RATE = 48_000
_LONGEST_SIDE = 1280
_FRAME_RATES = (10, 30)
_PICTURE_OPTIONS = {"preset": "veryfast", "crf": "23", "maxrate": "4M", "bufsize": "4M"}
_WARM_UP_S = 1  # A decoder needs what came just before.
_DRIFT_S = 0.15
_MAX_TIMELINE_ERROR_S = 0.25
_SUBTITLE_STYLE = b"""[V4+ Styles]
Format: Name, Fontname, Fontsize, PrimaryColour, BackColour, Alignment
Style: Default,Sans-Serif,16,&Hffffff,&H0,2
"""
Packets = Iterator[Packet]


@dataclass(frozen=True)
class Stretch:
    start_s: float
    end_s: float
    cues: Sequence[Cue] = ()  # Timed from its start.

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def make_clip(source: Path, sound_track: int | None, stretch: Stretch, output: Path, mix: Path | None = None) -> bool:
    """False if the source has nothing to put in it. None of its metadata is copied. `mix` replaces its sound."""
    options = {"movflags": "+faststart", "fflags": "+bitexact"}
    with ExitStack() as files:
        target = files.enter_context(av.open(str(output), "w", "mp4", container_options=options))
        tracks = [_picture(files.enter_context(open_media(source)), target, stretch)]
        if mix is not None:
            tracks.append(_sound(files.enter_context(open_media(mix)), 0, target, stretch))
        elif sound_track is not None:
            tracks.append(_sound(files.enter_context(open_media(source)), sound_track, target, stretch))
        if not target.streams:
            return False
        if stretch.cues:
            tracks.append(_subtitles(target, stretch.cues))
        for packet in heapq.merge(*tracks, key=decoding_time_s):
            target.mux(packet)
    return True


def keeps_its_timeline(original: Path, media: Media) -> bool:
    """A stream's pieces are stored end to end, which loses its gaps. A wrong header ends a file early."""
    with open_media(original) as container:
        may_be_pieces = is_broadcast(container) or (media.partial and not media.direct)
    if media.audio != "decoded" or (not may_be_pieces and extents_of(original) == [WHOLE]):
        return True
    played_s = measure_s([Part(original, extent=WHOLE)], math.inf)
    return abs(played_s - (media.duration_s or 0)) <= _MAX_TIMELINE_ERROR_S


def _sound(container: InputContainer, index: int, target: OutputContainer, stretch: Stretch) -> Packets:
    source = container.streams[index]
    assert isinstance(source, AudioStream)
    stream = target.add_stream("aac", _RATE, layout="stereo", bit_rate=128_000)

    def packets() -> Packets:
        position = 0
        for samples in _cut(_placed_samples(container, source, stretch), round(stretch.length_s * _RATE)):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), position
            position += frame.samples
            yield from stream.encode(frame)
        yield from stream.encode()

    return packets()


def _placed_samples(container: InputContainer, stream: AudioStream, stretch: Stretch) -> Iterator[tuple[int, Samples]]:
    """With where they fall in the clip. It counts from the file's start, since seeking in an MP3 is only a guess."""
    resampler, form, position = None, None, None
    for packet, place_s, end_s in placed_packets(container, stream, TrackClock(container, 0), 0):
        if place_s > stretch.end_s + _DRIFT_S:
            return
        if end_s < stretch.start_s - _WARM_UP_S:
            continue
        expected = round((place_s - stretch.start_s) * _RATE)
        with suppress(av.FFmpegError):  # A damaged packet leaves silence.
            for frame in stream.codec_context.decode(packet):
                if position is None or abs(position - expected) > _DRIFT_S * _RATE:
                    position = expected
                if resampler is None or form != (frame.sample_rate, frame.layout.name, frame.format.name):
                    form = (frame.sample_rate, frame.layout.name, frame.format.name)
                    resampler = av.AudioResampler("fltp", "stereo", _RATE)
                frame.pts = None
                for resampled in resampler.resample(frame):
                    yield position, np.nan_to_num(resampled.to_ndarray()).clip(-1, 1).astype(np.float32)
                    position += resampled.samples
                expected = position


def _cut(pieces: Iterator[tuple[int, Samples]], length: int) -> Iterator[Samples]:
    """Just `length` samples from 0, with silence wherever there are none."""
    written = 0
    for position, samples in chain(pieces, [(length, np.zeros((2, 0), np.float32))]):
        while written < min(position, length):
            silence = np.zeros((2, min(_RATE, min(position, length) - written)), np.float32)
            written += silence.shape[1]
            yield silence
        wanted = samples[:, max(0, written - position) : max(0, length - position)]
        written += wanted.shape[1]
        if wanted.size:
            yield wanted


def _picture(container: InputContainer, target: OutputContainer, stretch: Stretch) -> Packets:
    source = main_picture(container)
    frames = frames_from(container, source, stretch.start_s) if source else iter(())
    first = next(frames, None)
    if source is None or first is None:
        return iter(())
    rate = _frame_rate(source)
    stream = target.add_stream("libx264", rate, _PICTURE_OPTIONS)
    stream.width, stream.height = fitted_size(first[1], source, _LONGEST_SIDE)
    stream.pix_fmt = "yuv420p"
    stream.set_display_rotation(first[1].rotation)

    def packets() -> Packets:
        shown, following = first[1], next(frames, None)
        for number in range(max(1, round(stretch.length_s * rate))):
            while following and following[0] <= stretch.start_s + (number + 0.5) / rate:
                shown, following = following[1], next(frames, None)
            yield from stream.encode(_bare(shown, stream, number, rate))
        yield from stream.encode()

    return packets()


def _frame_rate(source: VideoStream) -> Fraction:
    rate = source.average_rate or source.guessed_rate or Fraction(25)
    while rate > _FRAME_RATES[1] + 1:
        rate /= 2
    return max(Fraction(_FRAME_RATES[0]), rate).limit_denominator(1001)


def _bare(frame: av.VideoFrame, stream: VideoStream, number: int, rate: Fraction) -> av.VideoFrame:
    """Only the pixels, since an encoder would pass on a frame's captions and camera data."""
    pixels = frame.reformat(stream.width, stream.height, "yuv420p", dst_color_range="MPEG").to_ndarray()
    bare = av.VideoFrame.from_ndarray(pixels, "yuv420p")
    bare.pts, bare.time_base = number, 1 / rate
    return bare


def _subtitles(target: OutputContainer, cues: Sequence[Cue]) -> Packets:
    """A sample is a length and a text. The encoder would take the text for markup."""
    stream: Any = target.add_stream("mov_text")
    stream.time_base = stream.codec_context.time_base = Fraction(1, 1000)
    stream.codec_context.subtitle_header = _SUBTITLE_STYLE
    packets, free_ms = [], 0
    for cue in one_at_a_time(cues):
        text = cue.text.encode()
        packet = av.Packet(len(text).to_bytes(2) + text)
        packet.stream, packet.time_base = stream, Fraction(1, 1000)
        packet.pts = packet.dts = max(cue.start_ms, free_ms)
        free_ms = max(cue.end_ms, packet.pts + 1)
        packet.duration = free_ms - packet.pts
        packets.append(packet)
    return iter(packets)


def clip_of_video(original: Path | None, opus: Path | None, media: Media, stretch: Stretch, output: Path) -> bool:
    """From the original if that will do, and otherwise from the kept sound."""
    if original and (opus is None or keeps_its_timeline(original, media)):
        return make_clip(original, media.audio_track, stretch, output, opus if media.remixed else None)
    return opus is not None and make_clip(opus, 0, stretch, output)
