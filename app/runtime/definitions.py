"""Sources and alerts. Each is a record under compare-and-swap, and their topic is how workers learn of them."""

import re
from collections.abc import Awaitable, Callable
from typing import TypeVar

from app.adapters.objects import Snapshot
from app.models.ids import ID_PATTERN
from app.models.messages import Alert, Source
from app.runtime.services import Services
from app.runtime.views import View
from app.topology import TOPIC_OF

D = TypeVar("D", bound=Source | Alert)


class Definitions(View[D]):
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
