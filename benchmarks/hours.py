"""Hour-long videos, from real transcripts: searches, the timeline of mentions, edits, alerts and a reindex.

python -m benchmarks.hours CALLS [--parts search edits alerts reindex]

CALLS is a folder of Earnings-21 transcripts, CALL-SYSTEM.json.gz with {"words": [{"word", "start_s", "end_s"}]}, and
queries.tsv. Their words are laid end to end, and each hour is cut from another place in them.
"""

import argparse
import csv
import gzip
import json
import random
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from datetime import timedelta
from functools import cache
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

import httpx
import numpy as np

from app.models import clock
from app.models.ids import digest
from app.models.messages import Alert, Word
from app.search.index.parts import record_update
from app.topology import ENRICHED, TRACKS
from benchmarks.machine import cpu_s, percentiles
from tests.support import messages
from tests.support.indexed import bulk_lines
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site

VIDEOS, DISTINCT, HOUR_MS = 1000, 100, 3_600_000
SIZES = {"kafka": {"partitions": 4}, "opensearch": {"shards": 1}, "fetch": {"allow_hosts": "127.0.0.1"}}
COMMON = ["revenue", "growth", "quarter", "customers", "margin", "supply chain", '"cash flow"', "guid*", "the"]


@cache
def all_words(folder):
    words, offset_s = [], 0
    for path in sorted(folder.glob("*.json.gz")):
        call = json.loads(gzip.decompress(path.read_bytes()))["words"]
        words += [(f" {one['word']}", offset_s + one["start_s"], offset_s + one["end_s"]) for one in call]
        offset_s = words[-1][2] + 1
    return words


def spoken(folder, name, length_ms=HOUR_MS):
    source, words = all_words(folder), []
    at = random.Random(name).randrange(len(source))
    origin_s = source[at][1]
    while not words or words[-1].end_ms < length_ms:
        rounds, place = divmod(at + len(words), len(source))
        text, start_s, end_s = source[place]
        start_ms, end_ms = (
            round(1000 * (time_s + rounds * (source[-1][2] + 1) - origin_s)) for time_s in (start_s, end_s)
        )
        words.append(Word(text=text, start_ms=start_ms, end_ms=end_ms, confidence=0.9))
    message = messages.transcribed(video(name), "", at=clock.now(), method="model")
    transcript = message.transcript.model_copy(update={"words": words})
    return message.model_copy(update={"transcript": transcript, "media": messages.media(length_ms / 1000)})


def video(name):
    published_at = messages.START - timedelta(hours=random.Random(name).randrange(24 * 90))
    return messages.video(name, f"Earnings call {name}", published_at=published_at)


def load(url, folder, number):
    """One hour is analysed, and indexed under several IDs."""
    analysed = messages.indexed(spoken(folder, number))
    for copy in range(number, VIDEOS, DISTINCT):
        described = record_update(messages.finished_record(messages.transcribed(video(copy), "")), "en")
        update = replace(described, parts=analysed.parts | described.parts)
        content, headers = "\n".join(bulk_lines(update)) + "\n", {"Content-Type": "application/x-ndjson"}
        assert not httpx.post(url, content=content, headers=headers, timeout=300, trust_env=False).json()["errors"]


def labelled_queries(folder, count):
    with (folder / "queries.tsv").open() as file:
        return random.Random(0).sample(sorted({row["query"] for row in csv.DictReader(file, delimiter="\t")}), count)


def timed(pipeline, path, **params):
    started = time.perf_counter()
    answer = pipeline.get(path, **params)
    return time.perf_counter() - started, answer


def search(servers, folder):
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        index = f"{servers.opensearch}/{next(iter(pipeline.get(f'{servers.opensearch}/{pipeline.names.index}')))}"
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            list(pool.map(load, repeat(f"{index}/_bulk"), repeat(folder), range(DISTINCT)))
        pipeline.http.post(f"{index}/_flush")
        pipeline.eventually(lambda: not pipeline.get(f"{index}/_stats")["_all"]["total"]["merges"]["current"], 600)
        measure_searches(pipeline.start("api"), folder)
        size_bytes = pipeline.get(f"{index}/_stats")["_all"]["primaries"]["store"]["size_in_bytes"]
        print(f"The index takes {size_bytes / VIDEOS / 1000:.0f} kB an hour")


