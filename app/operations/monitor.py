"""How each stage is doing, from its committed offsets and their metadata. It needs no worker to be alive."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from dataclasses import dataclass

from app.adapters.cluster import Partition
from app.errors import DependencyDownError
from app.runtime import metrics
from app.runtime.delivery.ledger import CommitMetadata, Ledger
from app.runtime.services import Services
from app.search.index.dead_letters import DeadLetterIndex, Selection
from app.topology import LIVE_AUDIO, LIVE_SPEECH, LIVE_WORDS, VIDEO_PATH

_RATE_WINDOW_S = 60
_ASKING_S = 2
_NEWEST_STEPS = 200  # A stream has a step every few seconds, so each that is behind is among these.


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
    def __init__(self, services: Services, letters: DeadLetterIndex, stages: list[str]) -> None:
        self._stages = stages
        self._cluster = services.cluster
        self._names = services.names
        self._recordings = services.catalog.recordings
        self._live_topics = set(map(services.names.topic, (LIVE_AUDIO, LIVE_SPEECH, LIVE_WORDS)))
        self._live_lags: Counter[str] = Counter()
        self._streams_behind = 0
        self._letters = letters
        self._letter_counts: Counter[str] = Counter()
        self._history: dict[str, deque[tuple[float, int]]] = {stage: deque() for stage in self._stages}
        self._written_ms: dict[tuple[Partition, int], int] = {}
        self._polling = asyncio.Lock()
        self.stages: dict[str, StageStatus] = {}

    @property
    def backlog(self) -> int:
        """Videos on their way to being searchable, as of the last poll. The index reads several records for each.

        A stream that is behind is one video, however many of its steps are waiting.
        """
        lags = {stage: self.stages[stage].lag - self._live_lags[stage] for stage in VIDEO_PATH if stage in self.stages}
        index_lag = lags.pop(VIDEO_PATH[-1], 0)
        return max(sum(lags.values()) + self._streams_behind, -(-index_lag // len(VIDEO_PATH)))

    @property
    def oldest_s(self) -> float | None:
        ages = [self.stages[stage].oldest_unfinished_s for stage in VIDEO_PATH if stage in self.stages]
        return max((age for age in ages if age is not None), default=None)

    async def poll(self) -> dict[str, StageStatus]:
        return await asyncio.shield(self._poll())

    async def _poll(self) -> dict[str, StageStatus]:
        async with self._polling:
            await self._count_letters()
            stages, live_lags, behind = await asyncio.to_thread(self._measure, self._letter_counts)
            streams = await self._count_live(behind)
            self.stages, self._live_lags, self._streams_behind = stages, live_lags, streams
        for stage, status in self.stages.items():
            metrics.LAG.labels(stage).set(status.lag)
            metrics.STAGE_OLDEST.labels(stage).set(status.oldest_unfinished_s or 0)
            metrics.DEAD_LETTERS.labels(stage).set(status.dead_letters)
        return self.stages

    async def _count_letters(self) -> None:
        """Status matters most when OpenSearch is down, and then gives the last counts."""
        with suppress(DependencyDownError, TimeoutError):
            groups = await asyncio.wait_for(self._letters.groups(Selection()), _ASKING_S)
            self._letter_counts = Counter()
            for group in groups:
                self._letter_counts[group.stage] += group.count

    async def _count_live(self, video_ids: set[str]) -> int:
        """One whose recording has ended has a job of its own, and is counted by that."""
        with suppress(DependencyDownError, TimeoutError):
            recordings = await asyncio.wait_for(asyncio.gather(*map(self._recordings.get, video_ids)), _ASKING_S)
            return sum(recording is not None and recording.stream is not None for recording in recordings)
        return len(video_ids)

    def _measure(self, letters: Counter[str]) -> tuple[dict[str, StageStatus], Counter[str], set[str]]:
        """With how much of each stage's lag is live steps, and whose they are."""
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
        statuses, live_lags = {}, Counter[str]()
        behind: list[tuple[Partition, int, Ledger]] = []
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
            for at in inputs[stage] if stage in VIDEO_PATH else ():
                commit = commits[stage].get(at, (0, ""))
                lag = ends[at] - heads[stage][at] - CommitMetadata.parse(commit[1]).finished
                if at.topic in self._live_topics and lag > 0:
                    live_lags[stage] += lag
                    behind.append((at, max(heads[stage][at], ends[at] - _NEWEST_STEPS), Ledger(*commit)))
        return statuses, live_lags, self._unfinished_keys(behind, ends)

    def _unfinished_keys(self, behind: list[tuple[Partition, int, Ledger]], ends: dict[Partition, int]) -> set[str]:
        """`behind` has, for each stage and partition, the first offset to look at and what is finished there."""
        firsts = {at: min(first for other, first, _ in behind if other == at) for at, _, _ in behind}
        return {
            record.key.decode()
            for record in self._cluster.read(firsts, ends)
            for at, first, ledger in behind
            if record.key and at == record.partition and record.offset >= first and ledger.admit(record.offset)
        }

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
