"""Search, the moments in one video, and mentions over time."""

import asyncio
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from pydantic import BaseModel

from app.api.also_heard import AlsoHeard, also_heard_as
from app.api.backend import Backend, BackendDep, BaseUrl
from app.api.status import spoken_document
from app.models import clock
from app.models.languages import language_code
from app.search import cursors
from app.search.absence import NothingFound, why_nothing
from app.search.answers import Answers
from app.search.cursors import Cursor, Sort
from app.search.document import State, VideoStatus
from app.search.filters import Filters, parse_time
from app.search.moments import Moment
from app.search.pages import page_of
from app.search.query import parse

router = APIRouter(prefix="/v1", tags=["search"])
Interval = Literal["minute", "hour", "day", "week", "month", "year"]
Words = Annotated[
    str,
    Query(
        description='Words, "phrases", AND, OR, NOT, -word, (groups), prefix*, NEAR/5, name~, sounds:, title:, lang:'
    ),
]
Time = Annotated[
    str | None, Query(description="24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00. UTC unless it says otherwise.")
]
Seconds = Annotated[float | None, Query(ge=0, le=1e9)]
Name = Annotated[str | None, Query(max_length=500)]

_MOMENTS_A_HIT = 10
_MOST_GAPS = 100
_MOST_PERIODS, _USUAL_PERIODS = 2000, 100
_SECONDS: dict[Interval, int] = {
    "minute": 60,
    "hour": 3600,
    "day": 86400,
    "week": 604800,
    "month": 2592000,
    "year": 31536000,
}


async def _filters(
    request: Request,
    since: Time = None,
    until: Time = None,
    min_duration_s: Seconds = None,
    max_duration_s: Seconds = None,
    state: State | None = None,
    language: Name = None,
    source: Name = None,
    channel: Name = None,
) -> Filters:
    """Every page of a search counts `since=24h` from the time of the first."""
    cursor = request.query_params.get("cursor")
    now = clock.from_ms(cursors.decoded(cursor).began_ms) if cursor else clock.now()
    try:
        start = parse_time(since, now) if since else None
        end = parse_time(until, now, end_of_day=True) if until else None
        code = language_code(language) if language else None
        return Filters(start, end, min_duration_s, max_duration_s, state, code, source, channel)
    except ValueError as error:
        raise HTTPException(400, str(error)) from error


Narrowed = Annotated[Filters, Depends(_filters)]


class SourceGap(BaseModel):
    source: str
    start: datetime
    end: datetime
    reason: str


class Covers(BaseModel):
    """What an answer may be missing, so that an empty one can be trusted."""

    in_pipeline: int
    oldest_in_pipeline_s: float | None
    held: int  # Videos that wait for a paused source.
    coverage: float
    gaps: list[SourceGap]
    rebuilding: bool  # An earlier release made the index, so some forms of a word are missed until it is replaced.
    as_of: datetime


class Hit(VideoStatus):
    moments: list[Moment]
    moment_count: int
    copy_count: int
    copies: list[VideoStatus]


class FacetValue(BaseModel):
    value: str
    label: str
    count: int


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


class Period(BaseModel):
    start: datetime
    count: int
    total: int
    share: float


class Timeline(BaseModel):
    interval: Interval
    periods: list[Period]
    covers: Covers


def _covers(backend: Backend, filters: Filters) -> Covers:
    gaps = [
        SourceGap(source=cursor.source.id, **dict(gap))
        for cursor in backend.cursors_with_gaps
        for gap in cursor.gaps
        if filters.source in (None, cursor.source.id, cursor.source.kind)
        and (filters.since is None or gap.end > filters.since)
        and (filters.until is None or gap.start < filters.until)
    ]
    return Covers(
        in_pipeline=backend.backlog,
        oldest_in_pipeline_s=backend.monitor.oldest_s,
        held=backend.room.unfinished.held,
        coverage=backend.coverage.last_read,
        gaps=sorted(gaps, key=lambda gap: gap.end)[-_MOST_GAPS:],
        rebuilding=backend.is_index_outdated,
        as_of=backend.looked_at,
    )


def _label(backend: Backend, facet: str, value: str) -> str:
    cursor = backend.cursors.last_read.get(value) if facet == "source" else None
    return cursor.source.title or value if cursor else value


@router.get("/search")
async def search(
    backend: BackendDep,
    base_url: BaseUrl,
    filters: Narrowed,
    q: Words = "",
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
    cursor: Annotated[str | None, Query(max_length=cursors.MAX_CHARACTERS)] = None,
    sort: Sort = "relevance",
    collapse: bool = True,
) -> Results:
    """Videos that match, each with the moments at which it is said. With no query, every video, newest first.

    `total` counts re-uploads too, which `collapse` lists under their earliest copy. Facets come with the first page.
    """
    query, order = parse(q), sort if q.strip() else "recency"
    place = cursors.decoded(cursor) if cursor else Cursor(sort=order, began_ms=clock.to_ms(clock.now()))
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
    facets = {
        name: [FacetValue(value=value, label=_label(backend, name, value), count=count) for value, count in values]
        for name, values in page.facets.items()
    }
    return Results(
        total=page.total,
        hits=hits,
        next_cursor=page.next_cursor.encoded() if page.next_cursor else None,
        facets=facets,
        also_heard_as=also_heard,
        nothing_found=nothing_found,
        covers=_covers(backend, filters),
    )


@router.get("/videos/{video_id}/moments", response_model=VideoMoments)
async def list_moments(video_id: str, backend: BackendDep, base_url: BaseUrl, q: Words) -> Response:
    """Every moment in one video at which something that the query asks for is said."""
    query = parse(q)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        moments = await backend.searchers.call(Answers.all_moments, query, document, base_url)
    return Response(moments, media_type="application/json")


@router.get("/timeline")
async def timeline(backend: BackendDep, filters: Narrowed, q: Words = "", interval: Interval | None = None) -> Timeline:
    """Videos that match in each period, in UTC, as a count and as a share of all videos that pass the same filters."""
    query, dates = parse(q), await backend.index.date_range(filters)
    if dates is None:
        return Timeline(interval=interval or "day", periods=[], covers=_covers(backend, filters))
    end = min(filters.until or clock.now(), clock.now())
    span_ms = (max(0, clock.to_ms(filters.since)) if filters.since else dates[0], max(dates[1], clock.to_ms(end) - 1))
    length_s = (span_ms[1] - span_ms[0]) / 1000
    chosen = interval or next(name for name, seconds in _SECONDS.items() if length_s / seconds <= _USUAL_PERIODS)
    if length_s / _SECONDS[chosen] > _MOST_PERIODS:
        raise HTTPException(
            400, f"That is more than {_MOST_PERIODS} periods. Choose a longer interval, or set `since`."
        )
    async with backend.searchers.turn():
        counted = await backend.index.timeline(query, filters, chosen, span_ms)
    periods = [
        Period(start=clock.from_ms(start_ms), count=count, total=total, share=round(count / total, 6) if total else 0)
        for start_ms, count, total in counted
    ]
    return Timeline(interval=chosen, periods=periods, covers=_covers(backend, filters))
