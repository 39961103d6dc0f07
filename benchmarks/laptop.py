"""What `saidwhen up` takes of a laptop, with the default settings: at its start, at work and at rest.

python -m benchmarks.laptop [--rest-s 240]
"""

import argparse
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from app.local.ports import free_port
from tests.support import media
from tests.support.waiting import eventually

WATCH_S = 60


class Laptop:
    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.api = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", trust_env=False, timeout=60)

    @contextmanager
    def up(self):
        command = [sys.executable, "-m", "app", "up", "--data-dir", self.folder, "--port", str(self.port)]
        env = {
            name: value for name, value in os.environ.items() if name == "SAIDWHEN_CACHE_DIR" or "SAIDWHEN" not in name
        }
        self.process = subprocess.Popen(command, env=env, stdout=subprocess.DEVNULL)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGINT)
            self.process.wait()

    def seconds_until(self, path, has_it=lambda answer: True, **params):
        started = time.monotonic()
        while time.monotonic() - started < 900:
            assert self.process.poll() is None
            with suppress(httpx.HTTPError):
                if has_it(self.api.get(path, params=params).raise_for_status()):
                    return time.monotonic() - started
            time.sleep(0.1)
        raise TimeoutError(path)

    def upload(self, clip):
        return self.api.post("/v1/videos", files={"file": ("clip.mp4", clip)}).raise_for_status().json()["id"]

    def seconds_to_search(self):
        clip, started = media.fresh("lighthouse"), time.monotonic()
        self.seconds_until(f"/v1/videos/{self.upload(clip)}", lambda video: video.json()["state"] == "done")
        return time.monotonic() - started

    def by_part(self, measure):
        """Each server, stage and the API with its children, and `up` itself."""
        names = {int(file.read_text().split()[0]): file.stem for file in Path(self.folder, "logs").glob("*.pid")}
        top, totals = psutil.Process(self.process.pid), Counter()
        totals["up"] = measure(top)
        for child in top.children():
            with suppress(psutil.Error):
                for process in (child, *child.children(recursive=True)):
                    totals[names.get(child.pid, "up")] += measure(process)
        return totals

    def memory_mb(self):
        """A page that processes share counts once."""
        return self.by_part(lambda process: process.memory_full_info().pss / 1e6)

    def cpu_s(self):
        return self.by_part(lambda process: sum(process.cpu_times()[:4]))


def listed(parts, unit):
    return f"{parts.total():.1f}{unit}: " + ", ".join(f"{name} {value:.1f}" for name, value in parts.most_common())


def peak_at_work(laptop):
    """Every model at once: several minutes of speech with text on screen, and searches by meaning."""
    samples, done = [], threading.Event()

    def watch():
        while not done.wait(1):
            samples.append(laptop.memory_mb())

    threading.Thread(target=watch, daemon=True).start()
    demo = sorted(Path("app/local/demo_clips").glob("*.mp4"))
    clips = [
        *(file.read_bytes() for file in demo),
        *(media.fresh(name) for name in ("weather", "orchard", "recipe") * 4),
    ]
    for video_id in [laptop.upload(clip) for clip in clips]:
        laptop.api.get("/v1/search", params={"q": "the economy", "mode": "meaning"}).raise_for_status()
        laptop.seconds_until(f"/v1/videos/{video_id}", lambda video: video.json()["state"] == "done")
    eventually(lambda: not any(stage["lag"] for stage in laptop.api.get("/v1/status").json()["stages"].values()), 600)
    done.set()
    return max(samples, key=Counter.total)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rest-s", type=float, default=240)
    rest_s = parser.parse_args().rest_s
    with tempfile.TemporaryDirectory() as folder:
        laptop = Laptop(folder)
        with laptop.up():
            laptop.seconds_until("/readyz")
            laptop.seconds_to_search()
        with laptop.up():
            search_s = laptop.seconds_until("/v1/search", lambda answer: answer.json()["hits"], q="lighthouse")
            ready_s = search_s + laptop.seconds_until("/readyz")
            print(f"Warm start: the first search after {search_s:.1f} s, and every stage after {ready_s:.1f} s")
            print("Peak memory,", listed(peak_at_work(laptop), " MB"))
            busy_s = sorted(laptop.seconds_to_search() for _ in range(3))[1]
            time.sleep(rest_s - WATCH_S)
            before = laptop.cpu_s()
            time.sleep(WATCH_S)
            used = laptop.cpu_s() - before
            print("At rest,", listed(Counter({name: 100 * s / WATCH_S for name, s in used.items()}), "% of a core"))
            print("At rest,", listed(laptop.memory_mb(), " MB"))
            print(f"Upload to searchable: {busy_s:.1f} s, and {laptop.seconds_to_search():.1f} s after the rest")


if __name__ == "__main__":
    main()
