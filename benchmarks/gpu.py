"""On an NVIDIA machine: checks the words, and times large-v3-turbo beside faster-whisper's batched pipeline.

pip install --constraint constraints.txt --editable '.[dev,gpu]'
python -m benchmarks.gpu [--corpus CORPUS] [--videos 400]

It needs no servers. Without a corpus it joins the project's own clips. Each side has the first GPU to itself, after a warm-up.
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
from benchmarks.stages import our_stages, texts
from scripts.make_clips import CLIPS

MOST_WORSE_POINTS = 2
_WARM_UP = 8


def own_videos():
    english = {path: lines for path, (voice, _, _, lines) in CLIPS.items() if ":" not in str(voice)}
    clips = [corpus.Clip(path.stem, "en", " ".join(lines), corpus.decoded(path)) for path, lines in english.items()]
    chance = random.Random(0)
    return [corpus.join(chance.sample(clips, chance.randint(5, len(clips)))) for _ in range(40)]


@contextmanager
def watching_gpu(device):
    """Gives a list that is filled, at the end, with how busy it was in each fifth of a second."""
    percentages = []
    if device != "cuda":
        yield percentages
        return
    command = ["nvidia-smi", "--id=0", "--query-gpu=utilization.gpu", "--format=csv,noheader,nounits", "--loop-ms=200"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as watcher:
        try:
            yield percentages
        finally:
            watcher.terminate()
            percentages += [int(line) for line in watcher.stdout if line.strip().isdigit()]


async def ours(options, videos):
    many = {"concurrency": 128, "workers": 0} if options.device == "cuda" else {}
    async with our_stages(options.model, device=options.device, gate_workers=min(8, os.cpu_count()), **many) as run:
        await run(videos[:_WARM_UP])
        _, found = await run(videos, gate_only=True)
        with watching_gpu(options.device) as busy:
            started = time.monotonic()
            _, heard = await run(found)
            return time.monotonic() - started, texts(heard), busy


def theirs(options, videos):
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    folder = models.get_model(options.model, load_settings().cache_dir).folder
    compute_type = "auto" if options.device == "cuda" else "int8"
    pipeline = BatchedInferencePipeline(WhisperModel(str(folder), options.device, compute_type=compute_type))

    def text_of(video):
        segments, _ = pipeline.transcribe(video.samples, beam_size=1, word_timestamps=True, batch_size=16)
        return "".join(segment.text for segment in segments)

    text_of(videos[0])
    with watching_gpu(options.device) as busy:
        started = time.monotonic()
        said = list(map(text_of, videos))
        return time.monotonic() - started, said, busy


def main(options):
    configure_logs("warning")
    os.environ.setdefault("CUDA_VISIBLE_DEVICES", "0")
    if options.device == "cuda" and not (models.gpu_count() and models.load_cublas()):
        sys.exit("There is no NVIDIA GPU with cuBLAS 12. Install the `gpu` extra, or try the script with --device cpu.")
    distinct = corpus.joined(corpus.half(corpus.load(options.corpus), "report")) if options.corpus else own_videos()
    videos = [distinct[number % len(distinct)] for number in range(options.videos)]
    audio_s, rates, errors = sum(video.seconds for video in videos), [], []
    for name, measure in (
        ("saidwhen", lambda: asyncio.run(ours(options, videos))),
        ("batched", lambda: theirs(options, videos)),
    ):
        seconds, said, busy = measure()
        rates.append(audio_s / seconds)
        errors.append(corpus.word_error_rate(videos, said))
        load = f", the GPU {np.mean(busy):.0f}% busy" if busy else ""
        print(f"{name}: {rates[-1]:.0f} minutes of audio a minute, word error rate {errors[-1]:.1f}{load}", flush=True)
    print(f"{rates[0] / rates[1]:.2f} times the batched pipeline's rate, on {audio_s / 60:.0f} minutes")
    if errors[0] > errors[1] + MOST_WORSE_POINTS:
        sys.exit("Our words are worse than they should be.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--corpus", type=Path)
    parser.add_argument("--videos", type=int, default=400)
    parser.add_argument("--model", default="large-v3-turbo")
    parser.add_argument("--device", choices=("cuda", "cpu"), default="cuda")
    main(parser.parse_args())
