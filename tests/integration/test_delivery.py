"""The runner on the real broker, at each place where stock Faust loses, repeats or stalls."""

import asyncio
import json
import os
import signal
import time
from collections import Counter

import pytest
from aiokafka.partitioner import murmur2

from app.adapters.cluster import Partition
from app.models.ids import digest
from app.models.messages import Discovered, Download, Fetched, JobEvent
from app.runtime import dead_letters as headers
from app.topology import DISCOVERED
from tests.support import messages
from tests.support.pipeline import Pipeline
from tests.support.servers import kafka_tool


class Scripted(Pipeline):
    def worker(self, timeout_s=300, *, wait=True, **sections):
        process = self.spawn("fetch", command=["-m", "tests.support.scripted_stage", str(timeout_s)], **sections)
        if wait:
            self.ready(process)
        return process

    def send(self, *jobs):
        """Each job is a title, or a title and a script. Titles with the same start up to a dot share a key."""
        pairs = [job if isinstance(job, tuple) else (job, {}) for job in jobs]
        videos = (
            messages.video(title.partition(".")[0], title, description=json.dumps(script)) for title, script in pairs
        )
        self.publish(*(Discovered(video=video) for video in videos))

    def send_raw(self, key, value):
        self.with_services(lambda services: services.publisher.send(self.names.topic(DISCOVERED), key, value))

    def titles(self, event):
        return [
            record["title"] for record in sorted(self.events("fetch", event), key=lambda record: record["timestamp"])
        ]

    def outputs(self):
        return Counter(message.video.title for message in self.messages(Fetched))

    def letters(self):
        return self.records(self.names.dead_letters("fetch"))

    def lag(self):
        return self.cluster.lag(self.names.group("fetch"), self.names.inputs("fetch"))

    def drained(self):
        self.eventually(lambda: self.lag() == 0)


@pytest.fixture
def one(servers):
    with Scripted(servers, kafka={"partitions": 1, "session_timeout_s": 3}) as scripted:
        yield scripted


@pytest.fixture
def four(servers):
    with Scripted(servers, kafka={"partitions": 4, "session_timeout_s": 3}) as scripted:
        yield scripted


def test_each_kind_of_failure_gets_its_own_treatment_and_holds_up_nothing(one):
    one.send(
        ("transient", {"raise": "TransientError"}),
        ("bug", {"raise": "RuntimeError"}),
        ("permanent", {"raise": "PermanentError"}),
        ("rejected", {"output_bytes": 1_500_000}),
        ("hangs", {"sleep": 600}),
        ("hangs natively", {"hang_natively": True}),
    )
    one.send_raw(b"junk", b"\x00\x00\x00\x00\x07not avro")
    one.send_raw(b"json", b"{}")
    one.send_raw(digest("deleted").encode(), None)
    one.send("fine")
    one.worker(timeout_s=3)
    one.drained()

    letters = {letter.key: letter for letter in one.letters()}
    outcome = lambda key: (letters[key].headers[headers.CAUSE], letters[key].headers[headers.ATTEMPTS])  # noqa: E731
    assert {title: outcome(digest(title).encode()) for title in set(one.titles("start")) - {"fine"}} == {
        "transient": ("scripted", "3"),
        "bug": ("unexpected_error", "3"),
        "permanent": ("scripted", "1"),
        "rejected": ("message_too_large", "1"),
        "hangs": ("timeout", "3"),
        "hangs natively": ("timeout", "3"),
    }
    assert Counter(one.titles("start"))["transient"] == 3
    assert outcome(b"junk") == outcome(b"json") == ("undecodable", "1")
    originals = {record.offset: record for record in one.records(one.names.topic(DISCOVERED))}
    assert len(letters) == 8
    assert all(letter.value == originals[int(letter.headers[headers.OFFSET])].value for letter in letters.values())
    assert one.outputs() == {"fine": 1}
    states = [(event.state, event.attempt) for event in one.messages(JobEvent, digest("transient"))]
    assert states == [("retrying", 1), ("retrying", 2), ("failed", 3)]


