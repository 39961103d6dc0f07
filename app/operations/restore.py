"""Copies a backup into an empty object store. It needs no broker: it asks for the operation that fills the topics."""

import asyncio
from collections.abc import Callable
from pathlib import Path

from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.catalog.format import VERSION, Format, Stamp
from app.errors import UserError
from app.operations.backup import (
    FINISHED_FILE,
    OBJECTS,
    RECORDS,
    REMOVALS_FILE,
    RESTORING,
    STAMP_FILE,
    TOPICS_FILE,
    is_backed_up,
)
from app.operations.store import new_operation, store_unsent
from app.operations.upgrade.format_1 import holds_old_videos
from app.settings import Settings

_AT_ONCE = 8


async def copy_into_store(folder: Path, settings: Settings, show: Callable[[int], object]) -> int:
    """Returns how many records there are. If it is interrupted, it can be run again."""
    if not (folder / FINISHED_FILE).exists():
        raise UserError(f"{folder} holds no finished backup. Make one with `saidwhen backup`.")
    stamp = Stamp.model_validate_json((folder / STAMP_FILE).read_bytes())
    if stamp.version > VERSION:
        raise UserError(f"The backup is in format {stamp.version}, and this release reads format {VERSION}.")
    objects = Objects(settings, create=True)
    await _claim(objects, stamp)
    root = folder / OBJECTS
    keys = [path.relative_to(root).as_posix() for path in root.rglob("*") if path.is_file()]
    records = [key for key in keys if is_backed_up(key) and key.startswith(f"{RECORDS}/")]
    files = [key for key in keys if is_backed_up(key) and not key.startswith(f"{RECORDS}/")]
    ordered = [*files, *records]  # The sweep may be running, and leaves alone what has no record.
    for start in range(0, len(ordered), _AT_ONCE):
        await asyncio.gather(*(objects.put(key, root / key) for key in ordered[start : start + _AT_ONCE]))
        show(start)
    for name in (TOPICS_FILE, REMOVALS_FILE):
        await objects.put(f"{RESTORING}/{name}", folder / name)
    await store_unsent(objects, Codec(objects), new_operation("restore"))
    return len(records)


async def _claim(objects: Objects, stamp: Stamp) -> None:
    begun = f"{RESTORING}/{STAMP_FILE}"
    is_resuming = await objects.get(begun) == stamp.model_dump_json().encode()
    is_empty = await objects.is_empty(RECORDS) and not await holds_old_videos(objects)
    if not is_empty and not is_resuming:
        raise UserError("That installation has videos already. Restore into an empty one, as with a new --data-dir.")
    await objects.put(begun, stamp.model_dump_json().encode())
    await Format(objects).write(stamp.installation)
