"""Search, and the moments in one video."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, ContextWords, CursorText, Words
from app.commands.search.covers import Covers, FacetValue, covers_of, labelled
from app.commands.search.passages import (
    MOST_PASSAGES,
    best_passages,
    places_for,
    quoted,
    require_meaning,
    why_not_by_meaning,
)
from app.commands.status import spoken_document
from app.errors import RefusedError
from app.models import clock
from app.models.tracks import SCREEN
from app.search.advice import at_the_same_moment
from app.search.answers.also_heard import MOST_OFFERED, Variant, sample_body, subjects_of, variants_in
from app.search.answers.moments import Showing, all_moments, first_moments
from app.search.answers.passages import Passage, Quoting
from app.search.answers.quoting import Moment
from app.search.cursors import MOST_LISTED, Cursor, Sort
from app.search.index.document import VideoStatus
from app.search.nothing_found import INCOMPLETE, NothingFound, why_nothing
from app.search.pages import FACET_SIZE, MAX_FACET_SIZE, Page, page_of
from app.search.query import tree
from app.search.query.dsl import compile_query
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.query.question import Question, is_a_question, question_of
from app.search.query.syntax import QueryError
from app.search.query.tree import NOTHING, tracks_in
from app.search.ranking import Place
from app.search.reader import documents_in, matching_query

_MOMENTS_A_HIT = 10
_PASSAGES_A_HIT, _NEARLY_AS_GOOD = 3, 0.5
_ENOUGH_VARIANTS = 3
_HAS_SCREEN = {"term": {"tracks.name": SCREEN}}


class Hit(VideoStatus):
    moments: list[Moment]
    moment_count: int
    copy_count: int
    copies: list[VideoStatus]


class OnScreen(BaseModel):
    videos: int
    query: str


class AlsoHeard(BaseModel):
    text: str
    videos: int  # That `query` finds.
    query: str  # The query, with this added.


class Results(BaseModel):
    total: int
    hits: list[Hit]
    passages: list[Passage]  # If the query is a question.
    next_cursor: str | None
    facets: dict[str, list[FacetValue]]
    also_heard_as: list[AlsoHeard]
    on_screen: OnScreen | None  # The same words, where they are shown and not said.
    same_moment: str | None  # The query that asks for its words and its track at one time, if it has both.
    has_meaning: bool  # Whether `mode=meaning` can be asked for.
    nothing_found: NothingFound | None
    covers: Covers


class VideoMoments(BaseModel):
    moments: list[Moment]


async def search(
    backend: Backend,
    base_url: BaseUrl,
    filters: Filters,
    q: Words = "",
    limit: Annotated[int, Field(ge=1, le=100)] = 10,
    cursor: CursorText = None,
    sort: Sort = "relevance",
    collapse: bool = True,
    mode: Literal["words", "meaning"] | None = None,
    facet_size: Annotated[
        int, Field(ge=1, le=MAX_FACET_SIZE, description="How many values of each facet.")
    ] = FACET_SIZE,
    context_words: ContextWords = None,
    moments: Annotated[Literal["earliest", "best"], Field(description="Which ten each hit has.")] = "earliest",
) -> Results:
    """Videos that match, each with the moments at which it is said. With no query, every video, newest first.

    `total` counts re-uploads too, which `collapse` lists under their earliest copy. Facets and suggestions come
    with the first page.
    With no `mode`, a question also gets `passages`. With `mode=meaning`, the hits are the videos of the best passages.
    """
    question = _question_in(q, mode)
    query, order = (question.exact or NOTHING) if question else parse(q), sort if q.strip() else "recency"
    place = Cursor.decoded(cursor) if cursor else Cursor(sort=order, began_ms=clock.to_ms(clock.now()))
    if place.sort != order:
        raise RefusedError("invalid", "The cursor is from a search with another sort order or mode.")
    if question and mode:
        await require_meaning(backend)
    await backend.poll_if_nearly_idle()
    async with backend.searchers.turn():
        query = await backend.resolved(query, filters)
        if question and mode:
            finding = _by_passages(backend, question, query, filters, base_url, place, limit, collapse, facet_size)
        else:
            coming = page_of(backend.index, query, filters, place, limit, collapse=collapse, facet_size=facet_size)
            finding = _hits(backend, query, coming, base_url, Showing(context_words, moments == "best"))
        (page, hits), passages, also_heard, on_screen, covers = await asyncio.gather(
            finding,
            _passages(backend, None if mode or cursor else question, filters, base_url, limit),
            also_heard_as(backend, "" if question or cursor else q, filters),
            _on_screen(backend, "" if question or cursor else q, filters),
            covers_of(backend, filters, query),
        )
        incomplete = covers.model_dump(include=set(INCOMPLETE))
        has_some = page.total or hits or passages
        nothing_found = None if has_some else await why_nothing(backend.index, q, query, filters, incomplete)
    return Results(
        total=page.total,
        hits=hits,
        passages=passages,
        next_cursor=page.next_cursor.encoded() if page.next_cursor else None,
        facets=labelled(backend, page.facets),
        also_heard_as=also_heard,
        on_screen=on_screen,
        same_moment=at_the_same_moment(q) if page.total and tracks_in(query) else None,
        has_meaning=why_not_by_meaning(backend) is None,
        nothing_found=nothing_found,
        covers=covers,
    )


def _question_in(q: str, mode: str | None) -> Question | None:
    is_wanted = (mode == "meaning" and q.strip()) or (mode is None and is_a_question(q))
    return question_of(q) if is_wanted else None


async def _passages(
    backend: Backend, question: Question | None, filters: Filters, base_url: str, limit: int
) -> list[Passage]:
    return await best_passages(backend, question, filters, base_url, min(limit, MOST_PASSAGES)) if question else []


async def _hits(
    backend: Backend, query: tree.Query, coming: Awaitable[Page], base_url: str, showing: Showing
) -> tuple[Page, list[Hit]]:
    page = await coming
    documents = await backend.index.with_children(page.documents, query)
    found = await backend.searchers.call(first_moments, query, documents, base_url, _MOMENTS_A_HIT, showing)
    hits = []
    for document, (moments, count) in zip(page.documents, found, strict=True):
        copy_count, copies = page.copies.get(document.id, (0, []))
        shown = [copy.status() for copy in copies]
        hits.append(
            Hit(**dict(document.status()), moments=moments, moment_count=count, copy_count=copy_count, copies=shown)
        )
    return page, hits


async def _by_passages(
    backend: Backend,
    question: Question,
    query: tree.Query,
    filters: Filters,
    base_url: str,
    cursor: Cursor,
    limit: int,
    collapse: bool,
    facet_size: int,
) -> tuple[Page, list[Hit]]:
    """The page counts the videos that match exactly. A passage is no mention, so each `moment_count` is 0."""
    counting = page_of(
        backend.index,
        query,
        filters,
        Cursor(sort="recency", began_ms=cursor.began_ms),
        0,
        collapse=False,
        facet_size=facet_size,
    )
    page, places = await asyncio.gather(
        counting, places_for(backend, question, filters, limit + 1, but_not=cursor.shown)
    )
    by_video: dict[str, list[Place]] = {}
    for place in places:
        own = by_video.setdefault(place.video_id, [])
        if (
            question.speakers
            or not own
            or (len(own) < _PASSAGES_A_HIT and place.score >= _NEARLY_AS_GOOD * own[0].score)
        ):
            own.append(place)
    video_ids = list(by_video)[: min(limit, MOST_LISTED - len(cursor.shown))]
    chosen = [place for video_id in video_ids for place in by_video[video_id][:_MOMENTS_A_HIT]]
    hits: dict[str, Hit] = {}
    async for _, document, (_, moment) in quoted(
        backend, Quoting(question, base_url, filters.zone), chosen, len(chosen)
    ):
        status = document.status()
        blank = Hit(**dict(status), moments=[], moment_count=0, copy_count=0, copies=[])
        hit = hits.setdefault((collapse and document.copy_of) or document.id, blank)
        if hit.id == document.id and moment not in hit.moments and len(hit.moments) < _PASSAGES_A_HIT:
            hit.moments.append(moment)
        elif hit.id != document.id and status not in hit.copies:
            hit.copies.append(status)
            hit.copy_count += 1
    shown = [*cursor.shown, *video_ids]
    has_more = len(by_video) > len(video_ids) and len(shown) < MOST_LISTED
    following = cursor.model_copy(update={"shown": shown}) if has_more else None
    return replace(page, next_cursor=following, facets={} if cursor.shown else page.facets), list(hits.values())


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


async def list_moments(
    video_id: str, backend: Backend, base_url: BaseUrl, q: Words, context_words: int | None
) -> bytes:
    """Every moment in one video at which something that the query asks for is said, as JSON."""
    query = parse(q)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id, query)
        return await backend.searchers.call(all_moments, query, document, base_url, Showing(context_words))


async def also_heard_as(backend: Backend, query: str, filters: Filters) -> list[AlsoHeard]:
    variants: list[Variant] = []
    with suppress(QueryError):  # Too much sounds like it. The search itself stands.
        variants = [one for one in await _variants(backend, query, filters) if one.phrase not in query]
    offers: list[AlsoHeard] = []
    untried = iter(variants[: 2 * MOST_OFFERED])
    while some := list(islice(untried, MOST_OFFERED - len(offers))):  # Each costs a search.
        offers += filter(None, await asyncio.gather(*(_offer(backend, one, query, filters) for one in some)))
    return offers


async def _offer(backend: Backend, variant: Variant, query: str, filters: Filters) -> AlsoHeard | None:
    """Only if a video that it finds has the variant."""
    added = variant.added_to(query)
    with suppress(QueryError):  # It may be too long now.
        matching = matching_query(await backend.resolved(parse(added), filters), filters)
        body = {"query": matching, "size": 0, "track_total_hits": True, "aggs": {"own": {"filter": variant.query()}}}
        reply = await backend.index.ask(body)
        if reply["aggregations"]["own"]["doc_count"]:
            return AlsoHeard(text=variant.text, videos=reply["hits"]["total"]["value"], query=added)
    return None


async def _variants(backend: Backend, query: str, filters: Filters) -> list[Variant]:
    """One spelling can fill a whole sample, so a second looks past what the first found."""
    subjects = subjects_of(query)
    variants: list[Variant] = []
    for _ in range(2 if subjects else 0):
        reply = await backend.index.ask(sample_body(subjects, filters, variants))
        sounds = tree.AnyOf(tuple(subject.sounds for subject in subjects))
        sample = await backend.index.with_children(documents_in(reply), sounds)
        found = await backend.searchers.call(variants_in, subjects, sample) if sample else []
        variants += [
            variant for variant in found if all(variant.text.casefold() != one.text.casefold() for one in variants)
        ]
        if len(sample) == reply["hits"]["total"]["value"] or not 0 < len(variants) < _ENOUGH_VARIANTS:
            break
    return variants
