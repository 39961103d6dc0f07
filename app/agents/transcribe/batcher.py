"""Shares the model processes among videos: windows are batched across videos, and live and short videos go first."""

import asyncio
import itertools
import math
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import Context
from dataclasses import dataclass, field
from typing import NamedTuple

from app.errors import TransientError
from app.runtime import metrics
from app.runtime.logs import log
from app.runtime.native import Meter, NativePool
from app.speech.switching import Heard, Request
from app.speech.transcriber import Transcriber

_LOOK_S = 0.01
_LONGEST_GATHER_S = 0.25
_LIVE_FOR_S = 60
_MOST_PASSED_OVER = 3  # Turns in a row, so that a stream of short clips cannot starve a long video.


class Rank(NamedTuple):
    """The lowest goes first."""

    backfill: bool = False
    is_long: bool = False
    can_wait: bool = True  # All but a live video's latest seconds.


@dataclass(order=True)
class _Waiting:
    rank: Rank
    arrival: int
    since_s: float = field(compare=False)
    request: Request = field(compare=False)
    meter: Meter = field(compare=False)
    heard: asyncio.Future[Heard] = field(compare=False)


class Batcher:
    """A batch cannot be interrupted, so `long_batch_s` of audio bounds the wait of a new clip or a live video."""

    def __init__(self, pools: list[NativePool[Transcriber]], batch_size: int, long_batch_s: float) -> None:
        self._idle = [pool for pool in pools for _ in range(pool.size)]
        self._batch_size = batch_size
        self._long_batch_s = long_batch_s
        self._waiting: list[_Waiting] = []
        self._arrivals = itertools.count()
        self._passed_over = 0
        self._working: dict[asyncio.Task[None] | None, Rank] = {}
        self._preparing = 0
        self._live_until_s = 0.0
        self._look: asyncio.TimerHandle | None = None

    @contextmanager
    def expecting_windows(self) -> Iterator[None]:
        """Around a video's work. A small batch waits briefly for others under way, and a lone clip not at all."""
        self._preparing += 1
        try:
            yield
        finally:
            self._preparing -= 1

    async def hear(self, requests: list[Request], meter: Meter, rank: Rank) -> list[Heard]:
        loop = asyncio.get_running_loop()
        now_s = time.monotonic()
        if not rank.can_wait:
            self._live_until_s = now_s + _LIVE_FOR_S
        mine = [_Waiting(rank, next(self._arrivals), now_s, one, meter, loop.create_future()) for one in requests]
        self._waiting += mine
        self._preparing -= 1
        self._dispatch()
        try:
            return await asyncio.gather(*(waiting.heard for waiting in mine))
        finally:
            self._preparing += 1
            for waiting in mine:
                waiting.heard.cancel()

    def _dispatch(self) -> None:
        self._waiting = sorted(waiting for waiting in self._waiting if not waiting.heard.done())
        if self._look:
            self._look.cancel()
        while self._idle and self._waiting:
            is_early = time.monotonic() - min(waiting.since_s for waiting in self._waiting) < _LONGEST_GATHER_S
            if self._preparing > 0 and is_early and len(self._waiting) < self._batch_size:
                self._look = asyncio.get_running_loop().call_later(_LOOK_S, self._dispatch)
                return
            batch = self._take()
            task = asyncio.create_task(self._work(self._idle.pop(), batch), context=Context())  # No one video's log.
            self._working[task] = batch[0].rank

    def _take(self) -> list[_Waiting]:
        first = self._waiting[0]
        oldest = min(self._waiting, key=lambda waiting: waiting.arrival)
        has_live = time.monotonic() < self._live_until_s
        most_s = self._long_batch_s if first.rank.is_long or has_live else math.inf
        size = max(1, int(min(self._batch_size, most_s / first.request.window.seconds)))
        self._passed_over = 0 if first is oldest else self._passed_over + 1
        if self._passed_over > _MOST_PASSED_OVER:
            first = oldest
            size = size if has_live else self._batch_size
            self._passed_over = 0
        peers = [waiting for waiting in self._waiting if waiting.rank == first.rank]
        # A batch costs about as much as if every window were as long as its longest.
        peers.sort(key=lambda waiting: abs(waiting.request.window.seconds - first.request.window.seconds))
        # A process that is on lesser work will take its share next.
        sharers = len(self._idle) + sum(rank > first.rank for rank in self._working.values())
        share = math.ceil(len(peers) / sharers)
        batch = peers[: min(size, share)]
        taken = {waiting.arrival for waiting in batch}
        self._waiting = [waiting for waiting in self._waiting if waiting.arrival not in taken]
        return batch

    async def _work(self, pool: NativePool[Transcriber], batch: list[_Waiting]) -> None:
        try:
            await self._run(pool, batch)
        finally:
            del self._working[asyncio.current_task()]
            self._idle.append(pool)
            self._dispatch()

    async def _run(self, pool: NativePool[Transcriber], batch: list[_Waiting]) -> None:
        cost = Meter()
        outcomes: list[Heard | Exception] = []
        audio_s = sum(waiting.request.window.seconds for waiting in batch)
        metrics.AUDIO_HEARD.inc(audio_s)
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
