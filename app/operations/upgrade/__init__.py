"""Brings stored data to the present format. Every other stage waits meanwhile, and each step can be run again."""

import asyncio

from pydantic import BaseModel

from app.catalog.shared.format import VERSION
from app.errors import NotYetError
from app.operations import reindex
from app.operations.store import Report
from app.operations.upgrade.format_1 import FromFormat1, holds_old_videos
from app.operations.upgrade.format_2 import FromFormat2
from app.runtime.delivery.faust_app import CLIENT_ID
from app.runtime.services import Services
from app.topology import STAGES


class Checkpoint(BaseModel):
    converted_to: str = ""  # The last video that has been brought from format 2.
    index: reindex.Checkpoint = reindex.Checkpoint()


async def is_needed(services: Services) -> bool:
    stamp = await services.catalog.format.read()
    is_old = stamp.version < VERSION if stamp else not await services.objects.is_empty("schemas")
    return is_old or await holds_old_videos(services.objects)


async def upgrade(services: Services, _: object, checkpoint: Checkpoint, report: Report) -> None:
    stamp, first, second = await services.catalog.format.read(), FromFormat1(services, report), FromFormat2(services)
    if stamp is None or stamp.version < VERSION:
        await _wait_for_old_workers(services)
        if stamp is None:
            await first.convert()
            stamp = await services.catalog.format.write(version=2)
        async for video_id in second.convert_videos(checkpoint.converted_to):
            checkpoint.converted_to = video_id
            await report(0, None)
        await second.clear_up()
        await services.catalog.format.write(stamp.installation)
    await reindex.reindex(services, None, checkpoint.index, report)
    await first.delete_old_objects()


async def _wait_for_old_workers(services: Services) -> None:
    """In a rolling upgrade they are still writing their own format."""
    for stage in STAGES:
        members = await asyncio.to_thread(services.cluster.members, services.names.group(stage))
        if any(member.startswith("saidwhen") and not member.startswith(CLIENT_ID) for member in members):
            raise NotYetError("old_workers", f"A {stage} worker of the release before is still running.", 1)
