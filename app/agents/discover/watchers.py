"""One task for each source that this worker owns. Nothing here looks at the later stages, so they cannot slow it."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from contextlib import aclosing, nullcontext
from functools import partial
from urllib.parse import urlsplit

import structlog

from app.adapters.limits import KeyedLimits
from app.adapters.web.client import EGRESS
from app.agents.discover.back_catalogue import is_wanted, take_older
from app.agents.discover.intake import Intake
from app.agents.discover.kinds import Batch, Kind, Reading, SourceClient, kinds
from app.errors import DependencyDownError, JobError, NotYetError
from app.models import clock
from app.models.addresses import current_url, without_login, without_tokens
from app.models.messages import BackCatalogue, Cursor, Source
from app.operations.websub import WebSub
from app.runtime import metrics
from app.runtime.assignment import Assignment, Table
from app.runtime.delivery.retry import as_job_error, jittered
from app.runtime.logs import log
from app.topology import SOURCES

_LONGEST_BACKOFF_S = 3600
_POLL_TIMEOUT_S = 300
_GAPS_KEPT = 50
_RESUBSCRIBE_AFTER_S = 600  # When a hub has not confirmed.


class Watchers:
    def __init__(self, cursors: Table[Cursor], intake: Intake, client: SourceClient, websub: WebSub) -> None:
        self._cursors = cursors
        self._intake = intake
        self._client = client
        self._websub = websub
        self._config = client.settings.discover
        self._turns = asyncio.Semaphore(self._config.concurrency)
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self.locks = KeyedLimits()

    async def follow(self, assignment: Assignment) -> None:
        while True:
            owned = assignment.owned(SOURCES, self._cursors.keys())
            for source_id in self._tasks.keys() - owned:
                self._tasks.pop(source_id).cancel()
            for source_id in owned - self._tasks.keys():
                self._tasks[source_id] = asyncio.create_task(self._watch(source_id))
            await asyncio.sleep(0.5)

    def restart(self, source_id: str) -> None:
        if task := self._tasks.pop(source_id, None):
            task.cancel()
        self._tasks[source_id] = asyncio.create_task(self._watch(source_id, at_once=True))

    async def _watch(self, source_id: str, *, at_once: bool = False) -> None:
        structlog.contextvars.unbind_contextvars("video_id")
        structlog.contextvars.bind_contextvars(source_id=source_id)
        while True:
            try:
                cursor = await self._cursors.get(source_id)
                if cursor is None or cursor.source.paused:
                    return
                if not at_once:
                    await asyncio.sleep(self._due_in_s(cursor))
                at_once = False
                await self._read(source_id)
            except Exception as error:  # Our own store is down, or the source's kind is from a later release.
                log.warning("cannot watch the source", detail=str(error))
                await asyncio.sleep(jittered(self._client.settings.breaker.probe_interval_s))

    def _due_in_s(self, cursor: Cursor) -> float:
        """A failing source is asked less and less often, but always again."""
        is_stream = kinds()[cursor.source.kind].is_stream
        last = cursor.last_error_at if cursor.failures else cursor.last_success_at
        if last is None or (is_stream and not cursor.failures):
            return 0
        first_s, longest_s = (0.5, 60) if is_stream else (self._config.interval_s, 60 * self._config.interval_s)
        longest_s = max(first_s, min(longest_s, _LONGEST_BACKOFF_S))
        doublings = min(max(0, cursor.failures - 1), 12)
        wait_s = min(first_s * 2**doublings, longest_s)
        return last.timestamp() + wait_s * random.uniform(0.95, 1) - time.time()

    async def _read(self, source_id: str) -> None:
        cursor = await self._cursors.get(source_id)
        if cursor is None:
            return
        kind = kinds()[cursor.source.kind]
        coverage = str(self._intake.coverage)
        if cursor.position.get("coverage", coverage) != coverage:  # Read it all again, for what was left out.
            cursor = cursor.model_copy(
                update={"position": cursor.position | dict.fromkeys(("etag", "modified", "body"), "")}
            )
        reading = Reading(cursor, self._client, partial(self._intake.knows_any, source_id))
        host = urlsplit(without_login(current_url(cursor.source)))[:2]
        try:
            await self._renew_subscription(source_id, kind)  # A push matters most while polls fail.
            async with (
                # The host's limit comes first, so that the sources of one slow host cannot hold every turn.
                self.locks.hold(host, self._client.settings.fetch.per_host_concurrency),
                nullcontext() if kind.is_stream else self._turns,
                asyncio.timeout(None if kind.is_stream else _POLL_TIMEOUT_S),
                aclosing(kind.read(reading)) as batches,
            ):
                async for batch in batches:
                    await self._take(cursor, kind, batch, coverage)
            metrics.POLLS.labels(kind.name, "ok").inc()
            await self._renew_subscription(source_id, kind)
            await self._take_older(source_id, kind)
        except Exception as raised:
            if isinstance(raised, DependencyDownError) and raised.cause != EGRESS:
                raise
            await self._note_failure(source_id, kind, raised)

    async def _take(self, before: Cursor, kind: Kind, batch: Batch, coverage: str) -> None:
        if kind.is_stream:
            found = await self._intake.take_from_stream(before.source, batch)
        else:
            is_first = before.last_success_at is None or batch.is_first_sight
            found = await self._intake.take(_moved(before.source, batch), batch, is_first=is_first)
        back_catalogue = await self._first_count(before.source.id, kind, batch, found)
        if batch.gap:
            log.warning("gap", start=batch.gap.start.isoformat(), reason=batch.gap.reason)

        def advanced(cursor: Cursor) -> dict[str, object]:
            return {
                "source": _moved(cursor.source, batch),
                "resubscribe_at": None if batch.moved_to else cursor.resubscribe_at,
                "position": {**(cursor.position if batch.position is None else batch.position), "coverage": coverage},
                "last_success_at": clock.now(),
                "failures": 0,
                "videos_found": cursor.videos_found + found if kind.is_stream else max(cursor.videos_found, found),
                "gaps": [*cursor.gaps, batch.gap][-_GAPS_KEPT:] if batch.gap else cursor.gaps,
                "warning": cursor.warning if batch.position is None else batch.warning,
                "back_catalogue": back_catalogue or cursor.back_catalogue,
            }

        await self.update(before.source.id, advanced)

    async def _first_count(self, source_id: str, kind: Kind, batch: Batch, found: int) -> BackCatalogue | None:
        """Of what the first poll left, or a later one that was the first to see it."""
        cursor = await self._cursors.get(source_id)
        if cursor is None or not kind.older:
            return None
        if cursor.back_catalogue and not (batch.is_first_sight and found > cursor.videos_found):
            return None
        left = await self._intake.count_passed_over(source_id) + (batch.count_beyond or 0)
        return BackCatalogue(taken=max(found, cursor.videos_found), left=left, has_uncounted=batch.count_beyond is None)

    async def _take_older(self, source_id: str, kind: Kind) -> None:
        cursor = await self._cursors.get(source_id)
        if cursor is None or not cursor.back_catalogue or not is_wanted(cursor.source, cursor.back_catalogue):
            return
        async with self._turns:
            async for progress in take_older(cursor.source, cursor.back_catalogue, kind, self._client, self._intake):
                await self.update(source_id, partial(_with_progress, progress))

    async def _note_failure(self, source_id: str, kind: Kind, raised: Exception) -> None:
        is_timeout = isinstance(raised, TimeoutError)
        detail = f"It took more than {_POLL_TIMEOUT_S} s." if is_timeout else as_job_error(raised).detail
        if cursor := await self._cursors.get(source_id):
            detail = without_tokens(detail, cursor.source)
        metrics.POLLS.labels(kind.name, "error").inc()
        log.warning("the source failed", detail=detail, exc_info=not isinstance(raised, JobError | TimeoutError))
        # Our own outage is no reason to ask a source less often afterwards.
        step = 0 if isinstance(raised, DependencyDownError) else 1
        failure = {"last_error": detail, "last_error_at": clock.now()}
        await self.update(source_id, lambda cursor: {**failure, "failures": max(1, cursor.failures + step)})
        if isinstance(raised, NotYetError):
            await asyncio.sleep(raised.delay_s)

    async def _renew_subscription(self, source_id: str, kind: Kind) -> None:
        cursor = await self._cursors.get(source_id)
        if cursor is None or not self._client.settings.api.public_url:
            return
        named = (cursor.position["hub"], cursor.position["topic"]) if "hub" in cursor.position else None
        subscription = kind.hub(cursor.source, self._client.settings) if kind.hub else named
        if subscription and (cursor.resubscribe_at is None or cursor.resubscribe_at <= clock.now()):
            hub, topic = subscription
            await self.subscribed_for(source_id, 2 * _RESUBSCRIBE_AFTER_S)
            try:
                await self._websub.subscribe(self._client.web, source_id, hub, without_login(topic))
            except JobError as error:
                detail = f"The hub refused a subscription, so it is only polled. {error.detail}"
                await self.update(source_id, lambda _: {"last_error": detail, "last_error_at": clock.now()})

    async def subscribed_for(self, source_id: str, lease_s: float) -> None:
        await self.update(
            source_id, lambda _: {"resubscribe_at": clock.from_ms(int((time.time() + lease_s / 2) * 1000))}
        )

    async def update(self, source_id: str, changes: Callable[[Cursor], Mapping[str, object]]) -> None:
        async with self.locks.hold(source_id):
            if cursor := await self._cursors.get(source_id):
                await self._cursors.put(source_id, cursor.model_copy(update=changes(cursor)))


def _moved(source: Source, batch: Batch) -> Source:
    return source.model_copy(update={"moved_to": batch.moved_to}) if batch.moved_to else source


def _with_progress(progress: BackCatalogue, cursor: Cursor) -> dict[str, object]:
    newly_taken = progress.taken - (cursor.back_catalogue.taken if cursor.back_catalogue else 0)
    return {"back_catalogue": progress, "videos_found": cursor.videos_found + newly_taken}
