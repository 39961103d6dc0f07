"""A circuit breaker that makes callers wait, where the usual ones make them fail."""

import asyncio
import time
from collections import deque
from dataclasses import dataclass

from app import settings
from app.runtime.delivery.retry import jittered


@dataclass(slots=True)
class _Second:
    at: int
    calls: int = 0
    failures: int = 0


class Breaker:
    def __init__(self, limits: settings.Breaker) -> None:
        self._limits = limits
        self._seconds: deque[_Second] = deque()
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
            until_probe_s = max(0.001, self._next_probe_at - time.monotonic())
            try:
                await asyncio.wait_for(self._closed.wait(), until_probe_s)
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
        if not self._seconds or self._seconds[-1].at != int(now):
            self._seconds.append(_Second(int(now)))
            while self._seconds[0].at < now - self._limits.window_s - 1:
                self._seconds.popleft()
        self._seconds[-1].calls += 1
        if failed:
            self._seconds[-1].failures += 1
            calls = sum(second.calls for second in self._seconds)
            failures = sum(second.failures for second in self._seconds)
            if calls >= self._limits.min_calls and failures >= calls * self._limits.failure_ratio:
                self._next_probe_at = now + self._limits.probe_interval_s
                self._closed.clear()
