"""Merges parts into the index in bulk. Each write hears the result of its own item."""

import asyncio
from dataclasses import dataclass, field
from typing import Any

from opensearchpy import AsyncOpenSearch
from pydantic_core import to_json

from app.adapters.opensearch import is_outage, outage, outages
from app.errors import DependencyDownError, JobError, PermanentError, TransientError
from app.search.mapping import MERGE_SCRIPT_ID
from app.search.parts import Update
from app.search.periods import Periods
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
        pending = self._pending.setdefault(update.video_id, _Pending(home, update))
        pending.update.merge(update)
        written: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        pending.waiting.append(written)
        if len(self._senders) < _REQUESTS_AT_ONCE:
            self._senders.add(asyncio.create_task(self._send_pending()))
        return await written

    async def _send_pending(self) -> None:
        while self._pending:
            updates, body = self._take_batch()
            outcomes: list[bool | Exception]
            try:
                with outages():
                    # Without require_alias, a write after the index was deleted would create one with no mapping.
                    reply = await self._client.bulk(body=body, params={"require_alias": "true"})
                outcomes = [_outcome(item["update"]) for item in reply["items"]]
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

    def _take_batch(self) -> tuple[list[_Pending], bytes]:
        updates: list[_Pending] = []
        lines, size = [], 0
        while self._pending and len(updates) < _MAX_ITEMS and size < _MAX_BYTES:
            video_id = next(iter(self._pending))
            pending = self._pending.pop(video_id)
            updates.append(pending)
            params = {"id": video_id, "generation": pending.update.generation, "parts": pending.update.parts}
            script = {"id": MERGE_SCRIPT_ID, "params": params}
            lines.append(to_json({"update": {"_index": pending.home, "_id": video_id, "retry_on_conflict": 10}}))
            lines.append(to_json({"scripted_upsert": True, "upsert": {}, "script": script}))
            size += len(lines[-1])
        return updates, b"\n".join(lines) + b"\n"


def _outcome(item: dict[str, Any]) -> bool | JobError:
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
