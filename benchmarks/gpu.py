"""On an NVIDIA machine: checks the words, and times large-v3-turbo beside faster-whisper's batched pipeline.

pip install --constraint constraints.txt --editable '.[dev,gpu]'
python -m benchmarks.gpu [--corpus FOLDER] [--rounds 6]

It needs no servers. FOLDER is as for `benchmarks.real`, and without one it joins the project's own clips. Each side has the
first GPU to itself, after a warm-up. Ours is the whole transcription stage, as the chart sets it up.
"""

import argparse
import asyncio
import os
import random
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from app.runtime.logs import configure_logs
from app.settings import load_settings
from app.speech import models
from benchmarks import corpus
from benchmarks.real import Result, figures, words_from
from benchmarks.stages import our_stages
from scripts.make_clips import CLIPS

MOST_WORSE_POINTS = 2
_WARM_UP = 4


def own_videos():
    english = {path: lines for path, (voice, _, _, lines) in CLIPS.items() if ":" not in str(voice)}
    clips = [corpus.Clip(path.stem, "en", " ".join(lines), corpus.decoded(path)) for path, lines in english.items()]
    chance = random.Random(0)
    return [corpus.join(chance.sample(clips, chance.randint(5, len(clips)))) for _ in range(40)]


@contextmanager
def watching_gpu(device):
    """Gives a list that is filled, at the end, with how busy it was and the MiB in use, in each fifth of a second."""
    readings = []
    if device != "cuda":
        yield readings
        return
    query = ["--query-gpu=utilization.gpu,memory.used", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(["nvidia-smi", "--id=0", *query], stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield readings
        finally:
            watcher.terminate()
            readings += [tuple(map(int, line.split(","))) for line in watcher.stdout if line.endswith("\n")]


async def ours(options, videos):
    many = {"concurrency": 128, "workers": options.workers} if options.device == "cuda" else {}
    async with our_stages(options.model, device=options.device, gate_workers=min(8, os.cpu_count()), **many) as run:
        await run(videos[:_WARM_UP])
        _, found = await run(videos, gate_only=True)
        with watching_gpu(options.device) as readings:
            started = time.monotonic()
            cpu_s, heard = await run(found)
            seconds = time.monotonic() - started
    assert not any(message.transcript.copy_of for message in heard), "A repeat was copied, and so cost nothing."
    return seconds, cpu_s, [message.transcript.words for message in heard], readings


def theirs(options, videos):
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    folder = models.get_model(options.model, load_settings().cache_dir).folder
    compute_type = "default" if options.device == "cuda" else "int8"
    pipeline = BatchedInferencePipeline(WhisperModel(str(folder), options.device, compute_type=compute_type))

    def words_in(video):
        return words_from(pipeline.transcribe(video.samples, beam_size=1, word_timestamps=True, batch_size=16)[0])

    words_in(videos[0])
    with watching_gpu(options.device) as readings:
        started, started_cpu_s = time.monotonic(), time.process_time()
        said = list(map(words_in, videos))
        return time.monotonic() - started, time.process_time() - started_cpu_s, said, readings


def report(name, videos, seconds, cpu_s, said, readings):
    """Gives the percentage of English words that were missed."""
    rate = sum(video.seconds for video in videos) / seconds
    line = [f"{name}: {rate:.0f} minutes of sound a minute, on {cpu_s / seconds:.1f} cores"]
    if readings:
        busy, used_mib = np.transpose(readings)
        line += [f"the GPU {busy.mean():.0f}% busy, with up to {used_mib.max() / 1024:.1f} GiB in use"]
    missed = {}
    for label, is_english in (("English", True), ("other languages", False)):
        if rows := [at for at, video in enumerate(videos) if (video.language == "en") == is_english]:
            missed[label], added, _ = figures([videos[at] for at in rows], [Result(0, said[at]) for at in rows])
            line += [f"{label} {missed[label]:.1f}% missed and {added:.1f}% added"]
    print("; ".join(line), flush=True)
    return missed.get("English", 0)


def main(options):
    configure_logs("warning")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if options.device == "cuda" and not (models.gpu_count() and models.load_cublas()):
        sys.exit("There is no NVIDIA GPU with cuBLAS 12. Install the `gpu` extra, or try the script with --device cpu.")
    distinct = corpus.load(options.corpus) if options.corpus else own_videos()
    videos = distinct * options.rounds  # Ours works on many at once, and theirs on one at a time.
    our_missed = report("saidwhen", videos, *asyncio.run(ours(options, videos)))
    their_missed = report("faster-whisper", distinct, *theirs(options, distinct))
    if our_missed > their_missed + MOST_WORSE_POINTS:
        sys.exit("Our words are worse than they should be.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--rounds", type=int, default=6, help="how many times ours is given each recording")
    parser.add_argument("--model", default="large-v3-turbo")
    parser.add_argument("--workers", type=int, default=0, help="transcribe.workers")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    main(parser.parse_args())
