"""Runs long operations, with checkpoints from which another worker can go on."""

import secrets
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass

from app.adapters.opensearch import connect
from app.agents.operate.housekeeping import Housekeeping
from app.errors import DependencyDownError, NotYetError
from app.models import clock
from app.models.messages import Operation, OperationRequest, Record
from app.operations.kinds import KINDS
from app.operations.store import Operations, StoppedError
from app.runtime.assignment import Assignment
from app.runtime.background import running
from app.runtime.delivery.retry import as_job_error
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.settings import Settings

_CHECKPOINT_EVERY_S = 0.5
_LONGEST_STEP_S = 1800


@dataclass(frozen=True)
class Operate:
    services: Services
    operations: Operations

    async def __call__(self, request: OperationRequest, attempt: Attempt) -> list[Record]:
        operation = await self.operations.update(request.id, state="running", owner=secrets.token_hex(4))
        if operation is not None:
            with suppress(StoppedError):
                ending = await self._ending(operation, attempt)
                await self.operations.update(operation.id, operation.owner, finished_at=clock.now(), **ending)
        return []

    async def _ending(self, operation: Operation, attempt: Attempt) -> dict[str, object]:
        kind, saved_at = KINDS[operation.kind], 0.0
        checkpoint = kind.checkpoint.model_validate_json(operation.checkpoint)
        progress: dict[str, object] = {}

        async def report(done: int, total: int | None, *, now: bool = False) -> None:
            nonlocal saved_at
            progress.update(done=done, total=total)
            if now or time.monotonic() - saved_at >= _CHECKPOINT_EVERY_S:
                await self._save(operation, checkpoint=checkpoint.model_dump_json(), **progress)
                await attempt.progressed()
                saved_at = time.monotonic()

        try:
            result = await kind.run(
                self.services, kind.request.model_validate_json(operation.request), checkpoint, report
            )
        except (StoppedError, DependencyDownError, NotYetError):
            raise  # After an outage the runner tries again, from the checkpoint.
        except Exception as error:
            log.exception("the operation failed", kind=operation.kind)
            return progress | {"state": "failed", "error": as_job_error(error).detail}
        return progress | {"state": "done", "result": result.model_dump_json() if result else None}

    async def _save(self, operation: Operation, **changes: object) -> None:
        if await self.operations.update(operation.id, operation.owner, **changes) is None:
            latest = await self.operations.get(operation.id)
            raise StoppedError(cancelled=latest is None or latest.state == "cancelled")


@asynccontextmanager
async def _open(services: Services, _: Assignment) -> AsyncIterator[Handler]:
    async with connect(services.settings.opensearch) as client, running(Housekeeping(services, client).keep_going()):
        yield Operate(services, Operations(services))


def _lanes(request: OperationRequest) -> Mapping[str, int]:
    lane = KINDS[request.kind].lane
    return {lane: 1} if lane else {}


def stage(settings: Settings) -> Stage:
    concurrency = settings.operate.concurrency
    return Stage("operate", _open, concurrency, _LONGEST_STEP_S, {OperationRequest: _lanes}, runs_upgrades=True)
