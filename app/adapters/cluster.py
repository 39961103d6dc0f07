"""Looks at topics and groups without joining any group. Every call blocks."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterable, Iterator, Mapping
from concurrent.futures import Future
from contextlib import closing, contextmanager
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from confluent_kafka import Consumer, KafkaError, KafkaException, Message, TopicPartition
from confluent_kafka.admin import AdminClient, OffsetSpec

from app.adapters.kafka import client_config, failure
from app.errors import DependencyDownError
from app.settings import Kafka

_TIMEOUT_S = 5.0
_STALL_S = 30.0
_COUNTS_LAST_S = 30.0


class Partition(NamedTuple):
    topic: str
    number: int


@dataclass(frozen=True, slots=True)
class Stored:
    """One record as it lies in a topic."""

    partition: Partition
    offset: int
    timestamp_ms: int
    key: bytes | None
    value: bytes | None
    headers: dict[str, str]

    @property
    def id(self) -> str:
        """Of the video or the source that it is about. A track's key goes on to its name."""
        return (self.key or b"").decode(errors="replace").partition("/")[0]


@contextmanager
def _kafka_errors() -> Iterator[None]:
    try:
        yield
    except KafkaException as error:
        raise failure(error.args[0]) from error


def _result(answer: Future[Any]) -> Any:
    try:
        return answer.result(2 * _TIMEOUT_S)
    except TimeoutError:
        raise DependencyDownError("kafka", "Kafka is not available: it did not answer.") from None


