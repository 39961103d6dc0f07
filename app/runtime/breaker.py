"""A circuit breaker that makes callers wait, where the usual ones make them fail."""

import asyncio
import time
from collections import deque

from app import settings
from app.runtime.retry import jittered


class Breaker:
    def __init__(self, limits: settings.Breaker) -> None:
        self._limits = limits
        self._seconds: deque[list[int]] = deque()  # [second, calls, failures]
        self._closed = asyncio.Event()
        self._closed.set()
        self._probe_turn = asyncio.Lock()
        self._next_probe_at = 0.0

    @property
    def is_open(self) -> bool:
        return not self._closed.is_set()

    async def wait_for_turn(self) -> None:
        """Returns at once while closed. While open, lets one caller through each probe interval."""
        if not self.is_open:
            return
        async with self._probe_turn:
            try:
                await asyncio.wait_for(self._closed.wait(), max(0.001, self._next_probe_at - time.monotonic()))
            except TimeoutError:
                self._next_probe_at = time.monotonic() + self._limits.probe_interval_s
                return
        await asyncio.sleep(jittered(self._limits.probe_interval_s / 5))  # So that the waiting do not return as one.

    def record(self, *, failed: bool) -> None:
        if self.is_open:
            if not failed:
                self._seconds.clear()
                self._closed.set()
            return
        now = time.monotonic()
        if not self._seconds or self._seconds[-1][0] != int(now):
            self._seconds.append([int(now), 0, 0])
            while self._seconds[0][0] < now - self._limits.window_s - 1:
                self._seconds.popleft()
        self._seconds[-1][1] += 1
        if failed:
            self._seconds[-1][2] += 1
            calls, failures = sum(second[1] for second in self._seconds), sum(second[2] for second in self._seconds)
            if calls >= self._limits.min_calls and failures >= calls * self._limits.failure_ratio:
                self._next_probe_at = now + self._limits.probe_interval_s
                self._closed.clear()
