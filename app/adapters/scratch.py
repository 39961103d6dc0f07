"""Local disk for files on their way into the object store. Room is reserved before anything is written."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import psutil

from app.errors import DependencyDownError, NotYetError, TransientError
from app.settings import Settings

DISK, NO_ROOM = "disk", "no_room"
_WAIT_FOR_OTHERS_S = 5
_USABLE_SHARE = 0.9  # Of a volume's limit. The rest is for files that nothing reserves.


@contextmanager
def disk_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise DependencyDownError(DISK, "The disk is full. Free some space.") from error
        raise


@cache
def _clear_leftovers(root: Path) -> None:
    """Once in a process, or a stage that opens late would take the folders of one that is already at work."""
    for folder in root.glob("[0-9]*-*"):
        owner = int(folder.name.partition("-")[0])
        if owner == os.getpid() or not psutil.pid_exists(owner):  # A container's process ID repeats.
            shutil.rmtree(folder, ignore_errors=True)


@dataclass(eq=False)
class Workspace:
    """One job's folder, and the room that it has been promised."""

    scratch: "Scratch"
    folder: Path
    reserved_bytes: float = 0

    def reserve(self, total_bytes: float) -> None:
        """Room for `total_bytes` in all, here and for their copy in the store. Cheap if it has that already."""
        if total_bytes > self.reserved_bytes:
            wanted = max(total_bytes, self.reserved_bytes * 1.1)  # In steps, for a download of unknown size.
            self.scratch.require_space(wanted, self)
            self.reserved_bytes = wanted

    def written_bytes(self) -> int:
        return _bytes_in(self.folder)


def _bytes_in(folder: Path) -> int:
    total = 0
    with suppress(FileNotFoundError):
        for entry in os.scandir(folder):
            with suppress(FileNotFoundError):
                total += entry.stat().st_size
    return total


class Scratch:
    """`store_folder` is the object store's, if it is on this machine."""

    def __init__(self, settings: Settings, store_folder: Path | None) -> None:
        self.root = settings.data_dir / "scratch"
        self.root.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._disks = [self.root, store_folder] if store_folder else [self.root]
        self._min_free_bytes = settings.store.min_free_gb * 1e9
        self._limit_bytes = settings.store.scratch_limit
        self._workspaces: set[Workspace] = set()
        shares_a_disk = store_folder is not None and store_folder.stat().st_dev == self.root.stat().st_dev
        self._copies = 2 if shares_a_disk else 1
        _clear_leftovers(self.root)

    def spare_bytes(self) -> float:
        """Free space beyond the least that must be left. It may be negative."""
        free_bytes = min(shutil.disk_usage(path).free for path in self._disks if path.exists())
        spare_bytes = free_bytes - self._min_free_bytes
        if self._limit_bytes:  # A pod that passes its volume's limit is evicted, however much its node has free.
            used_bytes = sum(map(_bytes_in, self.root.glob("*/")))
            return min(spare_bytes, self._limit_bytes * _USABLE_SHARE - used_bytes)
        return spare_bytes

    def require_space(self, total_bytes: float = 0, own: Workspace | None = None) -> None:
        """Only a disk that is full already is an outage. One job that is too large for it fails alone."""
        spare = self.spare_bytes()
        least_gb = self._min_free_bytes / 1e9
        if spare < 0:
            raise DependencyDownError(DISK, f"The disk has less than {least_gb:g} GB free. Free some.")
        needed = total_bytes * self._copies - (own.written_bytes() if own else 0)
        others = [other for other in self._workspaces if other is not own and other.reserved_bytes]
        written = sum(other.written_bytes() for other in others)
        if needed > spare + written:
            detail = f"It needs {needed / 1e6:,.0f} MB of disk, and {spare / 1e6:,.0f} MB can be spared."
            raise TransientError(NO_ROOM, f"{detail} Free some space.")
        promised = sum(other.reserved_bytes for other in others) * self._copies - written
        if needed > spare - max(0, promised):
            raise NotYetError(NO_ROOM, "Other videos are using the disk's spare room.", _WAIT_FOR_OTHERS_S)

    @contextmanager
    def workspace(self) -> Iterator[Workspace]:
        prefix = f"{os.getpid()}-"
        with (
            disk_errors(),
            tempfile.TemporaryDirectory(prefix=prefix, dir=self.root, ignore_cleanup_errors=True) as name,
        ):
            workspace = Workspace(self, Path(name))
            self._workspaces.add(workspace)
            try:
                yield workspace
            finally:
                self._workspaces.remove(workspace)
