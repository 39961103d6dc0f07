"""The parameters that several calls share."""

from datetime import UTC, tzinfo
from typing import Annotated

from fastapi import Depends, HTTPException, Query, Request

from app.models import clock
from app.search.cursors import MAX_CHARACTERS, Place
from app.search.document import State
from app.search.filters import Filters, FilterValues, parse_zone

LATEST_S = 2_000_000  # Times in a video are stored as 32-bit milliseconds.
_QUERY = (
    'Words, "phrases", AND, OR, NOT, -word, (groups), prefix*, NEAR/5, name~, sounds:, speaker:, shown:, title:, tag:'
)
_TIME = "24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00. In `time_zone` unless it says otherwise."

Words = Annotated[str, Query(description=_QUERY)]
Time = Annotated[str | None, Query(description=_TIME)]
Seconds = Annotated[float | None, Query(ge=0, le=1e9)]
Name = Annotated[str | None, Query(max_length=500)]
ZoneName = Annotated[str | None, Query(description="Such as Europe/Berlin. Default: UTC.", max_length=60)]
CursorText = Annotated[str | None, Query(max_length=MAX_CHARACTERS)]
Second = Annotated[float, Query(ge=0, le=LATEST_S)]


def checked(values: FilterValues, began_ms: int | None = None) -> Filters:
    try:
        return values.at(clock.from_ms(began_ms) if began_ms else clock.now())
    except ValueError as error:
        raise HTTPException(400, str(error)) from error


async def _filter_values(
    since: Time = None,
    until: Time = None,
    min_duration_s: Seconds = None,
    max_duration_s: Seconds = None,
    state: State | None = None,
    language: Name = None,
    source: Name = None,
    channel: Name = None,
    tag: Name = None,
    time_zone: ZoneName = None,
) -> FilterValues:
    return FilterValues.model_validate(locals())


GivenFilters = Annotated[FilterValues, Depends(_filter_values)]


async def _filters(request: Request, values: GivenFilters) -> Filters:
    """Every page counts `since=24h` from the time of the first."""
    cursor = request.query_params.get("cursor")
    return checked(values, Place.decoded(cursor).began_ms if cursor else None)


async def _zone(time_zone: ZoneName = None) -> tzinfo:
    try:
        return parse_zone(time_zone) if time_zone else UTC
    except ValueError as error:
        raise HTTPException(400, str(error)) from error


Narrowed = Annotated[Filters, Depends(_filters)]
Zone = Annotated[tzinfo, Depends(_zone)]
