"""Searches take turns, and their moments are found in other processes, so that the rest of the API always answers."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager
from typing import Concatenate, ParamSpec, TypeVar

from fastapi import HTTPException

from app import settings
from app.api.problems import RETRY_SOON
from app.errors import TransientError
from app.runtime.native import Meter, NativePool
from app.search.answers import Answers
from app.search.document import Document

T = TypeVar("T")
P = ParamSpec("P")
_LONGEST_WAIT_S = 2
_TIMEOUT_S = 120
_CHARACTERS_A_TURN = 150_000  # About three hours of speech.


class Searchers:
    def __init__(self, config: settings.Api) -> None:
        self.pool = NativePool(Answers, config.search_workers, _TIMEOUT_S, niceness=3)
        self._turns = asyncio.Semaphore(config.concurrent_searches)

    @asynccontextmanager
    async def turn(self, *, patient: bool = False) -> AsyncIterator[None]:
        """An export that has begun is `patient`, since it can no longer be refused."""
        try:
            async with asyncio.timeout(None if patient else _LONGEST_WAIT_S):
                await self._turns.acquire()
        except TimeoutError:
            raise HTTPException(503, "Too many searches are running. Try again shortly.", RETRY_SOON) from None
        try:
            yield
        finally:
            self._turns.release()

    async def call(self, function: Callable[Concatenate[Answers, P], T], *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return await self.pool.call(Meter(), function, *args, **kwargs)
        except TransientError as error:
            raise HTTPException(503, f"The answer could not be made. {error.detail}", RETRY_SOON) from error


def in_turns(page: list[Document]) -> Iterator[list[Document]]:
    """So that a search never waits long behind a longer job."""
    documents, characters = [], 0
    for document in page:
        documents.append(document)
        characters += len(document.words)
        if characters >= _CHARACTERS_A_TURN:
            yield documents
            documents, characters = [], 0
    if documents:
        yield documents
