"""The annotators: how right they are, and what they cost beside transcription.

python -m benchmarks.tracks CORPUS PUBLIC [--parts meaning speakers screen cost]

benchmarks/meaning.py says what PUBLIC holds.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import av
import numpy as np

from benchmarks import corpus, meaning, screen, speakers
from benchmarks.machine import cpu_s
from tests.support import media
from tests.support.pipeline import ANNOTATORS, Pipeline
from tests.support.servers import running_servers

COSTED_VIDEOS = 5


def with_sound(film, samples):
    with av.open(film) as source, av.open(output := io.BytesIO(), "w", "mp4") as target:
        picture = target.add_stream_from_template(source.streams.video[0])
        _, write = media.add_track(target, samples)
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = picture
                target.mux(packet)
        write()
    return output.getvalue()


def cost(folder, _):
    """Conversations over captioned footage, each sent as soon as the one before is searchable, with the default models."""
    readers = [clip for clip in corpus.half(corpus.load(folder), "report") if clip.name.startswith("ls-")]
    conversations, _ = speakers.make_videos(speakers.voices_of(readers))
    with tempfile.TemporaryDirectory() as scratch:
        films = (
            path for kind, path, _ in screen.videos(folder, "report", Path(scratch)) if kind in ("captions", "slides")
        )
        sounds = (
            one.samples[: screen.SECONDS * media.RATE]
            for one in sorted(conversations, key=lambda one: -len(one.samples))
        )
        videos = [with_sound(*pair) for pair in zip(films, sounds, strict=False)][:COSTED_VIDEOS]
    sizes = {"kafka": {"partitions": 1}, "opensearch": {"shards": 1}, "worker": {"unload_after_s": 0}}
    with running_servers() as servers:
        for annotators in ((), ANNOTATORS):
            with Pipeline(servers, quick=False, annotators=annotators, **sizes) as pipeline:
                pipeline.finished(pipeline.start().upload(media.clip("council")), 600)
                pipeline.idle(600)
                before = {stage: cpu_s(pipeline.workers[stage][0]) for stage in ("transcribe", *annotators)}
                seconds = []
                for video in videos:
                    started = time.monotonic()
                    pipeline.finished(pipeline.upload(video), 600)
                    seconds.append(time.monotonic() - started)
                pipeline.idle(600)
                used = {stage: round(cpu_s(pipeline.workers[stage][0]) - at, 1) for stage, at in before.items()}
                share = sum(used.values()) / used["transcribe"] - 1
                print(
                    f"Upload to searchable {np.mean(seconds):.1f} s; CPU s {used}; annotators {share:.0%} of transcription"
                )


PARTS = {
    "meaning": meaning.report,
    "speakers": lambda folder, _: speakers.measure(folder),
    "screen": lambda folder, _: screen.report(folder),
    "cost": cost,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("public", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    options = parser.parse_args()
    for part in options.parts:
        PARTS[part](options.corpus, options.public)
