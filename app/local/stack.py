"""`saidwhen up`: everything on one machine."""

import asyncio
import errno
import math
import os
import shlex
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path
from typing import Any

import httpx
from filelock import FileLock, Timeout

from app.errors import DependencyDownError, UserError
from app.local import demo
from app.local.console import console, step
from app.local.ports import free_port, is_free, lasting_port
from app.local.process import Process, end_leftovers, stop_all
from app.local.servers import KafkaServer, OpenSearchServer, kafka_server, opensearch_server
from app.local.supervisor import Supervisor
from app.operations.setup import set_up
from app.settings import Settings, load_settings
from app.speech import models
from app.topology import stages_on

_OURSELVES = (sys.executable, "-P", "-m", "app")  # -P, or a folder named app where the user stands would be run.
_DRAIN_S = 5
_LEAST_FREE_GB = 0.5
_START_TIMEOUT_S = 600


def up(settings: Settings, *, with_demo: bool) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    stack = _Stack(settings)
    try:
        with _claim(settings):
            try:
                stack.start(with_demo=with_demo)
                while True:
                    stack.supervisor.tend()
                    time.sleep(1)
            except KeyboardInterrupt:
                pass
            finally:
                stack.stop()
    except OSError as error:
        fix = "Free some space" if error.errno in (errno.ENOSPC, errno.EDQUOT) else "Put that right"
        raise UserError(f"{error}\n{fix}, or choose other folders with --data-dir and SAIDWHEN_CACHE_DIR.") from error


@contextmanager
def _claim(settings: Settings) -> Iterator[None]:
    folder, api = settings.data_dir, settings.api
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / "up.lock").acquire(timeout=0)
    except Timeout:
        raise UserError(
            f"Another `saidwhen up` is running on {folder}. Stop it, or give this one its own --data-dir and --port."
        ) from None
    with lock:
        end_leftovers(folder / "logs")
        if not is_free(api.port, api.host):
            raise UserError(
                f"Port {api.port} on {api.host} is taken. Stop whatever has it, or choose another with --port."
            )
        free_gb = shutil.disk_usage(folder).free / 1e9
        if free_gb < max(_LEAST_FREE_GB, settings.store.min_free_gb):
            raise UserError(
                f"The disk that holds {folder} has only {free_gb:.1f} GB free. Free some, or choose another --data-dir."
            )
        yield


