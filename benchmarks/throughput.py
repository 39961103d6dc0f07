"""What the pipeline costs apart from its media work, on the real broker.

python -m benchmarks.throughput [runner] [stages] [index] [backlog] [scaling] [latency]
"""

import asyncio
import sys
import time
from functools import partial

import numpy as np

from app.adapters.public_topics import PublicTopics
from app.catalog.versions import version_of
from app.models.ids import digest
from app.models.messages import Alert, Discovered, Download, Enriched, Fetched, SpeechFound, Transcription
from app.models.subtitles import cues_of, text_of
from app.topology import DISCOVERED, ENRICHED, FETCHED, SPEECH, TRANSCRIBED
from benchmarks import transcripts
from benchmarks.chaos import kafka_lag
from benchmarks.machine import cpu_s, percentiles, thirds, watching_memory
from tests.support import media, messages
from tests.support.pipeline import Pipeline, store_finished
from tests.support.servers import running_servers
from tests.support.site import Site

SIZES = {"kafka": {"partitions": 4}, "opensearch": {"shards": 1}, "transcribe": {"model": "base", "workers": 1}}


def written(pipeline, topic):
    return sum(pipeline.cluster.ends(pipeline.cluster.partitions([pipeline.names.topic(topic)])).values())


def rate(progress, total, worker, every_s=0.1):
    """Records a second and the worker's CPU ms a record, from a tenth of the way to the end."""
    marks = []
    for wanted in (total // 10, total):
        while (done := progress()) < wanted:
            assert worker.running, worker.last_words()
            time.sleep(every_s)
        marks.append((done, time.monotonic(), cpu_s(worker)))
    count, seconds, cpu = np.subtract(*marks[::-1])
    return count / seconds, 1000 * cpu / count


def flood(pipeline, count):
    """Videos with their own keys and the same content, which is quick to write."""

    async def send(services):
        topic = pipeline.names.topic(DISCOVERED)
        value = await services.codec.encode(Discovered(video=transcripts.video(np.random.default_rng(0), 0)))
        for start in range(0, count, 10_000):
            await asyncio.gather(
                *(services.publisher.send(topic, b"%020x" % n, value) for n in range(start, start + 10_000))
            )

    pipeline.with_services(send)


def runner(servers, count=60_000):
    rates = {}
    for name in ("bare", "runner"):
        with Pipeline(servers, quick=False, **SIZES) as pipeline:
            flood(pipeline, count)
            worker = pipeline.spawn("fetch", command=["-m", "benchmarks.bare_agent", name])
            rates[name], cpu_ms = rate(lambda: written(pipeline, FETCHED), count, worker)
            print(f"{name}: {rates[name]:.0f} messages a second, {cpu_ms:.2f} CPU ms each")
    print(f"  the runner does {rates['runner'] / rates['bare']:.0%} of the bare agent's rate")


def backlog(servers, count=1_000_000, seconds=60):
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        flood(pipeline, count)
        worker = pipeline.spawn("fetch", command=["-m", "benchmarks.bare_agent", "runner"])
        pipeline.ready(worker)
        with watching_memory(worker) as memory:
            time.sleep(seconds)
        print(f"backlog of {count}: {written(pipeline, FETCHED)} done in {seconds} s; {thirds(memory)}")


def stages(servers, count=6000):
    """Each real stage alone, with its result already stored for every video. Alert matches each against 100 searches."""
    chance = np.random.default_rng(0)
    heard = [transcripts.transcribed(chance, number) for number in range(count)]
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        for stage in ("fetch", "detect-language", "transcribe"):  # Each posts its recipe as it starts.
            pipeline.start(stage).stop(stage)
        pipeline.with_services(lambda services: store_results(services, heard))
        pipeline.publish(*(Discovered(video=message.video) for message in heard))
        asked = {"secret": "", "base_url": "", "webhook_url": "https://hooks.example", "created_at": messages.START}
        pipeline.publish(*(Alert(id=digest(n), name="", query=f'"never said {n}"', **asked) for n in range(100)))
        for stage in ("fetch", "detect-language", "transcribe", "enrich", "alert"):
            pipeline.ready(worker := pipeline.spawn(stage))
            with watching_memory(worker, every_s=1) as memory:
                per_s, cpu_ms = rate(partial(pipeline.metric, stage, "saidwhen_jobs_total"), count, worker, 0.25)
            print(f"{stage}: {per_s:.0f} videos a second, {cpu_ms:.2f} CPU ms each, {max(memory):.0f} MB")
            pipeline.stop(stage)
        assert not pipeline.hearings()
        assert written(pipeline, ENRICHED) == count
        path = (DISCOVERED, FETCHED, SPEECH, TRANSCRIBED, ENRICHED)
        sizes = {topic.name: pipeline.records(pipeline.names.topic(topic))[:500] for topic in path}
        print("  bytes a record:", {name: round(np.mean([len(r.value) for r in sizes[name]])) for name in sizes})


def index(servers):
    """One indexer on each video's five records, once OpenSearch's code has been compiled."""
    indexing_rate(servers, 3_000)
    per_s, cpu_ms = indexing_rate(servers, 6_000)
    print(f"index: {per_s:.0f} videos a second, {cpu_ms:.2f} CPU ms each")


def indexing_rate(servers, count):
    chance = np.random.default_rng(0)

    async def finish(services, heard):
        await store_finished(services, heard)
        words, video = heard.transcript.words, heard.video
        found = SpeechFound(video=video, media=heard.media, verdict=heard.verdict)
        await services.topics.publish_all(
            [Discovered(video=video), Fetched(video=video, media=heard.media), found, heard]
        )
        finished = messages.enriched(heard).model_copy(update={"text": text_of(words), "subtitles": cues_of(words)})
        await PublicTopics(services.publisher, services.codec, services.names).publish(finished)

    async def load(services):
        for first in range(0, count, 500):
            await asyncio.gather(*(finish(services, transcripts.transcribed(chance, first + n)) for n in range(500)))

    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        pipeline.with_services(load)
        pipeline.ready(worker := pipeline.spawn("index"))
        per_s, cpu_ms = rate(lambda: pipeline.metric("index", "saidwhen_jobs_total"), 5 * count, worker, every_s=0.5)
        assert pipeline.eventually(lambda: kafka_lag(pipeline, ["index"]) == 0)
        done = f"{servers.opensearch}/{pipeline.names.index}/_count"
        assert pipeline.eventually(lambda: pipeline.get(done, q="state:done")["count"] == count)
        return per_s / 5, 5 * cpu_ms


async def store_results(services, heard):
    catalog = services.catalog
    recipes = {
        stage: await catalog.results.posted_recipe(stage) for stage in ("fetch", "detect-language", "transcribe")
    }

    def made_by(result, stage, message):
        return result.model_copy(
            update={"work": messages.work(message.video.updated_at, version_of(recipes[stage], message))}
        )

    async def store(message):
        video = message.video
        found = made_by(message.media, "fetch", Discovered(video=video))
        verdict = made_by(message.verdict, "detect-language", Fetched(video=video, media=found))
        transcript = made_by(message.transcript, "transcribe", SpeechFound(video=video, media=found, verdict=verdict))
        await catalog.records.of_message(video)
        await catalog.results.put(video.id, Download(media=found))
        await catalog.results.put(video.id, Transcription(media=found, verdict=verdict, transcript=transcript))

    for start in range(0, len(heard), 200):
        await asyncio.gather(*map(store, heard[start : start + 200]))


def scaling(servers, count=160):
    """Real fetch workers with four slots each, against a host that takes half a second to answer."""
    clip, rates = media.encode(media.silence(1)), []
    for workers in (1, 2):
        limits = {"allow_hosts": "127.0.0.1", "concurrency": 4}
        with Site() as site, Pipeline(servers, quick=False, kafka={"partitions": 8}, fetch=limits) as pipeline:
            url = site.put("/slow.mp4", lambda _: time.sleep(0.5) or clip)
            pipeline.start(*["fetch"] * workers)
            time.sleep(3)
            pipeline.publish(
                *(Discovered(video=messages.video(n, media_url=f"{url}?{n}")) for n in range(2 * count * workers))
            )
            rates.append(rate(lambda: written(pipeline, FETCHED), count * workers, pipeline.workers["fetch"][0])[0])
    print(f"scaling: one worker {rates[0]:.1f} videos a second, two {rates[1]:.1f}: {rates[1] / rates[0]:.2f} times")


def latency(servers, count=30):
    with Pipeline(servers, quick=False, **SIZES) as pipeline:
        pipeline.start()
        beyond = []
        for clip in [media.fresh("lighthouse") for _ in range(count)]:
            started = time.monotonic()
            video_id = pipeline.finished(pipeline.upload(clip))["id"]
            taken_s = time.monotonic() - started
            (record,) = pipeline.messages(Enriched, video_id)
            beyond.append(taken_s - record.verdict.work.compute_s - record.transcript.work.compute_s)
        print(f"latency: from upload to searchable, less the time in the models: {percentiles(beyond)} ({count} clips)")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (runner, stages, index, backlog, scaling, latency)}
    with running_servers() as running:
        for name in sys.argv[1:] or parts:
            parts[name](running)
