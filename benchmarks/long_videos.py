"""Long videos through the running pipeline: memory, time, fairness to a short clip, and the cost of a kill.

python -m benchmarks.long_videos CORPUS [--model tiny]
"""

import argparse
import time
from pathlib import Path

import numpy as np

from app.speech.pcm import RATE
from benchmarks import corpus
from benchmarks.machine import watching_memory
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers


def recording(clips, minutes, seed):
    """Unbroken speech, in an order of its own."""
    chance, parts, length = np.random.default_rng(seed), [], int(minutes * 60 * RATE)
    while length > 0:
        parts.append(clips[chance.integers(len(clips))].samples[:length])
        length -= len(parts[-1])
    return media.encode(np.concatenate(parts), "flac", "flac")


def timed(pipeline, content):
    started = time.monotonic()
    video = pipeline.finished(pipeline.upload(content), 7200)
    assert video["state"] == "done", video
    return time.monotonic() - started


def heard_s(pipeline, video_id):
    return [event["audio_s"] for event in pipeline.hearings(video_id)]


def main(folder, model):
    clips = [clip for clip in corpus.load(folder) if clip.language == "en"]
    sizes = {"kafka": {"partitions": 1, "session_timeout_s": 6}, "opensearch": {"shards": 1}}
    with running_servers() as servers, Pipeline(servers, quick=False, **sizes, transcribe={"model": model}) as pipeline:
        pipeline.start()
        idle = [timed(pipeline, recording(clips, 0.5, seed)) for seed in range(6)][1:]
        ours = [process for group in pipeline.workers.values() for process in group]
        for minutes in (18, 180):
            content = recording(clips, minutes, minutes)
            with watching_memory(*ours, every_s=1) as memory:
                seconds = timed(pipeline, content)
            print(f"{minutes} minutes: {seconds:.0f} s; all our processes peak at {max(memory):.0f} MB", flush=True)

        long = pipeline.upload(recording(clips, 120, 120))
        pipeline.eventually(lambda: heard_s(pipeline, long))
        behind = [timed(pipeline, recording(clips, 0.5, seed)) for seed in range(10, 15)]
        print(f"A 30 s clip: {np.median(idle):.1f} s idle, {np.median(behind):.1f} s behind two hours (medians of 5)")
        print(f"  the slowest behind took {max(behind) / np.median(idle):.1f} times the idle median")

        pipeline.workers["transcribe"].pop().kill()
        before = heard_s(pipeline, long)
        pipeline.start("transcribe").eventually(lambda: len(heard_s(pipeline, long)) > len(before) + 1)
        starts = sorted((event["timestamp"], event["from_s"]) for event in pipeline.hearings(long))
        repeated = starts[len(before) - 1][1] + before[-1] - starts[len(before)][1]
        print(
            f"A kill at {starts[len(before) - 1][1]:.0f} s resumed from {starts[len(before)][1]:.0f} s: {max(0, repeated):.0f} s heard again"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="tiny")
    main(**vars(parser.parse_args()))
