"""Small compacted topics, read as tables: sources, alerts and the coverage value."""

import asyncio
import math
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Generic, TypeVar

from app.adapters.cluster import Follower
from app.adapters.objects import Snapshot
from app.errors import PermanentError
from app.models.ids import ID_PATTERN
from app.models.messages import Alert, Coverage, Record, Source
from app.runtime.services import Services
from app.topology import TOPIC_OF

R = TypeVar("R", bound=Record)
D = TypeVar("D", bound=Source | Alert)
COVERAGE_KEY = "coverage"
BOOKMARKS = "bookmarks"  # Where restored cursors wait: a running worker does not see writes to its tables' topics.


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


def coverage_in(values: dict[str, Coverage]) -> float:
    return values[COVERAGE_KEY].value if COVERAGE_KEY in values else 1.0


class Definitions(View[D]):
    """Sources or alerts. Each is a record under compare-and-swap, and their topic is how workers learn of them."""

    def __init__(self, services: Services, kind: type[D]) -> None:
        super().__init__(services, kind)
        self._objects = services.objects
        self._topics = services.topics
        self._topic = TOPIC_OF[kind]

    async def change(self, key: str, change: Callable[[D | None], Awaitable[D | None]]) -> D | None:
        """None stands for one that does not exist. `change` may refuse, and is called again if another got in first."""
        while True:
            current, snapshot = await self._get(key)
            if snapshot and current != (await self.read()).get(key):  # Whoever changed it last may have died.
                await self.publish(key)
            changed = await change(current)
            content = await self._codec.encode(changed) if changed else b""
            if await self._objects.swap(f"{self._topic.name}/{key}", content, snapshot):
                await self.publish(key)
                return changed

    async def publish(self, key: str) -> None:
        """Until the last message is the record as it stands, whoever else is publishing."""
        current, _ = await self._get(key)
        while True:
            await (self._topics.publish(current) if current else self._topics.tombstone(key, self._topic))
            sent, (current, _) = current, await self._get(key)
            if current == sent:
                return

    async def _get(self, key: str) -> tuple[D | None, Snapshot | None]:
        """One from a backup or from format 2 is only on the topic, until it is first changed."""
        if not re.fullmatch(ID_PATTERN, key):
            return None, None
        snapshot = await self._objects.snapshot(f"{self._topic.name}/{key}")
        if snapshot is None:
            return (await self.read()).get(key), None
        return (await self._codec.decode(self._kind, snapshot.content) if snapshot.content else None), snapshot
