"""Index size, and the latency of a query mix through the API beside the same queries sent straight to OpenSearch.

python -m benchmarks.search [100000 1000000]

Short videos have 100 words, a title and a description. One video in 10,000 is three hours long.
"""

import sys
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise, repeat
from multiprocessing import get_context

import httpx
import numpy as np

from app.models import clock
from app.search.cursors import Cursor
from app.search.pages import search_body
from app.search.query.filters import Filters
from app.search.query.parser import parse
from benchmarks import transcripts
from benchmarks.machine import percentiles
from benchmarks.transcripts import NAMES, WORDS
from tests.support import messages
from tests.support.indexed import bulk_lines
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers

BATCH = 1000


def load(url, first):
    """The documents that the merge script would make, written whole, because that is quicker."""
    chance, lines = np.random.default_rng(first), []
    for number in range(first, first + BATCH):
        lines += bulk_lines(
            messages.indexed(transcripts.transcribed(chance, number, 100 if number % 10_000 else 27_000))
        )
    headers = {"Content-Type": "application/x-ndjson"}
    reply = httpx.post(f"{url}/_bulk", content="\n".join(lines) + "\n", headers=headers, timeout=300, trust_env=False)
    assert not reply.json()["errors"]


def queries(chance, each):
    def word(commonest, rarest):
        return WORDS[int(np.exp(chance.uniform(np.log(commonest), np.log(rarest))))]

    kinds = {
        "word": lambda: word(100, 30000),
        "two words": lambda: f"{word(100, 3000)} {word(100, 3000)}",
        "phrase": lambda: f'"{word(5, 300)} {word(5, 300)}"',
        "or, not": lambda: f"({word(200, 9000)} OR {word(200, 9000)}) -{word(50, 500)}",
        "prefix": lambda: f"{word(10000, 30000)[:5]}*",
        "near": lambda: f"{word(100, 1000)} NEAR/5 {word(100, 1000)}",
        "fuzzy": lambda: f"{word(10000, 30000)}~",
    }
    return [(kind, make()) for _ in range(each) for kind, make in kinds.items()]


def timed(call):
    started = time.perf_counter()
    answer = call().raise_for_status().json()
    return time.perf_counter() - started, answer


def measure(pipeline, size):
    index = f"{pipeline.servers.opensearch}/{pipeline.names.index}"
    http, chance, seconds = pipeline.http, np.random.default_rng(size), defaultdict(list)
    for number, (kind, text) in enumerate(queries(chance, 30) + queries(chance, 60)):
        body = search_body(parse(text), Filters(), Cursor(sort="relevance", began_ms=clock.to_ms(clock.now())), 10)
        calls = {
            "api": lambda text=text: http.get("/v1/search", params={"q": text}),
            "straight": lambda body=body: http.post(f"{index}/_search", json=body),
        }
        for way in sorted(calls, reverse=number % 2):  # Whichever goes second finds the caches warm.
            if (taken := timed(calls[way])[0]) and number >= 7 * 30:
                seconds[way].append(taken)
                seconds[way, kind].append(taken)
    ratio = np.percentile(seconds["api"], 95) / np.percentile(seconds["straight"], 95)
    print(f"  API with moments: {percentiles(seconds['api'])}")
    print(f"  straight:         {percentiles(seconds['straight'])}; ratio at the 95th {ratio:.2f}")
    print("  by kind:", {key[1]: round(1000 * np.median(times)) for key, times in seconds.items() if key[0] == "api"})
    by_sound = [f'sounds:"{" ".join(chance.choice(NAMES, 1 + number % 2))}"' for number in range(130)]
    taken = [timed(lambda text=text: http.get("/v1/search", params={"q": text}))[0] for text in by_sound][30:]
    print(f"  sounds:           {percentiles(taken)}")
    cursor, pages = "", []
    for _ in range(505):
        taken, page = timed(lambda cursor=cursor: http.get("/v1/search", params={"q": WORDS[60], "cursor": cursor}))
        cursor = page["next_cursor"]
        pages.append(taken)
    first = [timed(lambda: http.get("/v1/search", params={"q": WORDS[60]}))[0] for _ in range(9)]
    print(
        f"  of {page['total']} matches: page 1 {1000 * np.median(first):.0f} ms, page 500 {1000 * np.median(pages[-9:]):.0f} ms"
    )


def grow(pipeline, loaded, size):
    index = f"{pipeline.servers.opensearch}/{pipeline.names.index}"
    (only,) = pipeline.get(index)  # One period of one shard holds them all.
    with ProcessPoolExecutor(2, get_context("spawn")) as pool:
        list(pool.map(load, repeat(f"{pipeline.servers.opensearch}/{only}"), range(loaded, size, BATCH)))
    stored = settled_bytes(pipeline)
    print(f"{size} videos: {stored / 1e6:.0f} MB, {stored / size:.0f} bytes a video")


def settled_bytes(pipeline):
    index = f"{pipeline.servers.opensearch}/{pipeline.names.index}"
    before, stored = None, 0
    while stored != before:  # Flushing starts merges, and the files that they replace go at a later flush.
        pipeline.http.post(f"{index}/_refresh", timeout=600)
        pipeline.http.post(f"{index}/_flush", timeout=600)
        pipeline.eventually(lambda: not pipeline.get(f"{index}/_stats")["_all"]["total"]["merges"]["current"], 900)
        time.sleep(11)  # OpenSearch remembers a store's size for ten seconds.
        before, stored = stored, pipeline.get(f"{index}/_stats")["_all"]["primaries"]["store"]["size_in_bytes"]
    return stored


def main(sizes):
    with (
        running_servers(heap_mb=4096) as servers,
        Pipeline(servers, opensearch={"refresh_interval_ms": 30_000}) as pipeline,
    ):
        for loaded, size in pairwise([0, *sizes]):
            grow(pipeline, loaded, size)
            measure(pipeline.start("api"), size)
            pipeline.stop("api")


if __name__ == "__main__":
    main([int(size) for size in sys.argv[1:]] or [100_000, 1_000_000])
