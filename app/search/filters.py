"""Narrowing a search by date, length, state, language, source and channel."""

import re
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

from app.models.clock import to_ms
from app.search.dsl import Json

# Leaves out videos that are withdrawn, removed, or known only by an event so far.
SHOWN: Json = {"bool": {"filter": {"exists": {"field": "date"}}, "must_not": {"exists": {"field": "withdrawn_at"}}}}
_AGO = re.compile(r"([0-9]{1,6}) ?([mhdw])", re.IGNORECASE)
_UNITS = {"m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def parse_time(text: str, now: datetime, *, end_of_day: bool = False, need_zone: bool = False) -> datetime:
    """`24h`, a day, or an ISO 8601 time. A day as the end of a period includes that day."""
    text = text.strip()
    try:
        if ago := _AGO.fullmatch(text):
            return now - timedelta(**{_UNITS[ago[2].lower()]: int(ago[1])})
        # In an address, the + of an offset arrives as a space.
        moment = datetime.fromisoformat(re.sub(r"(?<=:\d\d) (?=\d\d:?\d\d$)", "+", text))
        if end_of_day and len(text) <= len("2026-01-31"):
            moment += timedelta(days=1)
        zoned = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        raise ValueError(f"{text!r} is not a time. Write 24h, 7d, 2026-01-31 or 2026-01-31T09:30+01:00.") from None
    if need_zone and moment.tzinfo is None:
        raise ValueError(f"{text!r} has no time zone. Add one, as in 2026-01-31T09:30Z or 2026-01-31T09:30+01:00.")
    return zoned


@dataclass(frozen=True)
class Filters:
    since: datetime | None = None
    until: datetime | None = None
    min_duration_s: float | None = None
    max_duration_s: float | None = None
    state: str | None = None
    language: str | None = None
    source: str | None = None
    channel: str | None = None

    def clauses(self) -> list[Json]:
        return [SHOWN, *self.narrowing()]

    def narrowing(self) -> list[Json]:
        ranges = (
            ("date", "gte", self.since and to_ms(self.since)),
            ("date", "lt", self.until and to_ms(self.until)),
            ("duration_s", "gte", self.min_duration_s),
            ("duration_s", "lte", self.max_duration_s),
        )
        exact = {"state": self.state, "languages": self.language, "channel": self.channel}
        source = {"bool": {"should": [{"term": {field: self.source}} for field in ("source", "source_kind")]}}
        return [
            *({"range": {field: {side: value}}} for field, side, value in ranges if value is not None),
            *({"term": {field: value}} for field, value in exact.items() if value),
            *([source] if self.source else []),
        ]
