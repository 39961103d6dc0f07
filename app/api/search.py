"""Search, and the moments in one video."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from app.api.also_heard import AlsoHeard, also_heard_as
from app.api.backend import BackendDep, BaseUrl
from app.api.covers import Covers, FacetValue, covers_of, labelled
from app.api.parameters import CursorText, Narrowed, Words
from app.api.status import spoken_document
from app.models import clock
from app.search.absence import NothingFound, why_nothing
from app.search.answers import Answers
from app.search.cursors import Cursor, Sort
from app.search.document import VideoStatus
from app.search.moments import Moment
from app.search.pages import page_of
from app.search.query import parse

router = APIRouter(prefix="/v1", tags=["search"])
_MOMENTS_A_HIT = 10


class Hit(VideoStatus):
    moments: list[Moment]
    moment_count: int
    copy_count: int
    copies: list[VideoStatus]


class Results(BaseModel):
    total: int
    hits: list[Hit]
    next_cursor: str | None
    facets: dict[str, list[FacetValue]]
    also_heard_as: list[AlsoHeard]
    nothing_found: NothingFound | None
    covers: Covers


class VideoMoments(BaseModel):
    moments: list[Moment]


@router.get("/search")
async def search(
    backend: BackendDep,
    base_url: BaseUrl,
    filters: Narrowed,
    q: Words = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
    cursor: CursorText = None,
    sort: Sort = "relevance",
    collapse: bool = True,
) -> Results:
    """Videos that match, each with the moments at which it is said. With no query, every video, newest first.

    `total` counts re-uploads too, which `collapse` lists under their earliest copy. Facets come with the first page.
    """
    query, order = parse(q), sort if q.strip() else "recency"
    place = Cursor.decoded(cursor) if cursor else Cursor(sort=order, began_ms=clock.to_ms(clock.now()))
    if place.sort != order:
        raise HTTPException(400, "The cursor is from a search with another sort order.")
    await backend.look_if_nearly_idle()
    async with backend.searchers.turn():
        page, also_heard = await asyncio.gather(
            page_of(backend.index, query, filters, place, limit, collapse=collapse), also_heard_as(backend, q, filters)
        )
        nothing_found = None if page.total else await why_nothing(backend.index, query, filters)
        found = await backend.searchers.call(Answers.first_moments, query, page.documents, base_url, _MOMENTS_A_HIT)
    hits = []
    for document, (moments, moment_count) in zip(page.documents, found, strict=True):
        copy_count, copies = page.copies.get(document.id, (0, []))
        shown = [copy.status() for copy in copies]
        hits.append(
            Hit(
                **dict(document.status()),
                moments=moments,
                moment_count=moment_count,
                copy_count=copy_count,
                copies=shown,
            )
        )
    return Results(
        total=page.total,
        hits=hits,
        next_cursor=page.next_cursor.encoded() if page.next_cursor else None,
        facets=labelled(backend, page.facets),
        also_heard_as=also_heard,
        nothing_found=nothing_found,
        covers=covers_of(backend, filters),
    )


@router.get("/videos/{video_id}/moments", response_model=VideoMoments)
async def list_moments(video_id: str, backend: BackendDep, base_url: BaseUrl, q: Words) -> Response:
    """Every moment in one video at which something that the query asks for is said."""
    query = parse(q)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        moments = await backend.searchers.call(Answers.all_moments, query, document, base_url)
    return Response(moments, media_type="application/json")
