"""Shows, redrives and discards dead letters. A letter's bytes stay in its topic; a closing elsewhere closes it."""

import asyncio
import base64
import json
import time
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field

from app.adapters.cluster import Partition, Stored
from app.adapters.limits import Rate
from app.adapters.opensearch import connect
from app.catalog import state
from app.errors import NotYetError, PermanentError
from app.models.addresses import without_secrets
from app.models.messages import Alert, DeadLetter, Match, Record
from app.operations.indexing import dead_letter_index
from app.operations.outcomes import Awaited, Outcomes, Waiting
from app.operations.replay import Resender
from app.operations.store import Report
from app.operations.webhooks import is_still_wanted
from app.runtime import dead_letters as headers
from app.runtime.services import Services
from app.runtime.views import View
from app.search.index.dead_letters import DeadLetterIndex, Group, Selection
from app.search.reader import IndexReader
from app.topology import STAGES, VIDEO_PATH, VideoJob

MAX_REDRIVES = 3
_BATCH = 100
_TURN_S = 5


class Action(BaseModel):
    """`selection.until` is never later than the request, so a letter that fails again is not met again."""

    selection: Selection
    limit: int | None = None
    per_s: float = 0
    force: bool = True
    dry_run: bool = False
    wait: bool = False


class Outcome(Outcomes):
    count: int = 0
    groups: list[Group] = Field(default_factory=list)
    held_back: int = 0
    dropped: int = 0  # Of `count`: closed, since what they were for has gone.
    dry_run: bool = False

    def add(self, letter: DeadLetter) -> None:
        self.count += 1
        group = next((one for one in self.groups if (one.stage, one.cause) == (letter.stage, letter.cause)), None)
        if group is None:
            self.groups.append(Group(stage=letter.stage, cause=letter.cause, count=1, example=letter.detail))
        else:
            group.count += 1
        self.groups.sort(key=lambda one: -one.count)


class Checkpoint(BaseModel):
    outcome: Outcome = Outcome()
    after: tuple[datetime, str] | None = None
    awaited: Awaited = Awaited()


async def contents(services: Services, letter: DeadLetter) -> dict[str, Any]:
    """Without any secret that an address in it holds. The bytes cannot be mended, so they are then left out."""
    stored = (await _read(services, [letter])).get(letter.id)
    if stored is None:
        return {"headers": {}, "message": None, "value_base64": None}
    message, value = await _decoded(services, letter, stored), stored.value or b""
    text = value.decode("latin-1")
    return {
        "headers": _public(stored.headers),
        "message": message and _public(json.loads(message.model_dump_json(exclude={"body"}))),
        "value_base64": base64.b64encode(value).decode() if without_secrets(text) == text else None,
    }


def _public(value: Any) -> Any:
    match value:
        case str():
            return without_secrets(value)
        case list():
            return [_public(item) for item in value]
        case dict():
            return {name: _public(item) for name, item in value.items()}
    return value


async def redrive(services: Services, action: Action, checkpoint: Checkpoint, report: Report) -> Outcome:
    await services.catalog.format.require_current()
    if action.dry_run or not action.wait:
        sender = None if action.dry_run else _Sender(services)
        return await _close_each(services, action, checkpoint, report, "redriven", sender)
    outcome = checkpoint.outcome
    waiting = await asyncio.to_thread(Waiting, services, VIDEO_PATH[0], checkpoint.awaited, outcome)

    async def report_finished(done: int, total: int | None, *, now: bool = False) -> None:
        await report(done - len(waiting), total, now=now)

    await _close_each(services, action, checkpoint, report_finished, "redriven", _Sender(services, waiting))
    turn_ends_at = time.monotonic() + _TURN_S
    while waiting and time.monotonic() < turn_ends_at:
        await waiting.look(patiently=True)
        await report_finished(outcome.count, outcome.count)
    if waiting:  # Other redrives and discards get a turn, since a video can take days.
        await report_finished(outcome.count, outcome.count, now=True)
        raise NotYetError("videos", "Some of the videos that were sent back have yet to finish.", 1)
    if outcome.finished:
        async with connect(services.settings.opensearch) as client:
            await IndexReader(client, services.names.index).refresh()
    return outcome


