"""Narrowing a search by what is known of each video, apart from its words."""

import re
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta, tzinfo
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from app.models.clock import to_ms
from app.models.languages import language_code
from app.models.text import tag_of
from app.search.index.document import recipe_in
from app.search.query.dsl import Json

# Leaves out videos that are withdrawn, removed, or known only by an event so far.
SHOWN: Json = {"bool": {"filter": {"exists": {"field": "date"}}, "must_not": {"exists": {"field": "withdrawn_at"}}}}
# The videos that each kind of annotator works on.
ANNOTATED: dict[str, Json] = {"speech": {"term": {"outcome": "speech"}}, "picture": {"term": {"has_thumbnail": True}}}
_OTHER_TIMES = {
    "added_since": ("accepted_at", "gte"),
    "added_until": ("accepted_at", "lt"),
    "transcribed_since": ("transcribed_at", "gte"),
    "transcribed_until": ("transcribed_at", "lt"),
}
_AGO = re.compile(r"([0-9]{1,6}) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def time_ago(text: str) -> timedelta | None:
    """Of a time such as `24h`."""
    ago = _AGO.fullmatch(text.strip())
    return timedelta(**{_UNITS[ago[2].lower()]: int(ago[1])}) if ago else None


def parse_time(
    text: str, now: datetime, zone: tzinfo = UTC, *, end_of_day: bool = False, need_zone: bool = False
) -> datetime:
    """`24h`, a day, or an ISO 8601 time. A day as the end of a period includes that day."""
    text = text.strip()
    try:
        if (ago := time_ago(text)) is not None:
            return now - ago
        # In an address, the + of an offset arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text))
        if end_of_day and len(text) <= len("2026-01-31"):
            moment += timedelta(days=1)
        zoned = moment.replace(tzinfo=moment.tzinfo or zone).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time. Write 24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00.") from None
    if need_zone and moment.tzinfo is None:
        raise ValueError(f"{text!r} has no time zone. Add one, as in 2026-01-31T09:30Z or 2026-01-31T09:30+01:00.")
    return zoned


def parse_zone(name: str) -> tzinfo:
    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is not a time zone. Write it as in UTC or Europe/Berlin.") from None


class FilterValues(BaseModel):
    """As users give them, and as an alert keeps them."""

    since: str | None = None
    until: str | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    state: str | None = None
    language: str | None = None
    source: str | None = None
    channel: str | None = None
    tag: str | None = None
    video: str | None = None
    added_since: str | None = None
    added_until: str | None = None
    transcribed_since: str | None = None
    transcribed_until: str | None = None
    model: str | None = None
    processing_version: str | None = None
    max_confidence: float | None = None
    time_zone: str | None = None

    def at(self, now: datetime) -> "Filters":
        """Raises ValueError, with what to write instead."""
        zone = parse_zone(self.time_zone) if self.time_zone else UTC
        given = {name: text for name in ("since", "until", *_OTHER_TIMES) if (text := getattr(self, name))}
        times = {name: parse_time(text, now, zone, end_of_day=name.endswith("until")) for name, text in given.items()}
        since, until = times.pop("since", None), times.pop("until", None)
        as_indexed = {"language": self.language and language_code(self.language), "tag": tag_of(self.tag or "")}
        return Filters(self.model_copy(update=as_indexed), since, until, zone, times)


@dataclass(frozen=True)
class Filters:
    """The values, with their times worked out."""

    values: FilterValues = field(default_factory=FilterValues)
    since: datetime | None = None
    until: datetime | None = None
    zone: tzinfo = UTC  # The reader's, in which days begin and dates are written.
    other_times: dict[str, datetime] = field(default_factory=dict)

    def clauses(self) -> list[Json]:
        return [SHOWN, *self.narrowing()]

    def narrowing(self) -> list[Json]:
        values = self.values
        ranges = (
            ("date", "gte", self.since and to_ms(self.since)),
            ("date", "lt", self.until and to_ms(self.until)),
            ("duration_s", "gte", values.min_duration_s),
            ("duration_s", "lte", values.max_duration_s),
            ("confidence", "lte", values.max_confidence),
            *((*_OTHER_TIMES[name], to_ms(moment)) for name, moment in self.other_times.items()),
        )
        exact = {"state": values.state, "languages": values.language, "channel": values.channel, "tags": values.tag}
        exact |= {"id": values.video, "model": values.model}
        exact["recipe"] = values.processing_version and recipe_in(values.processing_version)
        sources = [{"term": {name: values.source}} for name in ("source", "source_kind")]
        return [
            *({"range": {name: {side: value}}} for name, side, value in ranges if value is not None),
            *({"term": {name: value}} for name, value in exact.items() if value),
            *([{"bool": {"should": sources}}] if values.source else []),
        ]
