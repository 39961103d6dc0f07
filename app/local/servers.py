"""Apache Kafka and OpenSearch on loopback, with their data in one folder."""

import base64
import os
import re
import shutil
import subprocess
import uuid
from dataclasses import dataclass
from pathlib import Path

import httpx

from app import resources
from app.errors import UserError
from app.local import install
from app.local.accounts import ServerAccount
from app.local.ports import answers, lasting_port
from app.local.process import Process

_OUTSIDE = Path("/var/lib/saidwhen-indexes")
_UTF8_PATHS = {"LC_ALL": "C.UTF-8"}


@dataclass(frozen=True)
class KafkaServer:
    process: Process
    port: int
    java: list[str | Path]

    @property
    def address(self) -> str:
        return f"127.0.0.1:{self.port}"

    def is_ready(self) -> bool:
        return answers(self.port)


@dataclass(frozen=True)
class OpenSearchServer:
    process: Process
    url: str

    def is_ready(self) -> bool:
        try:
            reply = httpx.get(f"{self.url}/_cluster/health?wait_for_status=yellow&timeout=1s", trust_env=False)
        except httpx.HTTPError:
            return False
        # An index that is red for good must not stop the start: `saidwhen reindex` needs the API.
        return reply.is_success or (reply.status_code == 408 and _has_settled(reply.json()))


def _has_settled(health: dict[str, int]) -> bool:
    busy = health["initializing_shards"] + health["number_of_pending_tasks"] + health["number_of_in_flight_fetch"]
    return health["unassigned_shards"] > 0 and not busy


def kafka_server(data_dir: Path, cache: Path, extra_properties: str = "") -> KafkaServer:
    """Installs and configures the broker. It is not started."""
    home = install.java_home(cache, ServerAccount.choose())
    jars = install.kafka_jars(cache)
    folder = data_dir / "kafka"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    port = lasting_port(data_dir, "kafka")
    controller = lasting_port(data_dir, "kafka-controller")
    properties = folder / "server.properties"
    properties.write_text(
        (resources.CONFIG / "kafka.properties").read_text()
        + f"listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n"
        + f"advertised.listeners=PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}\n"
        + f"controller.quorum.voters=1@127.0.0.1:{controller}\n"
        + "log.dirs=data\n"  # Relative, because a properties file cannot hold every folder name.
        + extra_properties
    )
    java: list[str | Path] = [
        home / "bin" / "java",
        "-Xmx512m",
        "-XX:+UseSerialGC",
        "-XX:TieredStopAtLevel=1",
        f"-Dlog4j2.configurationFile={(resources.CONFIG / 'kafka-log4j2.properties').as_uri()}",
        "-cp",
        jars / "*",
    ]
    if not (folder / "data" / "meta.properties").exists():
        cluster_id = base64.urlsafe_b64encode(b"\0" + uuid.uuid4().bytes[1:]).decode().rstrip("=")
        command = [*java, "kafka.tools.StorageTool", "format", "-t", cluster_id, "-c", properties.name]
        env = os.environ | _UTF8_PATHS
        done = subprocess.run(command, cwd=folder, env=env, capture_output=True, text=True, check=False)
        if done.returncode:
            raise UserError(f"Could not prepare {folder} for Kafka:\n{done.stdout}{done.stderr}")
    command = [*java, "kafka.Kafka", properties.name]
    process = Process("kafka", command, data_dir / "logs", env=_UTF8_PATHS, options={"cwd": folder})
    return KafkaServer(process, port, java)


def opensearch_server(data_dir: Path, cache: Path, heap_mb: int = 1024) -> OpenSearchServer:
    """Installs and configures the search server. It is not started."""
    account = ServerAccount.choose()
    java = install.java_home(cache, account)
    home = install.opensearch_home(cache)
    if not account.can_read(home / "bin" / "opensearch"):
        raise UserError(
            f"OpenSearch refuses to run as root, and the user nobody cannot read {cache}. "
            "Set SAIDWHEN_CACHE_DIR to a folder that others can enter, or unset it."
        )
    folder = _opensearch_folder(data_dir, account)
    port = lasting_port(data_dir, "opensearch")
    transport = lasting_port(data_dir, "opensearch-transport")
    for name in ("config", "tmp"):
        shutil.rmtree(folder / name, ignore_errors=True)
    (folder / "tmp").mkdir()
    config = Path(shutil.copytree(home / "config", folder / "config"))
    options = (config / "jvm.options").read_text().splitlines()
    # These name files in the shared cache, or a path that the launcher would split at spaces.
    kept = (line for line in options if not re.search("logs/|HeapDump|java.io.tmpdir", line))
    (config / "jvm.options").write_text("\n".join(kept))
    shutil.copyfile(resources.CONFIG / "opensearch.yml", config / "opensearch.yml")
    account.give(folder)
    overrides = {
        "http.port": port,
        "transport.port": transport,
        "path.data": folder / "data",
        "path.logs": folder / "tmp",
    }
    process = Process(
        "opensearch",
        [home / "bin" / "opensearch", *(f"-E{name}={value}" for name, value in overrides.items())],
        data_dir / "logs",
        env={
            "OPENSEARCH_JAVA_HOME": str(java),
            "OPENSEARCH_PATH_CONF": str(config),
            "OPENSEARCH_TMPDIR": str(folder / "tmp"),
            "OPENSEARCH_JAVA_OPTS": f"-Xms256m -Xmx{heap_mb}m",
            "JDK_JAVA_OPTIONS": f'"-Djava.io.tmpdir={folder / "tmp"}"',
            **_UTF8_PATHS,
        },
        options={"cwd": folder, **account.popen_options},
    )
    return OpenSearchServer(process, f"http://127.0.0.1:{port}")


def _opensearch_folder(data_dir: Path, account: ServerAccount) -> Path:
    """`opensearch/` in the data folder, or a link to a folder elsewhere if the server cannot use that one.

    Under root it runs as a user who may be shut out of the data folder.
    """
    link = data_dir / "opensearch"
    data_dir.mkdir(parents=True, exist_ok=True)
    if account.can_enter(data_dir) and not link.is_symlink():
        link.mkdir(mode=0o700, exist_ok=True)
        return link
    _OUTSIDE.mkdir(exist_ok=True)
    _OUTSIDE.chmod(0o711)
    for owner in _OUTSIDE.glob("*.owner"):  # An index must not outlive the data folder that it was built from.
        if owner.resolve() != owner.with_suffix(""):
            shutil.rmtree(owner.with_suffix(""), ignore_errors=True)
            owner.unlink()
    folder = _OUTSIDE / uuid.uuid5(uuid.NAMESPACE_URL, os.fspath(link)).hex
    if link.resolve() != folder or not folder.exists():
        if link.is_symlink():
            link.unlink()
        shutil.rmtree(link, ignore_errors=True)  # The index is rebuilt from the store.
        link.symlink_to(folder)
        folder.mkdir(mode=0o700)
        folder.with_suffix(".owner").symlink_to(link)
    return folder
