"""One record's life: decode it, run the stage, publish the results; or wait, retry or dead-letter it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

import structlog

from app.adapters.cluster import Stored
from app.adapters.limits import KeyedLimits
from app.errors import DependencyDownError, JobError, NotYetError, PermanentError, TransientError
from app.models import clock
from app.models.ids import ID_PATTERN
from app.models.messages import JobEvent, Record, Video
from app.runtime import dead_letters, metrics
from app.runtime.breaker import Breaker
from app.runtime.ledger import Entry
from app.runtime.logs import log
from app.runtime.retry import Decision, advice, as_job_error, backoff_s, decide, jittered
from app.runtime.services import Services
from app.runtime.slots import Slots
from app.runtime.stage import Attempt, Handler, Stage
from app.topology import VIDEO_PATH, key_of

# A worker that dies cannot say which job killed it. After this many deaths a job runs alone, where it can be blamed.
SHARED_DEATHS = 2
_REQUEUE_AFTER_S = 60
_VALID_ID = re.compile(ID_PATTERN)


@dataclass(slots=True)
class Job:
    record: Stored
    entry: Entry
    # Not the whole message: a decoded transcript takes thirty times its bytes, and thousands of jobs may be waiting.
    video: Video | None = None
    slots: int = 0
    waited_s: float = 0.0


class Jobs:
    """`recorded` returns once the broker holds the state of the ledger of the given record, as of the call."""

    def __init__(
        self, stage: Stage, handle: Handler, services: Services, recorded: Callable[[Stored], Awaitable[None]]
    ) -> None:
        self._stage = stage
        self._handle = handle
        self._services = services
        self._recorded = recorded
        self._limits = services.settings.worker
        self._kinds = services.names.input_kinds(stage.name)
        self._lanes = KeyedLimits()
        self.slots = Slots(stage.concurrency)
        self._breaker = Breaker(services.settings.breaker)
        self._done = metrics.JOBS.labels(stage.name, "done")
        self._waiting = metrics.WAITING.labels(stage.name)
        self._working = metrics.WORKING.labels(stage.name)
        self._compute = metrics.COMPUTE.labels(stage.name)
        metrics.JOBS.labels(stage.name, "dead_letter")
        metrics.WASTED.labels(stage.name)
        metrics.BREAKER_OPEN.labels(stage.name).set_function(lambda: self._breaker.is_open)

    async def run(self, record: Stored, entry: Entry) -> None:
        """Returns only when the broker has the record's results, its dead letter, or the record itself again."""
        structlog.contextvars.bind_contextvars(video_id=(record.key or b"")[:64].decode(errors="replace"))
        job = Job(record, entry)
        if entry.deaths > SHARED_DEATHS:
            entry.deaths = SHARED_DEATHS
            if await self._give_up_or_wait(job, TransientError("worker_died", "Working on it killed the worker.")):
                return
        while True:
            await self._breaker.wait_for_turn()
            try:
                await self._attempt(job)
            except Exception as raised:
                if not isinstance(raised, JobError):
                    log.exception("unexpected error")
                self._breaker.record(failed=isinstance(raised, DependencyDownError))
                error = as_job_error(raised).with_traceback(None)
                error.__cause__ = error.__context__ = None  # Their frames would hold the job's data while it waits.
            else:
                self._breaker.record(failed=False)
                self._done.inc()
                return
            if await self._give_up_or_wait(job, error):
                return

    async def _decode(self, job: Job) -> Record:
        kind = self._kinds[job.record.partition.topic]
        message = await self._services.codec.decode(kind, job.record.value or b"", skim=kind in self._stage.skims)
        if not _VALID_ID.fullmatch(key_of(message)):  # The ID becomes part of a path.
            raise PermanentError("undecodable", "The message's ID is not 20 hexadecimal digits.")
        job.video = getattr(message, "video", None)
        return message

    async def _attempt(self, job: Job) -> None:
        if (lanes_of := self._stage.lanes.get(self._kinds[job.record.partition.topic])) is None:
            return await self._attempt_in_slot(job, None)
        message = await self._decode(job)
        async with AsyncExitStack() as lanes:
            for lane, limit in lanes_of(message).items():
                await lanes.enter_async_context(self._lanes.hold(lane, limit))
            return await self._attempt_in_slot(job, message)

    async def _attempt_in_slot(self, job: Job, message: Record | None) -> None:
        async def progressed() -> None:
            job.entry.deaths, job.entry.waiting_for = 0, ""
            deadline.reschedule(None)
            self._leave_slot(job)
            await self._enter_slot(job)
            deadline.reschedule(asyncio.get_running_loop().time() + self._stage.timeout_s)

        record, attempt = job.record, None
        try:
            await self._enter_slot(job)
            message = message or await self._decode(job)
            if not job.entry.attempts and not job.entry.waiting_for:
                self._waiting.observe(max(0, time.time() - record.timestamp_ms / 1000))
            forced_ms = dead_letters.number(record.headers, dead_letters.FORCED_AT)
            attempt = Attempt(
                progressed,
                clock.from_ms(forced_ms) if forced_ms else None,
                _first_written_ms(record) / 1000,
                job.waited_s,
            )
            if await self._stopped_by_removal(job):
                return
            try:
                async with asyncio.timeout(self._stage.timeout_s) as deadline:
                    results = await self._handle(message, attempt)
            except Exception as error:
                if await self._stopped_by_removal(job):  # Erasing its media is what made it fail.
                    return
                if deadline.expired():
                    raise TransientError("timeout", f"It made no progress for {self._stage.timeout_s:g} s.") from error
                raise
            if results and not await self._stopped_by_removal(job):
                await self._services.publish_all(results)
                await self._stopped_by_removal(job)
                log.info("done", seconds=round(time.monotonic() - attempt.started_at, 3))
        except Exception:
            metrics.WASTED.labels(self._stage.name).inc(time.monotonic() - attempt.started_at if attempt else 0)
            raise
        finally:
            self._leave_slot(job)
            if attempt is not None:
                self._working.observe(time.monotonic() - attempt.started_at)
                self._compute.inc(attempt.compute_s)

    async def _enter_slot(self, job: Job) -> None:
        job.slots = await self.slots.take(alone=job.entry.deaths >= SHARED_DEATHS)
        job.entry.running = True
        await self._recorded(job.record)

    def _leave_slot(self, job: Job) -> None:
        job.entry.running = False
        self.slots.give_back(job.slots)
        job.slots = 0

    async def _stopped_by_removal(self, job: Job) -> bool:
        """Whether the video is removed. If so it is erased again, since this job may have written something since."""
        video = job.video
        if video is None or self._stage.sees_removed or not await self._services.archive.is_removed(video.id):
            return False
        await self._services.remove(video.id, "in_flight", video.accepted_at)
        return True

    async def _give_up_or_wait(self, job: Job, error: JobError) -> bool:
        """True if the record is dealt with, and False once it is time for another attempt."""
        decision = decide(error, attempt=job.entry.attempts + 1, max_attempts=self._limits.max_attempts)
        if decision is Decision.DEAD_LETTER:
            await self._retry_outages(lambda: self._dead_letter(job, error))
            return True
        if decision is Decision.RETRY:
            job.entry.attempts += 1
            metrics.RETRIES.labels(self._stage.name, error.cause).inc()
            delay_s = backoff_s(job.entry.attempts, self._limits.backoff_s)
        elif isinstance(error, NotYetError):
            delay_s = error.delay_s + jittered(min(1, error.delay_s))
        else:
            metrics.DEPENDENCY_WAITS.labels(self._stage.name, error.cause).inc()
            delay_s = jittered(self._services.settings.breaker.probe_interval_s)
            job.waited_s += delay_s
        is_news, job.entry.waiting_for = decision is Decision.RETRY or job.entry.waiting_for != error.cause, error.cause
        await self._recorded(job.record)  # A job that is only waiting is not to blame if the worker dies.
        if is_news:
            log.warning("will try again", cause=error.cause, detail=error.detail, attempts=job.entry.attempts)
            # An outage at the index would otherwise add an event to its own backlog for each record that it holds.
            if not self._stage.sees_removed:
                await self._retry_outages(lambda: self._report(job, "retrying", error, delay_s))
        await asyncio.sleep(delay_s)
        if isinstance(error, NotYetError) and delay_s >= _REQUEUE_AFTER_S:
            # Days of waiting in place would pin the committed offset, which autoscalers read as lag.
            record = job.record
            headers = record.headers | {dead_letters.FIRST_WRITTEN_AT: str(_first_written_ms(record))}
            await self._retry_outages(
                lambda: self._services.publisher.send(record.partition.topic, record.key, record.value, headers)
            )
            return True
        return False

    async def _dead_letter(self, job: Job, error: JobError) -> None:
        services, record = self._services, job.record
        with suppress(PermanentError):  # A job that killed its worker has not been decoded by this one.
            await self._decode(job)
        if await self._stopped_by_removal(job):
            return
        headers = dead_letters.headers_for(record, self._stage.name, error, job.entry.attempts + 1)
        await services.publisher.send(services.names.dead_letters(self._stage.name), record.key, record.value, headers)
        if job.video is not None and self._stage.name in VIDEO_PATH:
            await services.archive.set_failed(job.video)
        await self._report(job, "failed", error)
        metrics.JOBS.labels(self._stage.name, "dead_letter").inc()
        log.error("dead-lettered", cause=error.cause, detail=error.detail)

    async def _report(
        self, job: Job, state: Literal["retrying", "failed"], error: JobError, delay_s: float = 0
    ) -> None:
        if (video := job.video) is None or self._stage.name not in VIDEO_PATH:
            return
        failed = state == "failed"
        event = JobEvent(
            video_id=video.id,
            accepted_at=video.accepted_at,
            video_updated_at=video.updated_at,
            state=state,
            stage=self._stage.name,
            redrives=dead_letters.number(job.record.headers, dead_letters.REDRIVES),
            attempt=job.entry.attempts + failed,
            cause=error.cause,
            reason=f"{error.detail.rstrip('.')}. {advice(error) if failed else 'Wait: it will be tried again.'}",
            next_attempt_at=None if failed else clock.now() + timedelta(seconds=round(delay_s)),
            at=clock.now(),
        )
        await self._services.publish(event)
        await self._stopped_by_removal(job)

    async def _retry_outages(self, action: Callable[[], Awaitable[None]]) -> None:
        while True:
            try:
                return await action()
            except DependencyDownError as error:
                metrics.DEPENDENCY_WAITS.labels(self._stage.name, error.cause).inc()
                await asyncio.sleep(jittered(self._services.settings.breaker.probe_interval_s))


def _first_written_ms(record: Stored) -> int:
    return dead_letters.number(record.headers, dead_letters.FIRST_WRITTEN_AT) or record.timestamp_ms
