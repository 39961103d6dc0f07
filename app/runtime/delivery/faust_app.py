"""The Faust app of one stage. No other module touches Faust or aiokafka.

Stock Faust acknowledges a record even when its agent fails, commits past unfinished records, and drops fetched
records around a rebalance. So the topics are declared with `acks=False`, and the runner commits for itself.
"""

import asyncio
import ssl
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, MutableMapping
from functools import lru_cache
from typing import Any

import faust
from aiokafka import errors
from aiokafka.partitioner import murmur2
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from app.adapters.cluster import Partition, Stored
from app.catalog.shared.format import VERSION
from app.runtime.background import die
from app.settings import Settings
from app.topology import Names

# From partitions and a timeout, to the offsets that were fetched and are now on their way to the subscriber.
Fetch = Callable[[set[Partition], float], Awaitable[dict[Partition, list[int]]]]

# A fetch that is waiting on idle partitions delays the next one for a busy partition. A record ends the wait at once.
_BUSY_WAIT_MS, _QUIET_WAIT_MS = 300, 3000
_QUIET_AFTER_S = 30
CLIENT_ID = f"saidwhen.{VERSION}."  # Before the stage. An upgrade waits until no worker has another.


def _build_app(settings: Settings, stage: str) -> faust.App:
    kafka = settings.kafka
    tls = ssl.create_default_context(cafile=kafka.ca_file or None) if kafka.security_protocol.endswith("SSL") else None
    credentials: Any = faust.SSLCredentials(tls) if tls else None
    if kafka.security_protocol.startswith("SASL"):
        credentials = faust.SASLCredentials(
            username=kafka.username,
            password=kafka.password.get_secret_value(),
            mechanism=kafka.sasl_mechanism,
            ssl_context=tls,
        )
    (settings.data_dir / "scratch").mkdir(mode=0o700, parents=True, exist_ok=True)  # Faust insists on a folder.
    return faust.App(
        Names(settings.prefix).group(stage),
        loop=asyncio.get_running_loop(),
        broker=[f"kafka://{server.strip()}" for server in kafka.bootstrap_servers.split(",")],
        broker_credentials=credentials,
        broker_client_id=f"{CLIENT_ID}{stage}",
        broker_session_timeout=kafka.session_timeout_s,
        broker_heartbeat_interval=min(3.0, kafka.session_timeout_s / 5),
        broker_rebalance_timeout=30,
        # A worker whose window is full does not poll, and aiokafka would leave the group for good.
        broker_max_poll_interval=20 * 86400,
        broker_max_poll_records=500,
        consumer_auto_offset_reset="earliest",
        datadir=settings.data_dir / "scratch",
        store="memory://",
        stream_wait_empty=False,
        topic_allow_declare=False,
        topic_disable_leader=True,
        web_enabled=False,  # It would listen on every interface.
    )


