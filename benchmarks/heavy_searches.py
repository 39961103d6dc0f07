"""Whether probes and uploads answer while thirty clients search and export long videos.

python -m benchmarks.heavy_searches
"""

import threading
import time
from collections import Counter

import httpx
import numpy as np

from benchmarks import transcripts
from benchmarks.machine import watching_memory
from benchmarks.transcripts import WORDS
from tests.support import media
from tests.support.indexed import index
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers

VIDEOS, WORDS_AN_HOUR, CLIENTS, EXPORTERS, SECONDS = 200, 9000, 30, 4, 40
QUERY = " OR ".join(f"{prefix}*" for prefix in list(dict.fromkeys(word[:2] for word in WORDS))[:24])


def main(pipeline):
    chance, statuses, ends_at = np.random.default_rng(0), Counter(), time.monotonic() + 3600
    index(pipeline, [transcripts.transcribed(chance, number, WORDS_AN_HOUR) for number in range(VIDEOS)])
    pipeline.start("api")

    def keep_asking(path, params):
        with httpx.Client(base_url=pipeline.url, trust_env=False, timeout=600) as client:
            while time.monotonic() < ends_at:
                with client.stream("GET", path, params=params) as answer:
                    for _ in answer.iter_raw():
                        if time.monotonic() > ends_at:
                            break
                statuses[path, answer.status_code] += 1

    def timed(call):
        started = time.perf_counter()
        call().raise_for_status()
        return time.perf_counter() - started

    print(
        f"One search of 24 prefixes, alone: {timed(lambda: pipeline.http.get('/v1/search', params={'q': QUERY, 'limit': 100})):.2f} s"
    )
    ends_at = time.monotonic() + SECONDS
    asks = [("/v1/export", {"q": QUERY})] * EXPORTERS + [("/v1/search", {"q": QUERY, "limit": 100})] * (
        CLIENTS - EXPORTERS
    )
    clients = [threading.Thread(target=keep_asking, args=ask) for ask in asks]
    seconds, clip = {"/healthz": [], "upload": []}, media.clip("markets")
    with watching_memory(pipeline.workers["api"][0]) as memory:
        for client in clients:
            client.start()
        while time.monotonic() < ends_at:
            seconds["/healthz"].append(timed(lambda: pipeline.http.get("/healthz")))
            seconds["upload"].append(
                timed(lambda: pipeline.http.post("/v1/videos", files={"file": media.unique(clip)}))
            )
            time.sleep(0.2)
        for client in clients:
            client.join()
    for name, taken in seconds.items():
        print(f"{name}: median {np.median(taken):.2f} s, longest {max(taken):.2f} s, of {len(taken)}")
    print(f"Answers: {dict(statuses)}; the API and its children peaked at {max(memory):.0f} MB")


if __name__ == "__main__":
    with running_servers() as servers, Pipeline(servers) as own:
        main(own)
