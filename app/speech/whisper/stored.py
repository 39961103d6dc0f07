"""The weights in a model.bin, which is CTranslate2's format. They are mapped, and read only when they are used."""

import struct
from pathlib import Path
from typing import IO, Any

import numpy as np
from ml_dtypes import bfloat16
from numpy.typing import NDArray

_TYPES = ("<f4", "i1", "<i2", "<i4", "<f2", bfloat16)


class StoredWeights:
    def __init__(self, path: Path) -> None:
        self._arrays: dict[str, tuple[Any, int, tuple[int, ...]]] = {}
        self._path = path
        with path.open("rb") as file:
            _numbers(file, "I")  # The format's version.
            _text(file)  # The kind of model.
            _, count = _numbers(file, "II")
            for _ in range(count):
                name, (rank,) = _text(file), _numbers(file, "B")
                *shape, kind, size_bytes = _numbers(file, f"{rank}IBI")
                self._arrays[name] = (_TYPES[kind], file.tell(), tuple(shape))
                file.seek(size_bytes, 1)
            for _ in range(_numbers(file, "I")[0]):
                alias, name = _text(file), _text(file)
                self._arrays[alias] = self._arrays[name]
                if f"{name}_scale" in self:
                    self._arrays[f"{alias}_scale"] = self._arrays[f"{name}_scale"]

    def __contains__(self, name: str) -> bool:
        return name in self._arrays

    def shape(self, name: str) -> tuple[int, ...]:
        return self._arrays[name][2]

    def get(self, name: str, rows: Any = ...) -> NDArray[np.float32]:
        kind, offset, shape = self._arrays[name]
        stored = np.memmap(self._path, kind, "r", offset, shape)[rows]  # Each time, so that it never stays resident.
        values = stored.astype(np.float32)
        if f"{name}_scale" in self:  # It is whole numbers, with one scale for each row or for them all.
            scales = np.broadcast_to(self.get(f"{name}_scale"), shape[:1])
            values /= scales.reshape(-1, *[1] * (len(shape) - 1))[rows]
        return np.asarray(values)


def _numbers(file: IO[bytes], layout: str) -> tuple[int, ...]:
    return struct.unpack(f"<{layout}", file.read(struct.calcsize(f"<{layout}")))


def _text(file: IO[bytes]) -> str:
    return file.read(_numbers(file, "H")[0])[:-1].decode()
