"""Real Kafka and OpenSearch: those that `saidwhen up` runs, or containers if SAIDWHEN_TEST_SERVERS=docker."""

import os
import subprocess
import tempfile
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

from app.local.install import KAFKA_VERSION, OPENSEARCH_VERSION
from app.local.ports import answers, free_port
from app.local.process import stop_all
from app.local.servers import kafka_server, opensearch_server
from app.settings import load_settings
from tests.support.waiting import eventually

CACHE = load_settings().cache_dir


@dataclass
class Servers:
    kafka: str
    opensearch: str
    stop: object  # Both take "kafka" or "opensearch".
    start: object

    @contextmanager
    def stopped(self, name):
        self.stop(name)
        try:
            yield
        finally:
            self.start(name)


def kafka_tool(main_class, *arguments):
    """Runs one of Kafka's own tools."""
    with tempfile.TemporaryDirectory() as folder:
        command = [*kafka_java(Path(folder)), main_class, *arguments]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def kafka_java(folder):
    return kafka_server(folder, CACHE).java


def running_servers(heap_mb=1024, kafka_properties=""):
    return _in_docker() if os.environ.get("SAIDWHEN_TEST_SERVERS") == "docker" else _local(heap_mb, kafka_properties)


@contextmanager
def _local(heap_mb, kafka_properties):
    with tempfile.TemporaryDirectory(prefix="saidwhen-servers-") as name:
        (folder := Path(name)).chmod(0o755)
        kafka = kafka_server(folder, CACHE, kafka_properties)
        both = {"kafka": kafka, "opensearch": opensearch_server(folder, CACHE, heap_mb)}

        def start(*names):
            for name in names:
                both[name].process.start()
            for name in names:
                both[name].process.wait_until(both[name].is_ready)

        try:
            start(*both)
            yield Servers(both["kafka"].address, both["opensearch"].url, lambda name: both[name].process.kill(), start)
        finally:
            stop_all([server.process for server in both.values()], 0)


@contextmanager
def _in_docker():
    from testcontainers.core.container import DockerContainer

    kafka_port, search_port = free_port(), free_port()  # Fixed, so that they survive a restart.
    broker = {
        "NODE_ID": "1",
        "PROCESS_ROLES": "broker,controller",
        "LISTENERS": "PLAINTEXT://:9092,CONTROLLER://:9093",
        "ADVERTISED_LISTENERS": f"PLAINTEXT://127.0.0.1:{kafka_port}",
        "CONTROLLER_LISTENER_NAMES": "CONTROLLER",
        "CONTROLLER_QUORUM_VOTERS": "1@localhost:9093",
        "OFFSETS_TOPIC_REPLICATION_FACTOR": "1",
        "GROUP_INITIAL_REBALANCE_DELAY_MS": "0",
        "GROUP_MIN_SESSION_TIMEOUT_MS": "1000",
        "AUTO_CREATE_TOPICS_ENABLE": "false",
    }
    kafka = DockerContainer(f"apache/kafka:{KAFKA_VERSION}", env={f"KAFKA_{k}": v for k, v in broker.items()})
    single = {"discovery.type": "single-node", "DISABLE_SECURITY_PLUGIN": "true", "DISABLE_INSTALL_DEMO_CONFIG": "true"}
    search = DockerContainer(f"opensearchproject/opensearch:{OPENSEARCH_VERSION}", env=single)
    both = {"kafka": kafka.with_bind_ports(9092, kafka_port), "opensearch": search.with_bind_ports(9200, search_port)}
    url = f"http://127.0.0.1:{search_port}"

    def start(name):
        both[name].get_wrapped_container().start()
        eventually(lambda: answers(kafka_port) and httpx.get(f"{url}/_cluster/health").is_success, 180)

    with kafka, search:
        start("kafka")
        yield Servers(f"127.0.0.1:{kafka_port}", url, lambda name: both[name].get_wrapped_container().kill(), start)
