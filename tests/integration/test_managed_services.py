"""The rules of managed Kafka, OpenSearch and Kubernetes, kept by real servers that are set up as those are."""

import os
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from confluent_kafka.admin import ConfigResource

from app.adapters.cluster import Cluster
from app.adapters.opensearch import connect
from app.errors import DependencyDownError, UserError
from app.local.process import stop_all
from app.local.servers import kafka_server
from app.models.messages import Enriched
from app.operations.setup import create_topics
from app.search.index.periods import Periods
from app.settings import load_settings
from app.topology import TOPIC_OF, Names
from tests.support import messages
from tests.support.helm import render
from tests.support.pipeline import Pipeline
from tests.support.servers import CACHE
from tests.support.waiting import run

EXPRESS_POLICY = """
import java.util.*;
import org.apache.kafka.common.errors.PolicyViolationException;

public class Express implements org.apache.kafka.server.policy.CreateTopicPolicy {
    static final Set<String> ALLOWED = Set.of(
        "cleanup.policy", "delete.retention.ms", "max.message.bytes", "max.compaction.lag.ms", "retention.ms");

    public void validate(RequestMetadata topic) {
        long lagMs = Long.parseLong(topic.configs().getOrDefault("max.compaction.lag.ms", "604800000"));
        if (!ALLOWED.containsAll(topic.configs().keySet()) || lagMs < 604800000 || topic.topic().startsWith("no."))
            throw new PolicyViolationException("Not allowed here");
    }

    public void configure(Map<String, ?> settings) {}

    public void close() {}
}
"""


@pytest.fixture
def express_broker(tmp_path):
    """Of the topic settings that saidwhen uses, it allows what MSK Express does."""
    broker = kafka_server(tmp_path, CACHE)
    java, *_, jars = broker.java
    (tmp_path / "Express.java").write_text(EXPRESS_POLICY)
    (api,) = jars.parent.glob("kafka-clients*")
    subprocess.run(
        [java, "-m", "jdk.compiler/com.sun.tools.javac.Main", "-cp", api, tmp_path / "Express.java"], check=True
    )
    broker.process.command = [
        f"{jars}{os.pathsep}{tmp_path}" if part == jars else part for part in broker.process.command
    ]
    broker.process.command += ["--override", "create.topic.policy.class.name=Express"]
    broker.process.start()
    try:
        broker.process.wait_until(broker.is_ready)
        yield broker.address
    finally:
        stop_all([broker.process], 0)


def test_topics_are_created_on_a_broker_that_refuses_some_settings_and_keep_the_rest(express_broker):
    config, names = load_settings(kafka={"bootstrap_servers": express_broker, "partitions": 1}).kafka, Names("")
    cluster = Cluster(config)
    topic = ConfigResource("topic", names.topic(TOPIC_OF[Enriched]))

    create_topics(cluster, config, names)

    with pytest.raises(UserError, match="Not allowed here"):
        create_topics(cluster, config, Names("no."))
    options = cluster.admin.describe_configs([topic])[topic].result()
    kept = [options[name].value for name in ("cleanup.policy", "delete.retention.ms", "max.compaction.lag.ms")]
    assert kept == ["compact", "604800000", "604800000"]


@contextmanager
def cluster_settings(servers, values):
    url = f"{servers.opensearch}/_cluster/settings"
    httpx.put(url, json={"transient": values}, trust_env=False, timeout=60).raise_for_status()
    try:
        yield
    finally:
        httpx.put(url, json={"transient": dict.fromkeys(values)}, trust_env=False, timeout=60).raise_for_status()


def begin_a_period(own):
    async def begin():
        async with connect(own.settings.opensearch) as client:
            await Periods(client, own.names.index, own.settings.opensearch).home(messages.START)

    run(begin())


def test_every_index_gets_three_copies_where_a_standby_zone_needs_them(servers):
    zone = "shard_indexing_pressure_enabled"  # The one attribute that every node has, here standing for its zone.
    awareness = {"balance": True, "attributes": zone, f"force.{zone}.values": "true,second,third"}
    standby = {f"cluster.routing.allocation.awareness.{name}": value for name, value in awareness.items()}
    with cluster_settings(servers, standby), Pipeline(servers) as own:
        begin_a_period(own)

        indexes = own.get(f"{servers.opensearch}/{own.settings.prefix}*/_settings")

    assert [index["settings"]["index"]["auto_expand_replicas"] for index in indexes.values()] == ["0-2"] * 3


def test_an_index_that_is_refused_is_an_outage_with_the_reason(servers):
    with (
        Pipeline(servers) as own,
        cluster_settings(servers, {"cluster.max_shards_per_node": 1}),
        pytest.raises(DependencyDownError, match=r"would not create an index.*shards open"),
    ):
        begin_a_period(own)


def only(kind, resources):
    (found,) = [resource for resource in resources if resource["kind"] == kind]
    return found


@pytest.mark.parametrize(
    ("example", "values", "expected"),
    [
        ("strimzi.yaml", {}, {}),
        ("managed.yaml", {}, {"169.254.170.23/32": [80], "fd00:ec2::23/128": [80]}),
        (
            "strimzi.yaml",
            {"settings": {"store": {"url": "gs://media", "endpoint": ""}}},
            {"169.254.169.252/32": [987, 988], "169.254.169.254/32": [80, 8080]},
        ),
    ],
    ids=["own servers", "EKS", "GKE"],
)
def test_the_network_policy_opens_only_the_identity_server_of_the_cloud_in_use(example, values, expected):
    rules = only("NetworkPolicy", render(example, values))["spec"]["egress"]

    opened = {
        peer["ipBlock"]["cidr"]: [port["port"] for port in rule["ports"]]
        for rule in rules
        for peer in rule.get("to", ())
        if peer.get("ipBlock", {}).get("cidr", "").startswith(("169.254.", "fd00:"))
    }

    assert opened == expected


def test_the_managed_examples_load_balancer_reaches_pods_by_address_over_https():
    annotations = only("Ingress", render("managed.yaml"))["metadata"]["annotations"]

    wanted = [annotations[f"alb.ingress.kubernetes.io/{name}"] for name in ("target-type", "scheme", "listen-ports")]

    assert wanted == ["ip", "internal", '[{"HTTPS": 443}]']
