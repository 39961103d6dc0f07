"""The Faust app of one stage, and every use of Faust's and aiokafka's internals.

Stock Faust acknowledges a record even when its agent fails, commits past unfinished records, and drops fetched
records around a rebalance. So the topics are declared with `acks=False`, and the runner commits for itself.
"""

import asyncio
import ssl
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any

import faust
from aiokafka import errors
from aiokafka.structs import OffsetAndMetadata, TopicPartition

from app.adapters.cluster import Partition, Stored
from app.settings import Settings
from app.topology import Names

Fetch = Callable[[set[Any], float], Awaitable[Mapping[Any, list[Any]]]]


def build_app(settings: Settings, stage: str) -> faust.App:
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
        broker_client_id=f"saidwhen-{stage}",
        broker_session_timeout=kafka.session_timeout_s,
        broker_heartbeat_interval=min(1.0, kafka.session_timeout_s / 4),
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

    def __init__(self, app: faust.App) -> None:
        self._app = app
        self._consumer: Any = app.consumer
        self._assignments = 0
        app.on_partitions_assigned.connect(self._count_assignment)

    async def _count_assignment(self, *_: Any, **__: Any) -> None:
        self._assignments += 1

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

    def intercept_fetches(self, fetch: Callable[[set[Any], Fetch], Awaitable[Mapping[Any, list[Any]]]]) -> None:
        """Has Faust call `fetch` for its records, with the partitions that it wants and the real way to get them."""
        real = self._consumer._getmany

        async def getmany(active_partitions: set[Any], timeout: float) -> Mapping[Any, list[Any]]:
            # A fetch that is waiting on idle partitions delays the next one for a busy partition.
            self._kafka._fetcher._fetch_max_wait_ms = 300
            return await fetch(set(active_partitions), real)

        self._consumer._getmany = getmany

    def deliver_directly(self) -> None:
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


def stored(message: Any) -> Stored:
    headers = {name: value.decode(errors="replace") for name, value in message.headers or () if value is not None}
    partition = Partition(message.topic, message.partition)
    return Stored(partition, message.offset, int(message.timestamp * 1000), message.key, message.value, headers)
