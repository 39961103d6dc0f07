"""Time, at the millisecond precision that Avro and Kafka keep."""

import time
from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MS = timedelta(milliseconds=1)


def from_ms(ms: int) -> datetime:
    return _EPOCH + timedelta(milliseconds=ms)


def to_ms(moment: datetime) -> int:
    return (moment - _EPOCH) // _MS


def now() -> datetime:
    return from_ms(time.time_ns() // 1_000_000)


def after(moment: datetime) -> datetime:
    """Now, but later than `moment` even if another machine's clock wrote that."""
    return max(now(), moment + _MS)


def timestamp(seconds: float) -> str:
    """A place in a video, as a player shows it."""
    minutes, second = divmod(int(seconds), 60)
    if minutes < 60:
        return f"{minutes}:{second:02}"
    hours, minute = divmod(minutes, 60)
    return f"{hours}:{minute:02}:{second:02}"


def to_whole_ms(moment: datetime) -> datetime:
    """As Avro stores it."""
    return from_ms(to_ms(moment))