def test_a_slow_job_at_the_head_is_never_committed_past_and_finished_work_is_not_repeated(one, tmp_path):
    one.send(("slow.1", {"until": str(tmp_path / "go")}), "slow.2", *(f"quick{n}" for n in range(20)))
    worker = one.worker()
    partition = Partition(one.names.topic(DISCOVERED), 0)
    one.eventually(
        lambda: '"finished":20' in one.cluster.commits(one.names.group("fetch"), [partition]).get(partition, "  ")[1]
    )
    assert one.lag() == 22
    assert "slow.2" not in one.titles("start")

    worker.kill()
    (tmp_path / "go").touch()
    one.worker()
    one.drained()

    assert (
        Counter(one.titles("end")) == one.outputs() == Counter(["slow.1", "slow.2", *(f"quick{n}" for n in range(20))])
    )
    assert one.titles("end")[-2:] == ["slow.1", "slow.2"]


def test_jobs_run_at_once_up_to_the_limit_and_in_order_for_each_key(four):
    four.send(*((f"key{n % 10}.{n:03}", {"sleep": (n * 7 % 5) / 50}) for n in range(150)))
    four.worker(fetch={"concurrency": 4})
    four.drained()

    running = peak = 0
    for event in four.events("fetch"):
        running += {"start": 1, "end": -1}.get(event["event"], 0)
        peak = max(peak, running)
    assert peak == 4
    for key in range(10):
        assert [m.video.title for m in four.messages(Fetched, digest(f"key{key}"))] == [
            f"key{key}.{n:03}" for n in range(key, 150, 10)
        ]
    # librdkafka's own default would disagree with Faust's tables and with Java's producers.
    assert all(
        r.partition.number == (murmur2(r.key) & 0x7FFFFFFF) % 4 for r in four.records(four.names.topic(DISCOVERED))
    )


def test_a_job_that_kills_its_worker_is_dead_lettered_and_its_neighbours_are_not(one):
    one.send(("before", {"sleep": 1}), ("poison", {"sleep": 0.2, "kill": True}), ("after", {"sleep": 1}))
    worker = one.worker(wait=False)

    def keep_restarting():
        if not worker.running:
            worker.start()
        return one.lag() == 0

    one.eventually(keep_restarting, 180)
    (letter,) = one.letters()
    assert (letter.key.decode(), letter.headers[headers.CAUSE]) == (digest("poison"), "worker_died")
    assert set(one.outputs()) == {"before", "after"}
    assert Counter(one.titles("start"))["poison"] == 5  # Twice among others, then three attempts alone.


def test_attempts_are_remembered_across_workers(one):
    one.send(("flaky", {"raise": "TransientError"}))
    worker = one.worker(worker={"backoff_s": 600})
    one.eventually(lambda: one.messages(JobEvent))

    worker.kill()
    one.worker()
    one.drained()

    assert one.titles("start") == ["flaky"] * 3


def test_jobs_far_longer_than_the_kafka_timeouts_survive_scaling_out_and_in(four, tmp_path):
    jobs = [f"long{n}" for n in range(12)]
    four.send(*((title, {"until": str(tmp_path / "go")}) for title in jobs))
    first = four.worker()
    four.eventually(lambda: len(four.titles("start")) == 12)

    second = four.worker(worker={"drain_s": 0.5})
    four.eventually(lambda: len(four.titles("start")) > 12)
    time.sleep(3 * four.settings.kafka.session_timeout_s)
    moved = set(four.titles("start")[12:])
    second.terminate()
    four.eventually(lambda: len(four.titles("start")) == 12 + 2 * len(moved))
    (tmp_path / "go").touch()
    four.drained()

    assert 0 < len(moved) < 12
    assert Counter(four.titles("start")) == {title: 3 if title in moved else 1 for title in jobs}
    assert {event["pid"] for event in four.events("fetch", "end")} == {first.pid}
    assert four.outputs() == Counter(jobs)
    assert not four.letters()


def test_sigterm_finishes_running_jobs_and_hands_back_the_rest(one):
    one.send(*((f"job{n}", {"sleep": 1.5}) for n in range(4)))
    worker = one.worker(fetch={"concurrency": 2})
    one.eventually(lambda: len(one.titles("start")) == 2)

    worker.terminate()
    one.eventually(lambda: not worker.running)

    assert (one.outputs(), one.lag()) == ({"job0": 1, "job1": 1}, 2)
    assert one.cluster.members(one.names.group("fetch")) == []
    one.worker()
    one.drained()
    assert Counter(one.titles("start")) == Counter(f"job{n}" for n in range(4))


