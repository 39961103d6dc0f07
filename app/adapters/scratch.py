"""Local disk for files on their way into the object store."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil

from app.errors import DependencyDownError
from app.settings import Settings

DISK = "disk"


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DependencyDownError(DISK, "The disk is full. Free some space.") from error
        raise


class Scratch:
    def __init__(self, settings: Settings) -> None:
        self.root = settings.data_dir / "scratch"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._min_free_bytes = settings.store.min_free_gb * 1e9
        for folder in self.root.glob("[0-9]*-*"):
            owner = int(folder.name.partition("-")[0])
            if owner == os.getpid() or not psutil.pid_exists(owner):  # A container's process ID repeats.
                shutil.rmtree(folder, ignore_errors=True)

    def shortfall_bytes(self, *others: Path | None) -> float:
        """How far free space is below the reserve, here or at `others`."""
        return max(
            self._min_free_bytes - shutil.disk_usage(path).free
            for path in (self.root, *others)
            if path and path.exists()
        )

    def require_room(self, *others: Path | None) -> None:
        if self.shortfall_bytes(*others) > 0:
            raise DependencyDownError(
                DISK,
                f"The disk has less than {self._min_free_bytes / 1e9:g} GB free. "
                "Free some, or lower store.media_retention_days.",
            )

    @contextmanager
    def folder(self) -> Iterator[Path]:
        with tempfile.TemporaryDirectory(prefix=f"{os.getpid()}-", dir=self.root, ignore_cleanup_errors=True) as name:
            yield Path(name)
