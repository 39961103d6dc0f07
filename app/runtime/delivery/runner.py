"""Owns delivery for one stage: what is admitted, in what order, and what is committed.

The order is always: commit "running", do the work, get the broker's acknowledgement of the results, commit "finished".
"""

import asyncio
import secrets
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from app.adapters.cluster import Partition, Stored
from app.runtime import metrics
from app.runtime.background import die
from app.runtime.delivery.faust_app import Fetch, Group
from app.runtime.delivery.jobs import Jobs
from app.runtime.delivery.ledger import CommitMetadata, Entry, Ledger
from app.runtime.logs import log
from app.runtime.services import Services
from app.runtime.stage import Handler, Stage

_COMMIT_EVERY_S = 0.25
_MAX_HELD_BYTES = 64_000_000


@dataclass
class Claim:
    """One partition that this worker owns."""

    ledger: Ledger
    tasks: dict[int, tuple[asyncio.Task[None], int]] = field(default_factory=dict)  # With each record's timestamp.
    tails: dict[bytes, asyncio.Task[None]] = field(default_factory=dict)  # The last job for each key.
    # Offsets that were fetched and have yet to reach the agent. Compaction leaves gaps too, so only this shows a drop.
    undelivered: deque[int] = field(default_factory=deque)
    ever_committed: bool = False


