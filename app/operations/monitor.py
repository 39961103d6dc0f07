"""How each stage is doing, from its committed offsets and their metadata. It needs no worker to be alive."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass

from app.adapters.cluster import Cluster, Partition
from app.errors import DependencyDownError
from app.runtime import metrics
from app.runtime.delivery.ledger import CommitMetadata
from app.search.index.dead_letters import DeadLetterIndex, Selection
from app.topology import VIDEO_PATH, Names

_RATE_WINDOW_S = 60
_LETTERS_TIMEOUT_S = 2


@dataclass(frozen=True)
class StageStatus:
    workers: int
    lag: int  # Records that are not finished. Kafka's own figure also counts those finished behind a slow one.
    rate_per_s: float
    oldest_unfinished_s: float | None
    retrying: int  # Jobs that have met an error and will be tried again.
    waiting_for: str | None  # The causes that hold up the oldest of them.
    dead_letters: int


class Monitor:
    def __init__(self, cluster: Cluster, names: Names, letters: DeadLetterIndex, stages: list[str]) -> None:
        self._stages = stages
        self._cluster = cluster
        self._names = names
        self._letters = letters
        self._letter_counts: Counter[str] = Counter()
        self._history: dict[str, deque[tuple[float, int]]] = {stage: deque() for stage in self._stages}
        self._written_ms: dict[tuple[Partition, int], int] = {}
        self._polling = asyncio.Lock()
        self.stages: dict[str, StageStatus] = {}

    @property
    def backlog(self) -> int:
        """Videos on their way to being searchable, as of the last poll. The index reads several records for each."""
        lags = {stage: self.stages[stage].lag for stage in VIDEO_PATH if stage in self.stages}
        index_lag = lags.pop(VIDEO_PATH[-1], 0)
        return max(sum(lags.values()), -(-index_lag // len(VIDEO_PATH)))

    @property
    def oldest_s(self) -> float | None:
        ages = [self.stages[stage].oldest_unfinished_s for stage in VIDEO_PATH if stage in self.stages]
        return max((age for age in ages if age is not None), default=None)

    async def poll(self) -> dict[str, StageStatus]:
        return await asyncio.shield(self._poll())

    async def _poll(self) -> dict[str, StageStatus]:
        async with self._polling:
            await self._count_letters()
            self.stages = await asyncio.to_thread(self._measure, self._letter_counts)
        for stage, status in self.stages.items():
            metrics.LAG.labels(stage).set(status.lag)
            metrics.STAGE_OLDEST.labels(stage).set(status.oldest_unfinished_s or 0)
            metrics.DEAD_LETTERS.labels(stage).set(status.dead_letters)
        return self.stages

    async def _count_letters(self) -> None:
        """Status matters most when OpenSearch is down, and then gives the last counts."""
        with suppress(DependencyDownError, TimeoutError):
            groups = await asyncio.wait_for(self._letters.groups(Selection()), _LETTERS_TIMEOUT_S)
            self._letter_counts = Counter()
            for group in groups:
                self._letter_counts[group.stage] += group.count

    def _measure(self, letters: Counter[str]) -> dict[str, StageStatus]:
        cluster = self._cluster
        inputs = {stage: cluster.partitions(self._names.inputs(stage)) for stage in self._stages}
        # Commits before ends: a job's results are written before its commit, so no video is missed between stages.
        commits = {stage: cluster.commits(self._names.group(stage), inputs[stage]) for stage in self._stages}
        everything = {partition for partitions in inputs.values() for partition in partitions}
        starts, ends = cluster.starts(everything), cluster.ends(everything)
        heads = {
            stage: {at: max(starts[at], commits[stage].get(at, (0, ""))[0]) for at in inputs[stage]}
            for stage in self._stages
        }
        self._find_times(
            {(at, offset) for stage in self._stages for at, offset in heads[stage].items() if offset < ends[at]}, ends
        )
        statuses = {}
        for stage in self._stages:
            ledgers = [CommitMetadata.parse(commits[stage][at][1]) for at in inputs[stage] if at in commits[stage]]
            finished = sum(heads[stage].values()) + sum(ledger.finished for ledger in ledgers)
            written = [self._written_ms[head] for head in heads[stage].items() if head in self._written_ms]
            statuses[stage] = StageStatus(
                workers=len(cluster.members(self._names.group(stage))),
                lag=max(0, sum(ends[at] for at in inputs[stage]) - finished),
                rate_per_s=self._rate(stage, finished),
                oldest_unfinished_s=round(max(0, time.time() - min(written) / 1000), 1) if written else None,
                retrying=sum(ledger.retrying for ledger in ledgers),
                waiting_for=", ".join(sorted({ledger.waiting_for for ledger in ledgers} - {""})) or None,
                dead_letters=letters[stage],
            )
        return statuses

    def _find_times(self, heads: set[tuple[Partition, int]], ends: dict[Partition, int]) -> None:
        self._written_ms = {head: written for head, written in self._written_ms.items() if head in heads}
        unknown = heads - self._written_ms.keys()
        while unknown:
            batch = dict(unknown)  # One offset for each partition at a time.
            unknown -= set(batch.items())
            for record in self._cluster.read(batch, ends, first_only=True):
                self._written_ms[record.partition, batch[record.partition]] = record.timestamp_ms

    def _rate(self, stage: str, finished: int) -> float:
        history, now = self._history[stage], time.monotonic()
        history.append((now, finished))
        while now - history[0][0] > _RATE_WINDOW_S:
            history.popleft()
        return round(max(0, finished - history[0][1]) / max(1, now - history[0][0]), 2)
