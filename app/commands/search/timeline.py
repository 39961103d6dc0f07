"""Mentions over time."""

from bisect import bisect_right
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime
from typing import Literal

from pydantic import BaseModel

from app.commands.backend import Backend
from app.commands.search.covers import Covers, covers_of
from app.errors import RefusedError
from app.models import clock
from app.search.answers.moments import moment_counts
from app.search.query import tree
from app.search.query.filters import Filters
from app.search.query.parser import parse
from app.search.reader import matching_query
from app.search.timeline import MOST_PERIODS, Interval, end_of, histogram, period_count, span_of, usual_interval

Unit = Literal["videos", "mentions"]
MOST_QUERIES = 5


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


async def timeline(backend: Backend, filters: Filters, q: list[str], by: Unit, interval: Interval | None) -> Timeline:
    if len(q) > MOST_QUERIES:
        raise RefusedError("invalid", f"A timeline compares at most {MOST_QUERIES} queries.")
    texts, index = q or [""], backend.index
    queries = [parse(text) for text in texts]
    async with backend.searchers.turn():
        span, covers = await span_of(index, queries, filters), await covers_of(backend, filters, *queries)
        if span is None:
            return Timeline(queries=texts, by=by, interval=interval or "day", periods=[], covers=covers)
        chosen = interval or usual_interval(span, filters)
        if period_count(span, chosen) > MOST_PERIODS:
            detail = f"That is more than {MOST_PERIODS} periods. Choose a longer interval, or set `since`."
            raise RefusedError("invalid", detail)
        series = [await histogram(index, matching_query(one, filters), chosen, span, filters.zone) for one in queries]
        starts = list(series[0])
        ends = [*map(clock.from_ms, starts[1:]), end_of(clock.from_ms(starts[-1]), chosen, filters.zone)]
        shown = replace(filters, since=filters.since or clock.from_ms(starts[0]), until=filters.until or ends[-1])
        totals = await histogram(index, {"bool": {"filter": shown.clauses()}}, chosen, span, filters.zone)
    if by == "mentions":
        series = [await _mentions(backend, query, shown, starts) for query in queries]
    periods = []
    for start_ms, end in zip(starts, ends, strict=True):
        counts, total = [one.get(start_ms, 0) for one in series], totals.get(start_ms, 0)
        share = round(counts[0] / total, 6) if total else 0
        start = clock.from_ms(start_ms).astimezone(filters.zone)
        end = end.astimezone(filters.zone)
        periods.append(Period(start=start, end=end, counts=counts, count=counts[0], total=total, share=share))
    return Timeline(queries=texts, by=by, interval=chosen, periods=periods, covers=covers)


async def _mentions(backend: Backend, query: tree.Query, filters: Filters, starts: list[int]) -> dict[int, int]:
    """Only reading a video says how many moments it has."""
    counts = dict.fromkeys(starts, 0)
    async with aclosing(backend.index.export(query, filters, only_to_count=True)) as pages:
        async for page in pages:
            async for documents, found in backend.searchers.in_turns(moment_counts, query, page):
                for document, count in zip(documents, found, strict=True):
                    assert document.date is not None
                    counts[starts[max(0, bisect_right(starts, clock.to_ms(document.date)) - 1)]] += count
    return counts
