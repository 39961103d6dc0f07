"""The headers on a dead letter, whose key and value are the original bytes, and on other records."""

from pydantic import TypeAdapter, ValidationError

from app.adapters.cluster import Stored
from app.errors import JobError, PermanentError
from app.models import clock
from app.models.addresses import without_secrets
from app.models.ids import digest
from app.models.messages import DeadLetter, Step

# Kafka Connect's names, which existing tools display.
TOPIC = "__connect.errors.topic"
PARTITION = "__connect.errors.partition"
OFFSET = "__connect.errors.offset"
STAGE = "__connect.errors.stage"
CAUSE = "__connect.errors.exception.class.name"
DETAIL = "__connect.errors.exception.message"
ATTEMPTS = "saidwhen.attempts"
PERMANENT = "saidwhen.permanent"

REDRIVES = "saidwhen.redrives"
FORCED_AT = "saidwhen.forced-at-ms"
FIRST_WRITTEN_AT = "saidwhen.first-written-at-ms"
RESTORED = "saidwhen.restored"  # Written from a backup only so that it can be replayed. Its work is done.
TRIAL = "saidwhen.trial"
STEPS = "saidwhen.steps"
_STEPS = TypeAdapter(list[Step])
_MOST_STEPS = 5


def steps_in(headers: dict[str, str]) -> list[Step]:
    try:
        return _STEPS.validate_json(headers.get(STEPS, "[]")[:5000])[-_MOST_STEPS:]
    except ValidationError:  # Anyone with a producer can write it.
        return []


def with_steps(steps: list[Step]) -> dict[str, str]:
    return {STEPS: _STEPS.dump_json(steps, exclude_defaults=True).decode()}


def passed_on(record: Stored) -> dict[str, str]:
    return {name: record.headers[name] for name in (REDRIVES, FORCED_AT, TRIAL) if name in record.headers}


def headers_for(record: Stored, stage: str, error: JobError, attempts: int) -> dict[str, str]:
    return passed_on(record) | {
        TOPIC: record.partition.topic,
        PARTITION: str(record.partition.number),
        OFFSET: str(record.offset),
        STAGE: stage,
        CAUSE: error.cause,
        DETAIL: error.detail[:1000],
        ATTEMPTS: str(attempts),
        PERMANENT: str(isinstance(error, PermanentError)).lower(),
    }


def described(letter: Stored, stage: str, video_id: str | None = None) -> DeadLetter:
    """What is listed of a letter. A stage has one letter for a key, and a later one takes its place."""
    headers = letter.headers
    return DeadLetter(
        id=digest(stage, letter.key or letter.value, length=12),
        at=clock.from_ms(letter.timestamp_ms),
        stage=stage,
        video_id=video_id or (letter.key or b"")[:64].decode(errors="replace"),
        cause=headers.get(CAUSE, "unknown"),
        detail=without_secrets(headers.get(DETAIL, "")),
        permanent=headers.get(PERMANENT) == "true",
        attempts=number(headers, ATTEMPTS),
        redrives=number(headers, REDRIVES),
        origin=f"{headers.get(TOPIC)}[{headers.get(PARTITION)}]@{headers.get(OFFSET)}",
        partition=letter.partition.number,
        offset=letter.offset,
    )


def number(headers: dict[str, str], name: str) -> int:
    """A numeric header, or 0. Anyone with a producer can write these."""
    value = headers.get(name, "")
    return int(value) if value.isascii() and value.isdigit() and len(value) < 15 else 0
