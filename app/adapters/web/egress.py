"""Tells one dead publisher from all egress being down, even when too little is being fetched for a ratio to show it.

A witness is a host that has answered before. If a host cannot be reached and no witness can either, the fault is ours.
"""

import asyncio
import errno
import json
import socket
import time
from contextlib import suppress

from app.adapters.objects import Objects
from app.adapters.web.guard import Guard
from app.errors import JobError

Origin = tuple[str, int]
_KEY = "egress-witnesses.json"
_KEPT = 5
_PROBE_TIMEOUT_S = 3
_PROBE_EVERY_S = 1
_SAVE_EVERY_S = 60


class EgressProbe:
    def __init__(self, guard: Guard, objects: Objects) -> None:
        self._guard = guard
        self._objects = objects
        self._known: dict[Origin, None] = {}
        self._saved_at = -_SAVE_EVERY_S * 1.0
        self._asking = asyncio.Lock()
        self._answering: tuple[float, set[Origin], set[Origin]] = (0.0, set(), set())

    async def saw(self, origin: Origin) -> None:
        is_new = origin not in self._known
        self._known = dict.fromkeys([origin, *self._known][: _KEPT + (not is_new)])
        if is_new and (len(self._known) < _KEPT or time.monotonic() - self._saved_at > _SAVE_EVERY_S):
            self._saved_at = time.monotonic()
            with suppress(JobError):  # Only for the next process, which would otherwise start with no witness.
                await self._objects.put(_KEY, json.dumps(list(self._known)).encode())

    async def is_outage(self, origin: Origin, error: BaseException) -> bool:
        causes = list(_causes(error))
        asked, answered = await self._ask()
        if answered:
            return False
        if origin not in asked and any(isinstance(cause, ConnectionRefusedError) for cause in causes):
            return False  # A refusal from a stranger came over a network that works.
        no_network = (errno.ENETUNREACH, errno.ENETDOWN, socket.EAI_AGAIN)
        return bool(asked) or any(isinstance(cause, OSError) and cause.errno in no_network for cause in causes)

    async def _ask(self) -> tuple[set[Origin], set[Origin]]:
        """Only answers from after the failure count. One round of probes serves every failure that came before it."""
        failed_at = time.monotonic()
        async with self._asking:
            if self._answering[0] < failed_at:
                await asyncio.sleep(self._answering[0] + _PROBE_EVERY_S - time.monotonic())
                asked_at = time.monotonic()
                saved = [(host, port) for host, port in json.loads(await self._objects.get(_KEY) or b"[]")]
                origins = list(dict.fromkeys([*self._known, *saved]))
                answers = await asyncio.gather(*map(self._answers, origins))
                answered = {origin for origin, answer in zip(origins, answers, strict=True) if answer}
                self._answering = (asked_at, set(origins), answered)
            return self._answering[1:]

    async def _answers(self, origin: Origin) -> bool:
        with suppress(OSError, JobError):
            async with asyncio.timeout(_PROBE_TIMEOUT_S):
                for address in await self._guard.addresses(*origin):
                    with suppress(OSError):
                        _, writer = await asyncio.open_connection(address, origin[1])
                        writer.close()
                        return True
        return False


def _causes(error: BaseException | None) -> list[BaseException]:
    if error is None:
        return []
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    return [error, *members, *_causes(error.__cause__ or error.__context__)]
