"""The gate's and transcription's stage code beside faster-whisper: CPU seconds and word error rate.

python -m benchmarks.speech CORPUS [--models base small] [--half report] [--as-they-are]

Both sides use the same weights, int8, one thread and word times, and run at the same time on separate cores.
Ours includes the gate, voice detection, fingerprints and the object store. Loading models is left out on both sides.
Beside `parakeet`, faster-whisper has Whisper small, and our side is charged for loading that if it needs it.
"""

import argparse
import asyncio
import hashlib
import tempfile
import time
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from contextlib import asynccontextmanager
from multiprocessing import get_context
from pathlib import Path

import psutil

from app.adapters.objects import Objects
from app.agents.detect_language.stage import open_gate
from app.agents.transcribe.stage import open_transcription
from app.catalog import keys
from app.media import pcm
from app.models import clock
from app.models.ids import digest
from app.models.messages import Fetched, Media, SpeechFound, Video, Work
from app.models.subtitles import text_of
from app.runtime.logs import configure_logs
from app.runtime.services import Services
from app.runtime.stage import Attempt
from app.settings import load_settings
from app.speech import models
from benchmarks import corpus

SETS = ("short", "joined", "over music")


def theirs(model, way, clips):
    """Runs in a process of its own. Returns CPU seconds, and each clip's text or language."""
    from faster_whisper import BatchedInferencePipeline, WhisperModel

    ours = models.get_model(model, load_settings().cache_dir)
    whisper = WhisperModel(str((ours.fallback or ours).folder), "cpu", compute_type="int8", cpu_threads=1)
    ways = {
        "defaults": lambda audio: whisper.transcribe(audio, word_timestamps=True)[0],
        "batched": lambda audio: BatchedInferencePipeline(whisper).transcribe(audio, beam_size=1, word_timestamps=True)[
            0
        ],
    }
    started = time.process_time()
    if way == "language":
        results = [whisper.detect_language(clip.samples)[0] for clip in clips]
    else:
        results = ["".join(segment.text for segment in ways[way](clip.samples)) for clip in clips]
    return time.process_time() - started, results


def our_cpu_s():
    own = psutil.Process()
    children = [child for child in own.children() if "app.runtime.native" in child.cmdline()]
    return sum(sum(process.cpu_times()[:2]) for process in (own, *children))


async def stored(services, clip):
    audio = pcm.to_bytes(clip.samples)
    sha256, now = hashlib.sha256(audio).hexdigest(), clock.now()
    video = Video(id=digest(sha256, now), title=clip.name, source_kind="upload", accepted_at=now, updated_at=now)
    await services.objects.put(keys.pcm(video.id), audio)
    work = Work(version=video.id, finished_at=now, wall_s=0, compute_s=0)  # Its own version, so that nothing is reused.
    facts = {"content_type": "audio/wav", "duration_s": clip.seconds, "audio": "decoded", "size_bytes": len(audio)}
    return Fetched(video=video, media=Media(sha256=sha256, work=work, **facts))


@asynccontextmanager
async def our_stages(model, gate_workers=1, **options):
    """Gives a function from clips, or what the gate made of them, to CPU seconds and each clip's last message."""
    with tempfile.TemporaryDirectory() as folder:
        options = {"model": model, "workers": 1, "device": "cpu"} | options
        settings = load_settings(data_dir=folder, transcribe=options, detect_language={"workers": gate_workers})
        objects = Objects(settings, create=True)
        services = Services(settings, objects, None)
        async with open_gate(services) as gate, open_transcription(services) as transcribe:
            slots = asyncio.Semaphore(settings.transcribe.concurrency)

            async def through(handle, message):
                async with slots:
                    return (await handle(message, Attempt(lambda: asyncio.sleep(0))))[0]

            async def run(clips, *, gate_only=False):
                messages = [await stored(services, one) if isinstance(one, corpus.Clip) else one for one in clips]
                started = our_cpu_s()
                if isinstance(messages[0], Fetched):
                    messages = await asyncio.gather(*(through(gate, message) for message in messages))
                passed = {at: one for at, one in enumerate(messages) if isinstance(one, SpeechFound) and not gate_only}
                heard = await asyncio.gather(*(through(transcribe, message) for message in passed.values()))
                for at, message in zip(passed, heard, strict=True):
                    messages[at] = message
                return our_cpu_s() - started, messages

            yield run


