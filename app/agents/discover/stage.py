"""Keeps the list of sources, watches those that this worker owns, and takes what hubs push."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import aclosing, asynccontextmanager, suppress
from dataclasses import dataclass
from datetime import timedelta
from functools import partial

from app.adapters.web.client import Web
from app.agents.discover.feeds import FeedReader
from app.agents.discover.intake import Intake
from app.agents.discover.kinds import Batch, SourceClient, identify
from app.agents.discover.playlists import PlaylistReader
from app.agents.discover.polling import refuse_if_blocked
from app.agents.discover.watchers import Watchers
from app.errors import DependencyDownError
from app.models.addresses import current_url
from app.models.messages import Bookmark, Coverage, Cursor, Push, Record, Seen, Source
from app.operations.websub import WebSub
from app.runtime.assignment import Assignment, Table
from app.runtime.background import running
from app.runtime.native import NativePool
from app.runtime.services import Services
from app.runtime.stage import Attempt, Handler, Stage
from app.runtime.views import BOOKMARKS, View, coverage_in
from app.settings import Settings

_PARSERS, _PARSE_TIMEOUT_S, _LIST_TIMEOUT_S = 2, 120, 240
# Hubs push old videos too, whenever one is edited.
_PUSH_IS_OLD = timedelta(days=2)


@dataclass(frozen=True)
class Discovery:
    services: Services
    cursors: Table[Cursor]
    seen: Table[Seen]
    watchers: Watchers
    intake: Intake
    client: SourceClient

    async def __call__(self, message: Source | Push, attempt: Attempt) -> list[Record]:
        if isinstance(message, Source):
            await self._define(message)
            await self._release_held(message, attempt)
            return []
        cursor = await self.cursors.get(message.source_id)
        if cursor and not cursor.source.paused:
            await self._take_push(cursor.source, message)
        return []

    async def _define(self, source: Source) -> None:
        # A batch that is being taken ends first, or what it has announced and not yet remembered would be taken twice.
        async with self.intake.locks.hold(source.id), self.watchers.locks.hold(source.id):
            if source.removed:
                await self.cursors.delete(source.id)
                await self.seen.delete(source.id)
            else:
                cursor = await self.cursors.get(source.id) or await self._first_cursor(source)
                if source.url == cursor.source.url:  # Only the cursor knows of a move since it was added.
                    source = source.model_copy(update={"moved_to": cursor.source.moved_to})
                await self.cursors.put(source.id, cursor.model_copy(update={"source": source}))
            await self.services.objects.delete(f"{BOOKMARKS}/{source.id}")
            self.watchers.restart(source.id)

    async def _first_cursor(self, source: Source) -> Cursor:
        bookmark = await self.services.store.get(Bookmark, f"{BOOKMARKS}/{source.id}")
        if bookmark is None:
            return Cursor(source=source)
        if bookmark.seen:
            await self.seen.put(source.id, bookmark.seen)
        return bookmark.cursor

    async def _release_held(self, source: Source, attempt: Attempt) -> None:
        """If the source is removed, fetch then drops those that nobody else wants."""
        if source.paused and not source.removed:
            return
        for video_id in await self.services.catalog.markers.held_by(source.id):
            await self.services.catalog.records.release(video_id, source.id)
            await attempt.progressed()

    async def _take_push(self, source: Source, push: Push) -> None:
        if push.lease_s is not None:
            await self.watchers.subscribed_for(source.id, push.lease_s)
        if push.body:
            feed = await self.client.parse_feed(push.body, current_url(source))
            refuse_if_blocked(feed)
            batch = Batch(feed.with_login(current_url(source)).entries, feed.changes)
            if found := await self.intake.take(source, batch, known_before=source.added_at - _PUSH_IS_OLD):
                await self.watchers.update(source.id, lambda cursor: {"videos_found": max(cursor.videos_found, found)})


@asynccontextmanager
async def _client(services: Services) -> AsyncIterator[SourceClient]:
    idle_s = services.settings.worker.unload_after_s
    parsers = NativePool(FeedReader, _PARSERS, _PARSE_TIMEOUT_S, niceness=0, idle_s=idle_s)
    listers = NativePool(PlaylistReader, 1, _LIST_TIMEOUT_S, idle_s=idle_s)
    async with aclosing(Web(services.settings.fetch, services.objects)) as web, aclosing(parsers), aclosing(listers):
        yield SourceClient(web, services.settings, parsers, listers)


@asynccontextmanager
async def open_identifier(services: Services) -> AsyncIterator[Callable[[str], Awaitable[Source]]]:
    """For the API, which says at once what kind of source an address is."""
    async with _client(services) as client:
        yield partial(identify, client=client)


@asynccontextmanager
async def _open(services: Services, assignment: Assignment) -> AsyncIterator[Handler]:
    cursors, seen = assignment.table(Cursor), assignment.table(Seen)
    coverage = View(services, Coverage)
    intake = Intake(services, seen, coverage_in(await coverage.read()))

    async def follow_coverage() -> None:
        while True:
            await asyncio.sleep(min(1, services.settings.discover.interval_s / 4))
            with suppress(DependencyDownError):
                intake.coverage = coverage_in(await coverage.read())

    async with _client(services) as client, client.parsers.started(1):
        watchers = Watchers(cursors, intake, client, WebSub(services))
        async with running(follow_coverage()), running(watchers.follow(assignment)):
            yield Discovery(services, cursors, seen, watchers, intake, client)


def stage(settings: Settings) -> Stage:
    return Stage("discover", _open, settings.discover.concurrency)
