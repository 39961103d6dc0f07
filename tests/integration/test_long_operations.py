"""Reindex, replay and redrive are jobs: they outlive their client and their worker, and cannot spoil each other."""

import json
import os
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.models.messages import Discovered
from app.topology import DISCOVERED
from tests.support import messages
from tests.support.pipeline import Pipeline

VIDEOS = 4000


@pytest.fixture(scope="module")
def own(servers):
    with Pipeline(servers, apart=["index"], kafka={"session_timeout_s": 3}) as own:
        own.store_finished(*(messages.transcribed(messages.video(n), "tidal power") for n in range(VIDEOS)))
        own.start("index", "operate", "api")
        own.eventually(lambda: total(own) == VIDEOS)
        yield own


def total(pipeline):
    return pipeline.get("/v1/search", q="tidal")["total"]


def ask(pipeline, path, **body):
    return pipeline.http.post(path, json=body, headers={"Prefer": "respond-async"}).raise_for_status().json()["id"]


def operation(pipeline, operation_id):
    return pipeline.get(f"/v1/operations/{operation_id}")


def ended(pipeline, operation_id):
    return pipeline.eventually(lambda: (latest := operation(pipeline, operation_id))["finished_at"] and latest)


def index_sets(pipeline):
    return {name[:-11] for name in pipeline.get(f"{pipeline.servers.opensearch}/{pipeline.names.index}-2*")}


def test_two_reindexes_through_two_apis_are_both_whole_and_so_is_search_meanwhile(own):
    with own.another_api() as second, ThreadPoolExecutor(2) as clients:
        first_answer = clients.submit(own.http.post, "/v1/reindex")
        own.eventually(lambda: len(index_sets(own)) > 1)
        answers, totals = [first_answer, clients.submit(second.post, "/v1/reindex")], set()
        while not all(answer.done() for answer in answers):
            totals.add(total(own))
    own.workers["api"].pop().kill()

    assert [answer.result().json().get("videos") for answer in answers] == [VIDEOS, VIDEOS]
    assert (totals, total(own), len(index_sets(own))) == ({VIDEOS}, VIDEOS, 1)


def test_a_reindex_goes_on_from_its_checkpoint_when_its_worker_is_killed(own):
    operation_id = ask(own, "/v1/reindex")
    own.eventually(lambda: operation(own, operation_id)["done"])
    own.workers["operate"].pop().kill()
    begun = max(index_sets(own))
    assert operation(own, operation_id)["state"] == "running"

    own.start("operate")

    result = ended(own, operation_id)["result"]
    assert (result["index"], result["videos"], total(own)) == (begun, VIDEOS, VIDEOS)
    assert result["records"] < VIDEOS + 10


def test_a_cancelled_reindex_leaves_search_as_it_was(own):
    before = index_sets(own)
    running, waiting = ask(own, "/v1/reindex"), ask(own, "/v1/reindex")
    own.http.delete(f"/v1/operations/{waiting}").raise_for_status()
    own.eventually(lambda: len(index_sets(own)) > 1)

    own.http.delete(f"/v1/operations/{running}").raise_for_status()
    own.eventually(lambda: not own.stages()["operate"]["lag"])

    assert (index_sets(own), total(own)) == (before, VIDEOS)
    assert own.cli("operations").stdout.count("cancelled") == 2


def test_a_replay_shows_progress_and_outlives_its_command_and_its_worker(own, tmp_path):
    videos = [messages.video(f"replayed {n}") for n in range(60)]
    own.publish(*(Discovered(video=video.model_copy(update={"media_url": "http://127.0.0.1:1/"})) for video in videos))
    command = [sys.executable, "-m", "app", "replay", "fetch", "--execute", "--no-wait", "--rate", "6"]
    with (printed := tmp_path / "printed").open("w") as output:
        client = subprocess.Popen(command, env=os.environ | {"SAIDWHEN_URL": own.url}, stderr=output)
    own.eventually(lambda: " of 60" in printed.read_text())

    client.kill()
    client.wait()
    own.workers["operate"].pop().kill()
    own.start("operate")

    plan = json.loads(own.cli("operations", "follow", printed.read_text().split()[0]).stdout)
    sent = Counter(message.video.id for message in own.messages(Discovered))
    assert (plan["records"], min(sent[video.id] for video in videos)) == (60, 2)
    assert sum(sent.values()) <= 2 * 60 + 12


def test_two_redrives_at_once_send_each_letter_once_and_one_can_be_cancelled(own):
    topic = own.names.topic(DISCOVERED)

    async def send_junk(services):
        for number in range(30):
            await services.publisher.send(topic, b"junk%d" % number, b"junk")

    own.with_services(send_junk)
    own.eventually(lambda: len(own.dead_letters(stage="index")) == 30)
    own.stop("index")

    slow = ask(own, "/v1/dead-letters/redrive", stage="index", per_s=2)
    both = [ask(own, "/v1/dead-letters/redrive", stage="index") for _ in range(2)]
    own.eventually(lambda: operation(own, slow)["done"])
    assert "cancelled" in own.cli("operations", "cancel", slow).stdout

    first, second = (ended(own, one)["result"]["count"] for one in both)
    assert (0 < first < 30, second) == (True, 0)
    assert Counter(record.key for record in own.records(topic) if record.value == b"junk") == {
        b"junk%d" % number: 2 for number in range(30)
    }
    own.start("index")
