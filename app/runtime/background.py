"""Work that goes on beside the main job."""

import asyncio
import os
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from typing import Any, NoReturn

from app.runtime.logs import log


def die(why: str) -> NoReturn:
    """A new process resumes from the last commit, which is always safe. Carrying on might not be."""
    log.critical("stopping at once", why=why)
    os._exit(70)


@asynccontextmanager
async def running(forever: Coroutine[Any, Any, None]) -> AsyncIterator[None]:
    """Runs a loop for the length of the block. If the loop fails the process ends, so that it cannot fail silently."""

    def check(task: asyncio.Task[None]) -> None:
        if not task.cancelled():
            die(f"{forever!r} ended: {task.exception()!r}")

    task = asyncio.create_task(forever)
    task.add_done_callback(check)
    try:
        yield
    finally:
        task.cancel()
