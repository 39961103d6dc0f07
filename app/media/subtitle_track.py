"""The text subtitles inside a file."""

from contextlib import suppress
from pathlib import Path

import av
from av.stream import Disposition
from av.subtitles.subtitle import AssSubtitle

from app.media.container import open_media
from app.models.messages import Cue

_TEXT_CODECS = ("ass", "ssa", "srt", "subrip", "mov_text", "webvtt", "text")
_MOST_BYTES = 4_000_000


def subtitle_track(path: Path, audio_track: int | None) -> list[Cue]:
    """Of the track likeliest to be what is said, with ASS's markup. Empty if there is none, or it is damaged."""
    with open_media(path) as container, suppress(av.FFmpegError):
        spoken = None if audio_track is None else container.streams[audio_track].language
        tracks = [
            stream
            for stream in container.streams.subtitles
            if stream.codec_context and stream.codec_context.name in _TEXT_CODECS
            if not stream.disposition & (Disposition.forced | Disposition.comment)
        ]
        if not tracks:
            return []
        track = max(tracks, key=lambda one: (one.language == spoken, bool(one.disposition & Disposition.default)))
        cues, size_bytes, origin_s = [], 0, (container.start_time or 0) / av.time_base
        for packet in container.demux(track):
            if (size_bytes := size_bytes + packet.size) > _MOST_BYTES:
                return []
            if packet.pts is None or not packet.duration or not packet.time_base:
                continue
            start_s = max(0, float(packet.pts * packet.time_base) - origin_s)
            end_s = start_s + float(packet.duration * packet.time_base)
            for shown in packet.decode():
                if isinstance(shown, AssSubtitle):
                    text = shown.ass.decode(errors="replace").split(",", 8)[-1]
                    cues.append(Cue(start_ms=round(start_s * 1000), end_ms=round(end_s * 1000), text=text))
        return cues
    return []
