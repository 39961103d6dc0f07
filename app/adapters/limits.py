"""Limits on how many at once, and on how fast."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Hashable
from typing import Generic, TypeVar
from weakref import WeakValueDictionary

V = TypeVar("V")


class KeyedLimits:
    """A first-come semaphore for each key, which exists only while someone holds it or waits for it."""

    def __init__(self) -> None:
        self._semaphores = WeakValueDictionary[Hashable, asyncio.Semaphore]()

    def hold(self, key: Hashable, limit: int = 1) -> asyncio.Semaphore:
        return self._semaphores.setdefault(key, asyncio.Semaphore(limit))


class Rate:
    """Allows `per_s` a second, and a burst of `burst_s` seconds' worth after a lull. 0 is no limit."""

    def __init__(self, per_s: float, burst_s: float = 1) -> None:
        self._per_s = per_s
        self._burst_s = burst_s
        self._spent_until = 0.0

    def delay_s(self, amount: float = 1) -> float:
        """How long until `amount` would be allowed."""
        if not self._per_s:
            return 0
        return max(0, self._after(amount) - time.monotonic())

    def spend(self, amount: float = 1) -> None:
        if self._per_s:
            self._spent_until = self._after(amount)

    async def wait(self, amount: float = 1) -> None:
        delay_s = self.delay_s(amount)
        self.spend(amount)
        if delay_s:
            await asyncio.sleep(delay_s)

    def _after(self, amount: float) -> float:
        return max(self._spent_until, time.monotonic() - self._burst_s) + amount / self._per_s


class Recent(Generic[V]):
    """The values for the keys that were used last."""

    def __init__(self, most: int) -> None:
        self._most = most
        self._values: OrderedDict[str, V] = OrderedDict()

    def get(self, key: str) -> V | None:
        if key in self._values:
            self._values.move_to_end(key)
        return self._values.get(key)

    def put(self, key: str, value: V) -> V:
        self._values[key] = value
        self._values.move_to_end(key)
        if len(self._values) > self._most:
            self._values.popitem(last=False)
        return value
