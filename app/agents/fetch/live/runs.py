"""What reading any kind of live stream gives."""

from dataclasses import dataclass
from datetime import datetime

from app.models.messages import StreamPosition


@dataclass(frozen=True)
class Run:
    """Some seconds of media with no break in them."""

    header: bytes  # What a decoder needs before the data.
    data: bytes
    position: StreamPosition  # After it.
    missed_s: float | None = 0.0  # Before it. None if only our own clock can tell.
    is_splice: bool = False  # Its timestamps or codecs need not follow from those before.
    stated_s: float = 0.0
    later_s: float = 0.0  # What the stream has after it already.
    starts_at: datetime | None = None  # By the broadcast's clock.
