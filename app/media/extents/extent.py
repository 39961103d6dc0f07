"""A stretch of a file that is a whole media file by itself, once its header is put right."""

import io
import mmap
from dataclasses import dataclass, field
from typing import BinaryIO

Bytes = mmap.mmap


@dataclass(frozen=True)
class Extent:
    start: int = 0
    end: int | None = None
    patches: dict[int, bytes] = field(default_factory=dict)  # What to read instead, by its place in the file.
    is_incomplete: bool = False  # Some of its sound is missing, or cannot be found.


WHOLE = Extent()


class ExtentReader(io.RawIOBase):
    def __init__(self, file: BinaryIO, extent: Extent) -> None:
        self._file = file
        self._extent = extent
        self._end = file.seek(0, io.SEEK_END) if extent.end is None else extent.end
        file.seek(extent.start)

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        start = self._extent.start
        origin = {io.SEEK_SET: start, io.SEEK_CUR: self._file.tell(), io.SEEK_END: self._end}[whence]
        return self._file.seek(max(start, min(origin + offset, self._end))) - start

    def read(self, size: int = -1) -> bytes:
        position = self._file.tell()
        left = max(0, self._end - position)
        data = self._file.read(left if size < 0 else min(size, left))
        for place, patch in self._extent.patches.items():
            at = place - position
            if -len(patch) < at < len(data):
                data = (data[: max(0, at)] + patch[max(0, -at) :] + data[at + len(patch) :])[: len(data)]
        return data
