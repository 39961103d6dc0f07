"""HLS with our own client. FFmpeg's skips missing segments silently, and would go around the guard."""

import asyncio
import io
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import m3u8
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import unpad

from app.agents.fetch.download import Downloader, text_kind
from app.agents.fetch.watch_page import LEGIBLE_HEIGHT
from app.errors import PermanentError, TransientError
from app.media.decode import Part

_MAX_SEGMENTS = 50_000
_MAX_PARTS = 2000
_MAX_SEGMENT_BYTES = 256_000_000
_AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "opus", "flac", "mp3", "vorbis")


@dataclass(frozen=True)
class ByteRange:
    url: str
    first: int = 0
    length: int | None = None


@dataclass(frozen=True)
class Segment:
    number: int
    bytes: ByteRange
    header: ByteRange | None
    key: Any
    duration_s: float
    starts_at: datetime | None
    is_discontinuity: bool
    is_gap: bool


@dataclass(frozen=True)
class Playlist:
    url: str
    segments: list[Segment]
    has_ended: bool
    lacks_its_start: bool  # It is the last window of a stream that was live.


async def read_playlist(downloader: Downloader, url: str) -> Playlist:
    body = io.BytesIO()
    url = await downloader.append(url, body)
    parsed = await asyncio.to_thread(_parse, body.getvalue(), url)
    if parsed.is_variant:
        raise PermanentError("bad_playlist", "The HLS playlist leads only to more lists of streams.")
    return _playlist(parsed, url)


async def open_playlist(
    downloader: Downloader, text: bytes, url: str, language: str | None, *, picture: bool
) -> Playlist:
    """The playlist of segments that `text` is, or leads to."""
    parsed = await asyncio.to_thread(_parse, text, url)
    if not parsed.is_variant:
        return _playlist(parsed, url)
    if not parsed.playlists:
        raise PermanentError("bad_playlist", "The HLS playlist lists no streams.")
    return await read_playlist(downloader, choose_picture(parsed) if picture else choose_rendition(parsed, language))


def _parse(text: bytes, url: str) -> Any:
    try:
        if text_kind(text) != "playlist":
            raise ValueError("it does not start with #EXTM3U")
        return m3u8.loads(text.decode("utf-8-sig", errors="replace"), uri=url)
    except (ValueError, KeyError, TypeError, IndexError, OverflowError, m3u8.ParseError) as error:
        raise PermanentError("bad_playlist", f"The HLS playlist cannot be read: {error}.") from error


def _playlist(parsed: Any, url: str) -> Playlist:
    segments, range_end, first_number = [], 0, parsed.media_sequence or 0
    for number, item in enumerate((item for item in parsed.segments if item.uri), first_number):
        own = _byte_range(item, range_end)
        range_end = own.first + (own.length or 0)
        segment = Segment(
            number=number,
            bytes=own,
            header=_byte_range(item.init_section, 0) if item.init_section else None,
            key=item.key,
            duration_s=max(0, item.duration or 0),
            starts_at=_plausible(item.current_program_date_time),
            is_discontinuity=bool(item.discontinuity),
            is_gap=bool(item.gap_tag),
        )
        segments.append(segment)
    has_ended = parsed.is_endlist or parsed.playlist_type == "vod"
    return Playlist(url, segments, has_ended, first_number > 1 and not parsed.playlist_type)


def _plausible(moment: datetime | None) -> datetime | None:
    """An encoder that was never told the time starts at 1970."""
    if moment is None or not 2000 < moment.year < 2200:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)


def _byte_range(item: Any, follows: int) -> ByteRange:
    if not item.byterange:
        return ByteRange(item.absolute_uri)
    length, _, first = item.byterange.strip('"').partition("@")
    if not length.isdecimal() or not (first or "0").isdecimal():
        raise PermanentError("bad_playlist", "The HLS playlist has a byte range that cannot be read.")
    return ByteRange(item.absolute_uri, int(first) if first else follows, int(length))


