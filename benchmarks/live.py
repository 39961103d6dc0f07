"""A live HLS stream through the running pipeline: how soon its words are found, and what kills and hours do to it.

python -m benchmarks.live CORPUS [--parts latency kills hours]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from rapidfuzz.distance import Levenshtein

from app.text.scripts import plain_terms
from app.topology import VIDEO_TOPICS
from benchmarks import corpus
from benchmarks.machine import cpu_s, memory_mb
from tests.support import media
from tests.support.broadcast import Broadcast, segments_of, spliced
from tests.support.pipeline import Pipeline
from tests.support.servers import running_servers
from tests.support.site import Site

SEGMENT_S, WINDOW = 6, 6
HOURS, SPEED = 6, 30
STAGES = ("fetch", "detect-language", "transcribe", "enrich", "index", "alert")


def broadcast_of(site, speech):
    broadcast = Broadcast(site, segments_of(speech.samples, SEGMENT_S), window=WINDOW)
    broadcast.ends = True
    return broadcast


def compare(pipeline, speech, video_id):
    """With the very bytes that were broadcast, uploaded whole."""
    live = pipeline.transcript(video_id)
    sent = pipeline.http.get(f"/v1/videos/{video_id}/media", params={"original": True}).content
    whole = pipeline.transcript(pipeline.upload(sent, force_transcription=True))
    rates = [corpus.word_error_rate([speech], [one["text"]]) for one in (live, whole)]
    count = len(plain_terms(speech.reference))
    print(f"  Word error rate on {count} words: {rates[0]:.1f} live, {rates[1]:.1f} uploaded whole")
    edits = Levenshtein.opcodes(plain_terms(whole["text"]), plain_terms(live["text"]))
    hole = max((one.src_end - one.src_start for one in edits if one.tag == "delete"), default=0)
    repeat = max((one.dest_end - one.dest_start for one in edits if one.tag == "insert"), default=0)
    video = pipeline.video(video_id)
    print(f"  Against the upload, at most {hole} words in a row are missing and {repeat} are extra")
    print(f"  {video['duration_s']:.1f} s recorded of {speech.seconds:.1f}; gaps: {video['gaps']}")


def latency(pipeline, site, speech):
    """From when a word ends, so the wait for its segment to be complete is counted."""
    broadcast = broadcast_of(site, speech).play()
    video_id, delays = pipeline.submit(broadcast.url), []
    is_done = False
    while not is_done:
        is_done = pipeline.video(video_id)["state"] in ("done", "failed")
        answer = pipeline.http.get(f"/v1/videos/{video_id}/transcript")  # It is read by a search of the index.
        words = answer.json()["words"] if answer.is_success else []
        delays += [time.time() - broadcast.started_at - word["end_s"] for word in words[len(delays) :]]
        time.sleep(0.5)
    median, high, most = np.percentile(delays, (50, 95, 100))
    print(f"Broadcast to searchable: median {median:.1f} s, 95th percentile {high:.1f} s, at most {most:.1f} s")
    busy_s = sum(cpu_s(process) for stage in STAGES for process in pipeline.workers[stage]) - pipeline.idle_cpu_s
    print(f"  The workers used {busy_s / speech.seconds:.2f} of a core")
    compare(pipeline, speech, video_id)


def kills(pipeline, site, speech):
    """A new worker starts at once, and gets the dead one's partitions when its session times out."""
    broadcast = broadcast_of(site, speech).play()
    video_id = pipeline.submit(broadcast.url)
    for share, stage in ((0.25, "fetch"), (0.6, "transcribe")):
        time.sleep(broadcast.started_at + share * speech.seconds - time.time())
        pipeline.workers[stage].pop().kill()
        pipeline.start(stage)
    pipeline.finished(video_id, 600)
    print("After kill -9 of fetch and of transcribe:")
    compare(pipeline, speech, video_id)


def hours(pipeline, site, speech):
    """The same speech over and over, with one alert to match."""
    pipeline.post("/v1/alerts", name="Rare", query="xylophone", webhook_url=site.put("/hook", 204))
    once = segments = segments_of(speech.samples, SEGMENT_S)
    while sum(segment.duration_s for segment in segments) < HOURS * 3600 + 300:
        segments = spliced(segments, once)
    broadcast = Broadcast(site, segments, window=10 * SPEED).play(SPEED)
    broadcast.ends = True
    video_id = pipeline.submit(broadcast.url)
    topics = pipeline.cluster.partitions([pipeline.names.topic(topic) for topic in VIDEO_TOPICS])
    before_s, before_records = pipeline.idle_cpu_s, 0
    for hour in range(1, HOURS + 1):
        video = pipeline.finished(video_id, 3600)
        workers = [process for stage in STAGES for process in pipeline.workers[stage]]
        used_s, records = sum(map(cpu_s, workers)), sum(pipeline.cluster.ends(set(topics)).values())
        minutes = video["duration_s"] / 60
        print(
            f"Hour {hour}: {video['duration_s']:.0f} s with {len(video['gaps'])} gaps;",
            f"{(used_s - before_s) / minutes:.2f} CPU s and {(records - before_records) / minutes:.1f} records a minute;",
            f"{sum(map(memory_mb, workers)):.0f} MB",
            flush=True,
        )
        video_id, before_s, before_records = video["followed_by"], used_s, records


PARTS = {"latency": (latency, ""), "kills": (kills, ""), "hours": (hours, "tiny")}


def main(folder, parts, minutes):
    clips = [clip for clip in corpus.half(corpus.load(folder), "report") if clip.language == "en"]
    ends_s = np.cumsum([clip.seconds for clip in clips])
    speech = corpus.join(clips[: int(np.searchsorted(ends_s, minutes * 60))])
    sizes = {"kafka": {"partitions": 1}, "opensearch": {"shards": 1}, "fetch": {"allow_hosts": "127.0.0.1"}}
    with running_servers() as servers:
        for measure, model in map(PARTS.get, parts):
            with Pipeline(servers, quick=False, **sizes, transcribe={"model": model}) as pipeline, Site() as site:
                pipeline.finished(pipeline.start().upload(media.fresh("council")), 600)
                pipeline.idle_cpu_s = sum(cpu_s(process) for stage in STAGES for process in pipeline.workers[stage])
                measure(pipeline, site, speech)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--minutes", type=float, default=5)
    main(**vars(parser.parse_args()))
