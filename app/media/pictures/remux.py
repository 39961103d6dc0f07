"""A copy of a file that is safe to serve: its picture and main sound track as they are, and nothing else.

A browser that lacks a sound's codec plays the picture in silence, with no error. So the kept Opus takes its place,
as it does where the main track does not have everybody. H.264 and HEVC move to MP4 from containers that browsers lack.
"""

import errno
import heapq
import math
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

import av
from av.audio.stream import AudioStream
from av.container import InputContainer, OutputContainer
from av.stream import Stream
from av.video.stream import VideoStream

from app.errors import PermanentError
from app.media import embedded_tags
from app.media.container import content_type, open_media
from app.media.decode import Part
from app.media.duration import measure_s
from app.media.pictures.picture import main_picture, next_frame, pixel_shape
from app.media.tracks import Packet, PacketReader, decoding_time_s, sound_tracks

# The muxer that browsers know best comes first. The second takes codecs that the first refuses.
_MUXERS = {
    "video/mp4": ("mp4", "mov"),
    "video/webm": ("webm", "matroska"),
    "audio/mpeg": ("mp3",),
    "audio/ogg": ("ogg",),
    "audio/flac": ("flac",),
    "audio/wav": ("wav",),
}
_MOVED_TO_MP4 = {"video/mp2t", "video/x-flv"}
_MUXER_OPTIONS = {
    "mp4": {"movflags": "+faststart"},
    "mov": {"movflags": "+faststart"},
    "mp3": {"id3v2_version": "0"},
    "wav": {"rf64": "auto"},
}
_PICTURE_CODECS = {"h264", "hevc", "vp8", "vp9", "av1", "mpeg4"}  # Frames of others, such as MJPEG, can carry EXIF.
_SOUND_CODECS = {
    "video/mp4": {"aac", "mp3", "opus", "flac"},
    "video/webm": {"opus", "vorbis", "aac", "mp3", "flac"},
    "audio/mpeg": {"mp3"},
    "audio/ogg": {"opus", "vorbis", "flac"},
    "audio/flac": {"flac"},
    "audio/wav": {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le", "pcm_alaw", "pcm_mulaw"},
}
_END_IN_TAGS = {"audio/mpeg", "audio/flac", "audio/wav"}
_KEPT_SIDE_DATA = {"skip_samples", "new_extradata"}  # Other kinds hold tags, or any bytes at all.
_MOST_REORDERED_FRAMES = 16
_MAX_TIMELINE_ERROR_S = 0.25


def playable_type(source_type: str) -> str:
    return "video/mp4" if source_type in _MOVED_TO_MP4 else source_type


def remux_for_playback(
    source: Path, output: Path, opus: Path | None = None, *, remixed: bool = False, duration_s: float | None = None
) -> bool:
    """False, with no output left, unless the copy has the source's `playable_type` and timeline.

    `duration_s` is that of the sound as it was transcribed. A stream that was stored without its gaps is shorter.
    """
    try:
        with open_media(source) as container:
            source_type = content_type(container)
        muxers = _MUXERS.get(playable_type(source_type), ())
        is_copied = any(_try_muxer(source, opus, output, muxer, remixed) for muxer in muxers)
        if is_copied and duration_s and source_type in _MOVED_TO_MP4:
            is_copied = abs(measure_s([Part(source)], math.inf) - duration_s) <= _MAX_TIMELINE_ERROR_S
    except PermanentError:
        is_copied = False
    if not is_copied:
        output.unlink(missing_ok=True)
    return is_copied


def _try_muxer(source: Path, opus: Path | None, output: Path, muxer: str, remixed: bool) -> bool:
    try:
        _remux(source, opus, output, muxer, remixed)
    except (av.FFmpegError, ValueError) as error:
        if isinstance(error, OSError) and error.errno == errno.ENOSPC:  # A full disk is not the file's fault.
            raise
        return False
    # A container cannot express every timeline, as when the track that started first has been dropped.
    error_s = measure_s([Part(output)], math.inf) - measure_s([Part(opus if opus and remixed else source)], math.inf)
    return abs(error_s) <= _MAX_TIMELINE_ERROR_S


def _remux(source: Path, opus: Path | None, output: Path, muxer: str, remixed: bool) -> None:
    options = {"fflags": "+bitexact", **_MUXER_OPTIONS.get(muxer, {})}  # Without it, FFmpeg adds tags of its own.
    with ExitStack() as files:
        container = files.enter_context(open_media(source))
        target = files.enter_context(av.open(str(output), "w", muxer, container_options=options))
        copies: dict[Stream, Stream] = {}
        other_sound: Iterable[Packet] = ()
        picture = main_picture(container)
        is_moved = content_type(container) in _MOVED_TO_MP4
        sound_codecs = _SOUND_CODECS[playable_type(content_type(container))]
        start_time = container.start_time or 0
        if picture is not None:
            copies[picture] = _add_picture(target, picture, source, is_moved)
        for sound in sound_tracks(container)[:1]:
            if not remixed and sound.codec_context.codec.canonical_name in sound_codecs:
                copies[sound] = _add_sound(target, sound)
            elif opus is None or picture is None:
                raise ValueError("Browsers cannot play its sound.")
            else:
                other_sound = _add_opus(target, files.enter_context(open_media(opus)), 0 if is_moved else start_time)
        if not copies:
            raise ValueError("There is nothing to play.")
        target.start_encoding()
        packets = _copied_packets(container, copies, source)
        if is_moved:
            packets = _from_the_start(packets, start_time)
        for packet in heapq.merge(packets, other_sound, key=decoding_time_s):
            target.mux(packet)


def _from_the_start(packets: Iterable[Packet], start_time: int) -> Iterator[Packet]:
    """A broadcast's clock starts anywhere, and it may have been joined between two key frames."""
    has_key_frame = False
    for packet in packets:
        if packet.pts is None or packet.dts is None:
            raise ValueError("A packet has no time.")
        shift = round(start_time / av.time_base / packet.time_base)
        packet.pts, packet.dts = packet.pts - shift, packet.dts - shift
        has_key_frame |= packet.stream.type == "video" and packet.is_keyframe
        if has_key_frame or packet.stream.type != "video":
            yield packet


def _add_opus(target: OutputContainer, kept: InputContainer, start_time: int) -> Iterator[Packet]:
    sound = kept.streams.audio[0]
    copy = _add_sound(target, sound)

    def packets() -> Iterator[Packet]:
        for packet in PacketReader(kept, [sound]):
            if packet.pts is not None:
                packet.pts = packet.dts = packet.pts + round(start_time / av.time_base / packet.time_base)
                packet.stream = copy
                yield packet

    return packets()


def _add_picture(target: OutputContainer, picture: VideoStream, source: Path, is_moved: bool) -> VideoStream:
    codec = picture.codec_context and picture.codec_context.codec.canonical_name
    if codec not in ({"h264", "hevc"} if is_moved else _PICTURE_CODECS):
        raise ValueError("The picture's codec is not one that is served.")
    with open_media(source) as again:  # Decoding would use up packets that are to be copied.
        same = next(one for one in again.streams.video if one.index == picture.index)
        frame, shape = next_frame(again, same), pixel_shape(same)
    if frame is None:
        raise ValueError("The picture is damaged or too large.")
    copy = target.add_stream_from_template(picture, opaque=True)
    # Opening the file decoded no picture, so these may be unknown, and muxers need them.
    copy.pix_fmt = frame.format.name
    copy.width = picture.width or frame.width
    copy.height = picture.height or frame.height
    if is_moved:
        copy.codec_context.sample_aspect_ratio = shape
    # Safari does not play FFmpeg's default, hev1.
    if codec == "hevc" and (is_moved or picture.codec_context.codec_tag == "hvc1"):
        copy.codec_context.codec_tag = "hvc1"
    return copy


def _add_sound(target: OutputContainer, sound: AudioStream) -> AudioStream:
    copy = target.add_stream_from_template(sound, opaque=True)
    if sound.codec_context.codec.canonical_name == "vorbis":
        copy.codec_context.extradata = embedded_tags.without_vorbis_comments(sound.codec_context.extradata or b"")
    return copy


def _copied_packets(container: InputContainer, copies: dict[Stream, Stream], source: Path) -> Iterator[Packet]:
    source_type = content_type(container)
    packets: Iterable[Packet] = PacketReader(container, list(copies))
    if source_type == "audio/mpeg":
        packets = embedded_tags.only_mp3_frames(packets)
    if source_type == "video/webm":
        packets = _with_decoding_times(packets)
    end = embedded_tags.end_of_sound(source) if source_type in _END_IN_TAGS else None
    for packet in packets:
        data = bytes(packet)
        if end is not None and packet.pos is not None:
            data = data[: max(0, end - packet.pos)]
        context = packet.stream.codec_context
        if data and context.codec.canonical_name in ("h264", "hevc"):
            data = embedded_tags.without_user_data(data, context.codec.canonical_name, context.extradata or b"")
        if not data:
            continue
        if source_type == "audio/ogg" and embedded_tags.starts_ogg_link(packet, data):
            raise ValueError("A chained Ogg file cannot be copied as one stream.")
        copy = _bare_copy(packet, data)
        copy.stream = copies[packet.stream]
        yield copy


def _with_decoding_times(packets: Iterable[Packet]) -> Iterator[Packet]:
    """Matroska stores only when to show a frame, but its muxer also wants a time to decode it that never goes back."""
    frames: deque[Packet] = deque()

    def oldest() -> Packet:
        frames[0].dts = min(frame.pts or 0 for frame in frames)
        return frames.popleft()

    for packet in packets:
        if packet.stream.type != "video":
            yield packet
        elif packet.size:
            frames.append(packet)
        if len(frames) > _MOST_REORDERED_FRAMES:
            yield oldest()
    while frames:
        yield oldest()


def _bare_copy(packet: Packet, data: bytes) -> Packet:
    copy = av.Packet(data)
    copy.time_base = packet.time_base
    copy.pts = packet.pts
    copy.dts = packet.dts
    copy.duration = packet.duration
    copy.is_keyframe = packet.is_keyframe
    for side_data in packet.iter_sidedata():
        if side_data.data_type in _KEPT_SIDE_DATA:
            copy.set_sidedata(side_data)
    return copy
