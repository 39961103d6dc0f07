"""Keeps the list of sources, watches those that this worker owns, and takes what hubs push."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from app.adapters.cluster import Cluster
from app.adapters.web.client import Web
from app.agents.discover.feeds import FeedReader
from app.agents.discover.intake import Intake
from app.agents.discover.kinds import Batch, SourceClient, identify
from app.agents.discover.polling import refuse_if_blocked
from app.agents.discover.watchers import Watchers
from app.errors import DependencyDownError
from app.models.messages import Cursor, Push, Record, Source
from app.operations.coverage import LiveCoverage
from app.operations.websub import WebSub
from app.runtime.background import running
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.tables import Tables
from app.settings import Settings

_PARSERS, _PARSE_TIMEOUT_S = 2, 120
# Hubs push old videos too, whenever one is edited.
_PUSH_IS_OLD = timedelta(days=2)


@dataclass(frozen=True)
class Discovery:
    tables: Tables
    watchers: Watchers
    intake: Intake
    client: SourceClient

    async def __call__(self, message: Source | Push, _: Attempt) -> list[Record]:
        if isinstance(message, Source):
            await self._define(message)
        elif (cursor := await self.tables.cursors.get(message.source_id)) and not cursor.source.paused:
            await self._take_push(cursor.source, message)
        return []

    async def _define(self, source: Source) -> None:
        async with self.watchers.locks.hold(source.id):
            if source.removed:
                await self.tables.cursors.delete(source.id)
                await self.tables.seen.delete(source.id)
            else:
                cursor = await self.tables.cursors.get(source.id) or Cursor(source=source)
                await self.tables.cursors.put(source.id, cursor.model_copy(update={"source": source}))
        self.watchers.restart(source.id)

    async def _take_push(self, source: Source, push: Push) -> None:
        if push.lease_s is not None:
            await self.watchers.subscribed_for(source.id, push.lease_s)
        if push.body:
            feed = await self.client.parse_feed(push.body, source.url)
            refuse_if_blocked(feed)
            batch = Batch(feed.entries, feed.deletions)
            if found := await self.intake.take(source, batch, known_before=source.added_at - _PUSH_IS_OLD):
                await self.watchers.update(source.id, lambda cursor: {"videos_found": max(cursor.videos_found, found)})


@asynccontextmanager
async def _client(services: Services) -> AsyncIterator[SourceClient]:
    parsers = NativePool(FeedReader, _PARSERS, _PARSE_TIMEOUT_S, niceness=0)
    async with aclosing(Web(services.settings.fetch, services.archive.objects)) as web, aclosing(parsers):
        yield SourceClient(web, services.settings, parsers)


@asynccontextmanager
async def open_identifier(services: Services) -> AsyncIterator[Callable[[str], Awaitable[Source]]]:
    """For the API, which says at once what kind of source an address is."""
    async with _client(services) as client:
        yield partial(identify, client=client)


@asynccontextmanager
async def _open(services: Services, tables: Tables) -> AsyncIterator[Handler]:
    coverage = LiveCoverage(services, Cluster(services.settings.kafka))
    intake = Intake(services, tables, await coverage.get())

    async def follow_coverage() -> None:
        while True:
            await asyncio.sleep(min(1, services.settings.discover.interval_s / 4))
            with suppress(DependencyDownError):
                intake.coverage = await coverage.get()

    async with _client(services) as client, client.parsers.started(1):
        watchers = Watchers(tables, intake, client, WebSub(services))
        async with running(follow_coverage()), running(watchers.follow_assignment()):
            yield Discovery(tables, watchers, intake, client)


def stage(settings: Settings) -> Stage:
    return Stage("discover", _open, settings.discover.concurrency, has_tables=True)
