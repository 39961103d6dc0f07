"""The three annotators: how right they are, what meaning costs the index, and what they cost beside transcription.

python -m benchmarks.tracks CORPUS PUBLIC [--parts meaning speakers screen scale cost]

benchmarks/meaning.py says what PUBLIC holds.
"""

import argparse
import io
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import repeat
from multiprocessing import get_context
from pathlib import Path

import av
import httpx
import numpy as np

from app.meaning.embedder import Embedder, get_model, recipe_of
from app.meaning.passages import passages_of
from app.models.messages import Track, TrackSpan
from app.search.index.parts import track_update
from app.settings import load_settings
from benchmarks import corpus, meaning, screen, search, speakers, transcripts
from benchmarks.machine import cpu_s, percentiles
from tests.support import media, messages
from tests.support.indexed import bulk_lines
from tests.support.pipeline import ANNOTATORS, Pipeline
from tests.support.servers import running_servers

VIDEOS = 100_000
COSTED_VIDEOS = 5


def real_vectors(folder, public):
    settings = load_settings()
    model = get_model(settings.meaning.model, settings.cache_dir)
    texts = [one.text for words in meaning.speeches(folder, public, "report").values() for one in passages_of(words)]
    return meaning.unit_vectors(Embedder(model), model, texts)


def load(urls, real, first):
    """The search benchmark's videos, without vectors and with. Each vector blends two real passages', so no two are alike."""
    chance, plain, whole, count = np.random.default_rng(first), [], [], 0
    version = f"{recipe_of(load_settings().meaning.model)}-0"
    for number in range(first, first + search.BATCH):
        heard = transcripts.transcribed(chance, number, 100 if number % 10_000 else 27_000)
        record, update = messages.enriched(heard), messages.indexed(heard)
        plain += bulk_lines(update)
        spans = []
        for passage in passages_of(record.transcript.words):
            vector = real[chance.integers(len(real))] + 0.5 * real[chance.integers(len(real))]
            as_bytes = np.rint(vector * 127 / np.abs(vector).max()).astype(np.int8).tobytes()
            spans.append(TrackSpan(start_ms=passage.start_ms, end_ms=passage.end_ms, text="", vector=as_bytes))
        about = {"video_id": record.id, "accepted_at": record.video.accepted_at, "revision": record.revision % 10**12}
        update.merge(track_update(Track(**about, name="meaning", spans=spans, version=version)))
        whole += bulk_lines(update)
        count += len(spans)
    for url, lines in zip(urls, (plain, whole), strict=True):
        headers, content = {"Content-Type": "application/x-ndjson"}, "\n".join(lines) + "\n"
        assert not httpx.post(f"{url}/_bulk", content=content, headers=headers, timeout=900, trust_env=False).json()[
            "errors"
        ]
    return count


def scale(folder, public):
    slow = {"opensearch": {"refresh_interval_ms": 120_000}, "annotators": ANNOTATORS}
    with running_servers(heap_mb=4096) as servers, Pipeline(servers, **slow) as plain, Pipeline(servers, **slow) as own:
        urls = [
            f"{servers.opensearch}/{next(iter(one.get(f'{servers.opensearch}/{one.names.index}')))}"
            for one in (plain, own)
        ]
        with ProcessPoolExecutor(2, get_context("spawn")) as pool:
            firsts = range(0, VIDEOS, search.BATCH)
            vectors = sum(pool.map(load, repeat(urls), repeat(real_vectors(folder, public)), firsts))
        growth = search.settled_bytes(own) - search.settled_bytes(plain)
        print(
            f"{VIDEOS:,} videos with {vectors:,} vectors: {growth / VIDEOS:.0f} bytes more a video, {growth / vectors:.0f} a vector"
        )
        own.start("api")
        texts = [query.text for query in meaning.labelled_queries()][:200]
        for name, filters in (
            ("no filter", {}),
            ("one channel", {"channel": "Channel 7"}),
            ("a language", {"language": "en"}),
        ):
            asked = ({"q": text, "mode": "meaning", **filters} for text in texts[:40] + texts)
            answers = [search.timed(lambda one=one: own.http.get("/v1/search", params=one)) for one in asked][40:]
            assert all(len(answer["hits"]) == 10 for _, answer in answers)
            print(f"  By meaning, {name}: {percentiles([seconds for seconds, _ in answers])}", flush=True)
        search.measure(own, VIDEOS)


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
    "scale": scale,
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
