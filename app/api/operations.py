"""For operators: status, dead letters, replay, reindex and the doctor."""

import asyncio
from collections import Counter
from dataclasses import asdict
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query
from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from app.api.backend import BackendDep
from app.models import clock
from app.operations.dead_letters import MAX_REDRIVES, Letter, Selection
from app.operations.doctor import Check, examine
from app.operations.monitor import StageStatus
from app.operations.reindex import Rebuilt, rebuild_index
from app.operations.replay import Plan, Replay, Scope
from app.search.filters import parse_time
from app.topology import ENRICHED, STAGES

router = APIRouter(prefix="/v1", tags=["operations"])


def _stage(name: str) -> str:
    if name not in STAGES:
        raise ValueError(f"the stages are {', '.join(STAGES)}")
    return name


StageName = Annotated[str, AfterValidator(_stage), Field(json_schema_extra={"enum": list(STAGES)})]
ZonedTime = Annotated[datetime, BeforeValidator(lambda text: parse_time(str(text), clock.now(), need_zone=True))]
Offset = Annotated[int, Field(ge=0, lt=2**62)]
PerSecond = Annotated[float, Field(ge=0.1, le=1e6)]


class KafkaInfo(BaseModel):
    bootstrap_servers: str
    enriched_topic: str
    groups: dict[str, str]


class Status(BaseModel):
    stages: dict[str, StageStatus]
    in_pipeline: int
    coverage: float
    kafka: KafkaInfo


class Which(BaseModel):
    model_config = ConfigDict(extra="forbid")  # A misspelt filter must not select everything.

    stage: StageName | None = None
    cause: str | None = None
    ids: list[str] = []
    since: ZonedTime | None = None
    until: ZonedTime | None = None

    def selection(self) -> Selection:
        return Selection(self.stage, self.cause, tuple(self.ids), self.since, self.until)


class Listing(Which):
    limit: Annotated[int, Field(ge=0, le=100_000)] = 1000


class Action(Which):
    limit: Annotated[int, Field(ge=1)] | None = None
    dry_run: bool = False


class Redrive(Action):
    per_s: PerSecond = 50
    force: bool = False


class Group(BaseModel):
    stage: str
    cause: str
    count: int
    example: str


class Letters(BaseModel):
    total: int
    groups: list[Group]
    letters: list[dict[str, Any]]


class Outcome(BaseModel):
    count: int
    groups: list[Group]
    held_back: int = 0
    dry_run: bool


class ReplayRequest(BaseModel):
    model_config = ConfigDict(extra="forbid")

    stage: StageName
    from_offset: Offset = 0
    to_offset: Offset | None = None
    partition: Offset | None = None
    since: ZonedTime | None = None
    until: ZonedTime | None = None
    source: str | None = None
    ids: frozenset[str] = frozenset()
    force: bool = False
    execute: bool = False
    per_s: PerSecond = 500


def _groups(letters: list[Letter]) -> list[Group]:
    examples = {(letter.stage, letter.cause): letter.detail for letter in letters}
    counts = Counter((letter.stage, letter.cause) for letter in letters).most_common()
    return [
        Group(stage=stage, cause=cause, count=count, example=examples[stage, cause]) for (stage, cause), count in counts
    ]


def _shown(letter: Letter) -> dict[str, Any]:
    return {name: value for name, value in asdict(letter).items() if name != "place"}


@router.get("/status")
async def get_status(backend: BackendDep) -> Status:
    """For each stage: workers, lag, rate, the age of the oldest unfinished job, retries and dead letters."""
    stages, coverage = await asyncio.gather(backend.monitor.look(), backend.coverage.get())
    names = backend.services.names
    kafka = KafkaInfo(
        bootstrap_servers=backend.settings.kafka.bootstrap_servers,
        enriched_topic=names.topic(ENRICHED),
        groups={stage: names.group(stage) for stage in STAGES},
    )
    return Status(stages=stages, in_pipeline=backend.monitor.backlog, coverage=coverage, kafka=kafka)


@router.get("/dead-letters")
async def list_dead_letters(which: Annotated[Listing, Query()], backend: BackendDep) -> Letters:
    """Those that are still open, grouped by stage and cause, and the newest `limit` of them."""
    letters = await backend.dead_letters.open(which.selection())
    return Letters(
        total=len(letters), groups=_groups(letters), letters=[_shown(one) for one in letters[::-1][: which.limit]]
    )


@router.get("/dead-letters/{letter_id}")
async def show_dead_letter(letter_id: str, backend: BackendDep) -> dict[str, Any]:
    """One letter, by its own ID or its video's, with the original bytes."""
    if not (letters := await backend.dead_letters.open(Selection(ids=(letter_id,)))):
        raise HTTPException(404, f"No open dead letter has the ID {letter_id[:40]!r}.")
    return _shown(letters[-1]) | await backend.dead_letters.contents(letters[-1])


@router.post("/dead-letters/redrive")
async def redrive_dead_letters(asked: Redrive, backend: BackendDep) -> Outcome:
    """Send the letters that are open now back to their stage. One that has come back three times needs `force`."""
    async with backend.closing_letters:
        letters = await backend.dead_letters.open(asked.selection())
        allowed = [letter for letter in letters if asked.force or letter.redrives < MAX_REDRIVES]
        chosen = allowed[: asked.limit]
        if not asked.dry_run:
            await backend.dead_letters.redrive(chosen, asked.per_s)
    return Outcome(
        count=len(chosen), groups=_groups(chosen), held_back=len(letters) - len(allowed), dry_run=asked.dry_run
    )


@router.post("/dead-letters/discard")
async def discard_dead_letters(asked: Action, backend: BackendDep) -> Outcome:
    """Close letters without running them. Their videos stay failed."""
    async with backend.closing_letters:
        chosen = (await backend.dead_letters.open(asked.selection()))[: asked.limit]
        if not asked.dry_run:
            await backend.dead_letters.discard(chosen)
    return Outcome(count=len(chosen), groups=_groups(chosen), dry_run=asked.dry_run)


@router.post("/replays")
async def replay(asked: ReplayRequest, backend: BackendDep) -> Plan:
    """The plan for running a stage again. It acts only with `execute`."""
    scope = Scope(**{name: value for name, value in asked if name not in ("execute", "per_s")})
    return await Replay(backend.services, backend.cluster, scope).run(execute=asked.execute, per_s=asked.per_s)


@router.post("/reindex")
async def reindex(backend: BackendDep) -> Rebuilt:
    """Build a new index from the topics and switch to it. Search stays up."""
    if backend.reindexing.locked():
        raise HTTPException(409, "A reindex is running already.")
    async with backend.reindexing:
        return await rebuild_index(backend.services, backend.cluster, backend.opensearch)


@router.get("/doctor")
async def doctor(backend: BackendDep) -> list[Check]:
    """Each dependency's health, with the fix for any that is unwell."""
    return await examine(backend.settings)