def texts(messages):
    return [text_of(message.transcript.words) for message in messages]


async def compare(model, sets, run, others):
    loop = asyncio.get_running_loop()
    ways = {name: ["defaults"] if name == "short" else ["defaults", "batched"] for name in sets}
    pending = {
        name: {way: loop.run_in_executor(others, theirs, model, way, clips) for way in ways[name]} if others else {}
        for name, clips in sets.items()
    }
    ours = {name: await run(clips) for name, clips in sets.items()}
    for name, clips in sets.items():
        minutes, (our_s, messages) = sum(clip.seconds for clip in clips) / 60, ours[name]
        print(f"{model}, {name} ({len(clips)} clips, {minutes:.1f} min): CPU s an audio minute, WER %")
        strays = sum(
            bool({*one.transcript.languages} - {clip.language}) for one, clip in zip(messages, clips, strict=True)
        )
        wrong = corpus.word_error_rate(clips, texts(messages))
        print(f"  saidwhen  {our_s / minutes:6.2f} {wrong:5.1f}  {strays} with a wrong language", flush=True)
        for way, future in pending[name].items():
            cpu_s, said = await future
            wrong = corpus.word_error_rate(clips, said)
            print(f"  {way:9} {cpu_s / minutes:6.2f} {wrong:5.1f}  {cpu_s / our_s:.2f}x ours", flush=True)


async def check_gate(everything, run, others):
    spoken = [clip for clip in everything if clip.language not in ("none", "sung")]
    baseline = others and asyncio.get_running_loop().run_in_executor(others, theirs, "base", "language", spoken)
    for name, clips in (("clean", spoken), ("over music", corpus.over_music(spoken, everything))):
        cpu_s, messages = await run(clips, gate_only=True)
        right = sum(message.verdict.language == clip.language for message, clip in zip(messages, clips, strict=True))
        print(f"gate, {name}: {1000 * cpu_s / len(clips):.0f} ms a clip, {right} of {len(clips)} right")
    if baseline:
        cpu_s, languages = await baseline
        right = sum(language == clip.language for language, clip in zip(languages, spoken, strict=True))
        print(
            f"base's 30 s detection, clean: {1000 * cpu_s / len(spoken):.0f} ms a clip, {right} of {len(spoken)} right"
        )


def made_sets(everything, options):
    half = corpus.half(everything, options.half)
    long = corpus.joined(half)[: options.most]
    short = [clip for clip in half if clip.seconds < 15][: options.most]
    sets = {"short": short, "joined": long, "over music": corpus.over_music(long, everything)}
    return {name: sets[name] for name in options.sets}


def by_data_set(everything):
    sets = defaultdict(list)
    for clip in everything:
        sets[clip.name.partition("-")[0]].append(clip)
    return sets


async def main(options):
    configure_logs("warning")
    everything = corpus.load(options.corpus)
    sets = by_data_set(everything) if options.as_they_are else made_sets(everything, options)
    with ProcessPoolExecutor(options.their_processes or 1, get_context("spawn")) as pool:
        others = pool if options.their_processes else None
        for model in options.models:
            async with our_stages(model) as run:
                await compare(model, sets, run, others)
                if options.as_they_are:
                    continue
                _, messages = await run(silent := [clip for clip in everything if clip.language == "none"])
                print(f"{model}: {sum(map(bool, texts(messages)))} of {len(silent)} clips without speech got words")
                if model == "base":
                    await check_gate(everything, run, others)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--models", nargs="+", default=["base", "small"])
    parser.add_argument("--half", choices=("tune", "report"), default="report")
    parser.add_argument("--sets", nargs="+", choices=SETS, default=SETS)
    parser.add_argument("--as-they-are", action="store_true", help="every clip, by the data set that starts its name")
    parser.add_argument("--most", type=int, help="clips in each set")
    parser.add_argument("--their-processes", type=int, default=1, help="0 leaves faster-whisper out")
    asyncio.run(main(parser.parse_args()))
