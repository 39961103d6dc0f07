"""Search, and the moments in one video."""

import asyncio
from collections.abc import Awaitable
from contextlib import suppress
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from app.commands.backend import Backend
from app.commands.fields import BaseUrl, CursorText, Words
from app.commands.search.covers import Covers, FacetValue, covers_of, labelled
from app.commands.status import spoken_document
from app.errors import RefusedError, TransientError
from app.meaning.embedder import Embedder, numbers_of, recipe_of
from app.models import clock
from app.models.tracks import SCREEN
from app.runtime.native import Meter
from app.search.answers.also_heard import MOST_OFFERED, Variant, sample_body, subjects_of, variants_in
from app.search.answers.moments import all_moments, first_moments
from app.search.answers.passages import Scores, passage_moments
from app.search.answers.quoting import Moment
from app.search.closest import Question, closest, question_of
from app.search.cursors import Cursor, Sort
from app.search.index.document import Document, VideoStatus
from app.search.nothing_found import INCOMPLETE, NothingFound, why_nothing
from app.search.pages import FACET_SIZE, MAX_FACET_SIZE, Page, page_of
from app.search.query import tree
from app.search.query.dsl import compile_query
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.query.syntax import QueryError
from app.search.query.tree import NOTHING, tracks_in
from app.search.reader import documents_in

_MOMENTS_A_HIT = 10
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
    next_cursor: str | None
    facets: dict[str, list[FacetValue]]
    also_heard_as: list[AlsoHeard]
    on_screen: OnScreen | None  # The same words, where they are shown and not said.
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
    mode: Literal["words", "meaning"] = "words",
    facet_size: Annotated[
        int, Field(ge=1, le=MAX_FACET_SIZE, description="How many values of each facet.")
    ] = FACET_SIZE,
) -> Results:
    """Videos that match, each with the moments at which it is said. With no query, every video, newest first.

    `total` counts re-uploads too, which `collapse` lists under their earliest copy. Facets come with the first page.
    With `mode=meaning`, the videos with the closest passages follow the matches, and are in no count.
    """
    question = question_of(q) if mode == "meaning" and q.strip() else None
    query, order = (question.exact or NOTHING) if question else parse(q), sort if q.strip() else "recency"
    place = Cursor.decoded(cursor) if cursor else Cursor(sort=order, began_ms=clock.to_ms(clock.now()))
    if place.sort != order or (place.closest is not None and question is None):
        raise RefusedError("invalid", "The cursor is from a search with another sort order or mode.")
    vector = await vector_of(backend, question) if question else []
    await backend.poll_if_nearly_idle()
    async with backend.searchers.turn():
        coming = page_of(backend.index, query, filters, place, limit, collapse=collapse, facet_size=facet_size)
        (page, hits), also_heard, on_screen, covers = await asyncio.gather(
            _hits(backend, query, coming, base_url),
            also_heard_as(backend, "" if question else q, filters),
            _on_screen(backend, "" if question or cursor else q, filters),
            covers_of(backend, filters, query),
        )
        next_cursor = page.next_cursor
        if question and next_cursor is None:
            skip, space = place.closest or 0, limit - len(hits)
            recipe = recipe_of(backend.settings.meaning.model)
            found = await closest(backend.index, question, vector, recipe, filters, skip, space + 1)
            hits += await _closest_hits(backend, found[:space], question.speakers, base_url, collapse=collapse)
            if len(found) > space:
                next_cursor = Cursor(sort=order, began_ms=place.began_ms, closest=skip + space)
        incomplete = covers.model_dump(include=set(INCOMPLETE))
        nothing_found = None if page.total or hits else await why_nothing(backend.index, q, query, filters, incomplete)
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


async def _hits(backend: Backend, query: tree.Query, coming: Awaitable[Page], base_url: str) -> tuple[Page, list[Hit]]:
    page = await coming
    documents = await backend.index.with_children(page.documents, query)
    found = await backend.searchers.call(first_moments, query, documents, base_url, _MOMENTS_A_HIT)
    hits = []
    for document, (moments, count) in zip(page.documents, found, strict=True):
        copy_count, copies = page.copies.get(document.id, (0, []))
        shown = [copy.status() for copy in copies]
        hits.append(
            Hit(**dict(document.status()), moments=moments, moment_count=count, copy_count=copy_count, copies=shown)
        )
    return page, hits


async def _closest_hits(
    backend: Backend, found: list[tuple[Document, Scores]], speakers: tree.Speakers, base_url: str, *, collapse: bool
) -> list[Hit]:
    """A passage is no mention, so `moment_count` is 0."""
    hits: dict[str, Hit] = {}
    for document, scores in found:
        moments = await backend.searchers.call(passage_moments, document, scores, speakers, base_url)
        if not moments:
            continue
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


async def list_moments(video_id: str, backend: Backend, base_url: BaseUrl, q: Words) -> bytes:
    """Every moment in one video at which something that the query asks for is said, as JSON."""
    query = parse(q)
    async with backend.searchers.turn():
        document = await spoken_document(backend, video_id, query)
        return await backend.searchers.call(all_moments, query, document, base_url)


async def also_heard_as(backend: Backend, query: str, filters: Filters) -> list[AlsoHeard]:
    variants: list[Variant] = []
    with suppress(QueryError):  # Too much sounds like it. The search itself stands.
        variants = [one for one in await _variants(backend, query, filters) if one.phrase not in query]
    offers = await asyncio.gather(*(_offer(backend, one, query, filters) for one in variants[: 2 * MOST_OFFERED]))
    return list(filter(None, offers))[:MOST_OFFERED]


async def _offer(backend: Backend, variant: Variant, query: str, filters: Filters) -> AlsoHeard | None:
    """Only if it is said where the rest of the query holds."""
    added, clauses = variant.added_to(query), filters.clauses()
    with suppress(QueryError):  # It may be too long now.
        in_its_place = {"bool": {"filter": [variant.query(), compile_query(parse(variant.put_in(query)))]}}
        if (await backend.index.counts({"own": in_its_place}, clauses))["own"]:
            counts = await backend.index.counts({"all": compile_query(parse(added))}, clauses)
            return AlsoHeard(text=variant.text, videos=counts["all"], query=added)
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


def why_not_by_meaning(backend: Backend) -> str | None:
    if not backend.settings.meaning.enabled:
        return "Search by meaning is turned off. Set meaning.enabled to turn it on."
    if not backend.layout.has_vectors:
        return "Search by meaning needs OpenSearch's k-NN plugin. Install it, then run `saidwhen reindex`."
    return None


async def vector_of(backend: Backend, question: Question) -> list[int]:
    if not backend.layout.has_vectors:  # Or no poll has got that far yet.
        backend.layout = await backend.index.layout()
    if reason := why_not_by_meaning(backend):
        raise RefusedError("conflict", reason)
    try:
        (vector,) = await backend.embedders.call(Meter(), Embedder.embed, [question.text])
    except TransientError as error:
        raise RefusedError("busy", f"The query's meaning could not be read. {error.detail}") from error
    return numbers_of(vector)
