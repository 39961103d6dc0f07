"""Dates as people and files give them, which may be only a day, a month or a year."""

import re
from contextlib import suppress
from datetime import UTC, datetime, time, timedelta, tzinfo
from typing import Literal, NamedTuple

from app.models import clock

Precision = Literal["time", "day", "month", "year"]
_CALENDAR = re.compile(r"([0-9]{4})(?:[-/.:]?([0-9]{2})(?:[-/.:]?([0-9]{2}))?)?")
_FIRST_YEAR = 1850  # No sound is older.
# At this time in UTC it is the same day everywhere from Hawaii to New Zealand.
_SAME_DAY_EVERYWHERE = timedelta(hours=10, minutes=30)
_MONTHS = "January February March April May June July August September October November December"


class Dated(NamedTuple):
    published_at: datetime
    published_precision: Precision

    def place(self) -> datetime:
        """Where it stands among other dates, in any reader's time zone."""
        return self.published_at + (timedelta() if self.published_precision == "time" else _SAME_DAY_EVERYWHERE)

    def _shown(self, zone: tzinfo) -> datetime:
        return self.published_at.astimezone(zone if self.published_precision == "time" else UTC)

    def iso(self, zone: tzinfo) -> str:
        length = {"year": 4, "month": 7}.get(self.published_precision, 10)
        return self._shown(zone).date().isoformat()[:length]

    def in_words(self, zone: tzinfo) -> str:
        shown = self._shown(zone)
        parts = [str(shown.day), _MONTHS.split()[shown.month - 1], str(shown.year)]
        return " ".join(parts[{"year": 2, "month": 1}.get(self.published_precision, 0) :])


def dated(moment: datetime, precision: Precision = "time") -> Dated:
    """Whoever says midnight in UTC knows only the day."""
    is_midnight = moment.astimezone(UTC).time() == time()
    return Dated(moment, "day" if precision == "time" and is_midnight else precision)


def read_date(text: str) -> Dated | None:
    """2014, 2014-05, 2014-05-06, 20140506 or an ISO 8601 time, which is in UTC unless it says otherwise."""
    with suppress(ValueError, OverflowError):
        if calendar := _CALENDAR.fullmatch(text.strip()):
            year, month, day = calendar.groups()
            moment = datetime(int(year), int(month or 1), int(day or 1), tzinfo=UTC)
            found = Dated(moment, "day" if day else "month" if month else "year")
        else:
            moment = datetime.fromisoformat(text.strip())
            found = dated(clock.from_ms(clock.to_ms(moment.replace(tzinfo=moment.tzinfo or UTC))))
        return found if _FIRST_YEAR <= found.published_at.year < 2200 else None
    return None
