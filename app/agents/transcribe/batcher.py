"""Shares the model processes among videos: windows are batched across videos, and whoever has had least goes first."""

import asyncio
import itertools
from contextvars import Context
from dataclasses import dataclass, field

from app.errors import TransientError
from app.runtime import metrics
from app.runtime.logs import log
from app.runtime.native import Meter, NativePool
from app.speech.switching import Heard, Request
from app.speech.transcriber import Transcriber

_GATHER_S = 0.01


@dataclass(order=True)
class _Waiting:
    rank: tuple[bool, bool]
    arrival: int
    request: Request = field(compare=False)
    meter: Meter = field(compare=False)
    heard: asyncio.Future[Heard] = field(compare=False)


class Batcher:
    def __init__(self, pools: list[NativePool[Transcriber]], batch_size: int) -> None:
        self._idle = [pool for pool in pools for _ in range(pool.size)]
        self._batch_size = batch_size
        self._waiting: list[_Waiting] = []
        self._arrivals = itertools.count()
        self._turns = itertools.count(1)
        self._working: set[asyncio.Task[None]] = set()

    async def hear(self, requests: list[Request], meter: Meter, *, backfill: bool, is_long: bool) -> list[Heard]:
        loop = asyncio.get_running_loop()
        mine = [
            _Waiting((backfill, is_long), next(self._arrivals), one, meter, loop.create_future()) for one in requests
        ]
        self._waiting += mine
        loop.call_later(_GATHER_S, self._dispatch)
        try:
            return await asyncio.gather(*(waiting.heard for waiting in mine))
        finally:
            for waiting in mine:
                waiting.heard.cancel()

    def _dispatch(self) -> None:
        self._waiting = sorted(waiting for waiting in self._waiting if not waiting.heard.done())
        while self._idle and self._waiting:
            batch = self._take(len(self._idle))
            task = asyncio.create_task(self._work(self._idle.pop(), batch), context=Context())  # No one video's log.
            self._working.add(task)
            task.add_done_callback(self._working.discard)

    def _take(self, idle: int) -> list[_Waiting]:
        # One turn in four goes to the longest wait, so that a stream of short clips cannot starve a long video.
        first = self._waiting[0] if next(self._turns) % 4 else min(self._waiting, key=lambda waiting: waiting.arrival)
        peers = [waiting for waiting in self._waiting if waiting.rank == first.rank]
        # Every window is padded to the longest in its batch.
        peers.sort(key=lambda waiting: abs(waiting.request.window.seconds - first.request.window.seconds))
        batch = peers[: min(self._batch_size, -(-len(peers) // idle))]
        taken = {waiting.arrival for waiting in batch}
        self._waiting = [waiting for waiting in self._waiting if waiting.arrival not in taken]
        return batch

    async def _work(self, pool: NativePool[Transcriber], batch: list[_Waiting]) -> None:
        try:
            await self._run(pool, batch)
        finally:
            self._idle.append(pool)
            self._dispatch()

    async def _run(self, pool: NativePool[Transcriber], batch: list[_Waiting]) -> None:
        cost, outcomes = Meter(), list[Heard | Exception]()
        metrics.AUDIO_HEARD.inc(audio_s := sum(waiting.request.window.seconds for waiting in batch))
        log.info("batch", windows=len(batch), audio_s=round(audio_s, 2))
        try:
            outcomes += await pool.call(cost, Transcriber.hear, [waiting.request for waiting in batch])
        except Exception as error:
            outcomes = [error] * len(batch)
        for waiting in batch:
            waiting.meter.compute_s += cost.compute_s / len(batch)
        if isinstance(outcomes[0], TransientError) and len(batch) > 1:  # Only a window that fails alone is to blame.
            for waiting in batch:
                if not waiting.heard.done():
                    await self._run(pool, [waiting])
            return
        for waiting, outcome in zip(batch, outcomes, strict=True):
            if waiting.heard.done():
                continue
            if isinstance(outcome, Exception):
                waiting.heard.set_exception(outcome)
            else:
                waiting.heard.set_result(outcome)
