"""What a backup holds, and bringing it back to life. app/cli/mirror.py and restore.py move the bytes.

A backup is the records and files of the object store, the small topics, and the list of removals. The topics of videos
are left out, since they follow from the records.
"""

import json
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

from app.adapters.cluster import Follower, in_batches
from app.adapters.codec import FIRST_BUILT_IN_ID, SCHEMAS
from app.adapters.objects import ObjectInfo, Objects
from app.catalog import keys, state
from app.catalog.format import VERSION, Stamp
from app.errors import PermanentError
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
    Transcribed,
    Transcription,
    Video,
)
from app.operations.store import Report
from app.operations.upgrade.format_2 import FromFormat2
from app.runtime import dead_letters
from app.runtime.services import Services
from app.topology import TOPIC_OF

# A backup folder's contents.
OBJECTS = "objects"
STAMP_FILE, FINISHED_FILE = "format.json", "finished"
TOPICS_FILE, REMOVALS_FILE = "topics.jsonl", "removals.txt"

RECORDS = keys.RECORDS
RESTORING = keys.RESTORING  # Where the last two wait in the store for `republish`.
_SMALL_TOPICS: tuple[type[Record], ...] = (
    Cursor,
    Seen,
    Coverage,
    Alert,
    Source,
)  # No cursor is later than its seen list.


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
        for key, message in (await _latest(services, kind)).items():
            line = {"topic": TOPIC_OF[kind].name, "key": key, "value": message.model_dump(mode="json")}
            yield json.dumps(line) + "\n"


async def dump_removals(services: Services) -> AsyncIterator[str]:
    """Taken last, since a video that is removed during a backup may be copied as present but without its files."""
    for video_id, change in (await _latest(services, Changed)).items():
        if change.presence == "removed":
            yield f"{video_id}\n"


async def _latest(services: Services, kind: type[Record]) -> dict[str, Any]:
    latest: dict[str, Record | None] = {}
    async for batch in in_batches(Follower(services.cluster, [services.names.topic(TOPIC_OF[kind])]).news()):
        for record in batch:
            key = (record.key or b"").decode(errors="replace")
            try:
                latest[key] = await services.codec.decode(kind, record.value) if record.value else None
            except PermanentError:  # Not one of ours.
                continue
    return {key: message for key, message in latest.items() if message}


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
        await services.catalog.bookmarks.put(Bookmark(cursor=unsubscribed, seen=seen.get(source_id)))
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
        messages.append(Transcribed(video=video, media=heard.media, verdict=heard.verdict, transcript=heard.transcript))
    return messages
