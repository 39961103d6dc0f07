"""What to do about an error."""

import random
from enum import Enum, auto

from app.catalog.state import SOURCE_REMOVED
from app.errors import DependencyDownError, JobError, NotYetError, PermanentError, TransientError

_MAY_CHANGE = [
    "not_found",
    "forbidden",
    "http_error",
    "unavailable",
    "robots_disallowed",
    "redirect_loop",
    "download_disabled",
    "bad_playlist",
    "live",
    "too_many_streams",
    "already_recording",
    "stopped",
    "rate_limited",
    "private_address",
]


class Decision(Enum):
    WAIT = auto()
    RETRY = auto()
    DEAD_LETTER = auto()


def as_job_error(error: Exception) -> JobError:
    """An unforeseen bug gets the same bounded budget as a transient fault."""
    if isinstance(error, JobError):
        return error
    return TransientError("unexpected_error", f"An unexpected error occurred: {error!r:.300}.")


def decide(error: JobError, *, attempt: int, max_attempts: int) -> Decision:
    match error:
        case DependencyDownError() | NotYetError():
            return Decision.WAIT
        case PermanentError():
            return Decision.DEAD_LETTER
        case _:
            return Decision.RETRY if attempt < max_attempts else Decision.DEAD_LETTER


def jittered(seconds: float) -> float:
    return seconds * random.uniform(0.5, 1.5)


def backoff_s(attempt: int, first_s: float) -> float:
    return jittered(first_s * 3 ** min(attempt - 1, 6))


def advice(error: JobError) -> str:
    """The end of a failed video's reason: whether sending it again is worth it."""
    if error.cause in ("media_expired", SOURCE_REMOVED):
        return "Send it again."
    if isinstance(error, PermanentError) and error.cause in _MAY_CHANGE:
        return "Send it again if that changes."
    if isinstance(error, PermanentError):
        return "Sending the same thing again will not help."
    return "This may pass: send it again later, or ask an operator to redrive it."
