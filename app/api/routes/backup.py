"""What `saidwhen backup` reads. These calls hold every secret, and are no part of the public API."""

import json
from collections.abc import AsyncIterator
from datetime import timedelta
from typing import Annotated

from fastapi import HTTPException
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.adapters.objects import PIECE_BYTES
from app.api.routing import Router
from app.catalog.shared.format import Stamp
from app.commands.backend import Backend
from app.commands.fields import Strict
from app.models import clock
from app.operations import backup

router = Router(prefix="/v1/backup", include_in_schema=False)
# A bucket dates objects to the second, so one this young could change again under the same date.
_SETTLES_IN = timedelta(seconds=2)


class Wanted(Strict):
    objects: Annotated[dict[str, int], Field(max_length=1000)]  # Each key, with the size that it was listed with.


@router.get("")
async def get_stamp(backend: Backend) -> Stamp | None:
    await backend.catalog.format.require_current()
    if not await backend.services.objects.is_empty(backup.RESTORING):
        raise HTTPException(409, "A restore is still running. `saidwhen operations` shows how far.")
    return await backend.catalog.format.read()


@router.get("/topics")
async def get_topics(backend: Backend) -> StreamingResponse:
    return StreamingResponse(backup.dump_topics(backend.services))


@router.get("/removals")
async def get_removals(backend: Backend) -> StreamingResponse:
    return StreamingResponse(backup.dump_removals(backend.services))


@router.get("/objects")
async def list_objects(records: bool, backend: Backend) -> StreamingResponse:
    """A line for each: its key, its size and its date, which is 0 while that cannot be relied on."""
    settled_before = clock.now() - _SETTLES_IN

    async def lines() -> AsyncIterator[str]:
        async for found in backup.list_objects(backend.services.objects, records=records):
            modified_ms = clock.to_ms(found.modified_at) if found.modified_at < settled_before else 0
            yield json.dumps([found.key, found.size_bytes, modified_ms]) + "\n"

    return StreamingResponse(lines())


@router.post("/objects")
async def read_objects(wanted: Wanted, backend: Backend) -> StreamingResponse:
    """For each that is still there: a line with its key and size, and then its bytes."""
    objects = backend.services.objects
    if not all(map(backup.is_backed_up, wanted.objects)):
        raise HTTPException(400, "One of the keys is no part of a backup.")

    async def content() -> AsyncIterator[bytes]:
        for key, listed_bytes in wanted.objects.items():
            if head := await objects.head(key, PIECE_BYTES if listed_bytes else None):
                size_bytes = head.info.size_bytes
                yield json.dumps([key, size_bytes]).encode() + b"\n" + head.content
                async for chunk in objects.stream(key, len(head.content), size_bytes, head.e_tag):
                    yield chunk

    return StreamingResponse(content())
