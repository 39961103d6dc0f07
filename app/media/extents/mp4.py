"""MP4 is read by its index, whatever lengths it states. Only an edit list, or a second file, can hide sound."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from app.media.embedded_tags import after_id3
from app.media.extents.extent import Bytes, Extent
from app.media.extents.signatures import kind_at

_MOST_SPARE_BYTES, _MOST_SPARE_SHARE = 16_384, 0.1  # Cameras leave padding and data of their own after the frames.
_CONTAINERS = (b"edts", b"mdia", b"minf", b"stbl")


class _Box(NamedTuple):
    name: bytes
    start: int
    body: int
    end: int


def extent_at(data: Bytes, start: int) -> tuple[Extent, int]:
    """And where the next file starts."""
    boxes, end = _top_boxes(data, start)
    if b"moov" not in boxes or b"moof" in boxes:
        return Extent(start, end), end
    movie = boxes[b"moov"]
    tracks = [_leaves(data, box) for box in _boxes(data, movie.body, movie.end) if box.name == b"trak"]
    patches: dict[int, bytes] = {}
    for track in tracks:
        patches |= _endless_edit(data, track)
    is_incomplete = b"mdat" in boxes and _has_unindexed_data(data, boxes[b"mdat"], start, tracks)
    return Extent(start, end, patches, is_incomplete), end


def _boxes(data: Bytes, at: int, end: int) -> Iterator[_Box]:
    while at + 8 <= end:
        size, body = _number(data, at), at + 8
        if size == 1:
            size, body = _number(data, body, 8), body + 8
        box = _Box(data[at + 4 : at + 8], at, body, min(end, max(body, at + size)) if size else end)
        yield box
        at = box.end


def _top_boxes(data: Bytes, start: int) -> tuple[dict[bytes, _Box], int]:
    boxes: dict[bytes, _Box] = {}
    for box in _boxes(data, start, len(data)):
        if b"moov" in boxes and kind_at(data, after_id3(data, box.start)) and not _is_fragment(data, box):
            return boxes, box.start
        boxes[box.name] = box
    return boxes, len(data)


def _is_fragment(data: Bytes, first: _Box) -> bool:
    """Some streams start each fragment as a file is started."""
    names = (box.name for box in _boxes(data, first.end, len(data)))
    return next((name for name in names if name in (b"ftyp", b"moov", b"moof")), None) == b"moof"


def _leaves(data: Bytes, track: _Box) -> dict[bytes, _Box]:
    leaves = {box.name: box for box in _boxes(data, track.body, track.end)}
    for name in _CONTAINERS:
        if name in leaves:
            leaves |= {box.name: box for box in _boxes(data, leaves[name].body, leaves[name].end)}
    return leaves


def _number(data: Bytes, at: int, length: int = 4) -> int:
    return int.from_bytes(data[at : at + length])


def _table(data: Bytes, box: _Box, columns: int = 1, kind: str = ">u4", count_at: int = 4) -> NDArray[np.float64]:
    row_bytes, first = columns * np.dtype(kind).itemsize, box.body + count_at + 4
    rows = max(0, min(_number(data, first - 4), (box.end - first) // row_bytes))
    return np.frombuffer(data[first : first + rows * row_bytes], kind).astype(np.float64).reshape(rows, columns)


def _endless_edit(data: Bytes, track: dict[bytes, _Box]) -> dict[int, bytes]:
    """An edit list may trim a track on purpose. It is not believed if it is empty, or the track's length is wrong."""
    if not track.keys() >= {b"elst", b"mdhd", b"stts"}:
        return {}
    header, edits = track[b"mdhd"], track[b"elst"]
    stated = _number(data, header.body + 24, 8) if _number(data, header.body, 1) else _number(data, header.body + 16)
    indexed = _table(data, track[b"stts"], 2).prod(axis=1).sum()
    width = 8 if _number(data, edits.body, 1) else 4
    last_edit = edits.body + 8 + (_number(data, edits.body + 4) - 1) * (2 * width + 4)
    is_believed = stated >= 0.95 * indexed and _number(data, last_edit, width) > 0
    if is_believed or not edits.body < last_edit < edits.end:
        return {}
    return {last_edit: (2**31 - 1).to_bytes(width)}


def _has_unindexed_data(data: Bytes, media: _Box, start: int, tracks: list[dict[bytes, _Box]]) -> bool:
    """As when a recorder stopped before it had brought the index up to date."""
    end = start + max((_end_of_frames(data, track) for track in tracks), default=0)
    is_much = media.end - end > max(_MOST_SPARE_BYTES, _MOST_SPARE_SHARE * (media.end - media.body))
    return is_much and any(data[end : end + _MOST_SPARE_BYTES])


def _end_of_frames(data: Bytes, track: dict[bytes, _Box]) -> int:
    """Of the track's last chunk. Where the index does not say, that is taken to be the file's end."""
    if not track.keys() >= {b"stsz", b"stsc"} or not track.keys() & {b"stco", b"co64"}:
        return len(data)
    offsets = _table(data, track[b"stco"]) if b"stco" in track else _table(data, track[b"co64"], kind=">u8")
    runs, common_size = _table(data, track[b"stsc"], 3), _number(data, track[b"stsz"].body + 4)
    if not len(offsets) or not len(runs):
        return 0
    if common_size == 1:  # QuickTime's way of saying that the codec decides.
        return len(data)
    count = int(runs[-1, 1])
    return int(offsets.max() + (common_size * count or _table(data, track[b"stsz"], count_at=8)[-count:].sum()))
