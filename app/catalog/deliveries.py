"""The latest post to each alert's webhook that arrived, and the latest that did not."""

from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.catalog import keys
from app.models.messages import Delivery


class Deliveries:
    def __init__(self, objects: Objects, codec: Codec) -> None:
        self._objects = objects
        self._codec = codec

    async def put(self, alert_id: str, delivery: Delivery) -> None:
        key = keys.delivery(alert_id, failed=delivery.error is not None)
        await self._objects.put(key, await self._codec.encode(delivery), durable=False)

    async def latest(self, alert_id: str, *, failed: bool) -> Delivery | None:
        data = await self._objects.get(keys.delivery(alert_id, failed=failed))
        return await self._codec.decode(Delivery, data) if data else None

    async def forget(self, alert_id: str) -> None:
        for failed in (False, True):
            await self._objects.delete(keys.delivery(alert_id, failed=failed))
