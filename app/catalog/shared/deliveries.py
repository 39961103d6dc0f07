"""The latest post to each alert's webhook that arrived, and the latest that did not."""

from app.adapters.stored import Store
from app.catalog import keys
from app.models.messages import Delivery


class Deliveries:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._objects = store.objects

    async def put(self, alert_id: str, delivery: Delivery) -> None:
        key = keys.delivery(alert_id, failed=delivery.error is not None)
        await self._store.put(key, delivery, durable=False)

    async def latest(self, alert_id: str, *, failed: bool) -> Delivery | None:
        return await self._store.get(Delivery, keys.delivery(alert_id, failed=failed))

    async def forget(self, alert_id: str) -> None:
        for failed in (False, True):
            await self._objects.delete(keys.delivery(alert_id, failed=failed))