class Cluster:
    def __init__(self, settings: Kafka) -> None:
        self._config = client_config(settings)
        self.admin = AdminClient(self._config)
        self._askers: dict[str, Consumer] = {}
        self._counts: dict[str, int] = {}
        self._counted_at = 0.0

    @contextmanager
    def _asking(self) -> Iterator[None]:
        """A client can stay stuck after a broker restarts, so none is used again after a failure."""
        try:
            with _kafka_errors():
                yield
        except DependencyDownError:
            self.admin, self._askers = AdminClient(self._config), {}
            raise

    def partition_counts(self) -> dict[str, int]:
        with self._asking():
            self.admin.poll(0)  # Passes on the client's log lines, which otherwise pile up.
            topics = self.admin.list_topics(timeout=_TIMEOUT_S).topics
        return {name: len(topic.partitions) for name, topic in topics.items()}

    def ping(self, topic: str) -> None:
        with self._asking():
            self.admin.list_topics(topic, timeout=_TIMEOUT_S)

    def brokers(self) -> int:
        with self._asking():
            return len(self.admin.list_topics(timeout=_TIMEOUT_S).brokers)

    def partitions(self, topics: Iterable[str]) -> list[Partition]:
        topics = list(topics)
        if time.monotonic() - self._counted_at > _COUNTS_LAST_S or not self._counts.keys() >= set(topics):
            self._counts, self._counted_at = self.partition_counts(), time.monotonic()
        counts = self._counts
        if missing := [topic for topic in topics if topic not in counts]:
            raise DependencyDownError("kafka", f"The topic {missing[0]} does not exist. Run `saidwhen setup`.")
        return [Partition(topic, number) for topic in topics for number in range(counts[topic])]

    def starts(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.earliest())

    def ends(self, partitions: Iterable[Partition]) -> dict[Partition, int]:
        return self._offsets(partitions, OffsetSpec.latest())

    def offsets_at(self, partitions: Iterable[Partition], timestamp_ms: int) -> dict[Partition, int]:
        """The first offset written at or after a time, in the partitions that have one."""
        found = self._offsets(partitions, OffsetSpec.for_timestamp(timestamp_ms))
        return {partition: offset for partition, offset in found.items() if offset >= 0}

    def _offsets(self, partitions: Iterable[Partition], spec: OffsetSpec) -> dict[Partition, int]:
        wanted = {TopicPartition(*partition): spec for partition in partitions}
        deadline = time.monotonic() + _TIMEOUT_S
        while True:
            admin = self.admin  # Held, because the answers of a client that is destroyed never come.
            with self._asking():
                try:
                    answers = admin.list_offsets(wanted, request_timeout=_TIMEOUT_S) if wanted else {}
                    return {Partition(at.topic, at.partition): _result(one).offset for at, one in answers.items()}
                except KafkaException as error:  # A new or moving partition has no leader for a moment.
                    is_stale = error.args[0].code() in (KafkaError.FENCED_LEADER_EPOCH, KafkaError.UNKNOWN_LEADER_EPOCH)
                    if is_stale and admin is self.admin:
                        self.admin = AdminClient(self._config)  # It would go on sending the epoch that it first learnt.
                    if time.monotonic() > deadline:
                        raise
            time.sleep(0.1)

    def commits(self, group: str, partitions: Iterable[Partition]) -> dict[Partition, tuple[int, str]]:
        """Each committed offset, with its metadata."""
        # Not the admin client's call, which crashes the process in librdkafka 2.16 when a coordinator is moving.
        asker = self._askers.get(group)
        if asker is None:
            quiet = {name: value for name, value in self._config.items() if name != "logger"} | {"log_level": 0}
            asker = self._askers[group] = Consumer(quiet | {"group.id": group, "enable.auto.commit": False})
        with self._asking():
            answers = asker.committed([TopicPartition(*partition) for partition in partitions], _TIMEOUT_S)
        return {Partition(at.topic, at.partition): (at.offset, at.metadata or "") for at in answers if at.offset >= 0}

    def lag(self, group: str, topics: Iterable[str]) -> int:
        """As Kafka's own tools and KEDA count it."""
        partitions = self.partitions(topics)
        commits, ends = self.commits(group, partitions), self.ends(partitions)
        return sum(end - commits.get(partition, (0, ""))[0] for partition, end in ends.items())

    def members(self, group: str) -> list[str]:
        """Each one's client ID."""
        admin = self.admin
        with self._asking():
            described = _result(admin.describe_consumer_groups([group], request_timeout=_TIMEOUT_S)[group])
        return [member.client_id for member in described.members]

    def read(
        self, starts: Mapping[Partition, int], ends: Mapping[Partition, int], *, first_only: bool = False
    ) -> Iterator[Stored]:
        """Every record from `starts` up to, but not including, `ends`; in order within each partition."""
        unread = {partition for partition, start in starts.items() if start < ends[partition]}
        if not unread:
            return
        config = {
            "group.id": "saidwhen-reader",  # Required by the client, but never joined or committed to.
            "enable.auto.commit": False,
            "enable.partition.eof": True,
            "auto.offset.reset": "earliest",
            "fetch.wait.max.ms": 10,
            "queued.max.messages.kbytes": 8192,
            "fetch.queue.backoff.ms": 10,
        }
        with _kafka_errors(), closing(Consumer(self._config | config)) as consumer:
            consumer.assign([TopicPartition(*partition, starts[partition]) for partition in unread])
            heard_at = time.monotonic()
            while unread:
                if time.monotonic() - heard_at > _STALL_S:
                    raise DependencyDownError("kafka", "Kafka stopped answering in the middle of a read.")
                message = consumer.poll(1)
                if message is None:
                    continue
                error = message.error()
                if error and error.code() != KafkaError._PARTITION_EOF:
                    continue
                partition = Partition(str(message.topic()), message.partition() or 0)
                offset = message.offset() or 0
                if partition not in unread:
                    continue
                if not error and offset < ends[partition]:
                    yield _stored(partition, offset, message)
                if error or first_only or offset + 1 >= ends[partition]:
                    unread.remove(partition)
                    consumer.pause([TopicPartition(*partition)])
                heard_at = time.monotonic()


def _stored(partition: Partition, offset: int, message: Message) -> Stored:
    raw = dict(message.headers() or ())
    headers = {name: value.decode(errors="replace") for name, value in raw.items() if isinstance(value, bytes)}
    return Stored(partition, offset, message.timestamp()[1], message.key(), message.value(), headers)


async def in_batches(records: Iterator[Stored], size: int = 200) -> AsyncIterator[list[Stored]]:
    """A blocking read, off the event loop."""
    while batch := await asyncio.to_thread(list, islice(records, size)):
        yield batch


class Follower:
    """Reads topics from their start, and at each later call only what is new."""

    def __init__(
        self, cluster: Cluster, topics: Iterable[str], positions: Iterable[tuple[Partition, int]] = ()
    ) -> None:
        self._cluster = cluster
        self._topics = list(topics)
        self.positions = dict(positions)

    def unread(self) -> int:
        """At most, since compaction leaves gaps."""
        ends = self._cluster.ends(self._cluster.partitions(self._topics))
        return sum(end - self.positions.get(partition, 0) for partition, end in ends.items())

    def news(self) -> Iterator[Stored]:
        ends = self._cluster.ends(self._cluster.partitions(self._topics))
        for record in self._cluster.read({partition: self.positions.get(partition, 0) for partition in ends}, ends):
            yield record
            self.positions[record.partition] = record.offset + 1
        self.positions = ends
