"""What a stage may know of its worker's partitions, and tables that move with them."""

from collections.abc import MutableMapping
from typing import Generic, TypeVar

from app.models.messages import Record
from app.runtime.delivery.faust_app import Group, partition_of
from app.runtime.services import Services
from app.topology import TOPIC_OF, Topic

R = TypeVar("R", bound=Record)


class Table(Generic[R]):
    """Restored from its changelog after each rebalance. A write returns once the broker has it."""

    def __init__(self, services: Services, kind: type[R], rows: MutableMapping[bytes, bytes]) -> None:
        self._services = services
        self._kind = kind
        self._topic = services.names.topic(TOPIC_OF[kind])
        self._rows = rows

    def keys(self) -> list[str]:
        return [key.decode() for key, value in self._rows.items() if value]

    async def get(self, key: str) -> R | None:
        data = self._rows.get(key.encode())
        return await self._services.codec.decode(self._kind, data) if data else None

    async def put(self, key: str, value: R) -> None:
        # Faust's own write returns before the broker answers, and only logs a refusal.
        data = await self._services.codec.encode(value, self._topic)
        await self._services.publisher.send(self._topic, key.encode(), data)
        self._rows[key.encode()] = data

    async def delete(self, key: str) -> None:
        await self._services.publisher.send(self._topic, key.encode(), None)
        self._rows.pop(key.encode(), None)


class Assignment:
    """`partitions` is the count of the sources topic, which every table's changelog shares."""

    def __init__(self, group: Group, services: Services, partitions: int) -> None:
        self._group = group
        self._services = services
        self._partitions = partitions

    def table(self, kind: type[R]) -> Table[R]:
        """Call it while the stage opens."""
        topic = self._services.names.topic(TOPIC_OF[kind])
        return Table(self._services, kind, self._group.table(kind.__name__.lower(), topic, self._partitions))

    @property
    def generation(self) -> int | None:
        """Changes with each rebalance, and is None during one."""
        return self._group.generation

    def partitions(self, topic: Topic) -> set[int]:
        """Those that this worker owns. It owns none during a rebalance."""
        name = self._services.names.topic(topic)
        assigned = self._group.assignment() if self._group.is_member() else ()
        return {partition.number for partition in assigned if partition.topic == name}

    def owned(self, topic: Topic, keys: list[str]) -> set[str]:
        numbers = self.partitions(topic)
        return {key for key in keys if partition_of(key, self._partitions) in numbers}
