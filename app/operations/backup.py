"""What a backup holds, and restoring it. `saidwhen backup` takes one.

A backup is the records and files of the object store, the small topics, and the list of removals. The topics of videos
are left out, since they follow from the records.
"""

import asyncio
import json
from collections.abc import AsyncIterator, Callable
from functools import partial
from pathlib import Path
from typing import Any

from app.adapters.codec import FIRST_BUILT_IN_ID, SCHEMAS, Codec
from app.adapters.objects import ObjectInfo, Objects
from app.adapters.stored import Store
from app.catalog import keys, state
from app.catalog.results import as_message
from app.catalog.shared.format import VERSION, Format, Stamp
from app.errors import UserError
from app.models.messages import (
    Alert,
    Bookmark,
    Changed,
    Coverage,
    Cursor,
    Discovered,
    Download,
    Fetched,
    Record,
    Seen,
    Source,
    SpeechFound,
    Transcription,
    Video,
)
from app.operations.store import Report, store_unsent
from app.operations.upgrade.format_1 import holds_old_videos
from app.operations.upgrade.format_2 import FromFormat2
from app.runtime import dead_letters
from app.runtime.services import Services
from app.runtime.views import BOOKMARKS, View
from app.settings import Settings
from app.topology import TOPIC_OF

# A backup folder's contents.
OBJECTS = "objects"
STAMP_FILE, FINISHED_FILE = "format.json", "finished"
TOPICS_FILE, REMOVALS_FILE = "topics.jsonl", "removals.txt"

RECORDS = keys.RECORDS
RESTORING = keys.RESTORING  # Where the last two wait in the store for `republish`.
# In this order, so that no cursor is later than its seen list.
_SMALL_TOPICS: tuple[type[Record], ...] = (Cursor, Seen, Coverage, Alert, Source)
_AT_ONCE = 8


def is_backed_up(key: str) -> bool:
    folder, *rest = key.split("/")
    if not rest or any(part in ("", ".", "..") for part in rest):
        return False
    if folder == SCHEMAS:  # A registry's IDs would clash with another's, and no stored object uses them.
        return rest[0].isdecimal() and int(rest[0]) >= FIRST_BUILT_IN_ID
    return folder in (RECORDS, *keys.BACKED_UP) and not keys.is_playable(key)


async def list_objects(objects: Objects, *, records: bool) -> AsyncIterator[ObjectInfo]:
    """The records, or all else. A result is stored before its record says so, so the records are copied first."""
    for folder in (RECORDS,) if records else (*keys.BACKED_UP, SCHEMAS):
        async for found in objects.under(folder):
            if is_backed_up(found.key):
                yield found


async def dump_topics(services: Services) -> AsyncIterator[str]:
    for kind in _SMALL_TOPICS:
        for key, message in (await View(services, kind).read()).items():
            line = {"topic": TOPIC_OF[kind].name, "key": key, "value": message.model_dump(mode="json")}
            yield json.dumps(line) + "\n"


async def dump_removals(services: Services) -> AsyncIterator[str]:
    """Taken last, since a video that is removed during a backup may be copied as present but without its files."""
    for video_id, change in (await View(services, Changed).read()).items():
        if change.presence == "removed":
            yield f"{video_id}\n"


async def republish(services: Services, _request: object, _checkpoint: object, report: Report) -> None:
    """Fills the topics from a restored store. It can be run again from the start."""
    objects, records = services.objects, services.catalog.records
    rows = [json.loads(line) for line in (await objects.get(f"{RESTORING}/{TOPICS_FILE}") or b"").splitlines()]
    removed = set((await objects.get(f"{RESTORING}/{REMOVALS_FILE}") or b"").decode().split())
    for video_id in removed:
        await records.remove(video_id)
    stamp = await objects.get(f"{RESTORING}/{STAMP_FILE}")
    if stamp and Stamp.model_validate_json(stamp).version < VERSION:
        async for _ in FromFormat2(services).convert_videos(sources=_messages(rows, Source)):
            await report(0, None)
    await _restore_topics(services, rows)
    done = 0
    async for _ in records.for_each(partial(_restore_video, services), ""):
        await report(done := done + 1, None)
    await services.catalog.files.set_expired_to(None)
    await objects.delete_under(RESTORING)


def _messages(rows: list[Any], kind: type[Record]) -> dict[str, Any]:
    return {row["key"]: kind.model_validate(row["value"]) for row in rows if row["topic"] == TOPIC_OF[kind].name}


async def _restore_topics(services: Services, rows: list[Any]) -> None:
    seen = _messages(rows, Seen)
    for source_id, cursor in _messages(rows, Cursor).items():
        unsubscribed = cursor.model_copy(update={"resubscribe_at": None})  # Hubs know only the old address.
        await services.store.put(f"{BOOKMARKS}/{source_id}", Bookmark(cursor=unsubscribed, seen=seen.get(source_id)))
    for kind in (Coverage, Alert, Source):
        for key, message in _messages(rows, kind).items():
            await services.topics.publish(message, key)


async def _restore_video(services: Services, video_id: str) -> None:
    record = await services.catalog.records.get(video_id)
    if record.video and state.outcome(record) != "pending":
        passed = await _stages_passed(services, record.video)
        await services.topics.publish_all(passed, {dead_letters.RESTORED: "true"})
    if record.failure and state.outcome(record) == "failed":
        await services.topics.publish(record.failure)
    await services.catalog.records.announce(record)


async def _stages_passed(services: Services, video: Video) -> list[Record]:
    """The messages that a replay will look for."""
    results = services.catalog.results
    messages: list[Record] = [Discovered(video=video)]
    if download := await results.get(video.id, Download):
        messages.append(Fetched(video=video, media=download.media))
    if heard := await results.get(video.id, Transcription):
        if heard.transcript.method:
            messages.append(SpeechFound(video=video, media=heard.media, verdict=heard.verdict))
        messages.append(as_message(video, heard))
    return messages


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
    await store_unsent(Store(objects, Codec(objects)), "restore")
    return len(records)


async def _claim(objects: Objects, stamp: Stamp) -> None:
    begun = f"{RESTORING}/{STAMP_FILE}"
    is_resuming = await objects.get(begun) == stamp.model_dump_json().encode()
    is_empty = await objects.is_empty(RECORDS) and not await holds_old_videos(objects)
    if not is_empty and not is_resuming:
        raise UserError("That installation has videos already. Restore into an empty one, as with a new --data-dir.")
    await objects.put(begun, stamp.model_dump_json().encode())
    await Format(objects).write(stamp.installation)