class Group:
    """This worker's membership of its consumer group."""

    def __init__(self, settings: Settings, stage: str) -> None:
        self._app = _build_app(settings, stage)
        self._stage = stage
        self._consumer: Any = self._app.consumer
        self._assignments = 0
        self._busy_at = time.monotonic()
        self._has_tables = False
        self._app.on_partitions_assigned.connect(self._count_assignment)

    def table(self, name: str, topic: str, partitions: int) -> MutableMapping[bytes, bytes]:
        """Filled from the changelog `topic` after each rebalance. Writing to it publishes nothing."""
        self._has_tables = True
        changelog = self._app.topic(
            topic, key_serializer="raw", value_serializer="raw", partitions=partitions, acks=False
        )
        table = self._app.Table(
            name, changelog_topic=changelog, key_type=bytes, value_type=bytes, partitions=partitions
        )
        return table.data

    def subscribe(
        self,
        topics: list[str],
        *,
        poll: Callable[[set[Partition], Fetch], Awaitable[None]],
        deliver: Callable[[Stored], None],
        on_revoked: Callable[[], Awaitable[None]],
        on_assigned: Callable[[], None],
    ) -> None:
        """`poll` is given the partitions that could be fetched, and decides which are."""

        async def agent(stream: Any) -> None:
            async for event in stream.events():
                try:
                    deliver(_stored(event.message))
                except Exception as error:  # Faust would restart the agent at the next record.
                    die(repr(error))

        async def revoked(*_: Any, **__: Any) -> None:
            await on_revoked()

        async def assigned(*_: Any, **__: Any) -> None:
            on_assigned()

        source = self._app.topic(*topics, key_serializer="raw", value_serializer="raw", allow_empty=True, acks=False)
        self._app.agent(source, name=self._stage)(agent)
        self._app.on_partitions_revoked.connect(revoked)
        self._app.on_partitions_assigned.connect(assigned)
        self._intercept_fetches(poll)
        if not self._has_tables:  # Changelogs are fetched without waiting for the agent.
            self._deliver_directly()

    async def start(self) -> None:
        await self._app.start()

    @property
    def failure(self) -> str | None:
        """Why the client has given up, if it has."""
        return repr(self._app.crash_reason) if self._app.should_stop else None

    async def _count_assignment(self, *_: Any, **__: Any) -> None:
        self._assignments += 1
        self._busy_at = time.monotonic()

    @property
    def _kafka(self) -> Any:
        return self._consumer._thread._consumer

    @property
    def generation(self) -> int | None:
        """Changes with each rebalance, and is None during one."""
        # Faust can end one rebalance just after the next has begun, so its own count is not enough.
        return None if self._app.rebalancing else self._app.rebalancing_count + self._assignments

    def is_member(self) -> bool:
        if self._kafka is None or self._app.rebalancing or not self._app.rebalancing_count:
            return False
        coordinator = self._kafka._coordinator
        return (
            coordinator.coordinator_id is not None
            and coordinator._pending_exception is None
            and not coordinator._coordination_task.done()
            and not coordinator._rejoin_needed_fut.done()
        )

    def assignment(self) -> set[Partition]:
        return {Partition(*partition) for partition in self._consumer.assignment()}

    def _intercept_fetches(self, poll: Callable[[set[Partition], Fetch], Awaitable[None]]) -> None:
        real = self._consumer._getmany

        async def getmany(active_partitions: set[Any], timeout: float) -> Mapping[Any, list[Any]]:
            theirs = {Partition(*partition): partition for partition in active_partitions}
            batches: dict[Any, list[Any]] = {}

            async def fetch(partitions: set[Partition], timeout_s: float) -> dict[Partition, list[int]]:
                batches.update(await real({theirs[partition] for partition in partitions}, timeout_s))
                return {Partition(*at): [record.offset for record in records] for at, records in batches.items()}

            is_quiet = time.monotonic() - self._busy_at > _QUIET_AFTER_S
            self._kafka._fetcher._fetch_max_wait_ms = _QUIET_WAIT_MS if is_quiet else _BUSY_WAIT_MS
            await poll(set(theirs), fetch)
            if batches:
                self._busy_at = time.monotonic()
                self._kafka._fetcher._fetch_max_wait_ms = _BUSY_WAIT_MS
            return batches

        self._consumer._getmany = getmany

    def _deliver_directly(self) -> None:
        """Faust races each delivery against a rebalance, at two tasks a record, in case it blocks.

        It cannot while the flow is on, so long as no fetch starts before the last one's records have reached the agent.
        """
        racing = self._consumer.wait_first

        async def wait_first(*work: Any, **limits: Any) -> Any:
            if getattr(work[0], "__name__", "") != "on_message" or not self._app.flow_control.is_active():
                return await racing(*work, **limits)
            delivery, suspension = work
            suspension.close()
            return await delivery

        self._consumer.wait_first = wait_first

    async def seek(self, offsets: Mapping[Partition, int]) -> bool:
        async def seek() -> bool:
            for partition, offset in offsets.items():
                self._kafka.seek(TopicPartition(*partition), offset)
                self._consumer._read_offset.pop(partition, None)  # Or Faust drops what it has seen before.
            return True

        return bool(await self._in_thread(seek))

    async def committed(self, partitions: Iterable[Partition]) -> dict[Partition, tuple[int, str]] | None:
        wanted = [TopicPartition(*partition) for partition in partitions]
        found = await self._in_thread(lambda: self._kafka._coordinator.fetch_committed_offsets(wanted))
        return found and {Partition(*partition): tuple(commit) for partition, commit in found.items()}

    async def commit(self, commits: Mapping[Partition, tuple[int, str]]) -> bool:
        async def commit() -> bool:
            await self._kafka.commit({TopicPartition(*at): OffsetAndMetadata(*what) for at, what in commits.items()})
            return True

        return not commits or bool(await self._in_thread(commit))

    async def leave(self) -> None:
        """Tells the broker, so that the others need not wait out the session timeout."""
        if self._kafka is not None:
            await self._in_thread(self._kafka._coordinator.close)

    async def _in_thread(self, call: Callable[[], Awaitable[Any]]) -> Any:
        """Runs `call` on the consumer's own loop. None means that a rebalance or an outage got in the way."""

        async def bounded() -> Any:
            return await asyncio.wait_for(call(), 10)

        try:
            return await asyncio.wrap_future(
                asyncio.run_coroutine_threadsafe(bounded(), self._consumer._thread.thread_loop)
            )
        except (errors.CommitFailedError, errors.IllegalStateError, TimeoutError):
            return None


@lru_cache(maxsize=1 << 17)
def partition_of(key: str, partitions: int) -> int:
    return int(murmur2(key.encode()) & 0x7FFFFFFF) % partitions


def _stored(message: Any) -> Stored:
    headers = {name: value.decode(errors="replace") for name, value in message.headers or () if value is not None}
    partition = Partition(message.topic, message.partition)
    return Stored(partition, message.offset, int(message.timestamp * 1000), message.key, message.value, headers)
