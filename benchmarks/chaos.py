"""Mixed videos through two workers a stage and two APIs while things are killed and changed,
checked from outside against a calm run.

python -m benchmarks.chaos [--videos 500] [--kills 20] [--outage-s 60] [--seed 1]
"""

import argparse
import random
import threading
import time
from collections import Counter
from dataclasses import dataclass

import httpx
from rapidfuzz.distance import Indel

from app.models.messages import Enriched
from app.text.scripts import plain_terms
from app.topology import STAGES
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site

SENTENCES = ("lighthouse", "orchard", "recipe")
MIX = {"short": 50, "long": 1, "silent": 28, "corrupt": 6, "repeated": 15}
# These differ between any two runs. So may a word, since it depends a little on which windows share a batch.
_INCIDENTAL = ("versions", "accepted_at", "date", "updated_at", "submission", "finished_at", "attempt", "confidence")
_INCIDENTAL += ("transcribed_at",)
_SPOKEN = ("said_terms", "words", "times", "places", "heard", "key_phrases")
_SPOKEN += ("paragraphs", "paragraph_starts", "said_digest", "word_count", "speech_s")


@dataclass(frozen=True)
class Item:
    kind: str
    name: str
    content: bytes
    url: str | None


def make_items(count, site, chance):
    """No two spoken ones sound alike, so that each needs the model."""
    kinds = [kind for kind in MIX if kind != "repeated"] + chance.choices(list(MIX), list(MIX.values()), k=count - 4)
    items = []
    for number, kind in enumerate(kinds):
        if kind == "repeated":
            items.append(chance.choice(items))
            continue
        if kind == "corrupt":
            content = chance.randbytes(2000)
        elif kind == "silent":
            content = media.encode(media.silence(1 + number / 100))
        else:
            parts = [media.silence(number % 23 * 0.3), chance.choice(SENTENCES), media.silence(number // 23 * 0.55)]
            more = [
                part for _ in range(12) for part in (chance.choice(SENTENCES), media.silence(chance.uniform(2, 25)))
            ]
            content = media.encode(media.join(*parts, *(more if kind == "long" else ())))
        items.append(
            Item(kind, f"{kind} {number}", content, site.put(f"/{number}.mp4", content) if number % 2 else None)
        )
    return items


def insist(pipeline, method, path, **options):
    """As a client behind a load balancer would: again and again, to either API, until it is accepted."""
    while True:
        url = random.choice(pipeline.workers["api"]).url
        try:
            if (answer := pipeline.http.request(method, url + path, **options)).is_success:
                return answer.json()
        except httpx.TransportError:
            pass
        time.sleep(0.5)


def send(pipeline, item, **fields):
    options = {"json": fields | {"url": item.url}} if item.url else {"data": fields, "files": {"file": item.content}}
    return insist(pipeline, "POST", "/v1/videos", **options)["id"]


def use(pipeline, items, ids, spread_s):
    """Sends each item. Some of those a little earlier, finished or not, are edited or sent again as they go."""
    for number, item in enumerate(items):
        ids.append(send(pipeline, item, title=item.name))
        earlier = max(0, number - number % 7)
        if number % 5 == 0:
            insist(pipeline, "PATCH", f"/v1/videos/{ids[earlier]}", json={"channel": f"Edited after {number}"})
        if number % 11 == 0:
            send(pipeline, items[earlier], title=f"Sent again after {number}")
        if number % 13 == 0:
            send(pipeline, items[earlier], language="en")
        time.sleep(spread_s / len(items))


def wreak(pipeline, chance, kills, outage_s, pause_s):
    def kill():
        victim = chance.choice([process for group in pipeline.workers.values() for process in group if process.running])
        victim.kill()
        return f"kill -9 {victim.name}"

    def restart_kafka():
        with pipeline.servers.stopped("kafka"):
            return "kill -9 Kafka"

    def add_worker():
        return f"add {pipeline.spawn(chance.choice(pipeline.stage_names)).name}"

    def remove_worker():
        group = chance.choice([group for stage, group in pipeline.workers.items() if len(group) > 1 and stage != "api"])
        (leaving := group.pop(0)).terminate()
        pipeline.retired.append(leaving)
        return f"remove {leaving.name}"

    def reindex():
        def ask():
            pipeline.reindexes.append(
                insist(pipeline, "POST", "/v1/reindex", headers={"Prefer": "respond-async"})["id"]
            )

        pipeline.clients.append(threading.Thread(target=ask, daemon=True))
        pipeline.clients[-1].start()
        return "reindex"

    def stop_search():
        pipeline.servers.stop("opensearch")
        search_back_at.append(time.monotonic() + outage_s)
        return "stop OpenSearch"

    def wait(seconds):
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            time.sleep(0.3)
            revive(pipeline)
            if search_back_at and time.monotonic() > search_back_at[0]:
                pipeline.servers.start("opensearch")
                search_back_at.clear()

    search_back_at, changes = [], max(1, kills // 7)
    faults = [kill] * kills + [restart_kafka, reindex, reindex] + [add_worker, remove_worker] * changes
    chance.shuffle(faults)
    faults.insert(len(faults) // 4, stop_search)
    for fault in faults:
        wait(chance.uniform(0.5, 1.5) * pause_s)
        print(" ", fault(), flush=True)
    while search_back_at:
        wait(0.3)


def revive(pipeline):
    for process in (process for group in pipeline.workers.values() for process in group if not process.running):
        process.start()


def run(servers, items, workers, disturb=None, spread_s=0):
    """Returns what can be seen from outside at the end."""
    sizes = {
        "kafka": {"partitions": 4, "session_timeout_s": 10},
        "transcribe": {"model": "tiny", "workers": 1 if disturb else 2},
    }
    with Pipeline(
        servers,
        apart=STAGES,
        **sizes,
        breaker={"probe_interval_s": 2},
        worker={"backoff_s": 2},
        store={"sweep_interval_s": 5},
    ) as pipeline:
        pipeline.start(*pipeline.stage_names * workers, "api")
        pipeline.another_api().close()
        pipeline.retired, pipeline.reindexes, ids = [], [], []
        pipeline.clients = [threading.Thread(target=use, args=(pipeline, items, ids, spread_s), daemon=True)]
        pipeline.clients[0].start()
        if disturb:
            disturb(pipeline)

        def has_ended():
            revive(pipeline)
            is_announced = not any((pipeline.objects / "outbox").glob("*"))
            return (
                not any(client.is_alive() for client in pipeline.clients) and is_announced and not kafka_lag(pipeline)
            )

        pipeline.eventually(has_ended, 1800)
        pipeline.workers["retired"] = pipeline.retired
        pipeline.eventually(lambda: pipeline.http.get("/v1/status").is_success)
        pipeline.idle()
        documents = pipeline.documents()
        return {
            "ids": ids,
            "states": {video_id: pipeline.video(video_id)["state"] for video_id in set(ids)},
            "dead": {letter["video_id"] for letter in pipeline.dead_letters(limit=10000)},
            "documents": documents,
            "enriched": pipeline.messages(Enriched),
            "reindexes": [pipeline.get(f"/v1/operations/{one}")["state"] for one in pipeline.reindexes],
            "heard_s": sum(event["audio_s"] for event in pipeline.events("transcribe", "batch")),
            "gave_up": [event["why"] for stage in STAGES for event in pipeline.events(stage, "stopping at once")],
        }


def kafka_lag(pipeline, stages=None):
    return sum(
        pipeline.cluster.lag(pipeline.names.group(stage), pipeline.names.inputs(stage))
        for stage in stages or pipeline.stage_names
    )


def check_subscribers(seen, corrupt):
    """One revision is one content, and what compaction would leave is the latest, as search has it."""
    by_revision, last = {}, {}
    for record in seen["enriched"]:
        first = by_revision.setdefault((record.id, record.revision), record)
        assert first == record, [(ours, theirs) for ours, theirs in zip(first, record, strict=True) if ours != theirs]
        last[record.id] = record
    assert last.keys() == set(seen["ids"]) - corrupt
    for video_id, record in last.items():
        document = seen["documents"][video_id]
        assert record.revision == max(revision for other, revision in by_revision if other == video_id)
        assert (record.video.title, record.video.channel) == (document["title"], document.get("channel", ""))


def check(items, calm, wild):
    """Returns how many transcripts differ at all."""
    corrupt = {video_id for item, video_id in zip(items, wild["ids"], strict=True) if item.kind == "corrupt"}
    assert wild["ids"] == calm["ids"]
    assert wild["states"] == {video_id: "failed" if video_id in corrupt else "done" for video_id in wild["ids"]}
    assert wild["dead"] == calm["dead"] == corrupt
    assert wild["documents"].keys() == calm["documents"].keys() == set(wild["ids"])
    assert wild["reindexes"] == ["done", "done"]
    check_subscribers(wild, corrupt)
    differing = 0
    for video_id, document in wild["documents"].items():
        expected = calm["documents"][video_id]
        facts = [{k: v for k, v in one.items() if k not in (*_INCIDENTAL, *_SPOKEN)} for one in (document, expected)]
        said = [plain_terms(one.get("words", "")) for one in (document, expected)]
        assert facts[0] == facts[1], facts
        assert Indel.normalized_similarity(*said) >= 0.7, said
        differing += said[0] != said[1]
    return differing


def chaos(servers, videos, kills, outage_s, seed, pause_s=6, workers=2):
    chance = random.Random(seed)
    with Site() as site:
        items = make_items(videos, site, chance)
        calm = run(servers, items, 1)
        wild = run(servers, items, workers, lambda p: wreak(p, chance, kills, outage_s, pause_s), (kills + 4) * pause_s)
    differing = check(items, calm, wild)
    print(f"{videos} sent, {len(wild['states'])} distinct: {dict(Counter(item.kind for item in set(items)))}")
    print(f"States {dict(Counter(wild['states'].values()))}; {len(wild['dead'])} dead letters, all corrupt; lag 0")
    print(f"The same documents as the calm run; {differing} transcripts differ in a word or more")
    print(f"Audio sent to the model: {calm['heard_s']:.0f} s calm, {wild['heard_s']:.0f} s in chaos", end=" ")
    print(f"({100 * (wild['heard_s'] / calm['heard_s'] - 1):.1f}% done twice)")
    print(f"Workers that stopped themselves: {wild['gave_up']}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    for name, default in {"--videos": 500, "--kills": 20, "--outage-s": 60, "--seed": 1}.items():
        parser.add_argument(name, type=int, default=default)
    with running_servers() as running:
        chaos(running, **vars(parser.parse_args()))
