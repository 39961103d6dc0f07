"""For operators: status, the doctor, and long operations, which the API only asks for and reports on."""

import asyncio
import json
import re
from datetime import datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, PlainSerializer

from app.commands.backend import Backend
from app.commands.fields import Confidence, Name, Strict
from app.errors import RefusedError
from app.models import clock
from app.models.ids import ID_PATTERN
from app.models.messages import Operation
from app.operations.doctor import Check, examine
from app.operations.kinds import KINDS
from app.operations.monitor import StageStatus
from app.operations.replay import Scope
from app.operations.store import has_ended
from app.runtime.views import coverage_in
from app.search import quality
from app.search.query.filters import Filters, FilterValues, parse_time
from app.topology import ENRICHED, STAGES, TRACKS, stages_on

_USUAL_TRIAL, _MOST_IN_A_LIST = 5, 20
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.05, 1


def _stage(name: str) -> str:
    if name not in STAGES:
        raise ValueError(f"the stages are {', '.join(STAGES)}")
    return name


StageName = Annotated[str, AfterValidator(_stage), Field(json_schema_extra={"enum": list(STAGES)})]
ZonedTime = Annotated[datetime, BeforeValidator(lambda text: parse_time(str(text), clock.now(), need_zone=True))]
ZonedText = Annotated[ZonedTime, AfterValidator(datetime.isoformat), PlainSerializer(str)] | None
Offset = Annotated[int, Field(ge=0, lt=2**62)]
PerSecond = Annotated[float, Field(ge=0.1, le=1e6)]


class KafkaInfo(BaseModel):
    bootstrap_servers: str
    enriched_topic: str
    tracks_topic: str
    groups: dict[str, str]


class Status(BaseModel):
    stages: dict[str, StageStatus]
    in_pipeline: int
    coverage: float
    kafka: KafkaInfo


class OperationStatus(BaseModel):
    id: str
    kind: str
    state: str
    done: int
    total: int | None
    requested_at: datetime
    finished_at: datetime | None
    error: str | None
    result: dict[str, Any] | None
    cancellable: bool


class OperationList(BaseModel):
    operations: list[OperationStatus]


class ReplayRequest(Strict):
    stage: StageName
    from_offset: Offset = 0
    to_offset: Offset | None = None
    partition: Offset | None = None
    since: ZonedTime | None = None
    until: ZonedTime | None = None
    source: str | None = None
    ids: list[str] = Field([])
    force: bool = False
    execute: bool = False
    per_s: PerSecond = 500
    model: Name = None
    processing_version: Name = None
    max_confidence: Confidence | None = None
    added_since: ZonedText = None
    added_until: ZonedText = None
    transcribed_since: ZonedText = None
    transcribed_until: ZonedText = None
    sample: Annotated[int, Field(ge=1, le=10_000, description="Only so many of the videos.")] | None = None
    trial: bool = Field(False, description="Transcribe a sample, of five by default, and only compare the words.")
    wait: bool = Field(True, description="It is done when its videos are searchable again or have failed.")

    def scope(self) -> Scope:
        if self.trial and (self.execute or self.stage != "transcribe"):
            raise RefusedError("invalid", "A trial is of the transcribe stage, and does not go with `execute`.")
        selecting = set(FilterValues.model_fields) - set(Scope.model_fields)
        derived = {
            "forced_at": clock.now() if self.force or self.trial else None,
            "filters": self.model_dump(include=selecting),
            "sample": self.sample or (_USUAL_TRIAL if self.trial else None),
        }
        return Scope.model_validate(self.model_dump(exclude={"force", *selecting}) | derived)


class Quality(BaseModel):
    releases: list[quality.Release]


def _shown(operation: Operation) -> OperationStatus:
    derived = {
        "result": operation.result and json.loads(operation.result),
        "cancellable": KINDS[operation.kind].cancellable and not has_ended(operation),
    }
    return OperationStatus.model_validate(dict(operation) | derived)


async def start(backend: Backend, kind: str, request: BaseModel | None = None) -> OperationStatus:
    await backend.require_broker()
    return _shown(await backend.operations.request(kind, request))


async def ended(backend: Backend, operation: OperationStatus) -> OperationStatus:
    pause_s: float = _FIRST_PAUSE_S
    while operation.finished_at is None:
        await asyncio.sleep(pause_s)
        pause_s = min(pause_s * 1.2, _LONGEST_PAUSE_S)
        operation = await get_operation(operation.id, backend)
    return operation


async def get_status(backend: Backend) -> Status:
    """For each stage: workers, lag, rate, the age of the oldest unfinished job, retries and dead letters."""
    stages, coverage = await asyncio.gather(backend.monitor.poll(), backend.coverage.read())
    names = backend.services.names
    kafka = KafkaInfo(
        bootstrap_servers=backend.settings.kafka.bootstrap_servers,
        tracks_topic=names.topic(TRACKS),
        enriched_topic=names.topic(ENRICHED),
        groups={stage: names.group(stage) for stage in stages_on(backend.settings)},
    )
    return Status(stages=stages, in_pipeline=backend.monitor.backlog, coverage=coverage_in(coverage), kafka=kafka)


async def get_quality(backend: Backend, filters: Filters) -> Quality:
    """For each model and version, the latest first, the figures in which a bad release shows."""
    async with backend.searchers.turn():
        return Quality(releases=await quality.releases(backend.index, filters))


async def list_operations(backend: Backend) -> OperationList:
    """The latest fifty, newest first. A list in a result is cut to twenty."""
    operations = [_shown(operation) for operation in await backend.operations.latest()]
    for result in filter(None, (operation.result for operation in operations)):
        result |= {name: value[:_MOST_IN_A_LIST] for name, value in result.items() if isinstance(value, list)}
    return OperationList(operations=operations)


async def get_operation(operation_id: str, backend: Backend) -> OperationStatus:
    """How far it has got and, once it is done, its result."""
    operation = await backend.operations.get(operation_id) if re.fullmatch(ID_PATTERN, operation_id) else None
    if operation is None:
        raise RefusedError("not_found", f"No operation has the ID {operation_id[:40]!r}.")
    return _shown(operation)


async def cancel_operation(operation_id: str, backend: Backend) -> OperationStatus:
    """Stop it within a second or so. What it has done stays done, and a half-built index is deleted."""
    operation = await get_operation(operation_id, backend)
    if not operation.cancellable and operation.state != "cancelled":
        raise RefusedError("conflict", f"This {operation.kind} is {operation.state}, and cannot be cancelled.")
    await backend.operations.update(operation_id, state="cancelled", finished_at=clock.now())
    return await get_operation(operation_id, backend)


async def doctor(backend: Backend) -> list[Check]:
    """Each dependency's health, with the fix for any that is unwell."""
    return await examine(backend.settings)
