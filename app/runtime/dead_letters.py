"""The headers on a dead letter, whose key and value are the original bytes, and on records that are sent again."""

from app.adapters.cluster import Stored
from app.errors import JobError, PermanentError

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


def headers_for(record: Stored, stage: str, error: JobError, attempts: int) -> dict[str, str]:
    return {name: record.headers[name] for name in (REDRIVES, FORCED_AT) if name in record.headers} | {
        TOPIC: record.partition.topic,
        PARTITION: str(record.partition.number),
        OFFSET: str(record.offset),
        STAGE: stage,
        CAUSE: error.cause,
        DETAIL: error.detail[:1000],
        ATTEMPTS: str(attempts),
        PERMANENT: str(isinstance(error, PermanentError)).lower(),
    }


def number(headers: dict[str, str], name: str) -> int:
    """A numeric header, or 0. Anyone with a producer can write these."""
    value = headers.get(name, "")
    return int(value) if value.isascii() and value.isdigit() and len(value) < 15 else 0
