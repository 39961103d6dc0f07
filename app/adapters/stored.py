"""Avro records in the object store."""

from collections.abc import Callable

from app.adapters.codec import Codec, R
from app.adapters.objects import Objects
from app.models.messages import Record


class Store:
    def __init__(self, objects: Objects, codec: Codec) -> None:
        self.objects = objects
        self.codec = codec

    async def get(self, kind: type[R], key: str) -> R | None:
        data = await self.objects.get(key)
        return await self.codec.decode(kind, data) if data else None

    async def put(self, key: str, record: Record, *, durable: bool = True) -> None:
        await self.objects.put(key, await self.codec.encode(record), durable=durable)

    async def update(self, kind: type[R], key: str, change: Callable[[R | None], R | None]) -> R | None:
        """By compare-and-swap. Returns what `change` gave last. None leaves the record as it is."""
        while True:
            snapshot = await self.objects.snapshot(key)
            stored = await self.codec.decode(kind, snapshot.content) if snapshot and snapshot.content else None
            changed = change(stored)
            if changed is None or changed == stored:
                return changed
            if await self.objects.swap(key, await self.codec.encode(changed), snapshot):
                return changed