def test_nothing_is_lost_or_stalls_when_workers_come_go_and_freeze_over_fresh_partitions(four):
    """The window is tiny, so the workers are also at times too full to poll."""
    jobs = [f"job{n}" for n in range(1500)]
    small = {"worker": {"window": 8}, "fetch": {"concurrency": 8}}
    workers = [four.worker(wait=False, **small) for _ in range(3)]
    for start in range(0, 1500, 100):
        four.send(*((title, {"sleep": 0.05}) for title in jobs[start : start + 100]))
    four.eventually(lambda: len(four.titles("end")) > 100)

    os.kill(workers[0].pid, signal.SIGSTOP)
    workers[1].kill()
    four.eventually(lambda: len(four.cluster.members(four.names.group("fetch"))) == 1)
    os.kill(workers[0].pid, signal.SIGCONT)
    four.drained()

    four.ready(workers[0])
    assert set(four.outputs()) == set(jobs)
    assert sum(four.outputs().values()) < 1500 + 200
    assert not four.letters()


def test_gaps_left_by_compaction_are_committed_over(one):
    from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

    eager = {"segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    changes = [ConfigEntry(name, value, incremental_operation=AlterConfigOpType.SET) for name, value in eager.items()]
    topic = ConfigResource("topic", one.names.topic(DISCOVERED), incremental_configs=changes)
    one.cluster.admin.incremental_alter_configs([topic])[topic].result()
    one.send(*(f"kept{n}" if n % 10 == 1 else f"edited.{n}" for n in range(200)))

    def is_compacted():
        one.send("last")  # Only a closed segment is compacted.
        time.sleep(0.5)
        return sum(record.offset < 200 for record in one.records(one.names.topic(DISCOVERED))) == 21

    one.eventually(is_compacted)
    one.worker()
    one.drained()

    assert set(one.outputs()) == {"edited.199", "last", *(f"kept{n}" for n in range(1, 200, 10))}


def test_kafkas_own_tool_resets_our_offsets(one):
    one.send("a", "b", "c")
    one.worker()
    one.drained()
    one.stop("fetch")
    tool = ("org.apache.kafka.tools.consumer.group.ConsumerGroupCommand", "--bootstrap-server", one.servers.kafka)

    kafka_tool(
        *tool, "--group", one.names.group("fetch"), "--reset-offsets", "--all-topics", "--to-offset", "1", "--execute"
    )
    assert one.lag() == 2
    one.worker()
    one.drained()

    assert one.outputs() == {"a": 1, "b": 2, "c": 2}


def test_an_outage_spends_no_attempts_and_opens_the_breaker_only_past_its_floor(one, tmp_path):
    down = {"raise": "DependencyDownError", "unless": str(tmp_path / "up")}
    one.worker(breaker={"min_calls": 40, "probe_interval_s": 0.5})
    one.send(("quiet", down))
    one.eventually(lambda: len(one.titles("start")) > 4)
    assert not one.metric("fetch", "saidwhen_breaker_open")

    one.send(*((f"busy{n}", down) for n in range(60)))
    one.eventually(lambda: one.metric("fetch", "saidwhen_breaker_open"))
    time.sleep(1.5)
    calls, since = len(one.titles("start")), time.monotonic()
    one.eventually(lambda: len(one.titles("start")) >= calls + 3)
    assert len(one.titles("start")) - calls <= (time.monotonic() - since) / 0.5 + 1
    (tmp_path / "up").touch()
    one.drained()

    assert len(one.outputs()) == 61
    assert not one.letters()
    assert not one.metric("fetch", "saidwhen_breaker_open")


def test_a_worker_listens_only_on_its_probe_port(one):
    import psutil

    worker = one.worker()

    listening = [c.laddr for c in psutil.Process(worker.pid).net_connections() if c.status == "LISTEN"]
    assert [f"http://{address.ip}:{address.port}" for address in listening] == [worker.url]


def test_two_owners_that_overlap_publish_the_same_result(one):
    async def race(services):
        async def owner(seconds):
            async def compute(_):
                await asyncio.sleep(seconds)
                return Download(media=messages.media(duration_s=seconds))

            return await services.catalog.results.get_or_compute("0" * 20, Download, bool, compute)

        return await asyncio.gather(owner(0.3), owner(0.1))

    assert [result.media.duration_s for result in one.with_services(race)] == [0.1, 0.1]
