"""What the routes work with."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request
from opensearchpy import AsyncOpenSearch

from app.adapters.cluster import Cluster
from app.adapters.limits import KeyedLimits
from app.adapters.opensearch import connect
from app.adapters.scratch import Scratch
from app.errors import DependencyDownError
from app.models import clock
from app.models.messages import Alert, Cursor, Source
from app.operations.coverage import LiveCoverage
from app.operations.dead_letters import DeadLetters
from app.operations.monitor import Monitor
from app.operations.views import View
from app.operations.websub import WebSub
from app.runtime import metrics
from app.runtime.background import running
from app.runtime.services import Services, open_services
from app.search.reader import IndexReader
from app.settings import Settings

Identify = Callable[[str], Awaitable[Source]]
OpenIdentifier = Callable[[Services], AbstractAsyncContextManager[Identify]]

_SEND_TIMEOUT_S = 10
_LOOK_EVERY_S = 2
_FEW, _FRESH_S = 20, 0.3
_SILENT_AFTER_S = 3600


@dataclass
class Backend:
    services: Services
    cluster: Cluster
    opensearch: AsyncOpenSearch
    identify: Identify

    def __post_init__(self) -> None:
        services, cluster = self.services, self.cluster
        self.settings = services.settings
        self.archive = services.archive
        self.scratch = Scratch(self.settings)
        self.index = IndexReader(self.opensearch, services.names.index)
        self.dead_letters = DeadLetters(services, cluster)
        self.monitor = Monitor(cluster, services.names, self.dead_letters)
        self.coverage = LiveCoverage(services, cluster)
        self.sources = View(services, cluster, Source)
        self.cursors = View(services, cluster, Cursor)
        self.alerts = View(services, cluster, Alert)
        self.websub = WebSub(services)
        self.reindexing = asyncio.Lock()
        self.closing_letters = asyncio.Lock()
        self.submitting = KeyedLimits()
        self.looked_at = clock.now()
        self.accepted_since_look = 0
        self.cursors_with_gaps: list[Cursor] = []

    async def look(self) -> None:
        """Keeps fresh what uploads and searches consult, so that they need not ask Kafka."""
        with suppress(DependencyDownError):
            counted = self.accepted_since_look
            await asyncio.gather(self.monitor.look(), self.coverage.get(), self.cursors.read())
            self.accepted_since_look = max(0, self.accepted_since_look - counted)
            now = self.looked_at = clock.now()
            self.cursors_with_gaps = [cursor for cursor in self.cursors.last_read.values() if cursor.gaps]
            heard = (
                c.last_success_at or c.source.added_at for c in self.cursors.last_read.values() if not c.source.paused
            )
            patience_s = max(_SILENT_AFTER_S, 3 * self.settings.discover.interval_s)
            metrics.SILENT_SOURCES.set(sum((now - moment).total_seconds() > patience_s for moment in heard))

    @property
    def backlog(self) -> int:
        return self.monitor.backlog + self.accepted_since_look

    async def look_if_nearly_idle(self) -> None:
        """Whether the last few videos have finished matters to a search. One more among thousands does not."""
        if 0 < self.backlog <= _FEW and (clock.now() - self.looked_at).total_seconds() > _FRESH_S:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.look(), _FRESH_S)

    async def keep_looking(self) -> None:
        while True:
            await asyncio.sleep(_LOOK_EVERY_S)
            await self.look()


@asynccontextmanager
async def open_backend(settings: Settings, open_identifier: OpenIdentifier) -> AsyncIterator[Backend]:
    async with (
        open_services(settings, send_timeout_s=_SEND_TIMEOUT_S) as services,
        connect(settings.opensearch) as opensearch,
        open_identifier(services) as identify,
    ):
        backend = Backend(services, Cluster(settings.kafka), opensearch, identify)
        await backend.look()
        async with running(backend.keep_looking()):
            yield backend


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


async def _base_url(request: Request) -> str:
    return str(request.app.state.backend.settings.api.public_url or request.base_url).rstrip("/")


BackendDep = Annotated[Backend, Depends(_backend)]
BaseUrl = Annotated[str, Depends(_base_url)]
