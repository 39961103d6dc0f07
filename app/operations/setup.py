"""Creates whatever is missing: the store, the schemas, the topics and the index. It is safe to run again."""

import asyncio

from confluent_kafka import KafkaError, KafkaException
from confluent_kafka.admin import NewTopic

from app.adapters.cluster import Cluster
from app.adapters.kafka import failure
from app.adapters.objects import Objects
from app.adapters.opensearch import connect, outages
from app.operations.reindex import rebuild_index
from app.runtime.services import open_services
from app.search.mapping import put_merge_script
from app.settings import Kafka, Settings
from app.topology import ENRICHED, STAGES, TOPICS, VIDEO_TOPICS, Names, Topic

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


def topic_options(topic: Topic, config: Kafka) -> dict[str, object]:
    if config.stage_retention_days and topic in VIDEO_TOPICS and topic is not ENRICHED:
        return _COMPACTED | {"cleanup.policy": "compact,delete", "retention.ms": config.stage_retention_days * _DAY_MS}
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


def _create_topics(cluster: Cluster, config: Kafka, names: Names) -> None:
    existing = cluster.partition_counts()
    missing = [topic for topic in topics_to_create(config, names, cluster.brokers()) if topic.topic not in existing]
    for created in cluster.admin.create_topics(missing, operation_timeout=60).values() if missing else ():
        try:
            created.result()
        except KafkaException as error:
            if error.args[0].code() != KafkaError.TOPIC_ALREADY_EXISTS:
                raise failure(error.args[0]) from error


async def set_up(settings: Settings) -> None:
    Objects(settings, create=True)
    cluster = Cluster(settings.kafka)
    await asyncio.to_thread(_create_topics, cluster, settings.kafka, Names(settings.prefix))
    async with open_services(settings) as services, connect(settings.opensearch) as client:
        for topic in TOPICS:
            await services.codec.announce(topic.carries, services.names.topic(topic), afresh=True)
        with outages():
            await put_merge_script(client)
            has_index = await client.indices.exists_alias(name=services.names.index)
        if not has_index:  # An empty one would answer every search with nothing, though the topics have it all.
            await rebuild_index(services, cluster, client)
