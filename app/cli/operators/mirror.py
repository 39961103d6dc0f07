"""A folder that is kept equal to what the API says a backup holds."""

import io
import json
import os
import shutil
from collections.abc import Callable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from filelock import FileLock, Timeout

from app.cli.client import ApiError, call, stream
from app.errors import UserError
from app.operations.backup import FINISHED_FILE, OBJECTS, RECORDS, REMOVALS_FILE, STAMP_FILE, TOPICS_FILE, is_backed_up

_KEYS_A_REQUEST = 500
_TRIES = 3


class Listed(NamedTuple):
    key: str
    size_bytes: int
    modified_ms: int  # A copy is given this date, which is how the next run knows it. 0 is never trusted.


class Mirror:
    def __init__(self, folder: Path, show: Callable[[str], object]) -> None:
        self._folder = folder
        self._objects = folder / OBJECTS
        self._incoming = folder / "incoming"
        self._show = show
        self.copied_files = self.copied_bytes = 0

    def update(self) -> int:
        """Returns how many records there are.

        Cursors come before records and records before files, so that nothing points to what the backup lacks.
        """
        self._claim_folder(call("GET", "/v1/backup"))
        try:
            with FileLock(self._folder / "lock", timeout=0):
                shutil.rmtree(self._incoming, ignore_errors=True)
                self._incoming.mkdir()
                self._download("topics", TOPICS_FILE)
                wanted = self._copy(self._incoming, records=True)
                records = len(wanted)
                for _ in range(2):  # A file can move, or come to name a new one, between its listing and its copying.
                    files = self._copy(self._objects, records=False)
                self._download("removals", REMOVALS_FILE)
                self._commit(wanted | files)
        except Timeout:
            raise UserError(f"Another backup is writing to {self._folder}.") from None
        return records

    def _claim_folder(self, stamp: dict[str, object]) -> None:
        """What the installation no longer has is deleted here, so the folder must be its own."""
        file = self._folder / STAMP_FILE
        if file.exists():
            if json.loads(file.read_text())["installation"] != stamp["installation"]:
                raise UserError(f"{self._folder} is the backup of another installation. Choose another folder.")
        elif self._folder.exists() and any(not one.name.startswith((".", "lost+")) for one in self._folder.iterdir()):
            raise UserError(f"{self._folder} has other files in it. Choose an empty folder, or an earlier backup.")
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._objects.mkdir(mode=0o700, exist_ok=True)
        unfinished = file.with_name(f".{STAMP_FILE}")
        unfinished.write_text(json.dumps(stamp))
        unfinished.replace(file)

    def _download(self, what: str, name: str) -> None:
        with stream("GET", f"/v1/backup/{what}") as response, (self._incoming / name).open("wb") as file:
            os.fchmod(file.fileno(), 0o600)
            file.writelines(response.iter_bytes())

    def _copy(self, root: Path, *, records: bool) -> set[str]:
        """Returns every key that was listed."""
        with stream("GET", "/v1/backup/objects", params={"records": records}) as response:
            listing = [Listed(*json.loads(line)) for line in response.iter_lines()]
        changed = (listed for listed in listing if not self._has(listed))
        while batch := list(islice(changed, _KEYS_A_REQUEST)):
            for tries_left in reversed(range(_TRIES)):
                try:
                    self._fetch(root, batch)
                    break
                except ApiError as error:  # As when a large file expires while it is being read.
                    if error.status or not tries_left:
                        raise
        return {listed.key for listed in listing}

    def _has(self, listed: Listed) -> bool:
        file = self._objects / listed.key
        if not listed.modified_ms or not file.exists():
            return False
        stat = file.stat()
        return (stat.st_size, stat.st_mtime_ns // 10**6) == (listed.size_bytes, listed.modified_ms)

    def _fetch(self, root: Path, batch: list[Listed]) -> None:
        dates = {listed.key: listed.modified_ms * 10**6 for listed in batch}
        wanted = {listed.key: listed.size_bytes for listed in batch}
        with stream("POST", "/v1/backup/objects", json={"objects": wanted}) as response:
            body = io.BufferedReader(_Reader(response.iter_bytes()))
            while line := body.readline():
                key, size_bytes = json.loads(line)
                if key not in wanted or not is_backed_up(key):
                    raise UserError("The API sent a file that is no part of a backup.")
                unfinished = self._incoming / "unfinished"
                with unfinished.open("wb") as file:
                    for start in range(0, size_bytes, 1 << 20):
                        file.write(body.read(min(1 << 20, size_bytes - start)))
                os.utime(unfinished, ns=(dates[key], dates[key]))
                (root / key).parent.mkdir(parents=True, exist_ok=True)
                unfinished.replace(root / key)
                self.copied_files += 1
                self.copied_bytes += size_bytes
                self._show(f"Copied {self.copied_files:,} files, {self.copied_bytes / 1e6:,.0f} MB")

    def _commit(self, keys: set[str]) -> None:
        os.sync()
        (self._objects / RECORDS).mkdir(exist_ok=True)
        for record in self._incoming.glob(f"{RECORDS}/*"):
            record.replace(self._objects / RECORDS / record.name)
        for name in (REMOVALS_FILE, TOPICS_FILE):
            (self._incoming / name).replace(self._folder / name)
        (self._folder / FINISHED_FILE).touch()
        shutil.rmtree(self._incoming)
        for path in sorted(self._objects.rglob("*"), reverse=True):  # A removed video must go from here too.
            if path.is_dir():
                if not any(path.iterdir()):
                    path.rmdir()
            elif path.relative_to(self._objects).as_posix() not in keys:
                path.unlink()
        os.sync()


class _Reader(io.RawIOBase):
    def __init__(self, chunks: Iterator[bytes]) -> None:
        self._chunks = chunks
        self._rest = memoryview(b"")

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        target = memoryview(buffer)
        self._rest = self._rest or memoryview(next(self._chunks, b""))
        count = min(len(target), len(self._rest))
        target[:count], self._rest = self._rest[:count], self._rest[count:]
        return count
