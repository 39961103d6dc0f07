"""HLS with our own client. FFmpeg's skips missing segments silently, and would go around the guard."""

import io
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import m3u8
from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import unpad

from app.agents.fetch.download import Downloader, text_kind
from app.errors import NotYetError, PermanentError, TransientError
from app.media.decode import Part

_MAX_SEGMENTS = 50_000
_MAX_PARTS = 2000
_MAX_SEGMENT_BYTES = 256_000_000
_AUDIO_CODECS = ("mp4a", "ac-3", "ec-3", "opus", "flac", "mp3", "vorbis")


@dataclass(frozen=True)
class _Piece:
    url: str
    first: int = 0
    length: int | None = None


def _parse(text: bytes, url: str) -> Any:
    try:
        if text_kind(text) != "playlist":
            raise ValueError("it does not start with #EXTM3U")
        return m3u8.loads(text.decode("utf-8-sig", errors="replace"), uri=url)
    except (ValueError, KeyError, TypeError, IndexError, m3u8.ParseError) as error:
        raise PermanentError("bad_playlist", f"The HLS playlist cannot be read: {error}.") from error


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

    if not master.playlists:
        raise PermanentError("bad_playlist", "The HLS playlist lists no streams.")
    variant = min(master.playlists, key=lambda variant: (not has_audio(variant), variant.stream_info.bandwidth or 0))
    tracks = [track for track in master.media if track.type == "AUDIO" and track.group_id == variant.stream_info.audio]
    best = max(tracks, key=originality, default=None)
    if best and best.uri:  # A track with no address is in the variant.
        return str(best.absolute_uri)
    return str(variant.absolute_uri)


async def download_hls(
    downloader: Downloader, text: bytes, url: str, folder: Path, max_duration_s: float, language: str | None
) -> tuple[list[Part], float]:
    """A file for each unbroken run of segments, and the seconds that the playlist marks as missing."""
    playlist = _parse(text, url)
    if playlist.is_variant:
        body = io.BytesIO()
        url = await downloader.append(choose_rendition(playlist, language), body)
        playlist = _parse(body.getvalue(), url)
    if playlist.is_variant:
        raise PermanentError("bad_playlist", "The HLS playlist leads only to more lists of streams.")
    if not playlist.is_endlist and playlist.playlist_type != "vod":
        raise NotYetError("live", "It is live. It will be fetched when it has ended.")
    segments = [segment for segment in playlist.segments if segment.uri]
    duration_s = sum(segment.duration or 0 for segment in segments)
    if len(segments) > _MAX_SEGMENTS or duration_s > max_duration_s:
        detail = f"It is longer than the limit of {max_duration_s:g} s or {_MAX_SEGMENTS} segments."
        raise PermanentError("too_long", detail)
    joiner = _Joiner(downloader, folder)
    for number, segment in enumerate(segments, playlist.media_sequence or 0):
        await joiner.add(segment, number)
    if not joiner.parts:
        raise PermanentError("bad_playlist", "The HLS playlist has no segments.")
    return joiner.parts, joiner.missing_s


class _Joiner:
    def __init__(self, downloader: Downloader, folder: Path) -> None:
        self._downloader = downloader
        self._folder = folder
        self._keys: dict[str, bytes] = {}
        self._header: _Piece | None = None
        self._unbroken = False
        self._position_s = 0.0
        self._range_end = 0
        self.parts: list[Part] = []
        self.missing_s = 0.0

    async def add(self, segment: Any, number: int) -> None:
        piece = _piece(segment, self._range_end)
        self._range_end = piece.first + (piece.length or 0)
        if segment.gap_tag:
            self._unbroken = False
            self.missing_s += segment.duration or 0
        else:
            header = _piece(segment.init_section, 0) if segment.init_section else None
            data = await self._get(piece)
            pieces = [await self._decrypted(data, segment.key, number)]
            if segment.discontinuity or header != self._header or not self._unbroken:
                if len(self.parts) >= _MAX_PARTS:
                    raise PermanentError("too_long", f"The HLS playlist has more than {_MAX_PARTS} splices.")
                self.parts.append(Part(self._folder / f"part-{len(self.parts)}", self._position_s))
                if header:
                    pieces.insert(0, await self._get(header))
            self._header = header
            self._unbroken = True
            with self.parts[-1].path.open("ab") as file:
                file.writelines(pieces)
        self._position_s += max(0, segment.duration or 0)

    async def _get(self, piece: _Piece) -> bytes:
        with (self._folder / "segment").open("w+b") as file:
            await self._downloader.append(piece.url, file, piece.first, piece.length)
            if file.tell() > _MAX_SEGMENT_BYTES:
                raise PermanentError("too_large", f"One HLS segment is larger than {_MAX_SEGMENT_BYTES / 1e6:g} MB.")
            file.seek(0)
            return file.read()

    async def _decrypted(self, data: bytes, key: Any, number: int) -> bytes:
        if key is None or key.method == "NONE":
            if not data or text_kind(data):
                raise TransientError("bad_segment", "The host sent a page or nothing in place of an HLS segment.")
            return data
        if key.method != "AES-128" or key.keyformat not in (None, "identity"):
            raise PermanentError("protected", "The stream is protected by DRM.")
        if key.absolute_uri not in self._keys:
            self._keys[key.absolute_uri] = await self._get(_Piece(key.absolute_uri))
        try:
            vector = int(key.iv, 16) if key.iv else number
            cipher = AES.new(self._keys[key.absolute_uri], AES.MODE_CBC, vector.to_bytes(16))
            return bytes(unpad(cipher.decrypt(data), 16))
        except (ValueError, OverflowError) as error:
            raise TransientError("bad_segment", "An HLS segment does not decrypt with its key.") from error


def _piece(item: Any, follows: int) -> _Piece:
    if not item.byterange:
        return _Piece(item.absolute_uri)
    length, _, first = item.byterange.strip('"').partition("@")
    if not length.isdecimal() or not (first or "0").isdecimal():
        raise PermanentError("bad_playlist", "The HLS playlist has a byte range that cannot be read.")
    return _Piece(item.absolute_uri, int(first) if first else follows, int(length))
