"""What one video costs apart from the models: requests to a real S3 server, bytes kept, and fetch's CPU.

python -m benchmarks.footprint [--annotators]
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from urllib.parse import urlsplit

from app.media.pcm import RATE
from benchmarks.machine import cpu_s
from tests.support import media, secure
from tests.support.pipeline import ANNOTATORS, Pipeline
from tests.support.relay import Relay
from tests.support.servers import running_servers
from tests.support.site import Site, item, rss

COUNT = 20
OVERHEAD = (
    "/egress-witnesses",
    "/bookmarks/",
    "/expired-to",
)  # These grow with time and with sources, not with videos.


def clip(number):
    """Half a minute or so of speech as stereo AAC, each with a length of its own so that none is a copy."""
    samples = media.join("markets", "council", media.silence(number + 0.5))
    return media.encode([samples, samples], layout="stereo", rate=44100, bit_rate=96000), len(samples) / RATE


def main(folder, servers, site, s3_url):
    requests, overhead, clips = Counter(), Counter(), [clip(number) for number in range(COUNT)]

    def count(data):
        for method, path in re.findall(r"^([A-Z]+) /videos(\S*) HTTP/1", data.decode("latin-1")):
            is_overhead = path.startswith(OVERHEAD)
            (overhead if is_overhead else requests).update([method])

    with Relay(urlsplit(s3_url).port, count) as relay:
        store = {"url": "s3://videos", "endpoint": f"http://127.0.0.1:{relay.port}", "region": "us-east-1"}
        store |= {"access_key_id": "id", "secret_access_key": "secret", "media_budget_gb": 0}
        settings = {"store": store, "transcribe": {"model": "tiny"}, "discover": {"interval_s": 60}}
        with Pipeline(
            servers, apart=["fetch"], annotators=ANNOTATORS if "--annotators" in sys.argv else (), **settings
        ) as pipeline:
            items = (item(f"Clip {n}", site.put(f"/{n}.m4a", content)) for n, (content, _) in enumerate(clips))
            feed, fetch = site.put("/feed", rss(*items)), pipeline.start().workers["fetch"][0]
            # A process reads and writes a few things once, such as the schemas.
            first = pipeline.finished(pipeline.submit(site.put("/first.mp4", media.clip("science"))))["id"]
            pipeline.idle()
            before_s = cpu_s(fetch)
            requests.clear()
            overhead.clear()
            pipeline.watch(feed)
            pipeline.eventually(lambda: len(pipeline.found(state="done", source="feed")) == COUNT, 600)
            pipeline.idle()
            fetch_s, counted = cpu_s(fetch) - before_s, Counter(requests)
    minutes = sum(seconds for _, seconds in clips) / 60
    print(f"{COUNT} videos from a feed, {60 * minutes / COUNT:.0f} s each on average")
    print("  S3 requests a video:", {method: round(total / COUNT, 2) for method, total in counted.items()})
    reads = counted["GET"] + counted["HEAD"]
    print(f"  {(counted.total() - reads) / COUNT:.2f} writes and {reads / COUNT:.2f} reads")
    print("  Besides, in the whole run:", dict(overhead))
    print(f"  fetch: {fetch_s / minutes:.2f} CPU s an audio minute")
    for name in ("media", "videos"):
        files = (folder / "s3" / "videos" / name).rglob("*")
        sizes = [file.stat().st_size for file in files if file.is_file() and first not in file.parts]
        print(
            f"  {name}/: {len(sizes) / COUNT:.0f} objects a video, {sum(sizes) / minutes / 1000:.0f} kB an audio minute"
        )


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as name,
        running_servers() as running,
        Site() as serving,
        secure.s3_server(Path(name), "videos", "id", "secret") as url,
    ):
        main(Path(name), running, serving, url)
