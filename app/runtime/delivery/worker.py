"""Stages as a process: start, probes, and a clean stop."""

import asyncio
import gc
import os
import signal
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack, suppress
from typing import NoReturn

import structlog
from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from app.runtime.assignment import Assignment
from app.runtime.background import die
from app.runtime.delivery.faust_app import Group
from app.runtime.delivery.runner import Runner
from app.runtime.logs import log
from app.runtime.services import Services, open_services, wait_for_setup
from app.runtime.stage import Stage
from app.settings import Settings

# At Python's default, the collector walks every waiting job over and over, and takes a third of a busy worker's time.
_NEW_OBJECTS_A_COLLECTION = 50_000
_THREAD_TURN_S = 0.001  # So that the event loop keeps answering while a thread analyses a long video.


class Probes:
    def __init__(self, patience_s: float) -> None:
        self.is_working: Callable[[], bool] | None = None  # None while the stage is loading.
        self.stopping = False
        self._patience_s = patience_s
        self._working_at = time.monotonic()

    def is_alive(self) -> bool:
        if self.is_working is None or self.is_working():
            self._working_at = time.monotonic()
        return time.monotonic() - self._working_at < self._patience_s

    def is_ready(self) -> bool:
        return self.is_working is not None and self.is_working() and not self.stopping

    async def serve(self, host: str, port: int) -> None:
        async def answer(request: web.Request) -> web.Response:
            if request.path == "/metrics":
                return web.Response(body=generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})
            well = self.is_alive() if request.path == "/healthz" else self.is_ready()
            return web.Response(status=200 if well else 503, text="ok\n" if well else "not in its consumer group\n")

        site = web.Application()
        site.add_routes([web.get(path, answer) for path in ("/metrics", "/healthz", "/readyz")])
        server = web.AppRunner(site, access_log=None)
        await server.setup()
        await web.TCPSite(server, host, port).start()
        log.info("serving probes and metrics", port=server.addresses[0][1])


async def run_worker(stages: Sequence[Stage], settings: Settings) -> NoReturn:
    """Each stage has its own consumer group, as it would in a process of its own."""
    probes, stop = Probes(settings.worker.out_of_group_s), asyncio.Event()
    await probes.serve(settings.worker.host, settings.worker.port)
    partitions = await wait_for_setup(settings)
    sys.setswitchinterval(_THREAD_TURN_S)
    working: list[Callable[[], bool]] = []

    async def run(stage: Stage) -> None:
        structlog.contextvars.bind_contextvars(stage=stage.name)
        group, services = Group(settings, stage.name), Services(settings, shared.objects, shared.publisher)
        handle = await opened.enter_async_context(stage.open(services, Assignment(group, services, partitions)))
        runner = Runner(group, stage, handle, services)
        working.append(runner.is_working)
        if len(working) == len(stages):
            probes.is_working = lambda: all(is_working() for is_working in working)
            gc.freeze()
            gc.set_threshold(_NEW_OBJECTS_A_COLLECTION)
            for signal_number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(signal_number, stop.set)
        tasks = asyncio.create_task(group.start()), asyncio.create_task(runner.keep_committing())
        while not stop.is_set():
            probes.is_alive()
            for task in tasks:
                if task.done() and task.exception():
                    die(repr(task.exception()))
            if group.failure or services.publisher.broken:
                die(f"the Kafka client gave up: {group.failure}")
            with suppress(TimeoutError):
                await asyncio.wait_for(stop.wait(), 2)
        probes.stopping = True
        log.info("draining")
        await runner.hand_back(settings.worker.drain_s)
        log.info("stopped")

    async with open_services(settings) as shared, AsyncExitStack() as opened:
        await asyncio.gather(*map(run, stages))
        # Faust's own shutdown can wait for ever on a broker that is gone, and has nothing left to save.
        os._exit(0)
