"""One record's life: decode it, run the stage, publish the results; or wait, retry or dead-letter it."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from datetime import timedelta

import structlog

from app.adapters import tracing
from app.adapters.cluster import Partition, Stored
from app.adapters.limits import KeyedLimits
from app.catalog import state
from app.errors import DependencyDownError, JobError, NotYetError, PermanentError, TransientError
from app.models import clock
from app.models.ids import ID_PATTERN
from app.models.messages import Changed, Enriched, Match, Record, Step, Video, VideoRecord
from app.models.tracks import NAME_PATTERN
from app.runtime import dead_letters, metrics
from app.runtime.delivery.admission import Admission, event
from app.runtime.delivery.breaker import Breaker
from app.runtime.delivery.ledger import Entry
from app.runtime.delivery.retry import Decision, advice, as_job_error, backoff_s, decide, jittered
from app.runtime.delivery.slots import Slots
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.topology import STAGES, TOPIC_OF, VIDEO_PATH, LiveStep, VideoJob, is_obsolete, key_of

# A worker that dies cannot say which job killed it. After this many deaths a job runs alone, where it can be blamed.
SHARED_DEATHS = 2
_REQUEUE_AFTER_S = 60
_SLOW_S = 1
_VALID_ID = re.compile(ID_PATTERN)
_VALID_NAME = re.compile(f"({NAME_PATTERN})?")


@dataclass(slots=True)
class Job:
    record: Stored
    entry: Entry
    # Not the whole message: a decoded transcript takes thirty times its bytes, and thousands of jobs may be waiting.
    video: Video | None = None  # Set if the video is not done without this job.
    video_id: str | None = None
    is_live_step: bool = False
    slots: int = 0
    waited_s: float = 0.0
    last_attempt: Attempt | None = None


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
        self._spec = STAGES[stage.name]
        self._admission = Admission(stage, services)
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
        job = Job(record, entry, is_live_step=issubclass(self._kinds[record.partition.topic], LiveStep))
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
        skim = TOPIC_OF[kind] in self._spec.skims
        message = await self._services.codec.decode(kind, job.record.value or b"", skim=skim)
        video_id, _, track_name = key_of(message).partition("/")  # Both become parts of a path.
        is_valid = _VALID_NAME.fullmatch(track_name) if isinstance(message, Changed) else video_id == key_of(message)
        if not is_valid or not _VALID_ID.fullmatch(video_id):
            raise PermanentError("undecodable", "The message's ID is not 20 hexadecimal digits.")
        if isinstance(message, VideoJob | LiveStep | Enriched):
            job.video_id = message.video.id
            job.video = message.video if self._spec.awaited else None
        elif isinstance(message, Changed | Match):
            job.video_id = message.video_id
        return message

    async def _attempt(self, job: Job) -> None:
        if not self._stage.runs_upgrades:
            await self._services.catalog.format.require_current()
        lanes_of = self._stage.lanes.get(self._kinds[job.record.partition.topic])
        message = await self._decode(job) if lanes_of else None
        async with AsyncExitStack() as lanes:
            for lane, limit in (lanes_of(message) if lanes_of else {}).items():
                await lanes.enter_async_context(self._lanes.hold(lane, limit))
            try:
                await self._enter_slot(job)
                await self._attempt_in_slot(job, message or await self._decode(job))
            finally:
                self._leave_slot(job)

    async def _attempt_in_slot(self, job: Job, message: Record) -> None:
        if not job.entry.attempts and not job.entry.waiting_for:
            self._waiting.observe(max(0, time.time() - job.record.timestamp_ms / 1000))
        if is_obsolete(message):
            return
        video_record = None
        if job.video and self._spec.works_on_videos:
            if dead_letters.RESTORED in job.record.headers:
                return
            video_record = await self._admission.current_record(job.video)
            if video_record is None or await self._admission.stopped_by_sources(video_record):
                return
            if video_record.finish and job.is_live_step:
                return
        try:
            await self._run_stage(job, message, video_record)
        except Exception as error:
            if isinstance(error, DependencyDownError) or not await self._is_void(job):
                raise
            log.info("stopped, since the video has been removed or sent again")

    async def _is_void(self, job: Job) -> bool:
        if job.video is None or not self._spec.works_on_videos:
            return False
        return await self._admission.current_record(job.video) is None

    async def _run_stage(self, job: Job, message: Record, video_record: VideoRecord | None) -> None:
        async def progressed() -> None:
            job.entry.deaths, job.entry.waiting_for = 0, ""
            deadline.reschedule(None)
            self._leave_slot(job)
            await self._enter_slot(job)
            deadline.reschedule(asyncio.get_running_loop().time() + self._stage.timeout_s)

        forced_ms = dead_letters.number(job.record.headers, dead_letters.FORCED_AT)
        attempt = job.last_attempt = Attempt(
            progressed,
            forced_at=clock.from_ms(forced_ms) if forced_ms else None,
            passed_on=dead_letters.passed_on(job.record),
            record=video_record,
            written_at_ms=job.record.timestamp_ms,
            first_written_at_s=_first_written_ms(job.record) / 1000,
            waited_s=job.waited_s,
            number=job.entry.attempts + 1,
            steps=dead_letters.steps_in(job.record.headers) if self._spec.works_on_videos else (),
            trial=dead_letters.TRIAL in job.record.headers,
        )
        try:
            about: dict[str, str | int] = {"video.id": job.video_id or "", "attempt": attempt.number}
            with tracing.span(self._stage.name, job.record.headers, about), self._telling_if_slow(job, video_record):
                async with asyncio.timeout(self._stage.timeout_s) as deadline:
                    results = await self._handle(message, attempt)
                if results:
                    await self._services.topics.publish_all(results, self._steps_header(attempt, results[0]))
                    log.info("done", seconds=round(time.monotonic() - attempt.started_at, 3))
        except Exception as error:
            metrics.WASTED.labels(self._stage.name).inc(time.monotonic() - attempt.started_at)
            if deadline.expired():
                raise TransientError("timeout", f"It made no progress for {self._stage.timeout_s:g} s.") from error
            raise
        finally:
            self._working.observe(time.monotonic() - attempt.started_at)
            self._compute.inc(attempt.compute_s)

    def _steps_header(self, attempt: Attempt, result: Record) -> dict[str, str]:
        if not self._spec.stores or not isinstance(result, VideoJob):
            return {}
        work = getattr(result, self._spec.stores).work
        is_reused = clock.to_ms(work.finished_at) < attempt.first_written_at_s * 1000
        step = attempt.step(self._stage.name, "reused" if is_reused else "done", version=work.version)
        return dead_letters.with_steps([*attempt.steps, step])

    @contextmanager
    def _telling_if_slow(self, job: Job, record: VideoRecord | None) -> Iterator[None]:
        """A video is `queued` until a stage has passed it on, which a long download would make untrue."""

        async def tell(video: Video) -> None:
            await asyncio.sleep(_SLOW_S)
            with suppress(DependencyDownError):
                await self._services.topics.publish(event(video, self._stage.name, "processing"))

        is_queued = self._stage.name == VIDEO_PATH[0] and record and state.outcome(record) == "pending"
        is_first_try = not job.entry.attempts and not job.entry.waiting_for
        telling = asyncio.create_task(tell(job.video)) if job.video and is_queued and is_first_try else None
        try:
            yield
        finally:
            if telling:
                telling.cancel()

    async def _enter_slot(self, job: Job) -> None:
        job.slots = await self.slots.take(alone=job.entry.deaths >= SHARED_DEATHS, first=job.is_live_step)
        job.entry.running = True
        await self._recorded(job.record)

    def _leave_slot(self, job: Job) -> None:
        job.entry.running = False
        self.slots.give_back(job.slots)
        job.slots = 0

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
        is_news = decision is Decision.RETRY or job.entry.waiting_for != error.cause
        job.entry.waiting_for = error.cause
        await self._recorded(job.record)  # A job that is only waiting is not to blame if the worker dies.
        if is_news:
            log.warning("will try again", cause=error.cause, detail=error.detail, attempts=job.entry.attempts)
            # An outage at the index would otherwise add an event to its own backlog for each record that it holds.
            if self._spec.works_on_videos:
                await self._retry_outages(lambda: self._report_retry(job, error, delay_s))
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
        services, stage = self._services, self._stage.name
        with suppress(PermanentError):  # A job that killed its worker has not been decoded by this one.
            await self._decode(job)
        if await self._is_void(job):
            return
        attempts = job.entry.attempts + 1
        stored = await self._write_letter(job.record, dead_letters.headers_for(job.record, stage, error, attempts))
        letter = dead_letters.described(stored, stage, job.video_id)
        await services.topics.publish(letter)
        if job.video and not job.is_live_step:
            details = {"cause": error.cause, "reason": _reason(error, advice(error)), "attempt": attempts}
            await services.catalog.records.fail(event(job.video, stage, "failed", **details))
        if job.video_id:
            record = await services.catalog.records.add_dead_letter(
                job.video_id, letter.id, stage, self._steps_to(job, error)
            )
            if record.presence == "removed" and job.video and self._spec.works_on_videos:  # In the meantime.
                await services.catalog.records.announce(record)
        metrics.JOBS.labels(stage, "dead_letter").inc()
        log.error("dead-lettered", cause=error.cause, detail=error.detail)

    def _steps_to(self, job: Job, error: JobError) -> list[Step]:
        stage, attempt = self._stage.name, job.last_attempt
        if attempt is None:  # It killed its worker.
            return [Step(at=clock.now(), stage=stage, outcome="failed", cause=error.cause)]
        return [*attempt.steps, attempt.step(stage, "failed", cause=error.cause)]

    async def _write_letter(self, record: Stored, headers: dict[str, str]) -> Stored:
        topic = self._services.names.dead_letters(self._stage.name)
        sent = await self._services.publisher.send(topic, record.key, record.value, headers)
        partition = Partition(topic, sent.partition() or 0)
        now_ms = clock.to_ms(clock.now())
        return replace(record, partition=partition, offset=sent.offset() or 0, timestamp_ms=now_ms, headers=headers)

    async def _report_retry(self, job: Job, error: JobError, delay_s: float) -> None:
        if job.video is None:
            return
        details = {
            "cause": error.cause,
            "reason": _reason(error, "Wait: it will be tried again."),
            "attempt": job.entry.attempts,
            "next_attempt_at": clock.now() + timedelta(seconds=round(delay_s)),
        }
        await self._services.topics.publish(event(job.video, self._stage.name, "retrying", **details))

    async def _retry_outages(self, action: Callable[[], Awaitable[object]]) -> None:
        while True:
            try:
                await action()
                return
            except DependencyDownError as error:
                metrics.DEPENDENCY_WAITS.labels(self._stage.name, error.cause).inc()
                await asyncio.sleep(jittered(self._services.settings.breaker.probe_interval_s))


def _reason(error: JobError, what_next: str) -> str:
    return f"{error.detail.rstrip('.')}. {what_next}"


def _first_written_ms(record: Stored) -> int:
    return dead_letters.number(record.headers, dead_letters.FIRST_WRITTEN_AT) or record.timestamp_ms
