"""Mentions over time."""

from bisect import bisect_right
from contextlib import aclosing
from dataclasses import replace
from datetime import datetime, time, timedelta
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
from app.search.timeline import MOST_PERIODS, WITHIN_A_DAY, Interval, dates_of, end_of, histogram, start_of

Unit = Literal["videos", "mentions"]
MOST_QUERIES = 5


class Period(BaseModel):
    start: datetime
    end: datetime
    since: str  # With `until`, the filters that find just the videos that it counts.
    until: str
    gathered: bool  # It holds a few videos from long before the rest, and is longer than the interval.
    counts: list[int]  # For each query.
    count: int  # For the first.
    total: int  # Videos that pass the filters.
    share: float


class Timeline(BaseModel):
    queries: list[str]
    by: Unit
    interval: Interval
    intervals: list[Interval]  # Those that suit these matches.
    periods: list[Period]
    covers: Covers


def compared(q: list[str]) -> list[str]:
    if len(q) > MOST_QUERIES:
        raise RefusedError("invalid", f"At most {MOST_QUERIES} queries can be compared.")
    return q or [""]


async def timeline(backend: Backend, filters: Filters, q: list[str], by: Unit, interval: Interval | None) -> Timeline:
    texts, index, zone = compared(q), backend.index, filters.zone
    async with backend.searchers.turn():
        queries = [await backend.resolved(parse(text), filters) for text in texts]
        dates, covers = await dates_of(index, queries, filters), await covers_of(backend, filters, *queries)
        if dates is None:
            return Timeline(queries=texts, by=by, interval=interval or "day", intervals=[], periods=[], covers=covers)
        chosen = interval or dates.usual_interval(filters)
        span = dates.shown(chosen, is_chosen=interval is not None)
        if span.periods(chosen) > MOST_PERIODS:
            detail = f"That is more than {MOST_PERIODS} periods. Choose a longer interval, or a shorter time."
            raise RefusedError("invalid", detail)
        oldest, first = clock.from_ms(dates.whole.first_ms), start_of(clock.from_ms(span.first_ms), chosen, zone)
        gathers = oldest < first
        recent = replace(filters, since=first) if gathers else filters
        series = [await histogram(index, matching_query(one, recent), chosen, span, zone) for one in queries]
        starts = list(series[0])
        last = end_of(clock.from_ms(starts[-1]), chosen, zone)
        shown = replace(recent, since=recent.since or clock.from_ms(starts[0]), until=filters.until or last)
        totals = await histogram(index, {"bool": {"filter": shown.clauses()}}, chosen, span, zone)
        if gathers:
            shown = replace(shown, since=(since := start_of(oldest, "day", zone)))
            starts.insert(0, clock.to_ms(since))
            earlier = replace(shown, until=first)
            kinds = {str(place): matching_query(one, earlier) for place, one in enumerate([*queries, tree.EVERYTHING])}
            for counted, count in zip([*series, totals], (await index.counts(kinds, [])).values(), strict=True):
                counted[starts[0]] = count
    if by == "mentions":
        series = [await _mentions(backend, query, shown, starts) for query in queries]
    periods: list[Period] = []
    for start_ms, end in zip(starts, [*map(clock.from_ms, starts[1:]), last], strict=True):
        counts, total = [one.get(start_ms, 0) for one in series], totals.get(start_ms, 0)
        start = clock.from_ms(start_ms)
        period = Period(
            start=start.astimezone(zone),
            end=end.astimezone(zone),
            since=_as_filter(max(start, filters.since or start).astimezone(zone), chosen),
            until=_as_filter(min(end, filters.until or end).astimezone(zone), chosen, days_back=1),
            gathered=gathers and not periods,
            counts=counts,
            count=counts[0],
            total=total,
            share=round(counts[0] / total, 6) if total else 0,
        )
        periods.append(period)
    return Timeline(queries=texts, by=by, interval=chosen, intervals=dates.intervals(), periods=periods, covers=covers)


def _as_filter(moment: datetime, interval: Interval, days_back: int = 0) -> str:
    """A day where that will do. As an `until`, a day is included."""
    if interval in WITHIN_A_DAY or moment.time() != time():
        return moment.isoformat()
    return (moment.date() - timedelta(days=days_back)).isoformat()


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
