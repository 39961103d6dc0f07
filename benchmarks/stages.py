"""The gate's and transcription's own stage code and model processes, with an object store and no servers."""

import asyncio
import hashlib
import tempfile
from contextlib import asynccontextmanager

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
from app.runtime.services import Services
from app.runtime.stage import Attempt
from app.settings import load_settings
from benchmarks import corpus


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
