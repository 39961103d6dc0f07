"""Discover's changelog-backed Faust tables, with writes that wait for the broker."""

from collections.abc import Callable
from functools import lru_cache
from typing import Generic, TypeVar

import faust
from aiokafka.partitioner import murmur2

from app.models.messages import Cursor, Record, Seen
from app.runtime.services import Services
from app.topology import SOURCES, TOPIC_OF

R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """Keyed by source ID, and so partitioned like the sources topic. Faust restores it after each rebalance."""

    def __init__(self, app: faust.App, services: Services, kind: type[R], partitions: int) -> None:
        self._services = services
        self._kind = kind
        self._topic = services.names.topic(TOPIC_OF[kind])
        changelog = app.topic(
            self._topic, key_serializer="raw", value_serializer="raw", partitions=partitions, acks=False
        )
        self._table = app.Table(
            kind.__name__.lower(), changelog_topic=changelog, key_type=bytes, value_type=bytes, partitions=partitions
        )

    def keys(self) -> list[str]:
        return [key.decode() for key, value in self._table.data.items() if value]

    async def get(self, key: str) -> R | None:
        data = self._table.data.get(key.encode())
        return await self._services.codec.decode(self._kind, data) if data else None

    async def put(self, key: str, value: R) -> None:
        # Faust's own write returns before the broker answers, and only logs a refusal.
        data = await self._services.codec.encode(value, self._topic)
        await self._services.publisher.send(self._topic, key.encode(), data)
        self._table.data[key.encode()] = data

    async def delete(self, key: str) -> None:
        await self._services.publisher.send(self._topic, key.encode(), None)
        self._table.data.pop(key.encode(), None)


class Tables:
    def __init__(self, app: faust.App, services: Services, partitions: int) -> None:
        self._app = app
        self._services = services
        self._partitions = partitions
        # The partitions of each topic that this worker owns, or None during a rebalance.
        self.assignment: Callable[[], set[tuple[str, int]] | None] = lambda: None

    def declare(self) -> None:
        self.cursors = Table(self._app, self._services, Cursor, self._partitions)
        self.seen = Table(self._app, self._services, Seen, self._partitions)

    def owned_sources(self) -> set[str] | None:
        """The IDs of the sources that are this worker's to watch, or None while that is unsettled."""
        if (assigned := self.assignment()) is None:
            return None
        topic = self._services.names.topic(SOURCES)
        return {key for key in self.cursors.keys() if (topic, _hash(key) % self._partitions) in assigned}  # noqa: SIM118


@lru_cache(maxsize=1 << 17)
def _hash(key: str) -> int:
    return int(murmur2(key.encode()) & 0x7FFFFFFF)
