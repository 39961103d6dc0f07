"""Search, and the moments in one video."""

import asyncio
from contextlib import suppress
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from pydantic import BaseModel

from app.api.also_heard import AlsoHeard, also_heard_as
from app.api.backend import Backend, BackendDep, BaseUrl
from app.api.covers import Covers, FacetValue, covers_of, labelled
from app.api.meaning import closest_videos, vector_of, why_not_by_meaning
from app.api.parameters import CursorText, Narrowed, Words
from app.api.status import spoken_document
from app.models import clock
from app.models.tracks import SCREEN
from app.search import tree
from app.search.absence import NothingFound, why_nothing
from app.search.answers import Answers
from app.search.closest import question_of
from app.search.cursors import Cursor, Sort
from app.search.document import Document, VideoStatus
from app.search.dsl import compile_query
from app.search.filters import Filters
from app.search.moments import Moment
from app.search.pages import Page, page_of
from app.search.query import parse
from app.search.syntax import QueryError
from app.search.tree import NOTHING, tracks_in

router = APIRouter(prefix="/v1", tags=["search"])
_MOMENTS_A_HIT = 10
_HAS_SCREEN = {"term": {"tracks.name": SCREEN}}


class Hit(VideoStatus):
    moments: list[Moment]
    moment_count: int
    copy_count: int
    copies: list[VideoStatus]


class OnScreen(BaseModel):
    videos: int
    query: str


class Results(BaseModel):
    total: int
    hits: list[Hit]
    next_cursor: str | None
    facets: dict[str, list[FacetValue]]
    also_heard_as: list[AlsoHeard]
    on_screen: OnScreen | None  # The same words, where they are shown and not said.
    has_meaning: bool  # Whether `mode=meaning` can be asked for.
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
    mode: Literal["words", "meaning"] = "words",
) -> Results:
    """Videos that match, each with the moments at which it is said. With no query, every video, newest first.

    `total` counts re-uploads too, which `collapse` lists under their earliest copy. Facets come with the first page.
    With `mode=meaning`, the videos with the closest passages follow the matches, and are in no count.
    """
    question = question_of(q) if mode == "meaning" and q.strip() else None
    query, order = (question.exact or NOTHING) if question else parse(q), sort if q.strip() else "recency"
    place = Cursor.decoded(cursor) if cursor else Cursor(sort=order, began_ms=clock.to_ms(clock.now()))
    if place.sort != order or (place.closest is not None and question is None):
        raise HTTPException(400, "The cursor is from a search with another sort order or mode.")
    vector = await vector_of(backend, question) if question else []
    await backend.look_if_nearly_idle()
    async with backend.searchers.turn():
        page, also_heard, on_screen, covers = await asyncio.gather(
            page_of(backend.index, query, filters, place, limit, collapse=collapse),
            also_heard_as(backend, "" if question else q, filters),
            _on_screen(backend, "" if question or cursor else q, filters),
            covers_of(backend, filters, query),
        )
        hits, next_cursor = await _hits(backend, query, page, base_url), page.next_cursor
        if question and next_cursor is None:
            skip, room = place.closest or 0, limit - len(hits)
            found = await closest_videos(backend, question, vector, filters, skip, room + 1)
            hits += await _closest_hits(backend, found[:room], base_url, collapse=collapse)
            if len(found) > room:
                next_cursor = Cursor(sort=order, began_ms=place.began_ms, closest=skip + room)
        nothing_found = None if page.total or hits else await why_nothing(backend.index, query, filters)
    return Results(
        total=page.total,
        hits=hits,
        next_cursor=next_cursor.encoded() if next_cursor else None,
        facets=labelled(backend, page.facets),
        also_heard_as=also_heard,
        on_screen=on_screen,
        has_meaning=why_not_by_meaning(backend) is None,
        nothing_found=nothing_found,
        covers=covers,
    )


async def _hits(backend: Backend, query: tree.Query, page: Page, base_url: str) -> list[Hit]:
    found = await backend.searchers.call(Answers.first_moments, query, page.documents, base_url, _MOMENTS_A_HIT)
    hits = []
    for document, (moments, count) in zip(page.documents, found, strict=True):
        copy_count, copies = page.copies.get(document.id, (0, []))
        shown = [copy.status() for copy in copies]
        hits.append(
            Hit(**dict(document.status()), moments=moments, moment_count=count, copy_count=copy_count, copies=shown)
        )
    return hits


async def _closest_hits(
    backend: Backend, found: list[tuple[Document, list[int]]], base_url: str, *, collapse: bool
) -> list[Hit]:
    """A passage is no mention, so `moment_count` is 0."""
    hits: dict[str, Hit] = {}
    for (document, _), moments in zip(
        found, await backend.searchers.call(Answers.passages, found, base_url), strict=True
    ):
        original = (collapse and document.copy_of) or document.id
        if first := hits.get(original):
            first.copies.append(document.status())
            first.copy_count += 1
        else:
            hits[original] = Hit(**dict(document.status()), moments=moments, moment_count=0, copy_count=0, copies=[])
    return list(hits.values())


async def _on_screen(backend: Backend, text: str, filters: Filters) -> OnScreen | None:
    if not text.strip("* ") or tracks_in(parse(text)):
        return None
    shown = f"shown:({text})"
    with suppress(QueryError):  # It may be too long or too deep now.
        query = parse(shown)
        found = await backend.index.counts({SCREEN: compile_query(query)}, [*filters.clauses(), _HAS_SCREEN])
        if tracks_in(query) and found[SCREEN]:
            return OnScreen(videos=found[SCREEN], query=shown)
    return None


@router.get("/videos/{video_id}/moments", response_model=VideoMoments)
async def list_moments(video_id: str, backend: BackendDep, base_url: BaseUrl, q: Words) -> Response:
    """Every moment in one video at which something that the query asks for is said."""
    query = parse(q)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id)
        moments = await backend.searchers.call(Answers.all_moments, query, document, base_url)
    return Response(moments, media_type="application/json")
