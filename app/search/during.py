"""Which videos have the words and the span of a DURING at one time. The index holds the two apart, so they are read."""

from collections.abc import Awaitable, Callable
from contextlib import aclosing

from app.search.index.document import Document
from app.search.query.filters import Filters
from app.search.query.syntax import QueryError
from app.search.query.tree import During, Query, leaves_in, with_videos
from app.search.reader import IndexReader, matching_query

MOST_VIDEOS = 2000
CountMoments = Callable[[Query, list[Document]], Awaitable[list[int]]]


async def resolved(index: IndexReader, query: Query, filters: Filters, count_moments: CountMoments) -> Query:
    """The query, as the index can answer it under these filters."""
    asked = {leaf for leaf, _ in leaves_in(query) if isinstance(leaf, During) and leaf.video_ids is None}
    found = {one: await _videos_with(index, one, filters, count_moments) for one in asked}
    return with_videos(query, found) if found else query


async def _videos_with(index: IndexReader, asked: During, filters: Filters, count: CountMoments) -> tuple[str, ...]:
    both = (await index.counts({"both": matching_query(asked, filters)}, []))["both"]
    if both > MOST_VIDEOS:
        raise QueryError(f"DURING reads {MOST_VIDEOS:,} videos at most, and {both:,} have both sides. Add a filter.")
    video_ids: list[str] = []
    async with aclosing(index.export(asked, filters)) as pages:
        async for page in pages:
            video_ids += [one.id for one, moments in zip(page, await count(asked, page), strict=True) if moments]
    return tuple(video_ids)
