"""Real worker processes and the real API, under a prefix of their own on shared servers."""

import asyncio
import json
import logging
import os
import secrets
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import wait
from contextlib import suppress
from pathlib import Path

import httpx
from prometheus_client.parser import text_string_to_metric_families

from app.adapters.cluster import Cluster, Follower
from app.catalog import keys
from app.catalog.results import as_message
from app.errors import DependencyDownError
from app.local.ports import free_port
from app.local.process import Process, stop_all
from app.models.messages import Transcribed, Transcription
from app.models.tracks import TRACK_KINDS
from app.operations.setup import set_up
from app.runtime.services import open_services
from app.settings import load_settings
from app.topology import STAGES, TOPIC_OF, Names, stages_on
from tests.support import media
from tests.support.messages import finished_record
from tests.support.transcripts import still
from tests.support.waiting import eventually, run

ROOT = Path(__file__).parents[2]
PATIENCE_S = float(os.environ.get("SAIDWHEN_TEST_PATIENCE_S", 120))
QUICK = {
    "kafka": {"partitions": 2, "session_timeout_s": 6},
    "opensearch": {"shards": 1, "refresh_interval_ms": 100},
    "worker": {"backoff_s": 0.2, "drain_s": 5},
    "breaker": {"probe_interval_s": 0.3},
    "discover": {"interval_s": 0.5},
    "fetch": {"allow_hosts": "127.0.0.1", "decoders": 1, "per_host_requests_per_s": 1000},
    "transcribe": {"model": "base", "workers": 1, "device": "cpu"},
}
ANNOTATORS = [name for name, kind in TRACK_KINDS.items() if kind.annotates]
logging.getLogger("librdkafka").setLevel(logging.CRITICAL)


def as_environment(values, prefix="SAIDWHEN_"):
    flat = {}
    for name, value in values.items():
        flat |= as_environment(value, f"{prefix}{name}__") if isinstance(value, dict) else {prefix + name: str(value)}
    return {name.upper(): value for name, value in flat.items()}


async def store_result(services, message):
    if not isinstance(message, Transcribed):
        return message
    transcript = message.transcript
    if not transcript.words_object:
        transcript = await services.catalog.results.with_words(message.video.id, transcript, transcript.words)
    result = Transcription(media=message.media, verdict=message.verdict, transcript=transcript)
    key = keys.lasting(message.video.id, "transcription.avro")
    await services.store.put(key, result, durable=False)
    return as_message(message.video, result)


async def store_finished(services, message):
    await store_result(services, message)
    record = finished_record(message)
    await services.store.put(keys.record(record.id), record, durable=False)
    return record


