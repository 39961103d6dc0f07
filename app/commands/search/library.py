"""Every video, with its state."""

import asyncio
from datetime import datetime

from pydantic import BaseModel

from app.commands.backend import Backend
from app.commands.search.covers import FacetValue, labelled
from app.commands.status import statuses_of
from app.errors import RefusedError
from app.models import clock
from app.search.cursors import Id
from app.search.index.document import VideoStatus
from app.search.library import LibraryCursor, Order, Sort, library_page, library_query, removed_ids, usual_order
from app.search.query.filters import SHOWN, Filters
from app.search.query.parser import parse

_REMOVALS_A_PAGE = 100


class Library(BaseModel):
    total: int
    videos: list[VideoStatus]
    next_cursor: str | None = None
    previous_cursor: str | None = None
    facets: dict[str, list[FacetValue]] = {}


class Removal(BaseModel):
    id: str
    accepted_at: datetime | None


class Removals(BaseModel):
    removals: list[Removal]
    next_cursor: str | None


async def list_removals(backend: Backend, cursor: Id | None = None) -> Removals:
    """The videos that are banned. Only the ID of each is known, and when it first came."""
    ids = await removed_ids(backend.index, cursor, _REMOVALS_A_PAGE)
    records = await asyncio.gather(*map(backend.catalog.records.get, ids))
    removals = [Removal(id=one.id, accepted_at=one.accepted_at) for one in records if one.presence == "removed"]
    return Removals(removals=removals, next_cursor=ids[-1] if len(ids) == _REMOVALS_A_PAGE else None)


async def list_videos(
    backend: Backend,
    filters: Filters,
    q: str,
    stage: str | None,
    sort: Sort,
    order: Order | None,
    limit: int,
    cursor: str | None,
    *,
    with_withdrawn: bool = True,
) -> Library:
    first = LibraryCursor(sort=sort, order=order or usual_order(sort), began_ms=clock.to_ms(clock.now()))
    place = LibraryCursor.decoded(cursor) if cursor else first
    if (place.sort, place.order) != (first.sort, first.order) or not place.fits():
        raise RefusedError("invalid", "The cursor is from a list in another order.")
    async with backend.searchers.turn():
        matching = library_query(await backend.resolved(parse(q), filters), filters, stage)
        matching = matching if with_withdrawn else {"bool": {"filter": [matching, SHOWN]}}
        page = await library_page(backend.index, matching, place, limit)
    videos = await statuses_of(backend, [document.id for document in page.documents], page.documents)
    return Library(
        total=page.total,
        videos=[video for video in videos if video.state not in ("removing", "removed")],
        next_cursor=page.next_cursor.encoded() if page.next_cursor else None,
        previous_cursor=page.previous_cursor.encoded() if page.previous_cursor else None,
        facets=labelled(backend, page.facets),
    )


async def get_videos(backend: Backend, ids: list[str]) -> Library:
    ids = list(dict.fromkeys(ids))
    videos = await statuses_of(backend, ids, await backend.index.get_all(ids))
    return Library(total=len(videos), videos=videos)
