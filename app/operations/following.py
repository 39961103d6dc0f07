"""Which of some videos the stages have yet to finish, by their topics and their commits."""

from collections import defaultdict
from collections.abc import Collection

from app.adapters.cluster import Cluster, Follower, Partition
from app.models.tracks import kind_of
from app.runtime.delivery.ledger import Ledger
from app.topology import VIDEO_PATH, Names


def stages_from(stage: str) -> tuple[str, ...]:
    """Those that its results pass through before they are searchable."""
    if stage in VIDEO_PATH:
        return VIDEO_PATH[VIDEO_PATH.index(stage) :]
    return (stage, *VIDEO_PATH[-2:]) if kind_of(stage).annotates else (stage,)


class Following:
    """Its calls block. Give it a video before that video is sent."""

    def __init__(self, cluster: Cluster, names: Names, stage: str) -> None:
        self._cluster = cluster
        self._inputs = {names.group(one): cluster.partitions(names.inputs(one)) for one in stages_from(stage)}
        self.letter_topics = [names.dead_letters(one) for one in stages_from(stage)]
        positions: dict[Partition, int] = {}
        for group, commits in self._commits().items():
            for partition in self._inputs[group]:
                offset = commits.get(partition, (0, ""))[0]
                positions[partition] = min(offset, positions.get(partition, offset))
        self._follower = Follower(cluster, {partition.topic for partition in positions}, positions.items())
        self._records: dict[Partition, dict[int, str]] = defaultdict(dict)

    def _commits(self) -> dict[str, dict[Partition, tuple[int, str]]]:
        return {group: self._cluster.commits(group, partitions) for group, partitions in self._inputs.items()}

    def unfinished(self, video_ids: Collection[str]) -> set[str]:
        # Commits first: a job's results are written before its commit, so no video is missed between stages.
        commits = self._commits()
        for record in self._follower.news():
            if record.id in video_ids:
                self._records[record.partition][record.offset] = record.id
        unfinished = set()
        for group, partitions in self._inputs.items():
            for partition in partitions:
                ledger = Ledger(*commits[group].get(partition, (0, "")))
                ahead = [pair for pair in self._records[partition].items() if pair[0] >= ledger.next]
                unfinished |= {video_id for offset, video_id in ahead if ledger.admit(offset)}
        for partition, records in self._records.items():
            self._records[partition] = {offset: one for offset, one in records.items() if one in unfinished}
        return unfinished
