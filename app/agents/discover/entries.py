"""What any kind of source reports."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from itertools import accumulate, pairwise
from typing import Any, Literal

from app.models.ids import address_id, digest
from app.models.messages import CaptionTrack

Action = Literal["delete", "withdraw", "reinstate"]
_ZONES = {
    "CET": "+0100",
    "CEST": "+0200",
    "BST": "+0100",
    "EET": "+0200",
    "EEST": "+0300",
    "MSK": "+0300",
    "JST": "+0900",
}


@dataclass(frozen=True)
class Entry:
    media_url: str
    title: str
    guid: str = ""
    identity: str = ""  # An address that names it everywhere, where media_url does not.
    page_url: str | None = None
    description: str = ""
    channel: str = ""
    language: str | None = None
    published_at: datetime | None = None
    captions: list[CaptionTrack] = field(default_factory=list)
    author: str = ""  # In a stream, the account whose deletion takes this video with it.
    episode: tuple[int, int] | None = None  # Its season and number.
    picture_url: str | None = None  # Its smallest rendition that has one.
    is_live: bool = False  # On the air now, so never an older entry.

    @property
    def video_id(self) -> str:
        return address_id(self.identity or self.media_url)


@dataclass(frozen=True)
class PresenceChange:
    """One video, by its GUID or ID; or in a stream, with neither, all of an author's.

    Only a source's own word deletes. What may be a passing fault, or may be undone, withdraws.
    """

    guid: str = ""
    video_id: str = ""
    author: str = ""
    action: Action = "delete"


def as_broadcast(entry: Entry) -> Entry:
    """One address, and often one GUID, carries broadcast after broadcast. Each is a video, told apart by its start."""
    name = digest(entry.guid, entry.published_at)
    address = re.split("[?#]", entry.identity or entry.media_url)[0]
    return replace(entry, identity=f"{address}?broadcast={name}", guid="", is_live=True)


def parse_date(text: object) -> datetime | None:
    """ISO 8601 or RFC 822, or else None. Guessing at other forms gives wrong dates silently."""
    if not isinstance(text, str):
        return None
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        try:
            moment = parse(re.sub(r"[A-Z]{3,4}$", lambda zone: _ZONES.get(zone[0], zone[0]), text.strip()))
            moment = moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC)
        except (ValueError, OverflowError):
            continue
        return moment.replace(microsecond=moment.microsecond // 1000 * 1000) if 1970 < moment.year < 2200 else None
    return None


def newest_first(entries: list[Entry], *, grows_at_end: bool = False) -> list[Entry]:
    """One with no date stays beside its neighbours. `grows_at_end` is the guess where nothing shows the direction."""
    rise = _rise(entry.published_at for entry in entries) or _rise(entry.episode for entry in entries)
    if rise > 0 or (rise == 0 and grows_at_end):
        entries = entries[::-1]
    times = [entry.published_at.timestamp() if entry.published_at else None for entry in entries]
    above = _last_known(times, math.inf)
    below = _last_known(times[::-1], -math.inf)[::-1]
    places = sorted(range(len(entries)), key=lambda place: -max(above[place], below[place]))
    return [entries[place] for place in places]


def _rise(values: Iterable[Any]) -> int:
    """How many more steps go up than down."""
    known = [value for value in values if value is not None]
    return sum((earlier < later) - (earlier > later) for earlier, later in pairwise(known))


def _last_known(times: list[float | None], first: float) -> list[float]:
    return list(accumulate(times, lambda last, time: last if time is None else time, initial=first))[1:]
