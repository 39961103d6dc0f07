"""Mentions over time."""

from bisect import bisect_right
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query
from pydantic import BaseModel

from app.api.backend import Backend, BackendDep
from app.api.covers import Covers, covers_of
from app.api.parameters import Narrowed
from app.api.searchers import in_turns
from app.models import clock
from app.search import tree
from app.search.answers import Answers
from app.search.filters import Filters
from app.search.query import parse
from app.search.reader import matching_query
from app.search.timeline import MOST_PERIODS, Interval, end_of, histogram, period_count, span_of, usual_interval

router = APIRouter(prefix="/v1", tags=["search"])
Unit = Literal["videos", "mentions"]
MOST_QUERIES = 5
MOST_VIDEOS_READ = 5000


class Period(BaseModel):
    start: datetime
    end: datetime
    counts: list[int]  # For each query.
    count: int  # For the first.
    total: int  # Videos that pass the filters.
    share: float


class Timeline(BaseModel):
    queries: list[str]
    by: Unit
    interval: Interval
    periods: list[Period]
    covers: Covers


@router.get("/timeline")
async def timeline(
    backend: BackendDep,
    filters: Narrowed,
    q: Annotated[list[str], Query(description="Give it up to five times, to compare.", default_factory=list)],
    by: Unit = "videos",
    interval: Interval | None = None,
) -> Timeline:
    """Matching videos, or their moments, in each period from the first match to the last, or as the filters say."""
    if len(q) > MOST_QUERIES:
        raise HTTPException(400, f"A timeline compares at most {MOST_QUERIES} queries.")
    texts, index = q or [""], backend.index
    queries = [parse(text) for text in texts]
    async with backend.searchers.turn():
        span = await span_of(index, queries, filters)
        if span is None:
            return Timeline(
                queries=texts,
                by=by,
                interval=interval or "day",
                periods=[],
                covers=await covers_of(backend, filters, *queries),
            )
        chosen = interval or usual_interval(span, filters)
        if period_count(span, chosen) > MOST_PERIODS:
            detail = f"That is more than {MOST_PERIODS} periods. Choose a longer interval, or set `since`."
            raise HTTPException(400, detail)
        series = [await histogram(index, matching_query(one, filters), chosen, span, filters.zone) for one in queries]
        starts = list(series[0])
        ends = [*map(clock.from_ms, starts[1:]), end_of(clock.from_ms(starts[-1]), chosen, filters.zone)]
        shown = replace(filters, since=filters.since or clock.from_ms(starts[0]), until=filters.until or ends[-1])
        totals = await histogram(index, {"bool": {"filter": shown.clauses()}}, chosen, span, filters.zone)
    if by == "mentions":
        if sum(sum(counts.values()) for counts in series) > MOST_VIDEOS_READ:
            detail = f"Mentions are counted in at most {MOST_VIDEOS_READ:,} videos. Narrow the search, or count videos."
            raise HTTPException(400, detail)
        series = [await _mentions(backend, query, shown, starts) for query in queries]
    periods = []
    for start_ms, end in zip(starts, ends, strict=True):
        counts, total = [one.get(start_ms, 0) for one in series], totals.get(start_ms, 0)
        share = round(counts[0] / total, 6) if total else 0
        start = clock.from_ms(start_ms).astimezone(filters.zone)
        end = end.astimezone(filters.zone)
        periods.append(Period(start=start, end=end, counts=counts, count=counts[0], total=total, share=share))
    return Timeline(
        queries=texts, by=by, interval=chosen, periods=periods, covers=await covers_of(backend, filters, *queries)
    )


async def _mentions(backend: Backend, query: tree.Query, filters: Filters, starts: list[int]) -> dict[int, int]:
    """Only reading a video says how many moments it has."""
    counts = dict.fromkeys(starts, 0)
    async with aclosing(backend.index.export(query, filters)) as pages:
        async for page in pages:
            for documents in in_turns(page):
                async with backend.searchers.turn(patient=True):
                    found = await backend.searchers.call(Answers.first_moments, query, documents, "", 0)
                for document, (_, count) in zip(documents, found, strict=True):
                    assert document.date is not None
                    counts[starts[max(0, bisect_right(starts, clock.to_ms(document.date)) - 1)]] += count
    return counts
