"""`saidwhen up`, as a person runs it."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest

from app.local.ports import free_port
from tests.support.waiting import eventually

SMALL = {
    "SAIDWHEN_TRANSCRIBE__MODEL": "tiny",
    "SAIDWHEN_TRANSCRIBE__WORKERS": "1",
    "SAIDWHEN_KAFKA__SESSION_TIMEOUT_S": "6",
}


def command(folder, port, *more):
    return [sys.executable, "-P", "-m", "app", "up", "--data-dir", folder, "--port", str(port), *more]


def refusal(folder, port, **env):
    done = subprocess.run(
        command(folder, port), env=os.environ | SMALL | env, capture_output=True, text=True, timeout=200
    )
    assert done.returncode == 1, done.stdout + done.stderr
    assert "Traceback" not in done.stderr
    return done.stderr


@contextmanager
def up(folder, port, *more, **env):
    with (printed := folder.with_suffix(".out")).open("w") as output:
        process = subprocess.Popen(
            command(folder, port, *more), env=os.environ | SMALL | env, stdout=output, stderr=output
        )
    try:
        eventually(lambda: "Ctrl-C" in printed.read_text() or process.poll() is not None, 900, printed.read_text)
        assert process.poll() is None, printed.read_text()
        yield process, printed
    finally:
        process.kill()
        process.wait()


def are_gone(processes):
    def is_alive(process):
        with suppress(psutil.NoSuchProcess):
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE

    return not any(map(is_alive, processes))


def test_it_serves_the_demo_restarts_a_stage_and_keeps_its_data_through_kill_9(tmp_path):
    folder, port = tmp_path / "my vidéos", free_port()
    with httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as api:

        def found():
            return api.get("/v1/search", params={"q": '"interest rates"'}).json()["hits"]

        with up(folder, port, "--demo") as (process, printed):
            assert "search '\"central bank\"'" in printed.read_text()
            eventually(lambda: not any(api.get("/v1/search").json()["covers"]["tracks"].values()), 600)
            hits = found()
            assert {hit["title"] for hit in hits} == {"Morning markets", "Town council"}
            assert api.get(f"/v1/videos/{hits[0]['id']}/media").headers["Content-Type"] == "video/mp4"
            assert (
                'saidwhen_jobs_total{outcome="done",process="stages",stage="transcribe"} 3.0'
                in api.get("/metrics").text
            )
            assert "Another `saidwhen up` is running" in refusal(folder, free_port())

            next(child for child in psutil.Process(process.pid).children() if "enrich" in child.cmdline()).kill()
            eventually(lambda: "stages stopped, and is being restarted" in printed.read_text())
            eventually(lambda: api.get("/readyz").is_success)
            family = psutil.Process(process.pid).children(recursive=True)
            assert all(listener.laddr.ip.endswith("127.0.0.1") for child in family for listener in listeners(child))
        eventually(lambda: are_gone(family))

        with up(folder, port) as (process, printed):
            assert eventually(found) == hits
            family = psutil.Process(process.pid).children(recursive=True)
            process.send_signal(signal.SIGINT)
            assert process.wait(60) == 0
            assert are_gone(family)


def listeners(process):
    return [connection for connection in process.net_connections() if connection.status == "LISTEN"]


def test_it_uses_the_servers_that_the_settings_name(servers, tmp_path):
    named = {"SAIDWHEN_KAFKA__BOOTSTRAP_SERVERS": servers.kafka, "SAIDWHEN_OPENSEARCH__URL": servers.opensearch}
    sizes = {"SAIDWHEN_PREFIX": "up.", "SAIDWHEN_KAFKA__PARTITIONS": "1", "SAIDWHEN_OPENSEARCH__SHARDS": "1"}

    with up(tmp_path / "data", port := free_port(), **named, **sizes) as (process, _):
        status = httpx.get(f"http://127.0.0.1:{port}/v1/status", trust_env=False).json()

        assert (status["kafka"]["bootstrap_servers"], status["kafka"]["enriched_topic"]) == (
            servers.kafka,
            "up.videos.enriched",
        )
        assert "java" not in {child.name() for child in psutil.Process(process.pid).children()}


def test_a_taken_port_gets_a_message_that_says_what_to_do(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "choose another with --port" in refusal(tmp_path, taken.getsockname()[1])


@pytest.mark.parametrize(
    ("env", "words"),
    [
        ({"SAIDWHEN_STORE__MIN_FREE_GB": "1e9"}, "GB free. Free some"),
        ({"SAIDWHEN_API__HOST": "0.0.0.0"}, "without keys"),
        ({"SAIDWHEN_FETCH__CONCURENCY": "3"}, "fetch.concurency"),
    ],
)
def test_other_obstacles_are_named(tmp_path, env, words):
    assert words in refusal(tmp_path, free_port(), **env)


def test_a_failed_download_is_named_and_leaves_no_model_behind(servers, site, tmp_path):
    hub = {"HF_ENDPOINT": site.url, "SAIDWHEN_CACHE_DIR": str(tmp_path / "cache")}
    named = {"SAIDWHEN_KAFKA__BOOTSTRAP_SERVERS": servers.kafka, "SAIDWHEN_OPENSEARCH__URL": servers.opensearch}

    message = refusal(tmp_path / "data", free_port(), **hub, **named)

    assert "Could not get the Whisper model openai/whisper-tiny" in message
    assert not (tmp_path / "cache" / "models" / "openai--whisper-tiny").exists()
