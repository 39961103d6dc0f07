"""What the commands work with."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial

from opensearchpy import AsyncOpenSearch

from app.adapters.limits import KeyedLimits
from app.adapters.opensearch import connect
from app.adapters.scratch import Scratch
from app.adapters.web.client import Web
from app.catalog import state
from app.commands.capacity import Capacity
from app.commands.searchers import Searchers
from app.errors import DependencyDownError
from app.meaning.embedder import load_embedder
from app.models import clock
from app.models.messages import Alert, Coverage, Cursor, Source, VideoRecord
from app.operations.indexing import Indexer, dead_letter_index
from app.operations.monitor import Monitor
from app.operations.store import Operations
from app.operations.websub import WebSub
from app.runtime import metrics
from app.runtime.background import running
from app.runtime.native import DECODING, NativePool
from app.runtime.services import Services, open_services
from app.runtime.views import Definitions, View
from app.search import during
from app.search.answers.moments import moment_counts
from app.search.query.filters import Filters
from app.search.query.tree import Query
from app.search.reader import IndexReader, Layout
from app.settings import Settings
from app.topology import CHANGES, stages_on

Identify = Callable[[str], Awaitable[Source]]
OpenIdentifier = Callable[[Services], AbstractAsyncContextManager[Identify]]

_SEND_TIMEOUT_S = 10
_POLL_EVERY_S = 2
_REST_S = 30  # With no request for this long, it polls only this often.
_REMUXERS = 2
_CLIPPERS, _CLIP_TIMEOUT_S = 2, 1800
_CLIPS_AT_ONCE = 8  # With those that wait.
_EMBED_TIMEOUT_S = 30
_FEW, _FRESH_S = 20, 0.3
_SILENT_AFTER_S = 3600


@dataclass
class Backend:
    services: Services
    opensearch: AsyncOpenSearch
    identify: Identify

    def __post_init__(self) -> None:
        services = self.services
        self.settings = services.settings
        self.catalog = services.catalog
        self.scratch = Scratch(self.settings, services.objects.folder)
        self.index = IndexReader(self.opensearch, services.names.index)
        self.indexer = Indexer(services, self.opensearch, services.names.index)
        self.letters = dead_letter_index(services, self.opensearch)
        self.operations = Operations(services)
        self.capacity = Capacity(services, self.index, self.scratch)
        self.searchers = Searchers(self.settings.api)
        idle_s = self.settings.worker.unload_after_s
        self.remuxers = NativePool(DECODING, _REMUXERS, self.settings.fetch.timeout_s, idle_s=idle_s)
        self.remuxing = KeyedLimits()
        self.clippers = NativePool(DECODING, _CLIPPERS, _CLIP_TIMEOUT_S, idle_s=idle_s)
        self.clip_turns = asyncio.Semaphore(_CLIPS_AT_ONCE)
        load = partial(load_embedder, self.settings.meaning.model, self.settings.cache_dir)
        self.embedders = NativePool(load, 1, _EMBED_TIMEOUT_S, niceness=3, idle_s=idle_s)
        self.web = Web(self.settings.fetch, services.objects)
        self.monitor = Monitor(services, self.letters, stages_on(self.settings))
        self.coverage = View(services, Coverage)
        self.sources = Definitions(services, Source)
        self.cursors = View(services, Cursor)
        self.alerts = Definitions(services, Alert)
        self.websub = WebSub(services)
        self.polled_at = clock.now()
        self.accepted_since_poll = 0
        self.layout = Layout()
        self._asked_at = time.monotonic()
        self._has_rested = False

    async def require_broker(self) -> None:
        """Before a change is made, so that one which cannot be announced is refused whole."""
        await asyncio.to_thread(self.services.cluster.ping, self.services.names.topic(CHANGES))

    async def resolved(self, query: Query, filters: Filters) -> Query:
        """Every query passes through here before the index is asked."""
        return await during.resolved(
            self.index, query, filters, lambda asked, page: self.searchers.call(moment_counts, asked, page)
        )

    async def index_now(self, writing: Awaitable[None]) -> None:
        """The index stage does the same, but may be behind, and the user is waiting to see it."""
        with suppress(DependencyDownError):
            await writing
            await self.index.refresh()

    async def poll(self) -> None:
        """Keeps fresh what uploads and searches consult, so that they need not ask Kafka."""
        with suppress(DependencyDownError):
            counted = self.accepted_since_poll
            views = self.coverage.read(), self.cursors.read(), self.sources.read()
            await asyncio.gather(self.monitor.poll(), self.capacity.poll(), *views)
            self.accepted_since_poll = max(0, self.accepted_since_poll - counted)
            now = self.polled_at = clock.now()
            watched = [cursor for cursor in self.cursors.last_read.values() if not cursor.source.paused]
            heard = [cursor.last_success_at or cursor.source.added_at for cursor in watched]
            patience_s = max(_SILENT_AFTER_S, 3 * self.settings.discover.interval_s)
            metrics.SILENT_SOURCES.set(sum((now - moment).total_seconds() > patience_s for moment in heard))
            self.layout = await self.index.layout()

    def count_if_pending(self, record: VideoRecord) -> None:
        """Until the next poll, only this process knows of it."""
        if state.outcome(record) == "pending":
            self.capacity.count_video(record.id)
            self.accepted_since_poll += 1

    @property
    def backlog(self) -> int:
        return self.monitor.backlog + self.accepted_since_poll

    async def poll_if_nearly_idle(self) -> None:
        """Whether the last few videos have finished matters to a search. One more among thousands does not."""
        if 0 < self.backlog <= _FEW and (clock.now() - self.polled_at).total_seconds() > _FRESH_S:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.poll(), _FRESH_S)

    async def keep_polling(self) -> None:
        while True:
            await asyncio.sleep(_POLL_EVERY_S)
            is_unused = time.monotonic() - self._asked_at > _REST_S
            self._has_rested = is_unused and (clock.now() - self.polled_at).total_seconds() < _REST_S
            if not self._has_rested:
                await self.poll()

    async def wake(self) -> None:
        """So that the first request after a rest is told nothing staler than any other."""
        self._asked_at = time.monotonic()
        if self._has_rested:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.poll(), _POLL_EVERY_S)
            self._has_rested = False


@asynccontextmanager
async def open_backend(settings: Settings, open_identifier: OpenIdentifier) -> AsyncIterator[Backend]:
    async with (
        open_services(settings, send_timeout_s=_SEND_TIMEOUT_S) as services,
        connect(settings.opensearch) as opensearch,
        open_identifier(services) as identify,
    ):
        backend = Backend(services, opensearch, identify)
        await backend.poll()
        async with (
            backend.searchers.pool.started(1),
            aclosing(backend.remuxers),
            aclosing(backend.clippers),
            aclosing(backend.embedders),
            aclosing(backend.web),
            running(backend.keep_polling()),
        ):
            yield backend