async def discard(services: Services, action: Action, checkpoint: Checkpoint, report: Report) -> Outcome:
    return await _close_each(services, action, checkpoint, report, "discarded", None)


async def _close_each(
    services: Services, action: Action, checkpoint: Checkpoint, report: Report, closed_as: str, sender: "_Sender | None"
) -> Outcome:
    """Oldest first. A letter that is redriven is closed only after it has been sent back."""
    rate, outcome = Rate(action.per_s, burst_s=0), checkpoint.outcome
    selection = replace(action.selection, redriven_under=None if action.force else MAX_REDRIVES)
    async with connect(services.settings.opensearch) as client:
        index = dead_letter_index(services, client)
        allowed = await _count(index, selection)
        outcome.held_back = await _count(index, action.selection) - allowed
        outcome.dry_run = action.dry_run
        total = min(allowed + (0 if action.dry_run else outcome.count), action.limit or 2**62)
        while letters := await index.listed(selection, min(_BATCH, total - outcome.count), "asc", checkpoint.after):
            stored = await _read(services, letters) if sender else {}
            for letter in letters:
                if sender:
                    await rate.wait()
                    outcome.dropped += not await sender.send_back(letter, stored.get(letter.id))
                if not action.dry_run:
                    closing = DeadLetter(id=letter.id, at=letter.at, closed_as=closed_as)
                    await services.topics.publish(closing)
                    await index.write(closing)  # So that the next listing agrees, even with the index stage behind.
                outcome.add(letter)
                checkpoint.after = (letter.at, letter.id)
                await report(outcome.count, total)
    return outcome


async def _count(index: DeadLetterIndex, selection: Selection) -> int:
    return sum(group.count for group in await index.groups(selection))


class _Sender:
    def __init__(self, services: Services, waiting: Waiting | None = None) -> None:
        self._services = services
        self._waiting = waiting
        self._resender = Resender(services)
        self._alerts = View(services, Alert)

    async def send_back(self, letter: DeadLetter, stored: Stored | None) -> bool:
        """Whether there was anything to send. A video's job is a new submission, from the stage that failed."""
        if stored is None:
            return False
        records = self._services.catalog.records
        again = headers.passed_on(stored) | {headers.REDRIVES: str(letter.redrives + 1)}
        message = await _decoded(self._services, letter, stored)
        if isinstance(message, Match):
            alert, record = (await self._alerts.read()).get(message.alert_id), await records.get(message.video_id)
            if not (alert and is_still_wanted(alert, message) and record.presence == "present"):
                return False
        if isinstance(message, VideoJob) and STAGES[letter.stage].works_on_videos:
            record = await records.get(message.video.id)
            if record.generation != message.video.generation:  # It has been removed.
                return False
            if self._waiting is not None:
                await self._waiting.expect(record.id, is_compared=True)
            if state.outcome(record) == "pending":  # It has been sent again since, or this redrive died part way.
                await records.announce(record)
                return True
            if (video := (await records.resubmit(record.id)).video) is None:
                return False
            message = message.model_copy(update={"video": video})
        origin = Partition(stored.headers.get(headers.TOPIC, ""), 0)
        await self._resender.send(letter.stage, replace(stored, partition=origin), message, again)
        return True


async def _read(services: Services, letters: list[DeadLetter]) -> dict[str, Stored]:
    """By letter ID, the bytes that retention has left."""
    places = {(Partition(services.names.dead_letters(one.stage), one.partition), one.offset): one.id for one in letters}
    starts = dict(sorted(places, reverse=True))
    ends = {partition: offset + 1 for partition, offset in sorted(places)}

    def read() -> dict[str, Stored]:
        records = services.cluster.read(starts, ends)
        return {places[one.partition, one.offset]: one for one in records if (one.partition, one.offset) in places}

    return await asyncio.to_thread(read)


async def _decoded(services: Services, letter: DeadLetter, stored: Stored) -> Record | None:
    kinds = services.names.input_kinds(letter.stage)
    with suppress(PermanentError, KeyError):
        return await services.codec.decode(kinds[stored.headers[headers.TOPIC]], stored.value or b"")
    return None
