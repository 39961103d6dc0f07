"""One discover process: many feeds, a firehose, and the time from a push to being findable.

python -m benchmarks.discover [feeds] [firehose] [push]
"""

import sys
import time
from collections import defaultdict
from contextlib import ExitStack

import httpx
import numpy as np

from app.models import clock
from app.models.ids import address_id
from app.models.messages import Source
from benchmarks.machine import cpu_s, percentiles, thirds, watching_memory
from tests.support import platforms
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site, item, rss

LOOPBACK = {"allow_hosts": "127.0.0.1"}
SMALL = {"kafka": {"partitions": 4}, "opensearch": {"shards": 1}}


def feeds(servers, count=5000, hosts=50, seconds=125):
    """Feeds of 15 entries with ETags. One in fifty gains an entry each minute."""
    polled, started = defaultdict(list), time.time()

    def page(request):
        number = int(request.query["n"][0])
        polled[number].append(time.time())
        request.server.site.requests.clear()
        newest = 15 + (int(time.time() - started) // 60 if number % 50 == 0 else 0)
        return rss(
            *(item(f"Episode {n}", f"/{number}/{n}.mp4", f"{number}-{n}") for n in range(newest, newest - 15, -1))
        )

    with ExitStack() as stack:
        sites = [stack.enter_context(Site()) for _ in range(hosts)]
        pipeline = stack.enter_context(
            Pipeline(servers, quick=False, **SMALL, fetch=LOOPBACK, discover={"backfill": 1})
        )
        urls = [f"{sites[n % hosts].put('/feed', page)}?n={n}" for n in range(count)]
        (worker,) = pipeline.start("discover").workers["discover"]
        pipeline.publish(*(Source(id=address_id(url), kind="feed", url=url, added_at=clock.now()) for url in urls))
        pipeline.eventually(lambda: len(polled) == count, 300)
        print(f"feeds: all {count} polled once after {time.time() - started:.0f} s")
        steady_at, cpu_before = time.time(), cpu_s(worker)
        with watching_memory(worker) as memory:
            time.sleep(seconds)
        gaps = [gap for times in polled.values() for gap in np.diff([*times, time.time()])]
        whole = [gap for times in polled.values() for gap in np.diff(times)]
        print(f"  between polls of a feed: median {np.median(whole):.1f} s, longest {max(gaps):.1f} s")
        print(f"  {(cpu_s(worker) - cpu_before) / (time.time() - steady_at):.2f} of a core; {thirds(memory)}")


def firehose(servers, events_per_s=3500, videos_per_s=350, seconds=40):
    """Of the other events, one in twenty is a deletion. Each video's author is looked up in the stand-in API."""
    text = {
        "text": "An ordinary post of about the usual length, with nothing attached to it at all. " * 2,
        "langs": ["en"],
    }
    video = text | {"embed": {"$type": "app.bsky.embed.video", "video": {"$type": "blob"}}}

    def views(request):
        site.requests.clear()
        return {"posts": [{"uri": uri, "author": {"handle": "a.example"}} for uri in request.query["uris"]]}

    with Site() as site, platforms.Bluesky(site) as bluesky:
        site.put("/xrpc/app.bsky.feed.getPosts", views)
        with Pipeline(
            servers, quick=False, **SMALL, fetch=LOOPBACK, discover={"bluesky_api_url": site.url}
        ) as pipeline:
            (worker,) = pipeline.start("discover").workers["discover"]
            pipeline.publish(Source(id=address_id(bluesky.url), kind="bluesky", url=bluesky.url, added_at=clock.now()))
            pipeline.eventually(lambda: bluesky.asked)
            started, cpu_before = time.monotonic(), cpu_s(worker)
            with watching_memory(worker) as memory:
                for number in range(events_per_s * seconds):
                    if number % 20 == 1:
                        bluesky.delete((f"did:plc:{number}", "gone"))
                    else:
                        bluesky.post(
                            f"did:plc:{number}", "1", text if number % (events_per_s // videos_per_s) else video
                        )
                    if number % 100 == 0:
                        bluesky.events.clear()
                        time.sleep(max(0, started + number / events_per_s - time.monotonic()))
                sent_s = time.monotonic() - started
                pipeline.eventually(
                    lambda: pipeline.metric("discover", "saidwhen_discovered_total") == videos_per_s * seconds
                )
            taken_s = time.monotonic() - started
            print(f"firehose: {events_per_s * seconds / sent_s:.0f} events a second for {sent_s:.0f} s")
            print(
                f"  all {videos_per_s * seconds} videos published, the last {taken_s - sent_s:.1f} s after the last event"
            )
            print(f"  {(cpu_s(worker) - cpu_before) / taken_s:.2f} of a core; {thirds(memory)}")


def push(servers, count=40):
    with Site() as site, httpx.Client(trust_env=False) as client:
        youtube, hub = platforms.YouTube(site), platforms.Hub(site)
        addresses = {"youtube_url": site.url, "youtube_hub": hub.url}
        with Pipeline(servers, quick=False, **SMALL, fetch=LOOPBACK, discover=addresses) as pipeline:
            pipeline.start("discover", "index", "api").watch(youtube.url)
            pipeline.eventually(lambda: hub.subscriptions)
            seconds = []
            for number in range(count):
                time.sleep(number * 0.137 % 0.5)  # So as not to keep step with the index's refreshes.
                started = time.monotonic()
                hub.push(youtube.feed(youtube.entry(youtube.prepare(b""), f"pushed{number}")), client=client)
                pipeline.eventually(lambda number=number: pipeline.found(f"title:pushed{number}"))
                seconds.append(time.monotonic() - started)
            print(f"push: findable by title after {percentiles(seconds)} ({count} pushes)")


if __name__ == "__main__":
    with running_servers() as running:
        for name in sys.argv[1:] or ("feeds", "firehose", "push"):
            {"feeds": feeds, "firehose": firehose, "push": push}[name](running)
