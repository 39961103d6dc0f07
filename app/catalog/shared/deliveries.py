"""The latest post to each alert's webhook that arrived, and the latest that did not."""

import asyncio
from contextlib import suppress

from app.adapters.stored import Store
from app.catalog import keys
from app.errors import DependencyDownError
from app.models.messages import Delivery

_PATIENCE_S = 2


class Deliveries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects = store.objects

    async def put(self, alert_id: str, delivery: Delivery) -> None:
        """It is only for show, and some buckets take one write a second to a name. So no post fails or waits for it."""
        key = keys.delivery(alert_id, failed=delivery.error is not None)
        with suppress(DependencyDownError, TimeoutError):
            await asyncio.wait_for(self._store.put(key, delivery, durable=False), _PATIENCE_S)

    async def latest(self, alert_id: str, *, failed: bool) -> Delivery | None:
        return await self._store.get(Delivery, keys.delivery(alert_id, failed=failed))

    async def forget(self, alert_id: str) -> None:
        for failed in (False, True):
            await self._objects.delete(keys.delivery(alert_id, failed=failed))
