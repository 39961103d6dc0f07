"""Which format the stored data is in, and which installation it belongs to."""

import secrets
import time

from pydantic import BaseModel

from app.adapters.objects import Objects
from app.catalog import keys
from app.errors import DependencyDownError

VERSION = 3
UPGRADE = "upgrade"
_LOOK_EVERY_S = 0.5


class Stamp(BaseModel):
    version: int
    installation: str


class Format:
    def __init__(self, objects: Objects) -> None:
        self._objects = objects
        self._version: int | None = None
        self._looked_at = -_LOOK_EVERY_S

    async def read(self) -> Stamp | None:
        text = await self._objects.get(keys.FORMAT)
        return Stamp.model_validate_json(text) if text else None

    async def write(self, installation: str | None = None, version: int = VERSION) -> Stamp:
        stamp = Stamp(version=version, installation=installation or secrets.token_hex(10))
        await self._objects.put(keys.FORMAT, stamp.model_dump_json().encode())
        self._version = version
        return stamp

    async def require_current(self) -> None:
        """No video is touched until an upgrade has finished, so two releases never write to one store."""
        if self._version != VERSION and time.monotonic() - self._looked_at >= _LOOK_EVERY_S:
            stamp = await self.read()
            self._version = stamp.version if stamp else None
            self._looked_at = time.monotonic()
        if self._version is not None and self._version > VERSION:
            raise DependencyDownError(UPGRADE, "The stored data is from a later release of saidwhen. Run that one.")
        if self._version != VERSION:
            raise DependencyDownError(
                UPGRADE, "The stored data is being upgraded. `saidwhen operations` shows how far."
            )
