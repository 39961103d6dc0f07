"""Runs a stage again for some videos, beside live traffic, by appending their latest records to its topic.

The group's offsets are never moved, so no worker need stop.
"""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field
from datetime import datetime

from app.adapters.cluster import Cluster, Partition, Stored, in_batches
from app.adapters.limits import Rate
from app.errors import PermanentError
from app.models import clock
from app.models.messages import Media, Record, Transcript, Verdict, Video
from app.runtime import dead_letters as headers
from app.runtime.archive import audio_key, original_key
from app.runtime.services import Services
from app.runtime.versions import posted_recipe, version_of
from app.topology import TOPIC_OF

_RESULTS: dict[str, type[Media | Verdict | Transcript]] = {
    "fetch": Media,
    "detect-language": Verdict,
    "transcribe": Transcript,
}


@dataclass(frozen=True)
class Scope:
    stage: str
    from_offset: int = 0
    to_offset: int | None = None  # Excluded.
    partition: int | None = None
    since: datetime | None = None
    until: datetime | None = None
    source: str | None = None
    ids: frozenset[str] = frozenset()
    force: bool = False


@dataclass
class Plan:
    stage: str
    records: int = 0
    audio_hours: float = 0.0
    reused: int = 0
    recomputed: int = 0
    recomputed_audio_hours: float = 0.0
    media_expired: int = 0  # These would have to be recomputed and cannot be, so they are left out.
    removed: int = 0
    undecodable: int = 0
    retention_covers: bool = True
    notes: list[str] = field(default_factory=list)
    executed: bool = False


class Replay:
    def __init__(self, services: Services, cluster: Cluster, scope: Scope) -> None:
        self._services = services
        self._cluster = cluster
        self._scope = scope
        inputs = services.names.input_kinds(scope.stage)
        self._kinds = {topic: kind for topic, kind in inputs.items() if TOPIC_OF[kind].compacted}
        self._plan = Plan(scope.stage)
        self._found: set[str] = set()
        self._recipe = ""

    async def run(self, *, execute: bool, per_s: float) -> Plan:
        scope, plan, rate = self._scope, self._plan, Rate(per_s)
        forced = {headers.FORCED_AT: str(clock.to_ms(clock.now()))} if scope.force else {}
        self._recipe = await posted_recipe(self._services.archive.objects, scope.stage)
        partitions = await asyncio.to_thread(self._cluster.partitions, self._kinds)
        for partition in (partition for partition in partitions if scope.partition in (None, partition.number)):
            async for batch in self._latest_records(partition):
                verdicts = await asyncio.gather(*map(self._consider, batch))
                chosen = [record for record, wanted in zip(batch, verdicts, strict=True) if wanted and execute]
                await rate.wait(len(chosen))
                await asyncio.gather(*(self._send_again(record, forced) for record in chosen))
        if missing := sorted(scope.ids - self._found):
            plan.notes.append(f"{len(missing)} of the IDs have no record at this stage, such as {missing[0]}.")
        if plan.media_expired:
            plan.retention_covers = False
            plan.notes.append(
                f"{plan.media_expired} are left out because their media has expired. "
                "Replay fetch with --force to download it again; an upload must be sent again."
            )
        plan.audio_hours, plan.recomputed_audio_hours = (
            round(plan.audio_hours, 4),
            round(plan.recomputed_audio_hours, 4),
        )
        plan.executed = execute
        return plan

    async def _send_again(self, record: Stored, forced: dict[str, str]) -> None:
        kept = {name: value for name, value in record.headers.items() if name == headers.REDRIVES}
        await self._services.publisher.send(record.partition.topic, record.key, record.value, kept | forced)

    async def _latest_records(self, partition: Partition) -> AsyncIterator[list[Stored]]:
        """For each key that has a record in scope, its last record: sending an older one would undo an edit."""
        offsets, end = await asyncio.to_thread(self._latest_offsets, partition)
        if offsets:
            records = self._cluster.read({partition: min(offsets)}, {partition: end})
            async for batch in in_batches(record for record in records if record.offset in offsets):
                yield batch

    def _latest_offsets(self, partition: Partition) -> tuple[set[int], int]:
        scope, cluster = self._scope, self._cluster
        first, end = cluster.starts([partition])[partition], cluster.ends([partition])[partition]
        start = max(first, scope.from_offset)
        if scope.since is not None:
            start = max(start, cluster.offsets_at([partition], clock.to_ms(scope.since)).get(partition, end))
        if first > scope.from_offset and start == first:
            self._plan.retention_covers = False
            self._plan.notes.append(
                f"{partition.topic}[{partition.number}] no longer has its records before offset {first}."
            )
        latest: dict[bytes, int | None] = {}
        for record in cluster.read({partition: start}, {partition: end}):
            if record.key and (record.key in latest or self._is_in_scope(record)):
                latest[record.key] = None if record.value is None else record.offset
        self._plan.removed += sum(offset is None for offset in latest.values())
        return {offset for offset in latest.values() if offset is not None}, end

    def _is_in_scope(self, record: Stored) -> bool:
        scope, written_at = self._scope, clock.from_ms(record.timestamp_ms)
        return (
            (scope.to_offset is None or record.offset < scope.to_offset)
            and (scope.since is None or written_at >= scope.since)
            and (scope.until is None or written_at < scope.until)
            and (not scope.ids or (record.key or b"").decode(errors="replace") in scope.ids)
        )

    async def _consider(self, record: Stored) -> bool:
        """Counts the record in the plan, and says whether to send it."""
        plan, key = self._plan, (record.key or b"").decode(errors="replace")
        self._found |= {key} & self._scope.ids
        try:
            message = await self._services.codec.decode(self._kinds[record.partition.topic], record.value or b"")
        except PermanentError:
            plan.undecodable += 1
            return False
        video: Video | None = getattr(message, "video", None)
        if self._scope.source not in (None, *((video.source_id, video.source_kind) if video else (key,))):
            return False
        if video is not None:
            if await self._services.archive.is_removed(video.id):
                plan.removed += 1
                return False
            if not await self._count_work(video, message):
                return False
        plan.records += 1
        return True

    async def _count_work(self, video: Video, message: Record) -> bool:
        plan, stage, archive = self._plan, self._scope.stage, self._services.archive
        media: Media | None = getattr(message, "media", None) or await archive.stored(video.id, Media)
        hours = (media.duration_s or 0) / 3600 if media else 0
        if stage in _RESULTS:
            stored = await archive.stored(video.id, _RESULTS[stage])
            if stored and not self._scope.force and stored.work.version == version_of(self._recipe, message):
                plan.reused += 1
            else:
                needs = original_key(video.id) if stage == "fetch" else audio_key(video.id)
                if (stage != "fetch" or video.media_url is None) and await archive.objects.size(needs) is None:
                    plan.media_expired += 1
                    return False
                plan.recomputed += 1
                plan.recomputed_audio_hours += hours
        plan.audio_hours += hours
        return True
