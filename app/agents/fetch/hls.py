"""HLS with our own client. FFmpeg's skips missing segments silently, and would go around the guard."""

import asyncio
import io
from collections.abc import Mapping
from pathlib import Path

from Cryptodome.Cipher import AES
from Cryptodome.Util.Padding import unpad

from app.agents.fetch.download import Downloader, text_kind
from app.agents.fetch.hls_playlists import ByteRange, Key, Master, Playlist, Segment, parse
from app.errors import PermanentError, TransientError
from app.media.decode import Part

_MAX_SEGMENTS = 50_000
_MAX_PARTS = 2000
_MAX_SEGMENT_BYTES = 256_000_000


async def read_playlist(downloader: Downloader, url: str, imports: Mapping[str, str]) -> Playlist:
    body = io.BytesIO()
    url = await downloader.append(url, body)
    parsed = await asyncio.to_thread(parse, body.getvalue(), url, imports)
    if isinstance(parsed, Master):
        raise PermanentError("bad_playlist", "The HLS playlist leads only to more lists of streams.")
    return parsed


async def open_playlist(
    downloader: Downloader, text: bytes, url: str, language: str | None, *, picture: bool
) -> Playlist:
    """The playlist of segments that `text` is, or leads to."""
    parsed = await asyncio.to_thread(parse, text, url, {})
    if isinstance(parsed, Playlist):
        return parsed
    chosen = parsed.picture_url() if picture else parsed.sound_url(language)
    return await read_playlist(downloader, chosen, parsed.variables)


class SegmentReader:
    """It asks for each key and header once."""

    def __init__(self, downloader: Downloader, folder: Path) -> None:
        self._downloader = downloader
        self._folder = folder
        self._shared: dict[ByteRange, bytes] = {}

    async def read(self, segment: Segment) -> tuple[bytes, bytes]:
        """Its header, if it has one, and its own bytes in the clear."""
        data = await self._decrypted(await self._get(segment.bytes), segment.bytes.key, segment.number)
        if segment.header is None:
            return b"", data
        header = await self._get_once(segment.header)
        is_clear = header[4:8] == b"ftyp" or len(header) % AES.block_size  # Some packagers leave it so, under a key.
        return header if is_clear else await self._decrypted(header, segment.header.key, segment.number), data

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

    async def _decrypted(self, data: bytes, key: Key | None, number: int) -> bytes:
        if key is None:
            if not data or text_kind(data):
                raise TransientError("bad_segment", "The host sent a page or nothing in place of an HLS segment.")
            return data
        if key.is_drm:
            raise PermanentError("protected", "The stream is protected by DRM.")
        secret = await self._get_once(ByteRange(key.url))
        try:
            vector = int(key.vector, 16) if key.vector else number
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
