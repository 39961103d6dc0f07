"""Merges parts into the index in bulk. Each write hears the result of its own item."""

import asyncio
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from opensearchpy import AsyncOpenSearch, NotFoundError
from pydantic_core import to_json

from app.adapters.opensearch import is_outage, outage, outages
from app.errors import DependencyDownError, JobError, PermanentError, TransientError
from app.models.messages import VideoRecord
from app.search.index.children import child_id, child_source
from app.search.index.document import Document
from app.search.index.mapping import MERGE_SCRIPT_ID
from app.search.index.parts import Part, Update
from app.search.index.periods import Periods
from app.search.query.dsl import Json
from app.settings import OpenSearch

_MAX_ITEMS = 500
_MAX_BYTES = 5_000_000
_REQUESTS_AT_ONCE = 2
_GATHER_S = 0.05  # Under load. Each request costs OpenSearch a write to disk.


@dataclass
class _Pending:
    home: str
    update: Update
    waiting: list[asyncio.Future[bool]] = field(default_factory=list)


class IndexWriter:
    """Whatever arrives while requests are out goes into the next one, so a lone write waits for nothing."""

    def __init__(self, client: AsyncOpenSearch, alias: str, settings: OpenSearch) -> None:
        self._client = client
        self._periods = Periods(client, alias, settings)
        self._pending: dict[str, _Pending] = {}
        self._senders: set[asyncio.Task[None]] = set()

    async def write(self, update: Update) -> bool:
        """Returns once OpenSearch has the update, with whether it changed the document."""
        home = await self._periods.home(update.accepted_at)
        children = {name: part for name, part in update.parts.items() if part.bulk}
        for name, part in children.items():  # First, so that a video is never done before its words are there.
            await self._write_child(home, update.video_id, name, part)
        pending = self._pending.setdefault(update.video_id, _Pending(home, update))
        pending.update.merge(update)
        written: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        pending.waiting.append(written)
        if len(self._senders) < _REQUESTS_AT_ONCE:
            self._senders.add(asyncio.create_task(self._send_pending()))
        return await written

    async def _write_child(self, home: str, video_id: str, name: str, part: Part) -> None:
        about = {"_index": home, "_id": child_id(video_id, name), "routing": video_id}
        action = {"index": about | {"version": part.bulk_version, "version_type": "external"}}
        (item,) = await self._bulk([action, child_source(video_id, part.bulk or {})])
        if item["status"] != 409 and isinstance(outcome := _outcome(item), JobError):
            self._periods.forget()
            raise outcome

    async def delete_children(self, record: VideoRecord, parts: Iterable[str]) -> None:
        about = {"_index": await self._periods.home(record.accepted_at), "routing": record.id}
        for item in await self._bulk([{"delete": about | {"_id": child_id(record.id, name)}} for name in parts]):
            if isinstance(outcome := _outcome(item), JobError):
                raise outcome

    async def written(self, record: VideoRecord) -> Document:
        """Its parts' versions and its language, as of the last write and not the last refresh."""
        home, params = await self._periods.home(record.accepted_at), {"_source_includes": "id,versions,language"}
        with outages(), suppress(NotFoundError):
            return Document.model_validate((await self._client.get(index=home, id=record.id, params=params))["_source"])
        return Document(id=record.id)

    async def _bulk(self, lines: Sequence[object]) -> list[Json]:
        """Without require_alias, a write after the index was deleted would create one with no mapping."""
        body = b"".join(line if isinstance(line, bytes) else to_json(line) + b"\n" for line in lines)
        with outages():
            reply = await self._client.bulk(body=body, params={"require_alias": "true"}) if lines else {"items": []}
        return [result for item in reply["items"] for result in item.values()]

    async def _send_pending(self) -> None:
        while self._pending:
            updates, lines = self._take_batch()
            outcomes: list[bool | Exception]
            try:
                outcomes = list(map(_outcome, await self._bulk(lines)))
            except Exception as error:
                outcomes = [error] * len(updates)
            if any(isinstance(outcome, DependencyDownError) for outcome in outcomes):
                self._periods.forget()
            for update, outcome in zip(updates, outcomes, strict=True):
                for written in (future for future in update.waiting if not future.done()):
                    if isinstance(outcome, Exception):
                        written.set_exception(outcome)
                    else:
                        written.set_result(outcome)
            if self._pending and len(self._pending) < _MAX_ITEMS:
                await asyncio.sleep(_GATHER_S)
        self._senders.discard(asyncio.current_task())

    def _take_batch(self) -> tuple[list[_Pending], list[bytes]]:
        updates: list[_Pending] = []
        lines, size = [], 0
        while self._pending and len(updates) < _MAX_ITEMS and size < _MAX_BYTES:
            video_id = next(iter(self._pending))
            pending = self._pending.pop(video_id)
            updates.append(pending)
            parts = {
                name: {"version": part.version, "fields": part.fields, "apart": part.bulk is not None}
                for name, part in pending.update.parts.items()
            }
            params = {"id": video_id, "generation": pending.update.generation, "parts": parts}
            script = {"id": MERGE_SCRIPT_ID, "params": params}
            action = {"update": {"_index": pending.home, "_id": video_id, "retry_on_conflict": 10}}
            lines.append(to_json(action) + b"\n")
            lines.append(to_json({"scripted_upsert": True, "upsert": {}, "script": script}) + b"\n")
            size += len(lines[-1])
        return updates, lines


def _outcome(item: Json) -> bool | JobError:
    error = item.get("error")
    if error is None:
        return bool(item["result"] != "noop")
    kind = f"{error.get('type')}: {error.get('reason')}"
    if is_outage(item["status"], kind):
        return outage(kind)
    if "unable to find script" in str(error):
        return outage("the merge script is missing. Run `saidwhen setup`.")
    if item["status"] == 409:
        return TransientError("index_conflict", "Other writes to the same document kept getting in first.")
    return PermanentError("index_refused", f"OpenSearch refused the record: {kind:.300}")
