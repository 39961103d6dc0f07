"""The object store: a folder, S3, GCS or Azure. A write that returns is durable."""

import asyncio
import fcntl
import glob
import json
import os
import shutil
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterator
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO, Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError, PreconditionError
from obstore.store import LocalStore, from_url

from app.errors import DependencyDownError
from app.settings import Settings

STORE = "object_store"
PIECE_BYTES = 5 << 20
_SMALL_BYTES = 64_000  # Reading a file this small takes less than handing it to a thread.
_LOCKS = 256
_PARTS_AT_ONCE = 2  # Of 5 MB each, for each file. A fetch worker stores many files at once.
# Tells an empty folder or a missing bucket from the real store, so that a lost mount is not taken for lost media.
_LANDMARK = "saidwhen-store"


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size_bytes: int
    modified_at: datetime


@dataclass(frozen=True, slots=True)
class Snapshot:
    """An object as it was read, for a write that must replace only that."""

    content: bytes
    e_tag: str | None = None
    version: str | None = None


@dataclass(frozen=True, slots=True)
class Head:
    """The start of an object, and enough to read the rest of the same one."""

    info: ObjectInfo
    content: bytes
    e_tag: str | None


class Objects:
    def __init__(self, settings: Settings, *, create: bool = False) -> None:
        config = settings.store
        self.folder: Path | None = None
        if "://" in config.url and not config.url.startswith("file://"):
            given = {
                "endpoint": config.endpoint,
                "region": config.region,
                "access_key_id": config.access_key_id,
                "secret_access_key": config.secret_access_key.get_secret_value(),
            }
            options: dict[str, Any] = {name: value for name, value in given.items() if value}
            if config.url.startswith("s3"):
                options["disable_bulk_delete"] = True  # Not every S3 server has it.
            options["retry_config"] = {"max_retries": 2, "retry_timeout": timedelta(seconds=10)}
            client: Any = {"allow_http": config.endpoint.startswith("http://")}
            self._store = from_url(config.url, client_options=client, **options)
            # A bucket moves an object by copying it, and 4 GB takes longer than the 30 s that a request usually has.
            self._mover = from_url(config.url, client_options=client | {"timeout": "10m"}, **options)
        else:
            self.folder = Path(config.url.removeprefix("file://") or settings.data_dir / "objects").expanduser()
            with self._errors(check=False):
                if create:
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._store = self._mover = LocalStore(self.folder, automatic_cleanup=True)
        self._landmark = self.folder and os.fspath(self.folder / _LANDMARK)
        if create:
            with self._errors(check=False):
                obstore.put(self._store, _LANDMARK, b"")

    @contextmanager
    def _errors(self, *, check: bool = True) -> Iterator[None]:
        if check and self._landmark and not os.access(self._landmark, os.F_OK):
            raise DependencyDownError(
                STORE, f"The object store is not at {self.folder}. Mount it, or run `saidwhen setup`."
            )
        try:
            yield
        except (BaseError, OSError) as error:
            first_line = str(error).partition("\n")[0][:300]
            raise DependencyDownError(STORE, f"The object store is not available: {first_line}") from error

    async def check(self) -> None:
        if await self.size(_LANDMARK) is None:
            raise DependencyDownError(STORE, "The object store is empty or missing. Run `saidwhen setup`.")

    async def get(self, key: str) -> bytes | None:
        snapshot = await self.snapshot(key)
        return snapshot.content if snapshot else None

    async def snapshot(self, key: str) -> Snapshot | None:
        with self._errors(), suppress(FileNotFoundError):
            if self.folder and os.stat(f"{self.folder}/{key}").st_size < _SMALL_BYTES:  # noqa: PTH116
                return Snapshot((self.folder / key).read_bytes())
            answer = await obstore.get_async(self._store, key)
            e_tag, version = answer.meta["e_tag"], answer.meta["version"]
            return Snapshot(bytes(await answer.bytes_async()), e_tag, version)
        return None

    async def head(self, key: str, size_bytes: int | None) -> Head | None:
        """The first `size_bytes` of an object that is not empty, or all of any object."""
        options: Any = {"range": (0, size_bytes)} if size_bytes else {}
        with self._errors(), suppress(FileNotFoundError):
            answer = await obstore.get_async(self._store, key, options=options)
            meta = answer.meta
            info = ObjectInfo(key, meta["size"], meta["last_modified"])
            return Head(info, bytes(await answer.bytes_async()), meta["e_tag"])
        return None

    async def info(self, key: str) -> ObjectInfo | None:
        with self._errors(), suppress(FileNotFoundError):
            meta = await obstore.head_async(self._store, key)
            return ObjectInfo(key, meta["size"], meta["last_modified"])
        return None

    async def size(self, key: str) -> int | None:
        found = await self.info(key)
        return found.size_bytes if found else None

    async def stream(self, key: str, start: int, end: int, e_tag: str | None = None) -> AsyncIterator[bytes]:
        """Bytes `start` up to `end`. Each piece is its own request, so a slow reader cannot time out."""
        for at in range(start, end, PIECE_BYTES):
            options: Any = {"range": (at, min(end, at + PIECE_BYTES))} | ({"if_match": e_tag} if e_tag else {})
            with self._errors():
                answer = await obstore.get_async(self._store, key, options=options)
                chunk = await answer.bytes_async()
            yield bytes(chunk)

    async def put(self, key: str, content: bytes | Path | IO[bytes], *, durable: bool = True) -> None:
        """Without `durable`, a power cut may lose it from a folder."""
        with self._errors():
            await obstore.put_async(self._store, key, content, max_concurrency=_PARTS_AT_ONCE)
            if durable:
                await self._sync(key)

    async def create(self, key: str, content: bytes) -> bool:
        """Writes only if nothing is there, and says whether it did."""
        with self._errors(), suppress(AlreadyExistsError):
            await obstore.put_async(self._store, key, content, mode="create")
            await self._sync(key)
            return True
        return False

    async def swap(
        self, key: str, content: bytes, expected: Snapshot | None, *, durable: bool = True
    ) -> Snapshot | None:
        """Writes only if the object is still `expected`, or still missing. None means that it was not."""
        with self._errors(), suppress(AlreadyExistsError, PreconditionError, FileNotFoundError):
            if self.folder:
                swapped = await asyncio.to_thread(_swap_file, self.folder, key, content, expected, durable)
                return Snapshot(content) if swapped else None
            mode: Any = "create"
            if expected:  # A bucket without versioning gives no version, and obstore takes no None.
                mode = {"e_tag": expected.e_tag} | ({"version": expected.version} if expected.version else {})
            written = await obstore.put_async(self._store, key, content, mode=mode)
            return Snapshot(content, written["e_tag"], written["version"])
        return None

    async def update_json(self, key: str, change: Callable[[dict[str, Any]], dict[str, Any]]) -> None:
        """By compare-and-swap."""
        while True:
            snapshot = await self.snapshot(key)
            stored = json.loads((snapshot and snapshot.content) or b"{}")
            if (changed := change(stored)) == stored or await self.swap(key, json.dumps(changed).encode(), snapshot):
                return

    async def move(self, key: str, new_key: str) -> None:
        """Does nothing if there is nothing at `key`."""
        with self._errors(), suppress(FileNotFoundError):
            await obstore.head_async(self._store, key)  # A folder would otherwise be given the new key's parents.
            await obstore.rename_async(self._mover, key, new_key)
            await self._sync(new_key)

    async def _sync(self, key: str) -> None:
        if self.folder:
            await asyncio.to_thread(_fsync, self.folder / key)

    async def delete(self, key: str) -> None:
        with self._errors(), suppress(FileNotFoundError):
            if self.folder:  # A killed process leaves half-written copies, which listings hide.
                for unfinished in self.folder.glob(f"{glob.escape(key)}#*"):
                    unfinished.unlink(missing_ok=True)
            await obstore.delete_async(self._store, key)

    async def is_empty(self, prefix: str) -> bool:
        async with aclosing(self.under(prefix)) as found:
            return await anext(found, None) is None

    async def delete_under(self, prefix: str) -> None:
        if self.folder:  # Also takes the half-written files of a killed process, which listings hide.
            with self._errors(), suppress(FileNotFoundError):
                await asyncio.to_thread(shutil.rmtree, self.folder / prefix)
            return
        async for found in self.under(prefix):
            await self.delete(found.key)

    async def keys_in_order(self, prefix: str, after: str) -> AsyncGenerator[str]:
        """A bucket lists them in order, and a folder does not."""
        with self._errors():
            pages = obstore.list(self._store, prefix, offset=after or None, chunk_size=1000)
            if self.folder:
                for key in sorted([found["path"] async for page in pages for found in page]):
                    yield key
            async for page in pages:
                for found in page:
                    yield found["path"]

    async def names_in(self, folder: str) -> list[str]:
        return [found.key.rpartition("/")[2] async for found in self.under(folder)]

    async def under(self, prefix: str) -> AsyncGenerator[ObjectInfo]:
        with self._errors():
            async for page in obstore.list(self._store, prefix, chunk_size=1000):
                for found in page:
                    yield ObjectInfo(found["path"], found["size"], found["last_modified"])


def _swap_file(folder: Path, key: str, content: bytes, expected: Snapshot | None, durable: bool) -> bool:
    """A folder has no conditional writes, so writers take turns by a lock, which the system frees if one dies."""
    file = folder / key
    lock = folder / "locks" / f"{zlib.crc32(key.encode()) % _LOCKS:02x}"
    lock.parent.mkdir(exist_ok=True)
    with lock.open("a") as held:
        fcntl.flock(held, fcntl.LOCK_EX)
        current = file.read_bytes() if file.exists() else None
        if current != (expected.content if expected else None):
            return False
        unfinished = lock.with_suffix(".draft")
        with unfinished.open("wb") as output:
            output.write(content)
            if durable:
                output.flush()
                os.fsync(output.fileno())
        file.parent.mkdir(parents=True, exist_ok=True)
        unfinished.replace(file)
    if durable:
        _fsync(file)
    return True


def _fsync(file: Path) -> None:
    for path in (file, file.parent):
        with suppress(FileNotFoundError):  # Removed meanwhile.
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)