class Runner:
    def __init__(self, group: Group, stage: Stage, handle: Handler, services: Services) -> None:
        self._group = group
        self._topics = services.names.inputs(stage.name)
        self._window = services.settings.worker.window
        self._jobs = Jobs(stage, handle, services, self._recorded)
        self._owner = secrets.token_hex(4)
        self._claims: dict[Partition, Claim] = {}
        self._claimed_in: int | None = None
        self._leaving = False
        self._changed: set[Partition] = set()
        self._starting: list[asyncio.Future[None]] = []
        self._commit_now = asyncio.Event()
        self._committing = asyncio.Lock()
        self._all_delivered = asyncio.Event()

        group.subscribe(
            self._topics,
            poll=self._poll,
            deliver=self._admit,
            on_revoked=self._on_revoked,
            on_assigned=self._on_assigned,
        )
        metrics.UNFINISHED.labels(stage.name).set_function(lambda: sum(len(c.tasks) for c in self._claims.values()))
        metrics.OLDEST.labels(stage.name).set_function(self._oldest_s)
        metrics.IN_GROUP.labels(stage.name).set_function(self.is_working)

    def is_working(self) -> bool:
        return self._group.is_member() and (self._is_settled() or not self._own_partitions())

    def _is_settled(self) -> bool:
        return self._claimed_in is not None and self._claimed_in == self._group.generation

    def _own_partitions(self) -> set[Partition]:
        return {partition for partition in self._group.assignment() if partition.topic in self._topics}

    def _oldest_s(self) -> float:
        written_ms = [next(iter(claim.tasks.values()))[1] for claim in self._claims.values() if claim.tasks]
        return time.time() - min(written_ms) / 1000 if written_ms else 0

    async def _poll(self, wanted: set[Partition], fetch: Fetch) -> None:
        """Fetches only for partitions with room, and from exactly where each ledger has got to."""
        changelogs = {partition for partition in wanted if partition.topic not in self._topics}
        if not await self._settle():
            wanted = changelogs
        with_room = changelogs | {partition for partition in wanted - changelogs if self._has_room(partition)}
        if not with_room:  # To aiokafka, no partitions means all of them.
            await asyncio.sleep(0.02)
            return
        fetched = await fetch(with_room, 1.0 if with_room == wanted else 0.05)
        if not self._is_settled():
            return
        for partition, offsets in fetched.items():
            if claim := self._claims.get(partition):
                claim.undelivered.extend(offset for offset in offsets if offset >= claim.ledger.next)
                self._all_delivered.clear()

    def _has_room(self, partition: Partition) -> bool:
        claim = self._claims.get(partition)
        if claim is None:
            return False
        shares = len(self._claims)
        return len(claim.tasks) < self._window / shares and claim.ledger.held_bytes < _MAX_HELD_BYTES / shares

    async def _settle(self) -> bool:
        """Whether the ledgers, and the consumer's positions, are right for this generation."""
        generation = self._group.generation
        if generation is None or self._leaving:
            return False
        if self._claimed_in == generation:
            if not any(claim.undelivered for claim in self._claims.values()):
                return True
            with suppress(TimeoutError):
                await asyncio.wait_for(self._all_delivered.wait(), 2)
                return self._is_settled()
            log.warning("fetched records never reached the agent, so they will be fetched again")
        self._claimed_in = None
        owned = self._own_partitions()
        commits = await self._group.committed(owned)
        if commits is None or self._group.generation != generation:
            return False
        for partition in owned:
            offset, metadata = commits.get(partition, (0, ""))
            claim = self._claims.get(partition)
            # While this worker was out of the group, another may have had the partition, or an operator reset it.
            if claim is None or (
                CommitMetadata.parse(metadata).owner != self._owner and (claim.ever_committed or metadata)
            ):
                self._release(partition)
                self._claims[partition] = Claim(Ledger(max(0, offset), metadata))
            self._claims[partition].undelivered.clear()
        if await self._group.seek({partition: self._claims[partition].ledger.next for partition in owned}):
            self._claimed_in = generation
            self._changed |= {partition for partition in owned if self._claims[partition].tasks}
        return self._is_settled()

    def _admit(self, record: Stored) -> None:
        claim = self._claims.get(record.partition)
        if claim is None or not claim.undelivered or claim.undelivered[0] != record.offset:
            return
        claim.undelivered.popleft()
        if not claim.undelivered and not any(other.undelivered for other in self._claims.values()):
            self._all_delivered.set()
        if not self._changed:
            self._commit_now.set()
        self._changed.add(record.partition)
        entry = claim.ledger.admit(record.offset, len(record.value or b""))
        if entry is None:
            return
        if record.value is None:  # A tombstone.
            claim.ledger.finish(record.offset)
            return
        task = asyncio.create_task(self._run(claim, record, entry, claim.tails.get(record.key or b"")))
        claim.tasks[record.offset] = (task, record.timestamp_ms)
        if record.key:
            claim.tails[record.key] = task

    async def _run(self, claim: Claim, record: Stored, entry: Entry, before: asyncio.Task[None] | None) -> None:
        try:
            if before is not None:
                await asyncio.wait([before])
            await self._jobs.run(record, entry)
        except Exception as error:
            die(f"{record.partition}@{record.offset} has neither a result nor a dead letter: {error!r}")
        claim.ledger.finish(record.offset)
        task, _ = claim.tasks.pop(record.offset)
        if claim.tails.get(record.key or b"") is task:
            del claim.tails[record.key or b""]
        self._changed.add(record.partition)

    def _release(self, partition: Partition) -> None:
        if claim := self._claims.pop(partition, None):
            for task, _ in claim.tasks.values():
                task.cancel()

    async def _on_revoked(self) -> None:
        # Every partition is revoked at every rebalance, so jobs go on until it is known which ones really move.
        if self._claimed_in is not None:
            self._claimed_in = None
            await self._commit(set(self._claims), handing_back=True)

    def _on_assigned(self) -> None:
        for partition in self._claims.keys() - self._group.assignment():
            self._release(partition)

    async def _recorded(self, record: Stored) -> None:
        self._changed.add(record.partition)
        recorded = asyncio.get_running_loop().create_future()
        self._starting.append(recorded)
        self._commit_now.set()
        await recorded

    async def keep_committing(self) -> None:
        """One commit serves every job that is waiting to start."""
        while True:
            is_busy = self._changed or self._starting or any(claim.tasks for claim in self._claims.values())
            with suppress(TimeoutError):
                await asyncio.wait_for(self._commit_now.wait(), _COMMIT_EVERY_S if is_busy else None)
            self._commit_now.clear()
            if not self._is_settled():
                continue
            waiting, self._starting = self._starting, []
            changed, self._changed = self._changed, set()
            if await self._commit(changed):
                for recorded in waiting:
                    if not recorded.done():
                        recorded.set_result(None)
            else:
                self._starting += waiting
                self._changed |= changed

    async def _commit(self, partitions: set[Partition], *, handing_back: bool = False) -> bool:
        async with self._committing:
            claims = {partition: self._claims[partition] for partition in partitions if partition in self._claims}
            commits = {at: claim.ledger.commit(self._owner, handing_back=handing_back) for at, claim in claims.items()}
            if not await self._group.commit(commits):
                return False
            for claim in claims.values():
                claim.ever_committed = True
            return True

    async def hand_back(self, drain_s: float) -> None:
        """Lets running jobs finish for up to `drain_s`, then leaves the rest, unblamed, to the next owner."""
        with suppress(TimeoutError):
            await asyncio.wait_for(self._jobs.slots.drain(), drain_s)
        was_settled = self._is_settled()
        self._claimed_in = None
        self._leaving = True
        for claim in self._claims.values():
            for task, _ in claim.tasks.values():
                task.cancel()
        with suppress(TimeoutError):
            async with asyncio.timeout(3):
                if was_settled:
                    await self._commit(set(self._claims), handing_back=True)
                await self._group.leave()
