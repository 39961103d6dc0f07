"""A stretch of a file as H.264 and AAC in an MP4. It is encoded anew, so that it can start at any frame."""

import heapq
import math
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import accumulate, chain
from pathlib import Path
from typing import Any

import av
import numpy as np
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.video.reformatter import ColorPrimaries, ColorRange, ColorTrc
from av.video.stream import VideoStream

from app.media.container import open_media
from app.media.decode import Part
from app.media.duration import measure_s, placed_packets
from app.media.extents import WHOLE, extents_of
from app.media.pcm import Samples
from app.media.pictures.lettering import burn
from app.media.pictures.picture import fitted_size, frames_from, main_picture
from app.media.pictures.rendering import quarter_turns, rendered
from app.media.tracks import Packet, TrackClock, decoding_time_s, is_broadcast, sound_tracks
from app.models.messages import Cue, Interval, Media
from app.models.subtitles import one_at_a_time

MAX_CLIP_S = 600
MOST_BYTES_PER_S = 600_000
_RATE = 48_000
_LONGEST_SIDE = 1280
_FRAME_RATES = (10, 30)
_PICTURE_OPTIONS = {"preset": "veryfast", "crf": "23", "maxrate": "4M", "bufsize": "4M"}
_PART_OPTIONS = _PICTURE_OPTIONS | {"preset": "ultrafast"}  # Somebody is waiting. It also reorders no frames.
_BT709_MATRIX = 1
_LEAST_SIDE_FOR_TEXT = 480
_AAC_OVERLAP = 2048  # Samples. A part is encoded with its neighbours' edges, or each join would click.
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
    burns_cues: bool = False
    has_picture: bool = True
    is_part: bool = False  # Fragments with both picture and sound, which a player joins to other parts.

    @property
    def length_s(self) -> float:
        return self.end_s - self.start_s


def make_clip(
    source: Path,
    sound_track: int | None,
    stretch: Stretch,
    output: Path,
    mix: Path | None = None,
    lost: Sequence[Interval] = (),
) -> bool:
    """False if the source has nothing to put in it, or no picture for a part. None of its metadata is copied.

    No `sound_track` means the main one. `mix` replaces it. The picture holds still through what the source has `lost`.
    """
    layout = "empty_moov+default_base_moof+frag_keyframe" if stretch.is_part else "+faststart"
    with ExitStack() as files:
        options = {"movflags": layout, "fflags": "+bitexact"}
        target = files.enter_context(av.open(str(output), "w", "mp4", container_options=options))
        tracks = [_picture(files.enter_context(open_media(source)), target, stretch, lost)]
        if stretch.is_part and not target.streams:
            return False
        tracks.append(
            _sound(files.enter_context(open_media(mix or source)), 0 if mix else sound_track, target, stretch)
        )
        if not target.streams:
            return False
        if stretch.cues and not stretch.burns_cues:
            tracks.append(_subtitles(target, stretch.cues))
        for packet in heapq.merge(*tracks, key=decoding_time_s):
            target.mux(packet)
    return True


def _lost_from(original: Path, media: Media) -> list[Interval] | None:
    """The stretches of the timeline that a player of the file would jump over. None if that is not known.

    A stream's pieces are stored end to end, which may close its gaps. A wrong header ends a file early.
    """
    with open_media(original) as container:
        may_be_pieces = is_broadcast(container) or (media.partial and not media.direct)
    if media.audio != "decoded" or (not may_be_pieces and extents_of(original) == [WHOLE]):
        return []
    missing_s = (media.duration_s or 0) - measure_s([Part(original, extent=WHOLE)], math.inf)
    gaps = sorted(media.gaps, key=lambda gap: gap.start_s - gap.end_s)  # Timestamps keep the shortest open.
    errors_s = [abs(missing_s - sum_s) for sum_s in accumulate((gap.end_s - gap.start_s for gap in gaps), initial=0)]
    is_explained = min(errors_s) <= _MAX_TIMELINE_ERROR_S * len(errors_s)
    return gaps[: errors_s.index(min(errors_s))] if is_explained else None


