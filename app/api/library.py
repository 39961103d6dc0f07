"""Every video, with its state."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Request
from pydantic import BaseModel

from app.api.backend import BackendDep
from app.api.covers import FacetValue, labelled
from app.api.operations import StageName
from app.api.parameters import CursorText, Narrowed, Words
from app.api.status import statuses_of
from app.models import clock
from app.search.cursors import Id
from app.search.document import VideoStatus
from app.search.library import LibraryCursor, Order, Sort, library_query, shelf_of, usual_order
from app.search.query import parse

router = APIRouter(prefix="/v1", tags=["videos"])
_MOST_VIDEOS = 100


class Library(BaseModel):
    total: int
    videos: list[VideoStatus]
    next_cursor: str | None = None
    previous_cursor: str | None = None
    facets: dict[str, list[FacetValue]] = {}


@router.get("/videos")
async def list_videos(
    request: Request,
    backend: BackendDep,
    filters: Narrowed,
    ids: Annotated[
        list[Id],
        Query(alias="id", description="Just these, in one call.", max_length=_MOST_VIDEOS, default_factory=list),
    ],
    q: Words = "",
    stage: Annotated[StageName | None, Query(description="Where it is, or where it failed.")] = None,
    sort: Sort = "added",
    order: Order | None = None,
    limit: Annotated[int, Query(ge=1, le=_MOST_VIDEOS)] = 50,
    cursor: CursorText = None,
) -> Library:
    """The library. It takes search's query and filters. `recency` is by a video's date, and `added` by its arrival."""
    if ids:
        if set(request.query_params) != {"id"}:
            raise HTTPException(400, "`id` names the videos, and takes no other parameter beside it.")
        ids = list(dict.fromkeys(ids))
        videos = await statuses_of(backend, ids, await backend.index.get_all(ids))
        return Library(total=len(videos), videos=videos)
    first = LibraryCursor(sort=sort, order=order or usual_order(sort), began_ms=clock.to_ms(clock.now()))
    place = LibraryCursor.decoded(cursor) if cursor else first
    if (place.sort, place.order) != (first.sort, first.order) or not place.fits():
        raise HTTPException(400, "The cursor is from a list in another order.")
    matching = library_query(parse(q), filters, stage)
    async with backend.searchers.turn():
        shelf = await shelf_of(backend.index, matching, place, limit)
    videos = await statuses_of(backend, [document.id for document in shelf.documents], shelf.documents)
    return Library(
        total=shelf.total,
        videos=[video for video in videos if video.state not in ("removing", "removed")],
        next_cursor=shelf.next_cursor.encoded() if shelf.next_cursor else None,
        previous_cursor=shelf.previous_cursor.encoded() if shelf.previous_cursor else None,
        facets=labelled(backend, shelf.facets),
    )
