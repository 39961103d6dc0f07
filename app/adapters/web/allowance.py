"""How much more a host will let us ask, by its own Retry-After and X-RateLimit headers."""

import time
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from email.utils import parsedate_to_datetime

import httpx

_USUAL_WAIT_S = 60
_LONGEST_WAIT_S = 3600
_EARLIEST_UNIX_S = 10**9  # A smaller number is a delay.


@dataclass
class Allowance:
    """The host counts by address, so what it reports covers every source and worker behind ours."""

    most_at_once: int
    _resting_until: float = 0.0
    _resets_at: float = 0.0
    _share_left: float = 1.0

    @property
    def rest_s(self) -> float:
        return max(0, self._resting_until - time.monotonic())

    @property
    def share_left(self) -> float:
        return self._share_left if time.monotonic() < self._resets_at else 1

    def note(self, headers: httpx.Headers) -> None:
        reset_s = _delay_s(headers, "X-RateLimit-Reset")
        try:
            limit = int(headers["X-RateLimit-Limit"])
            remaining = int(headers["X-RateLimit-Remaining"])
            share_left = remaining / limit
        except (KeyError, ValueError, ArithmeticError):
            return
        if reset_s is None:
            return
        self._share_left = share_left
        self._resets_at = time.monotonic() + reset_s
        may_be_under_way = min(self.most_at_once - 1, limit // 10)
        if remaining <= may_be_under_way:
            self._resting_until = max(self._resting_until, self._resets_at)

    def refused(self, headers: httpx.Headers) -> float:
        """Returns how long to wait."""
        delay_s = _delay_s(headers, "Retry-After") or _delay_s(headers, "X-RateLimit-Reset") or _USUAL_WAIT_S
        self._resting_until = time.monotonic() + delay_s
        return delay_s


def _delay_s(headers: httpx.Headers, name: str) -> float | None:
    """From seconds, a Unix time, or a date. A time is on the host's clock, which may not be ours."""
    value = _seconds(headers.get(name, ""))
    if value is None:
        return None
    if value >= _EARLIEST_UNIX_S:
        value -= _seconds(headers.get("Date", "")) or time.time()
    return min(max(1, value), _LONGEST_WAIT_S)


def _seconds(text: str) -> float | None:
    with suppress(ValueError):
        return float(text)
    for parse in (datetime.fromisoformat, parsedate_to_datetime):
        with suppress(ValueError, OverflowError):
            return parse(text).timestamp()
    return None
