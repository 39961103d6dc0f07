"""Long operations: asking for one, following it and cancelling it. The operate stage runs them."""

import asyncio
import secrets
from datetime import datetime
from typing import Protocol

from pydantic import BaseModel

from app.adapters.stored import Store
from app.models import clock
from app.models.messages import Operation, OperationRequest
from app.runtime.services import Services

_OPERATIONS, _UNSENT = "operations", "unsent-operations"
_LISTED = 50


class StoppedError(Exception):
    """The operation was cancelled, or another worker has taken it over."""

    def __init__(self, *, cancelled: bool) -> None:
        self.cancelled = cancelled


class Report(Protocol):
    async def __call__(self, done: int, total: int | None, *, now: bool = False) -> None:
        """Saves the checkpoint and the progress, now or if it is time to. It may raise StoppedError."""


def has_ended(operation: Operation) -> bool:
    return operation.state not in ("queued", "running")


class Operations:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._objects = services.objects

    async def request(self, kind: str, request: BaseModel | None = None) -> Operation:
        operation = await store_unsent(self._services.store, kind, request)
        await self._send(operation)
        return operation

    async def request_once(self, kind: str) -> None:
        """One that is waiting already is only sent again."""
        waiting = [one for one in await self.latest() if one.kind == kind and not has_ended(one)]
        await (self._send(waiting[0]) if waiting else self.request(kind))

    async def send_unsent(self) -> None:
        """Those whose requester died, or had no broker."""
        for operation_id in await self._objects.names_in(_UNSENT):
            if operation := await self.get(operation_id):
                await self._send(operation)

    async def _send(self, operation: Operation) -> None:
        await self._services.topics.publish(OperationRequest(id=operation.id, kind=operation.kind))
        await self._objects.delete(f"{_UNSENT}/{operation.id}")

    async def get(self, operation_id: str) -> Operation | None:
        return await self._services.store.get(Operation, f"{_OPERATIONS}/{operation_id}")

    async def latest(self) -> list[Operation]:
        """Newest first."""
        operation_ids = sorted(await self._objects.names_in(_OPERATIONS), reverse=True)
        operations = await asyncio.gather(*map(self.get, operation_ids[:_LISTED]))
        return [operation for operation in operations if operation]

    async def update(self, operation_id: str, owner: str | None = None, /, **changes: object) -> Operation | None:
        """None if it has ended, or is not `owner`'s."""

        def changed(one: Operation | None) -> Operation | None:
            return one.model_copy(update=changes) if one and not has_ended(one) and owner in (None, one.owner) else None

        return await self._services.store.update(Operation, f"{_OPERATIONS}/{operation_id}", changed)

    async def forget_before(self, moment: datetime) -> None:
        async for found in self._objects.under(_OPERATIONS):
            operation = await self.get(found.key.rpartition("/")[2]) if found.modified_at < moment else None
            if operation and has_ended(operation):
                await self._objects.delete(found.key)


async def store_unsent(store: Store, kind: str, request: BaseModel | None = None) -> Operation:
    """All that asking takes when there is no broker. The operate stage finds it when it next looks."""
    now, request_json = clock.now(), request.model_dump_json() if request else "{}"
    operation_id = f"{clock.to_ms(now):012x}{secrets.token_hex(4)}"
    operation = Operation(id=operation_id, kind=kind, requested_at=now, request=request_json)
    await store.objects.put(f"{_UNSENT}/{operation_id}", b"")
    await store.put(f"{_OPERATIONS}/{operation_id}", operation)
    return operation
