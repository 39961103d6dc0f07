"""Who may run now."""

import asyncio


class Slots:
    """Lets `count` jobs run at once, first come first served, or one job alone."""

    def __init__(self, count: int) -> None:
        self._count = count
        self._taken = 0
        self._door = asyncio.Lock()
        self._freed = asyncio.Event()
        self._closed = False

    async def take(self, *, alone: bool = False) -> int:
        """Returns what to give back."""
        wanted = self._count if alone else 1
        async with self._door:
            while self._closed or self._taken + wanted > self._count:
                await self._one_freed()
            self._taken += wanted
        return wanted

    def give_back(self, taken: int) -> None:
        self._taken -= taken
        self._freed.set()

    async def drain(self) -> None:
        """Starts no more jobs, and returns when none is running."""
        self._closed = True
        while self._taken:
            await self._one_freed()

    async def _one_freed(self) -> None:
        self._freed.clear()
        await self._freed.wait()
