"""Tells one dead publisher from all egress being down, even when too little is being fetched for a ratio to show it.

A known host is one that has answered before. If a host cannot be reached and no known host can either, the fault is
ours.
"""

import asyncio
import errno
import json
import socket
import time
from contextlib import suppress
from dataclasses import dataclass

from app.adapters.objects import Objects
from app.adapters.web.guard import Guard
from app.errors import JobError

Origin = tuple[str, int]
_KEY = "egress-witnesses.json"
_KEPT = 5
_PROBE_TIMEOUT_S = 3
_PROBE_EVERY_S = 1
_SAVE_EVERY_S = 60
_NO_NETWORK = (errno.ENETUNREACH, errno.ENETDOWN, socket.EAI_AGAIN)


@dataclass(frozen=True)
class _Round:
    started_at: float
    asked: set[Origin]
    answered: set[Origin]


class EgressProbe:
    def __init__(self, guard: Guard, objects: Objects) -> None:
        self._guard = guard
        self._objects = objects
        self._known: list[Origin] = []  # The newest first.
        self._saved_at = -_SAVE_EVERY_S * 1.0
        self._asking = asyncio.Lock()
        self._last_round = _Round(0.0, set(), set())

    async def saw(self, origin: Origin) -> None:
        is_new = origin not in self._known
        self._known = list(dict.fromkeys([origin, *self._known]))[:_KEPT]
        is_save_due = len(self._known) < _KEPT or time.monotonic() - self._saved_at > _SAVE_EVERY_S
        if is_new and is_save_due:
            self._saved_at = time.monotonic()
            with suppress(JobError):  # Only for the next process, which would otherwise start with no known host.
                await self._objects.put(_KEY, json.dumps(self._known).encode())

    async def is_outage(self, origin: Origin, error: BaseException) -> bool:
        causes = _causes(error)
        probes = await self._ask()
        if probes.answered:
            return False
        was_refused = any(isinstance(cause, ConnectionRefusedError) for cause in causes)
        if was_refused and origin not in probes.asked:
            return False  # A refusal from a stranger came over a network that works.
        if probes.asked:
            return True
        return any(isinstance(cause, OSError) and cause.errno in _NO_NETWORK for cause in causes)

    async def _ask(self) -> _Round:
        """Only answers from after the failure count. One round of probes serves every failure that came before it."""
        failed_at = time.monotonic()
        async with self._asking:
            if self._last_round.started_at < failed_at:
                await asyncio.sleep(self._last_round.started_at + _PROBE_EVERY_S - time.monotonic())
                started_at = time.monotonic()
                stored = await self._objects.get(_KEY) or b"[]"
                saved = [(host, port) for host, port in json.loads(stored)]
                origins = list(dict.fromkeys([*self._known, *saved]))
                answers = await asyncio.gather(*map(self._answers, origins))
                answered = {origin for origin, answer in zip(origins, answers, strict=True) if answer}
                self._last_round = _Round(started_at, set(origins), answered)
            return self._last_round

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