class _Stack:
    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._overrides: dict[str, dict[str, Any]] = {
            "worker": {"drain_s": min(_DRAIN_S, settings.worker.drain_s), "port": 0}
        }
        self._servers: list[Process] = []
        self._ours: list[Process] = []
        host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(settings.api.host, settings.api.host)
        self._url = f"http://{f'[{host}]' if ':' in host else host}:{settings.api.port}"
        keys = (*settings.api.admin_keys, *settings.api.write_keys)
        headers = {"Authorization": f"Bearer {keys[0].get_secret_value()}"} if keys else {}
        self._api = httpx.Client(base_url=self._url, headers=headers, trust_env=False, timeout=30)
        self.supervisor = Supervisor([], {})

    def start(self, *, with_demo: bool) -> None:
        servers = self._install_servers()
        self._get_models()
        with step(f"Starting {' and '.join(servers)}") if servers else nullcontext():
            for server in servers.values():
                self._servers.append(server.process)
                server.process.start()
            for server in servers.values():
                server.process.wait_until(server.is_ready)
        feed_url = self._serve_demo(with_demo=with_demo)
        with step("Setting up the topics and the index"):
            self._set_up()
        with step("Starting the API and the stages"):
            self._start_ours()
        self._wait_for_data()
        if with_demo and feed_url:
            with step("Transcribing the demo clips"):
                self._load_demo(feed_url)
        self._welcome(with_demo=with_demo)

    def _install_servers(self) -> dict[str, KafkaServer | OpenSearchServer]:
        settings, servers = self._settings, dict[str, KafkaServer | OpenSearchServer]()
        if not settings.kafka.bootstrap_servers:
            servers["Kafka"] = kafka = kafka_server(settings.data_dir, settings.cache_dir)
            self._overrides["kafka"] = {
                "bootstrap_servers": kafka.address,
                "partitions": settings.kafka.partitions or 4,
            }
        if not settings.opensearch.url:
            servers["OpenSearch"] = opensearch = opensearch_server(settings.data_dir, settings.cache_dir)
            self._overrides["opensearch"] = {
                "url": opensearch.url,
                "shards": settings.opensearch.shards or 1,
                "period_days": settings.opensearch.period_days or 364,
            }
        return servers

    def _get_models(self) -> None:
        settings, gate = self._settings, self._settings.detect_language
        for name in (models.transcription_model(settings.transcribe), gate.quick_model, gate.careful_model):
            if not models.model_folder(name, settings.cache_dir).exists():
                with step(f"Getting the model {models.full_name(name)}", watch=settings.cache_dir / "models"):
                    # In a process of its own, which Ctrl-C ends at once and whose memory is given back.
                    done = subprocess.run([*_OURSELVES, "models", name], capture_output=True, text=True, check=False)
                    if done.returncode:
                        raise UserError(
                            done.stderr.strip() or f"Converting {name} was cut short. Is there enough memory?"
                        )
        if settings.transcribe.device == "auto" and models.gpu_count() and not models.load_cublas():
            console.print(
                "There is a GPU but no cuBLAS, so the CPU will transcribe. Install the `gpu` extra to use it."
            )

    def _serve_demo(self, *, with_demo: bool) -> str | None:
        """Once a folder has had the demo, its feed and its links go on working."""
        marker = self._settings.data_dir / "demo"
        if not with_demo and not marker.exists():
            return None
        marker.touch()
        port = lasting_port(self._settings.data_dir, "demo")
        self._overrides["fetch"] = {"allow_hosts": ",".join((*self._settings.fetch.allow_hosts, f"127.0.0.1:{port}"))}
        return demo.serve_demo(port)

    def _set_up(self) -> None:
        settings, deadline = load_settings(data_dir=self._settings.data_dir, **self._overrides), time.monotonic() + 20
        while True:
            try:
                return asyncio.run(set_up(settings))
            except DependencyDownError as error:
                if time.monotonic() > deadline + (60 if self._servers else 0):
                    raise UserError(
                        f"{error.detail}\nCheck the {error.cause.replace('object_', '')} section of the settings."
                    ) from error
                time.sleep(1)

    def _start_ours(self) -> None:
        settings, port = self._settings, free_port()
        workers = f"http://127.0.0.1:{port}#stages"
        self._overrides["api"] = {"host": settings.api.host, "port": settings.api.port, "worker_urls": workers}
        env = {
            f"SAIDWHEN_{section}__{key}".upper(): str(value)
            for section, values in self._overrides.items()
            for key, value in values.items()
        }
        env |= {"SAIDWHEN_DATA_DIR": str(settings.data_dir), "SAIDWHEN_WORKER__HOST": "127.0.0.1"}
        health_urls = {"stages": f"http://127.0.0.1:{port}/healthz", "api": f"{self._url}/healthz"}
        self.supervisor = Supervisor(list(self._servers), health_urls)
        self._run("api", ["api"], env | {"SAIDWHEN_WORKER__PORT": "0"})
        # Search need not wait for the stages, or share the processor with them while it starts.
        self._wait(lambda: self._api.get("/healthz").is_success, "The API did not start")
        console.print(f"Search is open at {self._url}")
        self._run("stages", stages_on(settings), env | {"SAIDWHEN_WORKER__PORT": str(port)})
        self._wait(lambda: self._readiness() != "starting", "The stages did not all start")

    def _run(self, name: str, stages: list[str], env: dict[str, str]) -> None:
        process = Process(name, [*_OURSELVES, "run", *stages], self._settings.data_dir / "logs", env)
        self._ours.append(process)
        self.supervisor.processes.append(process)
        process.start()

    def _readiness(self) -> str:
        answer = self._api.get("/readyz")
        if answer.is_success:
            return "ready"
        return "preparing" if "operation" in answer.json() else "starting"

    def _wait_for_data(self) -> None:
        """An upgrade or a restore takes as long as there is data, so this wait has no end."""
        if self._readiness() != "ready":
            with step("Preparing the stored data"):
                self._wait(lambda: self._readiness() == "ready", "", timeout_s=math.inf)

    def _wait(self, is_done: Callable[[], bool], complaint: str, timeout_s: float = _START_TIMEOUT_S) -> None:
        deadline = time.monotonic() + timeout_s
        while time.monotonic() < deadline:
            with suppress(httpx.HTTPError):
                if is_done():
                    return
            self.supervisor.tend()
            if process := self.supervisor.failing():
                raise UserError(f"{process.name} keeps stopping. The end of {process.log}:\n{process.last_words(5)}")
            time.sleep(0.3)
        raise UserError(f"{complaint} in {_START_TIMEOUT_S} s. The logs are in {self._settings.data_dir / 'logs'}.")

    def _load_demo(self, feed_url: str) -> None:
        added = self._api.post("/v1/sources", json={"url": feed_url})
        if not added.is_success:
            raise UserError(f"The demo's feed could not be added: {added.json()['detail']}")
        source = added.json()

        def is_loaded() -> bool:
            found = self._api.get("/v1/search", params={"source": source["id"]}).raise_for_status().json()
            for hit in (hit for hit in found["hits"] if hit["state"] == "failed"):
                raise UserError(f"The demo clip {hit['title']!r} failed at {hit['stage']}: {hit['reason']}")
            return sum(hit["state"] == "done" for hit in found["hits"]) == demo.CLIPS

        if source["is_new"] and self._api.get("/v1/coverage").json()["value"] == 1:
            self._wait(is_loaded, "The demo clips were not transcribed")

    def _welcome(self, *, with_demo: bool) -> None:
        own = Path(sys.executable).with_name("saidwhen")
        command = (
            "saidwhen"
            if shutil.which("saidwhen") == str(own)
            else shlex.quote(min(str(own), os.path.relpath(own), key=len))
        )
        if self._url != self._settings.url.rstrip("/"):
            command = f"SAIDWHEN_URL={self._url} {command}"
        console.print(f"\nsaidwhen is running at {self._url}", style="bold")
        console.print("Open that in a browser, or in another terminal try:\n")
        if with_demo:
            console.print(f"  {command} search {shlex.quote(demo.SEARCH)}")
        console.print(f"  {command} add talk.mp4 --wait\n")
        console.print(f"Data and logs are in {self._settings.data_dir}. Ctrl-C stops everything.")

    def stop(self) -> None:
        """A second Ctrl-C skips the waiting. That is safe too."""
        try:
            with suppress(KeyboardInterrupt):
                stop_all(self._ours, _DRAIN_S + 5)
                stop_all(self._servers, 20)
        finally:
            for process in (*self._ours, *self._servers):
                process.kill()
        if self._ours:
            console.print("Stopped.")
