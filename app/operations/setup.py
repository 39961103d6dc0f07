"""Creates whatever is missing: the store, the schemas, the topics and the index. It is safe to run again.

It only asks for an upgrade, since the release before may still be running.
"""

import asyncio

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from app.adapters.cluster import Cluster
from app.adapters.kafka import failure
from app.adapters.objects import Objects
from app.adapters.opensearch import connect, outages
from app.errors import UserError
from app.operations import upgrade
from app.operations.indexing import dead_letter_index
from app.operations.reindex import Checkpoint, reindex
from app.operations.store import Operations
from app.runtime.logs import log
from app.runtime.services import open_services
from app.search.index.mapping import put_merge_script
from app.settings import Kafka, Settings
from app.topology import LETTERS, STAGES, TOPICS, VIDEO_TOPICS, Names, Topic

PARTITIONS = 48
_DAY_MS = 86_400_000
_BRIEF: dict[str, object] = {"cleanup.policy": "delete", "retention.ms": 7 * _DAY_MS}
_COMPACTED = {
    "cleanup.policy": "compact",
    # Kafka compacts only closed segments, so these bound how long a removed video's records stay on its disks.
    "segment.ms": _DAY_MS,
    "max.compaction.lag.ms": _DAY_MS,
    "delete.retention.ms": 7 * _DAY_MS,  # How long a subscriber has to see a tombstone.
}
# Managed brokers keep some settings to themselves, and may not say which they refused. These are given up in turn,
# the least missed first. None leaves a setting to the broker.
_CONCESSIONS = [
    ("segment.ms", None),
    ("max.compaction.lag.ms", 7 * _DAY_MS),  # The least that MSK Express allows.
    ("min.insync.replicas", None),
    ("max.compaction.lag.ms", None),
]
_REFUSALS = (KafkaError.POLICY_VIOLATION, KafkaError.INVALID_CONFIG, KafkaError.INVALID_REQUEST)


def topic_options(topic: Topic, config: Kafka) -> dict[str, object]:
    days = 0
    if topic is LETTERS:
        days = config.dead_letter_retention_days
    elif topic in VIDEO_TOPICS:
        days = config.stage_retention_days
    if days:
        return _COMPACTED | {"cleanup.policy": "compact,delete", "retention.ms": days * _DAY_MS}
    return _COMPACTED if topic.compacted else _BRIEF


def topics_to_create(config: Kafka, names: Names, brokers: int) -> list[NewTopic]:
    replicas = min(config.replication, brokers)

    def new(name: str, partitions: int, options: dict[str, object]) -> NewTopic:
        options = options | {"min.insync.replicas": max(1, replicas - 1)}
        return NewTopic(name, partitions, replicas, config={key: str(value) for key, value in options.items()})

    # A dead letter is a whole message and its headers too.
    letters = _BRIEF | {"retention.ms": config.dead_letter_retention_days * _DAY_MS, "max.message.bytes": 2_000_000}
    partitions = config.partitions or PARTITIONS
    return [
        *(new(names.topic(t), 1 if t.single_partition else partitions, topic_options(t, config)) for t in TOPICS),
        *(new(names.dead_letters(stage), 1, letters) for stage in STAGES),
    ]


def create_topics(cluster: Cluster, config: Kafka, names: Names) -> None:
    existing = cluster.partition_counts()
    missing = [topic for topic in topics_to_create(config, names, cluster.brokers()) if topic.topic not in existing]
    refusals = _try_to_create(cluster, missing)
    for setting, value in _CONCESSIONS:
        missing = [topic for topic in missing if topic.topic in refusals]
        if not missing:
            return
        log.warning("Kafka refused a topic's settings", setting=setting, trying=value or "the broker's own")
        for topic in missing:
            options = topic.config or {}
            if options.pop(setting, None) and value:
                options[setting] = str(value)
        refusals = _try_to_create(cluster, missing)
    for name, reason in refusals.items():
        raise UserError(
            f"Kafka refuses to create {name}: {reason}\nCreate it yourself, then run `saidwhen setup` again."
        )


def _try_to_create(cluster: Cluster, topics: list[NewTopic]) -> dict[str, str]:
    """Returns the broker's reason for each topic that it refused."""
    refusals = {}
    for name, created in cluster.admin.create_topics(topics, operation_timeout=60).items() if topics else ():
        try:
            created.result()
        except KafkaException as raised:
            error = raised.args[0]
            if error.code() in _REFUSALS:
                refusals[name] = error.str()
            elif error.code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise failure(error) from raised
    return refusals


async def set_up(settings: Settings) -> None:
    Objects(settings, create=True)
    async with open_services(settings) as services, connect(settings.opensearch) as client:
        needs_upgrade = await upgrade.is_needed(services)
        if not needs_upgrade and await services.catalog.format.read() is None:
            await services.catalog.format.write()
        await asyncio.to_thread(create_topics, services.cluster, settings.kafka, services.names)
        for topic in TOPICS:
            await services.codec.announce(topic.carries, services.names.topic(topic), afresh=True)
        with outages():
            await put_merge_script(client)
            await dead_letter_index(services, client).create()
            has_index = await client.indices.exists_alias(name=services.names.index)
        if needs_upgrade:
            await Operations(services).request_once("upgrade")
        elif not has_index:  # An empty one would answer every search with nothing, though the store has it all.
            await reindex(services, None, Checkpoint(), _report_to_nobody)


async def _report_to_nobody(done: int, total: int | None, *, now: bool = False) -> None:
    pass
