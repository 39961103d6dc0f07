"""Searches take turns, and their moments are found in other processes, so that the rest of the API always answers."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import ParamSpec, TypeVar

from app import settings
from app.errors import RefusedError, TransientError
from app.runtime.native import Meter, NativePool, importing
from app.search.index.document import Document

A = TypeVar("A")
T = TypeVar("T")
P = ParamSpec("P")
_LONGEST_WAIT_S = 2
_TIMEOUT_S = 120
_CHARACTERS_A_TURN = 150_000  # About three hours of speech.


class Searchers:
    def __init__(self, config: settings.Api) -> None:
        self.pool = NativePool(importing("app.search.answers.exports"), config.search_workers, _TIMEOUT_S, niceness=3)
        self._turns = asyncio.Semaphore(config.concurrent_searches)

    @asynccontextmanager
    async def turn(self, *, patient: bool = False) -> AsyncIterator[None]:
        """An export that has begun is `patient`, since it can no longer be refused."""
        try:
            async with asyncio.timeout(None if patient else _LONGEST_WAIT_S):
                await self._turns.acquire()
        except TimeoutError:
            raise RefusedError("busy", "Too many searches are running. Try again shortly.") from None
        try:
            yield
        finally:
            self._turns.release()

    async def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await self.pool.run(Meter(), function, *args, **kwargs)
        except TransientError as error:
            raise RefusedError("busy", f"The answer could not be made. {error.detail}") from error

    async def in_turns(
        self, function: Callable[[A, list[Document]], T], argument: A, page: list[Document]
    ) -> AsyncIterator[tuple[list[Document], T]]:
        """A few documents at a time, so that a search never waits long behind a longer job."""
        documents, characters = [], 0
        for document in page:
            documents.append(document)
            characters += len(document.words)
            if characters >= _CHARACTERS_A_TURN or document is page[-1]:
                async with self.turn(patient=True):
                    answer = await self.call(function, argument, documents)
                yield documents, answer
                documents, characters = [], 0