class Pipeline:
    """The stages share a process, as on a laptop. Those that a test stops or kills are `apart`, as in a cluster."""

    def __init__(self, servers, *, quick=True, annotators=(), apart=(), **sections):
        self._apart = {"api", *(apart if quick else STAGES)}
        self._folder = tempfile.TemporaryDirectory(prefix="saidwhen-test-")
        self.folder, self.servers = Path(self._folder.name), servers
        self.url = f"http://127.0.0.1:{(port := free_port())}"
        values = defaultdict(dict, kafka={"bootstrap_servers": servers.kafka}, opensearch={"url": servers.opensearch})
        switches = {name: {"enabled": name in annotators} for name in ANNOTATORS}
        for layer in ({"api": {"port": port, "public_url": self.url}}, switches, QUICK if quick else {}, sections):
            for section, changes in layer.items():
                values[section] = values[section] | changes
        self.values = {**values, "prefix": f"t{secrets.token_hex(3)}.", "data_dir": self.folder}
        self.settings = load_settings(**self.values)
        self.names = Names(self.settings.prefix)
        self.stage_names = stages_on(self.settings)
        self.objects = self.folder / "objects"
        self.http = httpx.Client(base_url=self.url, trust_env=False, timeout=120)
        self.workers = defaultdict(list)
        self._started = 0

    def __enter__(self):
        run(set_up(self.settings))
        self.cluster = Cluster(self.settings.kafka)
        return self

    def __exit__(self, *_):
        stop_all([process for group in self.workers.values() for process in group], 0)
        self._free_the_servers()
        self.http.close()
        del self.cluster
        self._folder.cleanup()

    def _free_the_servers(self):
        with suppress(DependencyDownError, httpx.HTTPError):
            topics = [topic for topic in self.cluster.partition_counts() if topic.startswith(self.settings.prefix)]
            wait(self.cluster.admin.delete_topics(topics).values())
            self.http.delete(f"{self.servers.opensearch}/{self.settings.prefix}*")

    def environment(self, **sections):
        return as_environment(self.values) | as_environment(sections)

    def spawn(self, stage, *, command=None, release=ROOT, variables=None, **sections):
        port, self._started = free_port(), self._started + 1
        env = self.environment(**sections) | {"SAIDWHEN_WORKER__PORT": str(port), "PYTHONPATH": str(release)}
        env |= variables or {}
        command = command or ["-m", "app", "run", *stage.split("+")]
        process = Process(
            f"{stage}-{self._started}", [sys.executable, *command], self.folder / "logs", env, {"cwd": release}
        )
        api_url = f"http://127.0.0.1:{sections.get('api', {}).get('port', self.settings.api.port)}"
        process.url = api_url if stage == "api" else f"http://127.0.0.1:{port}"
        process.start()
        self.workers[stage].append(process)
        return process

    def another_api(self, **sections):
        """A second API process, and a client for it."""
        self.ready(process := self.spawn("api", **sections | {"api": {"port": free_port(), **sections.get("api", {})}}))
        return httpx.Client(base_url=process.url, trust_env=False, timeout=120)

    def start(self, *stages, **sections):
        stages = stages or (*self.stage_names, "api")
        together = "+".join(stage for stage in stages if stage not in self._apart)
        names = [*filter(None, [together]), *(stage for stage in stages if stage in self._apart)]
        self.ready(*[self.spawn(name, **sections) for name in names])
        return self

    def ready(self, *processes):
        for process in processes:
            self.eventually(lambda one=process: not one.running or self.http.get(f"{one.url}/readyz").is_success, 600)
            assert process.running, process.last_words()

    def stop(self, stage):
        stop_all(self.workers.pop(stage), 30)

    def restart(self, stage, **sections):
        self.stop(stage)
        self.start(stage, **sections)

    def eventually(self, condition, timeout_s=PATIENCE_S):
        return eventually(condition, timeout_s, self._last_words)

    def _last_words(self):
        logs = sorted((self.folder / "logs").glob("*.log"))
        return "\n".join(f"--- {log.name}\n" + "\n".join(log.read_text().splitlines()[-6:])[-3000:] for log in logs)

    def events(self, stage, event=None):
        """What every worker of a stage, dead or alive, has logged."""
        lines = (
            line for log in (self.folder / "logs").glob(f"*{stage}*.log") for line in log.read_text().split("\n")[:-1]
        )
        records = (json.loads(line) for line in lines if line.startswith("{"))
        return [record for record in records if event in (None, record["event"]) and record.get("stage") == stage]

    def hearings(self, video_id=None):
        return [event for event in self.events("transcribe", "hearing") if video_id in (None, event["video_id"])]

    def metric(self, stage, name, **labels):
        processes = (process for names, group in self.workers.items() if stage in names.split("+") for process in group)
        texts = (self.http.get(f"{process.url}/metrics").text for process in processes)
        samples = (s for text in texts for family in text_string_to_metric_families(text) for s in family.samples)
        named = (sample for sample in samples if sample.name == name and sample.labels.get("stage", stage) == stage)
        return sum(sample.value for sample in named if labels.items() <= sample.labels.items())

    def get(self, path, **params):
        response = self.http.get(path, params=params)
        assert response.is_success, response.text
        return response.json()

    def post(self, path, **body):
        response = self.http.post(path, json=body)
        assert response.is_success, response.text
        return response.json()

    def upload(self, content, name="clip.mp4", transcript=None, **fields):
        files = {"file": (name, content)} | ({"transcript": ("words", transcript)} if transcript else {})
        response = self.http.post("/v1/videos", files=files, data=fields)
        assert response.status_code == 202, response.text
        return response.json()["id"]

    def edit(self, video_id, **fields):
        response = self.http.patch(f"/v1/videos/{video_id}", json=fields)
        assert response.is_success, response.text
        return response.json()

    def correct(self, video_id, wrong, text):
        """The first word that starts with `wrong`."""
        word = next(word for word in self.transcript(video_id)["words"] if word["word"].startswith(wrong))
        return self.post(f"/v1/videos/{video_id}/corrections", start_s=word["start_s"], end_s=word["end_s"], text=text)

    def spoken(self, text, **fields):
        """A finished video of silence, whose supplied transcript has a word every half second."""
        words = [{"word": word, "start_s": n / 2, "end_s": n / 2 + 0.4} for n, word in enumerate(text.split())]
        seconds = len(words) / 2
        file = media.unique(media.encode(media.silence(seconds))) if seconds <= 120 else still(int(seconds))
        return self.finished(self.upload(file, transcript=json.dumps({"words": words}), **fields))["id"]

    def written(self, *turns, name="talk.json", **fields):
        """A finished transcript with no recording, of a word every half second. A turn is a text, or a speaker and a text."""
        said = [
            (turn[0], word) if isinstance(turn, tuple) else (None, word)
            for turn in turns
            for word in (turn[1] if isinstance(turn, tuple) else turn).split()
        ]
        words = [
            {"word": word, "start_s": n / 2, "end_s": n / 2 + 0.4, "speaker": speaker}
            for n, (speaker, word) in enumerate(said)
        ]
        response = self.http.post("/v1/videos", files={"transcript": (name, json.dumps({"words": words}))}, data=fields)
        assert response.status_code == 202, response.text
        return self.finished(response.json()["id"])["id"]

    def annotated(self):
        self.eventually(lambda: not any(self.get("/v1/search")["covers"]["tracks"].values()), 5 * PATIENCE_S)

    def submit(self, url, **fields):
        return self.post("/v1/videos", url=url, **fields)["id"]

    def watch(self, url, **fields):
        return self.post("/v1/sources", url=url, **fields)["id"]

    def source(self, source_id):
        return next(source for source in self.get("/v1/sources")["sources"] if source["id"] == source_id)

    def after_more_polls(self, source_id, count=2):
        for _ in range(count):
            last = self.source(source_id)["last_success_at"]
            self.eventually(lambda last=last: self.source(source_id)["last_success_at"] != last)
        return self.source(source_id)

    def video(self, video_id):
        return self.get(f"/v1/videos/{video_id}")

    def finished(self, video_id, timeout_s=PATIENCE_S):
        ended = ("done", "failed", "withdrawn", "removed")
        return self.eventually(lambda: (video := self.video(video_id))["state"] in ended and video, timeout_s)

    def transcript(self, video_id):
        assert (video := self.finished(video_id))["state"] == "done", video
        return self.get(f"/v1/videos/{video_id}/transcript")

    def hits(self, q="", **params):
        return self.get("/v1/search", q=q, **{"limit": 100, **params})["hits"]

    def found(self, q="", **params):
        return [hit["id"] for hit in self.hits(q, **params)]

    def stages(self):
        return self.get("/v1/status")["stages"]

    def idle(self, timeout_s=PATIENCE_S):
        def behind():
            return {name: stage for name, stage in self.stages().items() if stage["lag"]}

        eventually(lambda: not behind(), timeout_s, lambda: f"{behind()}\n{self._last_words()}")

    def dead_letters(self, **params):
        return self.get("/v1/dead-letters", **params)["letters"]

    def documents(self):
        index = f"{self.settings.opensearch.url}/{self.names.index}"
        self.http.post(f"{index}/_refresh").raise_for_status()
        return {hit["_id"]: hit["_source"] for hit in self.get(f"{index}/_search", size=10000)["hits"]["hits"]}

    def open_snapshots(self):
        stats = self.get(f"{self.servers.opensearch}/{self.names.index}/_stats/search")["_all"]["total"]["search"]
        return stats["open_contexts"] + stats["scroll_current"] + stats["point_in_time_current"]

    def cli(self, *arguments, check=True, **env):
        """The command, told nothing but the API's address."""
        command = [sys.executable, "-m", "app", *map(str, arguments)]
        done = subprocess.run(
            command, env=os.environ | {"SAIDWHEN_URL": self.url} | env, input="", capture_output=True, text=True
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        assert "Traceback" not in done.stderr, done.stderr
        return done

    def with_services(self, action):
        async def act():
            async with open_services(self.settings) as services:
                return await action(services)

        return run(act())

    def publish(self, *messages):
        """A transcript is stored first, as its stage would."""

        async def in_batches(services):
            for start in range(0, len(messages), 5000):
                some = messages[start : start + 5000]
                await services.topics.publish_all(await asyncio.gather(*(store_result(services, one) for one in some)))

        self.with_services(in_batches)

    def store_finished(self, *transcribed):
        """Puts finished videos in the store, and has the index stage look at each."""

        async def finish(services, message):
            await services.catalog.records.announce(await store_finished(services, message))

        async def in_batches(services):
            for start in range(0, len(transcribed), 500):
                await asyncio.gather(*(finish(services, one) for one in transcribed[start : start + 500]))

        self.with_services(in_batches)

    def records(self, topic):
        return list(Follower(self.cluster, [topic]).news())

    def messages(self, kind, key=None):
        """Every record on the topic of `kind`, in order for each key. A tombstone is None."""
        records = [r for r in self.records(self.names.topic(TOPIC_OF[kind])) if key is None or r.key == key.encode()]

        async def decoded(services):
            return [record.value and await services.codec.decode(kind, record.value) for record in records]

        return self.with_services(decoded)
