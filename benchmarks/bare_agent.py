"""A stock Faust agent that consumes and produces, and our runner under a stage that does as little.

Both run on uvloop, and decode and encode the same Avro, so the difference is the runner's delivery
guarantees and its log line.
"""

import asyncio
import sys
from contextlib import asynccontextmanager

import faust
import uvloop

from app.models.messages import Discovered, Fetched
from app.runtime.delivery.worker import run_worker
from app.runtime.logs import configure_logs
from app.runtime.services import open_services
from app.runtime.stage import Stage
from app.settings import load_settings
from app.topology import DISCOVERED, FETCHED
from tests.support import messages

MEDIA = messages.media()


async def bare(settings):
    async with open_services(settings) as services:
        names, codec = services.names, services.codec
        broker = f"kafka://{settings.kafka.bootstrap_servers}"
        quiet = {"web_enabled": False, "topic_disable_leader": True, "topic_allow_declare": False}
        app = faust.App(names.group("fetch"), broker=broker, value_serializer="raw", datadir=settings.data_dir, **quiet)
        output = app.topic(names.topic(FETCHED))

        @app.agent(app.topic(names.topic(DISCOVERED)), name="bare")
        async def agent(stream):
            async for key, value in stream.items():
                video = (await codec.decode(Discovered, value)).video
                await output.send(key=key, value=await codec.encode(Fetched(video=video, media=MEDIA)))

        await app.start()
        await asyncio.Event().wait()


@asynccontextmanager
async def open_stage(*_):
    async def handle(message, _):
        return [Fetched(video=message.video, media=MEDIA)]

    yield handle


if __name__ == "__main__":
    configure_logs("info", stage="fetch")
    ours = Stage("fetch", open_stage, concurrency=1000)
    uvloop.run(bare(load_settings()) if sys.argv[1] == "bare" else run_worker([ours], load_settings()))
