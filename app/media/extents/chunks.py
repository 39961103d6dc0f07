"""WAV and its relatives, where nothing but a stated size tells the samples from what follows them."""

import re
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from app.media.embedded_tags import ID3V2_HEADER, after_id3, start_of_last_tags
from app.media.extents.extent import Bytes, Extent
from app.media.extents.signatures import kind_at, next_of_kind

_LEAST_PLACEHOLDER = 10**9  # Writers that cannot seek state from this up to the largest number that fits.
_MOST_CHUNKS = 256
_LONGEST_TAGS = 16 << 20
_NAME = re.compile(rb"[\w ]{4}")
_TAG = re.compile(
    rb"LIST|list|id3 |ID3[ \x02-\x04]|cue |smpl|bext|iXML|axml|_PMX|JUNK|junk|PEAK|levl|cart|DISP"
    rb"|NAME|AUTH|ANNO|COMT|MARK|APPL|info|free"
)


@dataclass(frozen=True)
class _Format:
    header_bytes: int
    name_bytes: int
    size_bytes: int
    order: Literal["little", "big"]
    alignment: int
    samples: bytes  # The name of the chunk that has them.
    counts_its_header: bool = False

    def size_at(self, data: Bytes, chunk: int) -> int:
        at = chunk + self.name_bytes
        return int.from_bytes(data[at : at + self.size_bytes], self.order)

    def counted_from(self, chunk: int) -> int:
        return chunk if self.counts_its_header else self.body(chunk)

    def body(self, chunk: int) -> int:
        return chunk + self.name_bytes + self.size_bytes

    def following(self, data: Bytes, chunk: int) -> int:
        size = self.size_at(data, chunk)
        return max(self.body(chunk), self.counted_from(chunk) + size + -size % self.alignment)

    def size_patch(self, chunk: int, end: int) -> dict[int, bytes]:
        size = min(end - self.counted_from(chunk), 256**self.size_bytes - 1)
        return {chunk + self.name_bytes: size.to_bytes(self.size_bytes, self.order)}


FORMATS = {
    "wav": _Format(12, 4, 4, "little", 2, b"data"),
    "w64": _Format(40, 16, 8, "little", 8, b"data", counts_its_header=True),
    "aiff": _Format(12, 4, 4, "big", 2, b"SSND"),
    "caf": _Format(8, 4, 8, "big", 1, b"data"),
}


def extent_at(data: Bytes, start: int, kind: str) -> tuple[Extent, int]:
    """And where the next file starts."""
    form = FORMATS[kind]
    chunks = _chunks_up_to_samples(data, start, form)
    if form.samples not in chunks:
        end = next_of_kind(data, kind, start + 1)
        return Extent(start, end), end
    samples = chunks[form.samples]
    size = form.size_at(data, samples)
    if b"ds64" in chunks:  # RF64 has its sizes there.
        size = int.from_bytes(data[chunks[b"ds64"] + 16 : chunks[b"ds64"] + 24], "little")
    stated_end = form.counted_from(samples) + size
    if stated_end >= form.body(samples):
        for padding in (-size % form.alignment, 0):  # Some writers leave it out.
            following = _after_tags(data, stated_end + padding, len(data), form)
            if following is not None:
                return Extent(start, following), following
            if stated_end < len(data) and _TAG.match(
                data, stated_end + padding
            ):  # The size is right, whatever junk comes after the tag.
                following = next_of_kind(data, kind, stated_end)
                return Extent(start, following), following

    following = next_of_kind(data, kind, form.body(samples))
    end = _start_of_tags(data, form.body(samples), following, form)
    patches = form.size_patch(samples, end)
    if kind != "caf":
        patches |= form.size_patch(start, end)
    if b"ds64" in chunks:
        patches[chunks[b"ds64"] + 16] = (end - form.body(samples)).to_bytes(8, "little") + bytes(8)
    if b"COMM" in chunks:  # AIFF's count of frames is as wrong as its size.
        patches[chunks[b"COMM"] + 10] = bytes(4)
    is_cut_short = size < _LEAST_PLACEHOLDER and stated_end - end > size / 100
    return Extent(start, end, patches, is_cut_short), following


def _chunks_up_to_samples(data: Bytes, start: int, form: _Format) -> dict[bytes, int]:
    chunks: dict[bytes, int] = {}
    at = start + form.header_bytes
    for _ in range(_MOST_CHUNKS):
        if form.samples in chunks or form.body(at) > len(data):
            break
        chunks[data[at : at + 4]] = at
        at = form.following(data, at)
    return chunks


def _after_tags(data: Bytes, at: int, end: int, form: _Format) -> int | None:
    """Where another file starts, or `end`, if there are only chunks and tags on the way there from `at`."""
    if at > end:
        return None
    last_tags = start_of_last_tags(data, end)
    for _ in range(_MOST_CHUNKS):
        if at >= last_tags - form.alignment:
            return end
        if kind_at(data, after_id3(data, at)):
            return at
        if ID3V2_HEADER.match(data, at):
            tag, at = at, after_id3(data, at)
            if data[at : at + 1] == b"\xff":  # It starts an MP3.
                return tag
        elif _NAME.match(data, at) and form.following(data, at) <= end + form.alignment:
            at = form.following(data, at)
        else:
            is_cut_tag = _TAG.match(data, at) and end - at < form.size_at(data, at) < _LONGEST_TAGS
            return end if is_cut_tag else None
    return None


def _start_of_tags(data: Bytes, start: int, end: int, form: _Format) -> int:
    """Where samples of no stated size stop."""
    for found in islice(_TAG.finditer(data, max(start, end - _LONGEST_TAGS), end), _MOST_CHUNKS):
        if _after_tags(data, found.start(), end, form) == end:
            return found.start()
    return max(start, start_of_last_tags(data, end))
