"""Runs a stage again for some videos, beside live traffic, by appending their latest records to its topic.

The group's offsets are never moved, so no worker need stop.
"""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing
from datetime import datetime
from functools import partial
from typing import Literal

from pydantic import BaseModel, Field

from app.adapters.cluster import Partition, Stored, in_batches
from app.adapters.limits import Rate
from app.adapters.opensearch import connect
from app.catalog.versions import version_of
from app.errors import PermanentError
from app.models import clock
from app.models.messages import Changed, Download, Enriched, Fetched, JobEvent, Record, Source, SpeechFound, Video
from app.operations.outcomes import Awaited, Outcomes, Waiting
from app.operations.store import Report
from app.runtime import dead_letters as headers
from app.runtime.services import Services
from app.runtime.views import Definitions
from app.search.query.filters import FilterValues
from app.search.reader import IndexReader
from app.topology import STAGES, LiveStep, VideoJob, is_obsolete, stages_on

_MOST_A_BATCH = 200
_MOST_IDS = _MOST_AWAITED = 10_000


class Resender:
    """An old copy would become the last on a compacted topic, so whatever the store has is sent afresh or as an ID."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._sources = Definitions(services, Source)

    async def send(self, stage: str, stored: Stored, message: Record | None, headers: dict[str, str]) -> None:
        """`message` is None if it cannot be decoded."""
        services, records = self._services, self._services.catalog.records
        if isinstance(message, VideoJob) and STAGES[stage].works_on_videos:
            await services.topics.publish(message, headers=headers)
        elif isinstance(message, Source):
            await self._sources.publish(message.id)
        elif isinstance(message, VideoJob | LiveStep | Enriched | Changed | JobEvent):
            video_id = message.video_id if isinstance(message, Changed | JobEvent) else message.video.id
            await records.announce(await records.get(video_id), work=False, headers=headers)
        elif services.names.input_kinds(stage).get(stored.partition.topic) not in (None, Enriched):
            await services.publisher.send(stored.partition.topic, stored.key, stored.value, headers)


class Scope(BaseModel):
    stage: str
    from_offset: int = 0
    to_offset: int | None = None  # Excluded.
    partition: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    source: str | None = None
    ids: frozenset[str] = frozenset()
    forced_at: datetime | None = None  # A result from before this is not reused.
    execute: bool = False
    per_s: float = 0
    filters: FilterValues = FilterValues()
    asked_at: datetime = Field(default_factory=clock.now)  # What a filter such as 24h counts from.
    sample: int | None = None
    trial: bool = False
    wait: bool = False

    @property
    def sends(self) -> bool:
        return self.execute or self.trial


class Plan(Outcomes):
    stage: str = ""
    records: int = 0
    audio_hours: float = 0.0
    reused: int = 0
    recomputed: int = 0
    recomputed_audio_hours: float = 0.0
    media_expired: int = 0  # These would have to be recomputed and cannot be, so they are left out.
    removed: int = 0  # Or withdrawn.
    undecodable: int = 0
    retention_covers: bool = True
    notes: list[str] = Field(default_factory=list)
    executed: bool = False
    ids: list[str] = Field(default_factory=list)  # The first 10,000.


class Checkpoint(BaseModel):
    plan: Plan = Plan()
    # For each partition: the next offset to look at, and its end before anything was sent again.
    spans: list[tuple[Partition, int, int]] | None = None
    found: set[str] = set()
    awaited: Awaited = Awaited()


async def replay(services: Services, scope: Scope, checkpoint: Checkpoint, report: Report) -> Plan:
    await services.catalog.format.require_current()
    async with connect(services.settings.opensearch) as client:
        return await _Replay(services, IndexReader(client, services.names.index), scope, checkpoint).run(report)


class _Replay:
    def __init__(self, services: Services, index: IndexReader, scope: Scope, checkpoint: Checkpoint) -> None:
        self._index = index
        self._waiting: Waiting | None = None
        self._services = services
        self._catalog = services.catalog
        self._cluster = services.cluster
        self._scope = scope
        self._stage = STAGES[scope.stage]
        self._kinds = {services.names.topic(topic): topic.carries for topic in self._stage.reads if topic.replayable}
        self._checkpoint = checkpoint
        self._plan = checkpoint.plan
        self._recipe = ""
        self._resender = Resender(services)

    async def run(self, report: Report) -> Plan:
        scope, checkpoint, rate = self._scope, self._checkpoint, Rate(self._scope.per_s)
        self._recipe = await self._catalog.results.posted_recipe(scope.stage)
        if checkpoint.spans is None:
            checkpoint.spans = await asyncio.to_thread(self._spans)
        spans = checkpoint.spans
        if scope.sends and (scope.wait or scope.trial) and scope.stage in stages_on(self._services.settings):
            waiting = partial(
                Waiting, self._services, scope.stage, checkpoint.awaited, self._plan, is_a_trial=scope.trial
            )
            self._waiting = await asyncio.to_thread(waiting)
        await report(*self._progress(), now=True)
        for number, (partition, position, end) in enumerate(spans):
            async with aclosing(self._latest_records(partition, position, end)) as batches:
                while not self._is_full and (batch := await anext(batches, None)):
                    chosen = await self._chosen(batch)
                    if scope.sends:
                        await rate.wait(len(chosen))
                        await asyncio.gather(*(self._send_again(*pair) for pair in chosen))
                    spans[number] = (partition, batch[-1].offset + 1, end)
                    await self._wait_until_at_most(_MOST_AWAITED, report)
            spans[number] = (partition, end, end)
        await self._wait_until_at_most(0, report)
        if self._waiting is not None:
            await self._index.refresh()
        return self._final_plan()

    @property
    def _is_full(self) -> bool:
        return self._scope.sample is not None and self._plan.records >= self._scope.sample

    def _progress(self) -> tuple[int, int]:
        """In videos that have finished, if it waits for them. Otherwise in records that it has looked at."""
        if self._waiting is not None:
            return self._plan.finished, self._plan.finished + len(self._waiting)
        spans = self._checkpoint.spans or []
        return sum(position for _, position, _ in spans), sum(end for _, _, end in spans)

    async def _wait_until_at_most(self, count: int, report: Report) -> None:
        if self._waiting:
            await self._waiting.look()
        await report(*self._progress())
        while self._waiting and len(self._waiting) > count:
            await self._waiting.look(patiently=True)
            await report(*self._progress())

    async def _chosen(self, batch: list[Stored]) -> list[tuple[Stored, Record]]:
        self._checkpoint.found |= {record.id for record in batch} & self._scope.ids
        if narrowing := self._scope.filters.at(self._scope.asked_at).narrowing():
            passing = await self._index.passing([record.id for record in batch], narrowing)
            batch = [record for record in batch if record.id in passing]
        if self._scope.sample is None:
            messages = await asyncio.gather(*map(self._consider, batch))
        else:
            messages = [None if self._is_full else await self._consider(record) for record in batch]
        return [(record, message) for record, message in zip(batch, messages, strict=True) if message]

    def _final_plan(self) -> Plan:
        plan = self._plan
        plan.ids = list(dict.fromkeys(plan.ids))
        if not self._is_full and (missing := sorted(self._scope.ids - self._checkpoint.found)):
            plan.notes.append(f"{len(missing)} of the IDs have no record at this stage, such as {missing[0]}.")
        if plan.media_expired:
            plan.retention_covers = False
            plan.notes.append(
                f"{plan.media_expired} are left out because their media has expired. "
                "Replay fetch with --force to get it again."
            )
        plan.stage, plan.executed = self._scope.stage, self._scope.execute
        plan.audio_hours = round(plan.audio_hours, 4)
        plan.recomputed_audio_hours = round(plan.recomputed_audio_hours, 4)
        return plan

    async def _send_again(self, record: Stored, message: Record | None) -> None:
        again = {name: value for name, value in record.headers.items() if name == headers.REDRIVES}
        if self._scope.forced_at:
            again[headers.FORCED_AT] = str(clock.to_ms(self._scope.forced_at))
        if self._scope.trial:
            again[headers.TRIAL] = "true"
        await self._resender.send(self._scope.stage, record, message, again)

    def _spans(self) -> list[tuple[Partition, int, int]]:
        partitions = [
            one for one in self._cluster.partitions(self._kinds) if self._scope.partition in (None, one.number)
        ]
        return [(partition, 0, end) for partition, end in sorted(self._cluster.ends(partitions).items())]

    async def _latest_records(self, partition: Partition, position: int, end: int) -> AsyncGenerator[list[Stored]]:
        """For each key that has a record in scope, its last record: sending an older one would undo an edit."""
        if position == end:
            return
        latest = await asyncio.to_thread(self._latest_offsets, partition, end, is_counted=position > 0)
        if offsets := {offset for offset in latest if offset >= position}:
            records = self._cluster.read({partition: min(offsets)}, {partition: end})
            # A batch is sent at once, so it is no larger than a second's worth.
            size = min(_MOST_A_BATCH, max(1, int(self._scope.per_s))) if self._scope.sends else _MOST_A_BATCH
            async for batch in in_batches((record for record in records if record.offset in offsets), size):
                yield batch

    def _latest_offsets(self, partition: Partition, end: int, *, is_counted: bool) -> set[int]:
        """With `is_counted`, a worker that died has put this partition's findings in the plan already."""
        scope, cluster = self._scope, self._cluster
        first = cluster.starts([partition])[partition]
        start = max(first, scope.from_offset)
        if scope.since is not None:
            start = max(start, cluster.offsets_at([partition], clock.to_ms(scope.since)).get(partition, end))
        latest: dict[bytes, int | None] = {}
        for record in cluster.read({partition: start}, {partition: end}):
            if record.key and (record.key in latest or self._is_in_scope(record)):
                latest[record.key] = None if record.value is None else record.offset
        if not is_counted:
            self._plan.removed += sum(offset is None for offset in latest.values())
            if first > scope.from_offset and start == first:
                self._plan.retention_covers = False
                self._plan.notes.append(
                    f"{partition.topic}[{partition.number}] no longer has its records before offset {first}."
                )
        return {offset for offset in latest.values() if offset is not None}

    def _is_in_scope(self, record: Stored) -> bool:
        scope, written_at = self._scope, clock.from_ms(record.timestamp_ms)
        return (
            (scope.to_offset is None or record.offset < scope.to_offset)
            and (scope.since is None or written_at >= scope.since)
            and (scope.until is None or written_at < scope.until)
            and (not scope.ids or record.id in scope.ids)
        )

    async def _consider(self, stored: Stored) -> Record | None:
        """Counts the record in the plan. Returns what to send, if anything."""
        plan = self._plan
        kind = self._kinds[stored.partition.topic]
        try:
            message = await self._services.codec.decode(kind, stored.value or b"", skim=kind is Enriched)
        except PermanentError:
            plan.undecodable += 1
            return None
        video = message.video if isinstance(message, VideoJob | Enriched) else None
        sources = (video.source_id, video.source_kind) if video else (stored.id,)
        if self._scope.source not in (None, *sources) or is_obsolete(message):
            return None
        if video is not None:
            record = await self._catalog.records.of_message(video)
            if record.presence != "present" or record.video is None or record.generation != video.generation:
                plan.removed += 1
                return None
            if isinstance(message, VideoJob) and self._stage.works_on_videos:
                message = message.model_copy(update={"video": record.video})
                if isinstance(message, Fetched | SpeechFound):  # A check would keep the words that there are.
                    message = message.model_copy(update={"is_check": False})
            work = await self._count_work(record.video, message)
            if work == "impossible":
                return None
            if len(plan.ids) < _MOST_IDS:
                plan.ids.append(video.id)
            if self._waiting is not None:
                await self._waiting.expect(video.id, is_compared=work == "new")
        plan.records += 1
        return message

    async def _count_work(self, video: Video, message: Record) -> Literal["none", "new", "impossible"]:
        plan, results, is_new_work = self._plan, self._catalog.results, False
        holder = message if hasattr(message, "media") else await results.get(video.id, Download)
        media = getattr(holder, "media", None)
        hours = (media.duration_s or 0) / 3600 if media else 0
        if self._stage.stores:
            work = await results.work_of(video.id, self._stage.stores)
            if work and not self._scope.forced_at and work.version == version_of(self._recipe, message):
                plan.reused += 1
            elif await self._has_input(video, has_sound=bool(media and media.audio == "decoded")):
                is_new_work = True
                plan.recomputed += 1
                plan.recomputed_audio_hours += hours
            else:
                plan.media_expired += 1
                return "impossible"
        plan.audio_hours += hours
        return "new" if is_new_work else "none"

    async def _has_input(self, video: Video, *, has_sound: bool) -> bool:
        files = self._catalog.files
        if self._stage.stores == "media":
            return video.media_url is not None or await files.original(video.id) is not None
        return not has_sound or await files.has_sound(video.id)
