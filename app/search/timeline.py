"""How many videos match in each period of the reader's calendar."""

from datetime import UTC, datetime, timedelta, tzinfo
from itertools import pairwise
from typing import Literal, NamedTuple

from app.models import clock
from app.models.dates import Dated
from app.search.query.dsl import Json
from app.search.query.filters import Filters
from app.search.query.tree import AnyOf, Query
from app.search.reader import IndexReader, documents_in, matching_query

Interval = Literal["minute", "hour", "day", "week", "month", "quarter", "year"]
MOST_PERIODS, _USUAL_PERIODS = 2000, 100
WITHIN_A_DAY = ("minute", "hour")
_MOST_STRAYS = 1 / 3  # Of the matches.
_MONTHS: dict[Interval, int] = {"month": 1, "quarter": 3, "year": 12}
_SECONDS: dict[Interval, int] = {"minute": 60, "hour": 3600, "day": 86400, "week": 604800}
_SECONDS |= {name: months * 2_629_800 for name, months in _MONTHS.items()}


class Span(NamedTuple):
    first_ms: int
    last_ms: int

    def periods(self, interval: Interval) -> float:
        return (self.last_ms - self.first_ms) / 1000 / _SECONDS[interval]


class Dates(NamedTuple):
    """Where the matches lie."""

    whole: Span
    bulk: Span  # Without a few that are much older than the rest.
    has_times: bool  # Hours can be told apart: the span is short, and no match has only a day.

    def intervals(self) -> list[Interval]:
        """Those that suit them, the shortest first."""
        fitting = (name for name in _SECONDS if self.shown(name, is_chosen=True).periods(name) <= MOST_PERIODS)
        return [name for name in fitting if self.has_times or name not in WITHIN_A_DAY]

    def usual_interval(self, filters: Filters) -> Interval:
        """Hours are shown only to those who ask about a short time."""
        names = (name for name in self.intervals() if filters.since or name not in WITHIN_A_DAY)
        return next((name for name in names if self.bulk.periods(name) <= _USUAL_PERIODS), "year")

    def shown(self, interval: Interval, *, is_chosen: bool) -> Span:
        """The older matches get periods of their own only if there is room."""
        has_room = self.whole.periods(interval) <= (MOST_PERIODS if is_chosen else _USUAL_PERIODS)
        return self.whole if has_room or interval in WITHIN_A_DAY else self.bulk


async def dates_of(index: IndexReader, queries: list[Query], filters: Filters) -> Dates | None:
    """From the first match to the last, or as far as the filters say. None if nothing says."""
    matching = matching_query(AnyOf(tuple(queries)), filters)
    by_month = {
        "date_histogram": {"field": "date", "calendar_interval": "month", "min_doc_count": 1},
        "aggs": {"dates": {"stats": {"field": "date"}}},
    }
    reply = await index.ask({"query": matching, "size": 0, "aggs": {"months": by_month}})
    months = [bucket["dates"] for bucket in reply["aggregations"]["months"]["buckets"]]
    if not months and not filters.since:
        return None
    first_ms = clock.to_ms(filters.since) if filters.since else int(months[0]["min"])
    last_ms = int(months[-1]["max"]) if months else first_ms
    if filters.since or filters.until:
        now = clock.now()
        last_ms = max(last_ms, clock.to_ms(min(filters.until or now, now)) - 1)
    whole = Span(first_ms, last_ms)
    has_times = whole.periods("hour") <= MOST_PERIODS and not await _some_have_only_a_day(index, matching, whole)
    return Dates(whole, whole if filters.since else _bulk(months, whole), has_times)


def _bulk(months: list[Json], whole: Span) -> Span:
    """What follows the last lull that is longer than all that comes after it."""
    bulk, strays, most_strays = whole, 0, _MOST_STRAYS * sum(month["count"] for month in months)
    for before, month in pairwise(months):
        strays += before["count"]
        if strays <= most_strays and month["min"] - before["max"] > whole.last_ms - month["min"]:
            bulk = Span(int(month["min"]), whole.last_ms)
    return bulk


async def _some_have_only_a_day(index: IndexReader, matching: Json, span: Span) -> bool:
    """The index has each such date at one time of its day."""
    first = start_of(clock.from_ms(span.first_ms), "day", UTC)
    days = (Dated(first + timedelta(days=count), "day") for count in range(int(span.periods("day")) + 2))
    there = {"terms": {"date": [clock.to_ms(day.place()) for day in days]}}
    body = {"query": {"bool": {"filter": [matching, there]}}, "size": 100, "_source": ["id", "published_precision"]}
    return any(document.published_precision != "time" for document in documents_in(await index.ask(body)))


async def histogram(index: IndexReader, scope: Json, interval: Interval, span: Span, zone: tzinfo) -> dict[int, int]:
    """By the start of each period, in order."""
    periods = {
        "field": "date",
        "calendar_interval": interval,
        "time_zone": str(zone),
        "extended_bounds": {"min": span.first_ms, "max": span.last_ms},
    }
    reply = await index.ask({"query": scope, "size": 0, "aggs": {"periods": {"date_histogram": periods}}})
    return {bucket["key"]: bucket["doc_count"] for bucket in reply["aggregations"]["periods"]["buckets"]}


def start_of(moment: datetime, interval: Interval, zone: tzinfo) -> datetime:
    """Of a day, or of a longer period."""
    day = moment.astimezone(zone).replace(hour=0, minute=0, second=0, microsecond=0, fold=0)
    if interval in _MONTHS:
        return day.replace(month=day.month - (day.month - 1) % _MONTHS[interval], day=1)
    return day - timedelta(days=day.weekday() if interval == "week" else 0)


def end_of(start: datetime, interval: Interval, zone: tzinfo) -> datetime:
    if interval in WITHIN_A_DAY:
        return start + timedelta(seconds=_SECONDS[interval])
    local = start.astimezone(zone).replace(hour=0)
    if interval not in _MONTHS:
        return local + timedelta(seconds=_SECONDS[interval])  # By the wall clock, so a day may have 23 hours.
    years, month = divmod(local.month - 1 + _MONTHS[interval], 12)
    return local.replace(year=local.year + years, month=month + 1)
