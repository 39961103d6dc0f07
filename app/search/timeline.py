"""How many videos match in each period of the reader's calendar."""

from datetime import datetime, timedelta, tzinfo
from typing import Literal

from app.models import clock
from app.search.query.dsl import Json
from app.search.query.filters import Filters
from app.search.query.tree import AnyOf, Query
from app.search.reader import IndexReader, matching_query

Interval = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
Span = tuple[int, int]  # Its first and last millisecond.
MOST_PERIODS, _USUAL_PERIODS = 2000, 100
_MONTHS: dict[Interval, int] = {"month": 1, "quarter": 3, "year": 12}
_SECONDS: dict[Interval, int] = {"minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SECONDS |= {name: months * 2_629_800 for name, months in _MONTHS.items()}


async def span_of(index: IndexReader, queries: list[Query], filters: Filters) -> Span | None:
    """That of the matches, or as far as the filters say. None if nothing says."""
    body = {"query": matching_query(AnyOf(tuple(queries)), filters), "size": 0}
    dates = (await index.ask(body | {"aggs": {"dates": {"stats": {"field": "date"}}}}))["aggregations"]["dates"]
    first_ms = clock.to_ms(filters.since) if filters.since else dates["min"]
    if first_ms is None:
        return None
    last_ms = dates["max"] if dates["count"] else first_ms
    if filters.since or filters.until:
        now = clock.now()
        last_ms = max(last_ms, clock.to_ms(min(filters.until or now, now)) - 1)
    return int(first_ms), int(last_ms)


def period_count(span: Span, interval: Interval) -> float:
    return (span[1] - span[0]) / 1000 / _SECONDS[interval]


def usual_interval(span: Span, filters: Filters) -> Interval:
    """Many videos have only a day, so hours are shown only to those who ask about a short time."""
    intervals = list(_SECONDS)[0 if filters.since else 2 :]
    return next((name for name in intervals if period_count(span, name) <= _USUAL_PERIODS), "year")


async def histogram(index: IndexReader, scope: Json, interval: Interval, span: Span, zone: tzinfo) -> dict[int, int]:
    """By the start of each period, in order."""
    periods = {
        "field": "date",
        "calendar_interval": interval,
        "time_zone": str(zone),
        "extended_bounds": {"min": span[0], "max": span[1]},
    }
    reply = await index.ask({"query": scope, "size": 0, "aggs": {"periods": {"date_histogram": periods}}})
    return {bucket["key"]: bucket["doc_count"] for bucket in reply["aggregations"]["periods"]["buckets"]}


def end_of(start: datetime, interval: Interval, zone: tzinfo) -> datetime:
    if interval in ("minute", "hour"):
        return start + timedelta(seconds=_SECONDS[interval])
    local = start.astimezone(zone).replace(hour=0)
    if interval not in _MONTHS:
        return local + timedelta(seconds=_SECONDS[interval])  # By the wall clock, so a day may have 23 hours.
    years, month = divmod(local.month - 1 + _MONTHS[interval], 12)
    return local.replace(year=local.year + years, month=month + 1)
