"""A small compacted topic, read as a table."""

import asyncio
import math
import time
from contextlib import suppress
from typing import Generic, TypeVar

from app.adapters.cluster import Follower
from app.errors import PermanentError
from app.models.messages import Record
from app.runtime.services import Services
from app.topology import TOPIC_OF

R = TypeVar("R", bound=Record)


class View(Generic[R]):
    def __init__(self, services: Services, kind: type[R]) -> None:
        self._codec = services.codec
        self._kind = kind
        self._follower = Follower(services.cluster, [services.names.topic(TOPIC_OF[kind])])
        self._reading = asyncio.Lock()
        self._undecoded: dict[str, bytes | None] = {}
        self._read_at = -math.inf
        self.last_read: dict[str, R] = {}

    async def read(self, max_age_s: float = 0) -> dict[str, R]:
        """Each key's latest value, including whatever the broker had acknowledged `max_age_s` before this call."""
        since = time.monotonic() - max_age_s
        if self._read_at < since:
            await asyncio.shield(self._catch_up(since))  # A caller that gives up must not leave its thread reading.
        return self.last_read

    async def _catch_up(self, since: float) -> None:
        async with self._reading:
            if self._read_at >= since:  # One read serves all who were waiting when it began.
                return
            started = time.monotonic()
            await asyncio.to_thread(self._fetch)
            for key, data in list(self._undecoded.items()):
                with suppress(PermanentError):  # Not one of ours.
                    if data is None:
                        self.last_read.pop(key, None)
                    else:
                        self.last_read[key] = await self._codec.decode(self._kind, data)
                del self._undecoded[key]
            self._read_at = started

    def _fetch(self) -> None:
        for record in self._follower.news():
            self._undecoded[(record.key or b"").decode(errors="replace")] = record.value
