"""Long videos through the running pipeline: memory, time, fairness to a short clip, and the cost of a kill.

python -m benchmarks.long_videos CORPUS [--model tiny] [--parts growth fairness]
"""

import argparse
import time
from contextlib import ExitStack
from pathlib import Path

import numpy as np

from app.media.pcm import RATE
from benchmarks import corpus
from benchmarks.machine import watching_memory
from tests.support import media
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers

SHORT_CLIPS = 10


def recording(clips, minutes, seed):
    """Unbroken speech, in an order of its own."""
    chance, parts, length = np.random.default_rng(seed), [], int(minutes * 60 * RATE)
    while length > 0:
        parts.append(clips[chance.integers(len(clips))].samples[:length])
        length -= len(parts[-1])
    return media.encode(np.concatenate(parts), "flac", "flac")


def timed(pipeline, content, **options):
    started = time.monotonic()
    video = pipeline.finished(pipeline.upload(content, **options), 7200)
    assert video["state"] == "done", video
    assert video["copy_of"] is None, video
    return time.monotonic() - started


def growth(pipeline, clips):
    for minutes in (18, 180):
        content = recording(clips, minutes, minutes)
        with ExitStack() as watches:
            memory = {
                stage: watches.enter_context(watching_memory(*workers, every_s=0.5))
                for stage, workers in pipeline.workers.items()
            }
            seconds = timed(pipeline, content)
        peaks = {stage: round(max(samples)) for stage, samples in memory.items()}
        print(f"{minutes} minutes: {seconds:.0f} s; the peaks add up to {sum(peaks.values())} MB: {peaks}")


def fairness(pipeline, clips):
    """Then kills the worker in the middle of the same long video."""
    shorts = [recording(clips, 0.5, seed) for seed in range(SHORT_CLIPS)]
    idle = [timed(pipeline, content) for content in shorts]
    long = pipeline.upload(recording(clips, 120, 120))
    pipeline.eventually(lambda: pipeline.hearings(long))
    behind = []
    for turn, content in enumerate(shorts):
        time.sleep(turn * 0.37 % 2)  # So that they do not all arrive at the same point in a batch.
        behind.append(timed(pipeline, content + b"\0", force_transcription=True))  # Or it would be a copy.
    for name, seconds in (("idle", idle), ("behind two hours", behind)):
        print(f"A 30 s clip, {name}: median {np.median(seconds):.1f} s, at most {max(seconds):.1f} s")
    ratios = np.divide(behind, idle)
    print(f"  each against its own idle time: {np.median(ratios):.1f} times at the median, {max(ratios):.1f} at most")

    pipeline.workers["transcribe"].pop().kill()
    before = pipeline.hearings(long)
    pipeline.start("transcribe").eventually(lambda: len(pipeline.hearings(long)) > len(before), 600)
    last = max(event["from_s"] for event in before)
    first = min(event["from_s"] for event in pipeline.hearings(long) if event not in before)
    repeated_s = sum(event["audio_s"] for event in before if event["from_s"] >= first)
    print(f"A kill after {last:.0f} s resumed from {first:.0f} s: at most {repeated_s:.0f} s heard again")


def main(folder, model, parts):
    clips = [clip for clip in corpus.load(folder) if clip.language == "en"]
    sizes = {"kafka": {"partitions": 1, "session_timeout_s": 6}, "opensearch": {"shards": 1}}
    with running_servers() as servers, Pipeline(servers, quick=False, **sizes, transcribe={"model": model}) as pipeline:
        timed(pipeline.start(), recording(clips, 0.5, 1000))
        for part in parts:
            PARTS[part](pipeline, clips)


PARTS = {"growth": growth, "fairness": fairness}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--model", default="tiny")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    main(**vars(parser.parse_args()))
