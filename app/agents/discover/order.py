"""Which of a list's entries are the newest, whichever way it runs and whichever of them have dates."""

import math
from collections.abc import Iterable
from itertools import accumulate, pairwise
from typing import Any

from app.agents.discover.entries import Entry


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
