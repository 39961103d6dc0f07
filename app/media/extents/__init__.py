"""Where the sound in a file really ends. A demuxer believes the header, and so stops early with no error."""

import mmap
from dataclasses import replace
from pathlib import Path

from app.media.embedded_tags import after_id3
from app.media.extents import chunks, mp4
from app.media.extents.extent import WHOLE, Bytes, Extent
from app.media.extents.signatures import SIGNATURES, kind_at, next_of_kind

__all__ = ["WHOLE", "Extent", "extents_of", "has_file_after"]
MOST_EXTENTS = 10_000
_SEGMENT = b"\x18\x53\x80\x67"


def extents_of(path: Path) -> list[Extent]:
    """One for each of the files that were joined to make this one. An ordinary file is just WHOLE."""
    if not path.stat().st_size:
        return [WHOLE]
    extents: list[Extent] = []
    start = 0
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        while start < len(data) and len(extents) < MOST_EXTENTS:
            extent, start = _extent_at(data, start)
            extents.append(extent)
        if start < len(data):
            extents[-1] = replace(extents[-1], is_incomplete=True)
        return [WHOLE] if extents == [Extent(0, len(data))] else extents


def has_file_after(path: Path, extent: Extent, position: int) -> bool:
    """Whether one starts in what a demuxer left unread. To search for every format is too slow for a whole file."""
    with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start, end = min(len(data), extent.start + position + 1), extent.end or len(data)
        return any(signature.search(data, start, end) for signature in SIGNATURES.values())


def _extent_at(data: Bytes, start: int) -> tuple[Extent, int]:
    """And where the next starts."""
    header = after_id3(data, start)
    kind = kind_at(data, header)
    if kind in chunks.FORMATS:
        return chunks.extent_at(data, header, kind)
    if kind == "mp4":
        return mp4.extent_at(data, header)
    if kind is None or kind == "mp3":  # A plain run of frames is read through its joins, as a player reads it.
        return Extent(start, len(data)), len(data)
    end = _surely_within(data, header, kind)
    if kind_at(data, after_id3(data, end)) is None:
        end = next_of_kind(data, kind, end)
    patches = {}
    if kind == "flac" and data[header + 22 : header + 26] == b"\xff" * 4:  # A placeholder for the count of samples.
        patches = {header + 21: bytes([data[header + 21] & 0xF0]) + bytes(4)}
    return Extent(start, end, patches), end


def _surely_within(data: Bytes, start: int, kind: str) -> int:
    """How far the file that starts there is known to reach, so that less of it need be searched."""
    end = start + 1
    if kind == "ogg":  # Each of its streams has a first page, and they come together.
        end = start
        while SIGNATURES["ogg"].match(data, end):
            count = int.from_bytes(data[end + 26 : end + 27])
            end += 27 + count + sum(data[end + 27 : end + 27 + count])
    elif kind == "avi":
        end = start + 8 + int.from_bytes(data[start + 4 : start + 8], "little")
    elif kind == "matroska" and (at := data.find(_SEGMENT, start, start + 256)) > 0:
        length = 9 - int.from_bytes(data[at + 4 : at + 5]).bit_length()  # A size starts with a mark of its length.
        end = at + 4 + length + int.from_bytes(data[at + 4 : at + 4 + length]) % (1 << 7 * length)
    return end if end <= len(data) else start + 1