def measure_searches(pipeline, folder):
    labelled = labelled_queries(folder, 260)
    for text in [*labelled[:140], *COMMON * 5]:  # Until OpenSearch's code is compiled.
        pipeline.get("/v1/search", q=text)
    kinds = {
        "names, numbers and phrases": [f'"{text}"' if n % 2 else text for n, text in enumerate(labelled[140:])],
        "common words": COMMON * 4,
        "sounds:": [f'sounds:"{text}"' for text in labelled[140:] if text.istitle()][:30],
    }
    for kind, texts in kinds.items():
        print(f"Ten hits, {kind}: {percentiles([timed(pipeline, '/v1/search', q=text)[0] for text in texts])}")
    print(
        f"100 hits of revenue: {np.median([timed(pipeline, '/v1/search', q='revenue', limit=100)[0] for _ in range(3)]):.2f} s"
    )
    for text in ("revenue", '"cash flow"', "the", "sounds:Zagg"):
        runs = [timed(pipeline, "/v1/timeline", q=text, by="mentions") for _ in range(4)][1:]
        mentions = sum(period["count"] for period in runs[0][1]["periods"])
        print(
            f"Timeline of {mentions:,} mentions of {text}: {np.median([seconds for seconds, _ in runs]):.2f} s",
            flush=True,
        )


def edits(servers, folder, count=20):
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        pipeline.start("enrich", "index", "alert", "api")
        videos = {"a minute": spoken(folder, "minute", 60_000), "ten hours": spoken(folder, "ten", 10 * HOUR_MS)}
        pipeline.publish(*videos.values())
        pipeline.eventually(lambda: len(pipeline.found(state="done")) == 2)
        span = {"start_s": 1, "end_s": 2}
        kinds = {
            "tag": lambda path, n: pipeline.http.patch(path, json={"tags": [f"t{n}"]}),
            "note": lambda path, n: pipeline.http.post(f"{path}/tracks/notes", json=span | {"text": f"note {n}"}),
            "track": lambda path, n: pipeline.http.put(f"{path}/tracks/own", json={"spans": [span | {"text": f"{n}"}]}),
        }

        def costs():
            pipeline.idle()
            stats = pipeline.get(f"{servers.opensearch}/{pipeline.names.index}/_stats")["_all"]["primaries"]
            sent = (record for topic in (ENRICHED, TRACKS) for record in pipeline.records(pipeline.names.topic(topic)))
            stages = (1000 * cpu_s(pipeline.workers[stage][0]) for stage in ("index", "enrich"))
            return np.array([stats["indexing"]["index_time_in_millis"], *stages, sum(len(one.value) for one in sent)])

        for kind, edit in kinds.items():
            for name, message in videos.items():
                before = costs()
                for number in range(count):
                    edit(f"/v1/videos/{message.video.id}", number).raise_for_status()
                    time.sleep(0.4 if kind == "tag" else 0.1)  # Or they would be published together.
                server, stage, enrich, sent = (costs() - before) / count
                print(
                    f"A {kind} on {name}: {server:.1f} ms of OpenSearch's indexing, {stage:.0f} CPU ms in the index stage, {enrich:.0f} in enrich, {sent:.0f} bytes published",
                    flush=True,
                )


def alerts(servers, folder):
    texts = [f'"{text}"' for text in labelled_queries(folder, 1000)]
    words = [text.strip('"') for text in texts if text.strip('"').isalpha() and len(text) > 7]
    texts[:100] = [form.format(word) for word in words[:34] for form in ("sounds:{}", "{}~", "{:.4}*")][:100]
    with Site() as site, Pipeline(servers, quick=False, **SIZES) as pipeline:
        about = {
            "name": "",
            "secret": "",
            "base_url": "",
            "webhook_url": site.put("/", 200),
            "created_at": messages.START,
        }
        pipeline.publish(*(Alert(id=digest(number), query=text, **about) for number, text in enumerate(texts)))
        pipeline.start("enrich", "alert", "api")
        for name in ("The first hour", "The second hour", "The third hour"):
            message, before = spoken(folder, name), len(site.requests)
            started = time.time()
            pipeline.publish(message)
            pipeline.eventually(lambda before=before: len(site.requests) > before)
            matched_s = time.time() - started
            pipeline.eventually(lambda: not pipeline.stages()["alert"]["lag"])
            print(
                f"{name}, against {len(texts)} alerts: {len(site.requests) - before} matched in {matched_s:.1f} s",
                flush=True,
            )


def reindex(servers, folder, count=200):
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        for first in range(0, count, 20):
            pipeline.store_finished(*(spoken(folder, number) for number in range(first, first + 20)))
        (worker,) = pipeline.start("operate", "api").workers["operate"]
        started, probes = time.monotonic(), []
        asked = pipeline.http.post("/v1/reindex", headers={"Prefer": "respond-async"}).json()["id"]
        while not (operation := pipeline.get(f"/v1/operations/{asked}"))["finished_at"]:
            probes.append(pipeline.http.get(f"{worker.url}/healthz").raise_for_status().elapsed.total_seconds())
            time.sleep(0.5)
        assert operation["result"]["videos"] == count, operation
        print(
            f"A reindex of {count} hours: {time.monotonic() - started:.0f} s; /healthz took at most {max(probes):.2f} s"
        )


PARTS = {part.__name__: part for part in (search, edits, alerts, reindex)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    with running_servers() as running:
        for part in options.parts:
            PARTS[part](running, options.folder)
