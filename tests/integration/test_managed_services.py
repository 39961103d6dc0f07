"""The rules of managed Kafka, OpenSearch and Kubernetes, kept by real servers that are set up as those are."""

import os
import subprocess
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from select import select

import httpx
import pytest
from confluent_kafka.admin import ConfigResource

from app.adapters.cluster import Cluster
from app.adapters.codec import Codec
from app.adapters.objects import Objects
from app.adapters.opensearch import connect
from app.adapters.scratch import Scratch
from app.adapters.stored import Store
from app.api.server import KEEP_ALIVE_S
from app.catalog import keys
from app.catalog.shared.deliveries import Deliveries
from app.errors import DependencyDownError, NotYetError, TransientError, UserError
from app.local.process import stop_all
from app.local.servers import kafka_server
from app.models import clock
from app.models.messages import Delivery, Enriched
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


def api_pod(resources):
    (deployment,) = (
        one for one in resources if one["kind"] == "Deployment" and one["metadata"]["name"].endswith("-api")
    )
    return deployment["spec"]["template"]["spec"]


@pytest.mark.parametrize(
    ("example", "ingress", "scheme"),
    [
        ("managed.yaml", {}, "https"),
        ("strimzi.yaml", {"tlsSecretName": "tls"}, "https"),
        ("strimzi.yaml", {"https": True}, "https"),
        ("strimzi.yaml", {}, "http"),
    ],
)
def test_links_lead_to_the_port_that_the_ingress_listens_on(example, ingress, scheme):
    resources = render(example, {"ingress": {"enabled": True, "host": "saidwhen.example"} | ingress})

    assert {"name": "SAIDWHEN_API__PUBLIC_URL", "value": f"{scheme}://saidwhen.example"} in api_pod(resources)[
        "containers"
    ][0]["env"]


def test_ingress_nginx_is_told_to_let_uploads_through_unless_the_operator_sets_a_limit():
    name, ingress = "nginx.ingress.kubernetes.io/proxy-body-size", {"enabled": True, "host": "saidwhen.example"}

    sizes = [
        only("Ingress", render("strimzi.yaml", {"ingress": ingress | {"annotations": given}}))["metadata"][
            "annotations"
        ][name]
        for given in ({}, {name: "5g"})
    ]

    assert sizes == ["0", "5g"]


def test_every_pod_gets_what_azures_workload_identity_needs_and_knows_its_volumes_limit():
    account, label = {"name": "AZURE_STORAGE_ACCOUNT_NAME", "value": "archive"}, {"azure.workload.identity/use": "true"}
    values = {"extraEnv": [account], "podLabels": label, "stages": {"transcribe": {"runtimeClassName": "nvidia"}}}

    pods = [one["spec"]["template"] for one in render("strimzi.yaml", values) if one["kind"] in ("Deployment", "Job")]

    for pod in pods:
        env = pod["spec"]["containers"][0]["env"]
        (limit,) = (one["emptyDir"]["sizeLimit"] for one in pod["spec"]["volumes"] if one["name"] == "scratch")
        assert account in env and label.items() <= pod["metadata"]["labels"].items()
        assert {"name": "SAIDWHEN_STORE__SCRATCH_LIMIT", "value": f"{limit}B"} in env
    assert [pod["spec"]["runtimeClassName"] for pod in pods if "runtimeClassName" in pod["spec"]] == ["nvidia"]


def test_a_job_waits_rather_than_take_a_volume_past_its_limit(tmp_path):
    scratch = Scratch(load_settings(data_dir=tmp_path, store={"scratch_limit": "10MiB"}), None)

    with scratch.workspace() as first, scratch.workspace() as second:
        first.reserve(6e6)
        (first.folder / "download").write_bytes(bytes(3_000_000))
        with pytest.raises(NotYetError):
            second.reserve(6e6)
        with pytest.raises(TransientError):
            second.reserve(11e6)
        second.reserve(2e6)


def test_the_api_keeps_an_idle_connection_longer_than_a_load_balancer_does(pipeline):
    with closing(HTTPConnection("127.0.0.1", pipeline.settings.api.port)) as connection:
        connection.request("GET", "/healthz")
        connection.getresponse().read()
        was_closed, _, _ = select([connection.sock], [], [], 7)  # uvicorn's own limit is 5 s.

    assert not was_closed
    assert KEEP_ALIVE_S > 60


def test_a_bucket_that_takes_one_write_a_second_to_a_name_fails_no_post(site, tmp_path):
    def limited(request):
        is_first = len(site.asked_for(request.route)) == 1
        request.reply(200 if is_first else 429, ETag='"1"')

    site.put(f"/bucket/{keys.delivery('alert', failed=False)}", limited)
    store = {
        "url": "s3://bucket",
        "endpoint": site.url,
        "region": "auto",
        "access_key_id": "a",
        "secret_access_key": "b",
    }

    async def post_twice():
        objects = Objects(load_settings(data_dir=tmp_path, store=store))
        deliveries = Deliveries(Store(objects, Codec(Objects(load_settings(data_dir=tmp_path), create=True))))
        for _ in range(2):
            await deliveries.put("alert", Delivery(at=clock.now()))

    run(post_twice())

    assert [request.status for request in site.requests][:2] == [200, 429]


def test_an_export_is_refused_rather_than_cut_short_when_a_shard_has_no_context_to_spare(servers):
    with Pipeline(servers, opensearch={"shards": 4}) as own:
        own.store_finished(*(messages.transcribed(messages.video(n), "tidal power") for n in range(40)))
        own.start("index", "api")
        own.eventually(lambda: len(own.found("tidal")) == 40)
        index, held = f"{servers.opensearch}/{own.names.index}", []
        limit = {"keep_alive": "1m", "allow_partial_pit_creation": "false"}
        one_shard = limit | {"preference": "_shards:0"}
        try:
            while (opened := own.http.post(f"{index}/_search/point_in_time", params=one_shard)).is_success:
                held.append(opened.json()["pit_id"])
            own.http.request("DELETE", f"{servers.opensearch}/_search/point_in_time", json={"pit_id": [held.pop()]})
            answer = own.http.get("/v1/export", params={"q": "tidal"})
        finally:
            own.http.request("DELETE", f"{servers.opensearch}/_search/point_in_time", json={"pit_id": held})

        assert answer.status_code == 503
        assert own.http.get("/v1/export", params={"q": "tidal"}).text.count("tidal") >= 40