def _sound(container: InputContainer, index: int | None, target: OutputContainer, stretch: Stretch) -> Packets:
    source = next((one for one in sound_tracks(container) if index in (None, one.index)), None)
    if source is None and not stretch.is_part:
        return iter(())
    stream = target.add_stream("aac", _RATE, layout="stereo", bit_rate=128_000)
    length, overlap = round(stretch.length_s * _RATE), _AAC_OVERLAP * stretch.is_part
    wider = replace(stretch, start_s=stretch.start_s - overlap / _RATE)

    def packets() -> Packets:
        position = -overlap
        for samples in _cut(_placed_samples(container, source, wider) if source else iter(()), length + 2 * overlap):
            frame = av.AudioFrame.from_ndarray(np.ascontiguousarray(samples), "fltp", "stereo")
            frame.sample_rate, frame.time_base, frame.pts = _RATE, Fraction(1, _RATE), position
            position += frame.samples
            yield from stream.encode(frame)
        yield from stream.encode()

    return (packet for packet in packets() if not overlap or 0 <= (packet.pts or 0) < length)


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


def _picture(container: InputContainer, target: OutputContainer, stretch: Stretch, lost: Sequence[Interval]) -> Packets:
    def stored_s(at_s: float) -> float:
        return at_s - sum(min(max(at_s, gap.start_s), gap.end_s) - gap.start_s for gap in lost)

    source = main_picture(container) if stretch.has_picture else None
    frames = frames_from(container, source, stored_s(stretch.start_s)) if source else iter(())
    first = next((frame for _, frame in frames), None)
    if source and first:
        rate, size = _frame_rate(source), fitted_size(first, source, _LONGEST_SIDE)
    elif stretch.burns_cues:
        rate, size = Fraction(_FRAME_RATES[0]), [1280, 720]
        first = av.VideoFrame.from_ndarray(np.zeros((2, 2, 3), np.uint8), "rgb24")
    else:
        return iter(())
    if stretch.burns_cues:
        size = [side * math.ceil(_LEAST_SIDE_FOR_TEXT / max(size)) for side in size]
    turns = quarter_turns(first) if stretch.burns_cues or stretch.is_part else 0
    stream = _add_h264(target, rate, size[::-1] if turns % 2 else size, stretch)
    stream.set_display_rotation(0 if turns else first.rotation)
    cues = list(one_at_a_time(stretch.cues)) if stretch.burns_cues else []

    def shown(frame: av.VideoFrame) -> Iterator[av.VideoFrame]:
        following = next(frames, None)
        for number in range(max(1, (math.ceil if stretch.is_part else round)(round(stretch.length_s * rate, 3)))):
            while following and following[0] <= stored_s(stretch.start_s + (number + 0.5) / rate):
                frame, following = following[1], next(frames, None)
            yield frame

    def packets() -> Packets:
        for number, frame in enumerate(rendered(shown(first), size, turns)):
            # Only the pixels, since an encoder would pass on a frame's captions and camera data.
            pixels: Any = frame.to_ndarray().copy()
            for cue in cues:
                if cue.start_ms <= (number + 0.5) * 1000 / rate < cue.end_ms:
                    burn(pixels, cue.text)
            bare = av.VideoFrame.from_ndarray(pixels, "yuv420p")
            bare.pts, bare.time_base = number, 1 / rate
            yield from stream.encode(bare)
        yield from stream.encode()

    return packets()


def _add_h264(target: OutputContainer, rate: Fraction, size: list[int], stretch: Stretch) -> VideoStream:
    stream = target.add_stream("libx264", rate, _PART_OPTIONS if stretch.is_part else _PICTURE_OPTIONS)
    stream.width, stream.height = size
    stream.pix_fmt = "yuv420p"
    encoder = stream.codec_context
    encoder.colorspace, encoder.color_range = _BT709_MATRIX, ColorRange.MPEG
    encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
    return stream


def _frame_rate(source: VideoStream) -> Fraction:
    rate = source.average_rate or source.guessed_rate or Fraction(25)
    while rate > _FRAME_RATES[1] + 1:
        rate /= 2
    return max(Fraction(_FRAME_RATES[0]), rate).limit_denominator(1001)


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
    if original and (lost := [] if opus is None else _lost_from(original, media)) is not None:
        mix = opus if media.remixed or media.gaps else None
        return make_clip(original, media.audio_track, stretch, output, mix, lost)
    return opus is not None and make_clip(opus, 0, stretch, output)
