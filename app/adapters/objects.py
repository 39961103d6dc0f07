"""The object store: a folder, S3, GCS or Azure. A write that returns is durable."""

import asyncio
import os
import shutil
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import IO, Any

import obstore
from obstore.exceptions import AlreadyExistsError, BaseError
from obstore.store import LocalStore, from_url

from app.errors import DependencyDownError
from app.settings import Settings

STORE = "object_store"
_PARTS_AT_ONCE = 2  # Of 5 MB each, for each file. A fetch worker stores many files at once.
# Tells an empty folder or a missing bucket from the real store, so that a lost mount is not taken for lost media.
_LANDMARK = "saidwhen-store"


@dataclass(frozen=True, slots=True)
class ObjectInfo:
    key: str
    size_bytes: int
    modified_at: datetime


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
            self._store = from_url(
                config.url,
                client_options={"allow_http": config.endpoint.startswith("http://")},
                retry_config={"max_retries": 2, "retry_timeout": timedelta(seconds=10)},
                **options,
            )
        else:
            self.folder = Path(config.url.removeprefix("file://") or settings.data_dir / "objects").expanduser()
            with self._errors(check=False):
                if create:
                    self.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                self._store = LocalStore(self.folder)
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
            raise DependencyDownError(STORE, f"The object store is not available: {_first_line(error)}") from error

    async def check(self) -> None:
        if await self.size(_LANDMARK) is None:
            raise DependencyDownError(STORE, "The object store is empty or missing. Run `saidwhen setup`.")

    async def get(self, key: str) -> bytes | None:
        with self._errors(), suppress(FileNotFoundError):
            return bytes(await (await obstore.get_async(self._store, key)).bytes_async())
        return None

    async def size(self, key: str) -> int | None:
        with self._errors(), suppress(FileNotFoundError):
            if self.folder:  # Every job asks twice whether its video was removed, and a stat needs no thread.
                return os.stat(f"{self.folder}/{key}").st_size  # noqa: PTH116
            return (await obstore.head_async(self._store, key))["size"]
        return None

    async def stream(self, key: str, start: int, end: int) -> AsyncIterator[bytes]:
        """Bytes `start` up to `end`. Each piece is its own request, so a slow reader cannot time out."""
        piece = 5 << 20
        for at in range(start, end, piece):
            with self._errors():
                chunk = await obstore.get_range_async(self._store, key, start=at, end=min(end, at + piece))
            yield bytes(chunk)

    async def put(self, key: str, content: bytes | Path | IO[bytes], *, durable: bool = True) -> None:
        """Without `durable`, a power cut may lose it from a folder."""
        with self._errors():
            await obstore.put_async(self._store, key, content, max_concurrency=_PARTS_AT_ONCE)
            if durable:
                await self._sync(key)

    async def create(self, key: str, content: bytes, *, durable: bool = True) -> bool:
        """Writes only if nothing is there, and says whether it did."""
        with self._errors(), suppress(AlreadyExistsError):
            await obstore.put_async(self._store, key, content, mode="create")
            if durable:
                await self._sync(key)
            return True
        return False

    async def _sync(self, key: str) -> None:
        if self.folder:
            await asyncio.to_thread(_fsync, self.folder / key)

    async def delete(self, key: str) -> None:
        with self._errors(), suppress(FileNotFoundError):
            await obstore.delete_async(self._store, key)

    async def delete_under(self, prefix: str) -> None:
        if self.folder:  # Also takes the half-written files of a killed process, which listings hide.
            with self._errors(), suppress(FileNotFoundError):
                await asyncio.to_thread(shutil.rmtree, self.folder / prefix)
            return
        async for found in self.under(prefix):
            await self.delete(found.key)

    async def under(self, prefix: str) -> AsyncIterator[ObjectInfo]:
        with self._errors():
            async for page in obstore.list(self._store, prefix, chunk_size=1000):
                for found in page:
                    yield ObjectInfo(found["path"], found["size"], found["last_modified"])


def _fsync(file: Path) -> None:
    for path in (file, file.parent):
        with suppress(FileNotFoundError):  # Removed meanwhile.
            descriptor = os.open(path, os.O_RDONLY)
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)


def _first_line(error: Exception) -> str:
    return str(error).partition("\n")[0][:300]