def choose_rendition(master: Any, language: str | None) -> str:
    """The smallest stream that has the original sound."""

    def has_audio(variant: Any) -> bool:
        info = variant.stream_info
        if info.audio or not info.codecs:
            return True
        return any(codec in info.codecs.lower() for codec in _AUDIO_CODECS)

    def originality(track: Any) -> tuple[bool, ...]:
        traits = track.characteristics or ""
        name = (track.name or "").lower()
        return (
            "describes-video" not in traits and "dub" not in traits + name,
            "original" in traits + name,
            language is not None and (track.language or "").lower().startswith(language),
            track.default == "YES",
        )

    variant = min(master.playlists, key=lambda variant: (not has_audio(variant), variant.stream_info.bandwidth or 0))
    tracks = [track for track in master.media if track.type == "AUDIO" and track.group_id == variant.stream_info.audio]
    best = max(tracks, key=originality, default=None)
    if best and best.uri:  # A track with no address is in the variant.
        return str(best.absolute_uri)
    return str(variant.absolute_uri)


def choose_picture(master: Any) -> str:
    """The smallest stream whose text can be read."""

    def rank(variant: Any) -> tuple[int, int]:
        height = min(variant.stream_info.resolution or [0])
        return -min(height, LEGIBLE_HEIGHT), (variant.stream_info.bandwidth or 0) * (1 if height else -1)

    return str(min(master.playlists, key=rank).absolute_uri)


class SegmentReader:
    """It asks for each key and header once."""

    def __init__(self, downloader: Downloader, folder: Path) -> None:
        self._downloader = downloader
        self._folder = folder
        self._shared: dict[ByteRange, bytes] = {}

    async def read(self, segment: Segment) -> tuple[bytes, bytes]:
        """Its header, if it has one, and its own bytes in the clear."""
        data = await self._decrypted(await self._get(segment.bytes), segment)
        return await self._get_once(segment.header) if segment.header else b"", data

    async def _get_once(self, wanted: ByteRange) -> bytes:
        if wanted not in self._shared:
            self._shared[wanted] = await self._get(wanted)
        return self._shared[wanted]

    async def _get(self, wanted: ByteRange) -> bytes:
        with (self._folder / "segment").open("w+b") as file:
            await self._downloader.append(wanted.url, file, wanted.first, wanted.length)
            if file.tell() > _MAX_SEGMENT_BYTES:
                raise PermanentError("too_large", f"One HLS segment is larger than {_MAX_SEGMENT_BYTES / 1e6:g} MB.")
            file.seek(0)
            return file.read()

    async def _decrypted(self, data: bytes, segment: Segment) -> bytes:
        key = segment.key
        if key is None or key.method == "NONE":
            if not data or text_kind(data):
                raise TransientError("bad_segment", "The host sent a page or nothing in place of an HLS segment.")
            return data
        if key.method != "AES-128" or key.keyformat not in (None, "identity"):
            raise PermanentError("protected", "The stream is protected by DRM.")
        secret = await self._get_once(ByteRange(key.absolute_uri))
        try:
            vector = int(key.iv, 16) if key.iv else segment.number
            return bytes(unpad(AES.new(secret, AES.MODE_CBC, vector.to_bytes(16)).decrypt(data), 16))
        except (ValueError, OverflowError) as error:
            raise TransientError("bad_segment", "An HLS segment does not decrypt with its key.") from error


async def download_segments(
    downloader: Downloader, segments: list[Segment], folder: Path, max_duration_s: float
) -> tuple[list[Part], float]:
    """A file for each unbroken run of segments, and the seconds that the playlist marks as missing."""
    if len(segments) > _MAX_SEGMENTS or sum(segment.duration_s for segment in segments) > max_duration_s:
        detail = f"It is longer than the limit of {max_duration_s:g} s or {_MAX_SEGMENTS} segments."
        raise PermanentError("too_long", detail)
    reader, parts, position_s = SegmentReader(downloader, folder), list[Part](), 0.0
    for before, segment in zip([None, *segments], segments, strict=False):
        if not segment.is_gap:
            header, data = await reader.read(segment)
            if before is None or before.is_gap or segment.is_discontinuity or segment.header != before.header:
                if len(parts) >= _MAX_PARTS:
                    raise PermanentError("too_long", f"The HLS playlist has more than {_MAX_PARTS} splices.")
                parts.append(Part(folder / f"part-{len(parts)}", position_s))
                data = header + data
            with parts[-1].path.open("ab") as file:
                file.write(data)
        position_s += segment.duration_s
    if not parts:
        raise PermanentError("bad_playlist", "The HLS playlist has no segments.")
    return parts, sum(segment.duration_s for segment in segments if segment.is_gap)
