"""Who may run now."""

import asyncio
from collections import deque


class Slots:
    """Lets `count` jobs run at once, first come first served, or one job alone."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._taken = 0
        self._queue: deque[tuple[int, asyncio.Future[None]]] = deque()
        self._closed = False
        self._drained = asyncio.Event()

    async def take(self, *, alone: bool = False, first: bool = False) -> int:
        """Returns what to give back. With `first` it goes ahead of all that wait."""
        wanted = self._count if alone else 1
        turn = asyncio.get_running_loop().create_future()
        self._queue.insert(0 if first else len(self._queue), (wanted, turn))
        self._let_in()
        try:
            await turn
        except asyncio.CancelledError:
            self.give_back(0 if turn.cancelled() else wanted)
            raise
        return wanted

    def give_back(self, taken: int) -> None:
        self._taken -= taken
        self._let_in()

    async def drain(self) -> None:
        """Starts no more jobs, and returns when none is running."""
        self._closed = True
        self._let_in()
        await self._drained.wait()

    def _let_in(self) -> None:
        if self._closed and not self._taken:
            self._drained.set()
        while self._queue and not self._closed:
            wanted, turn = self._queue[0]
            if not turn.cancelled():
                if self._taken + wanted > self._count:
                    return
                self._taken += wanted
                turn.set_result(None)
            self._queue.popleft()
