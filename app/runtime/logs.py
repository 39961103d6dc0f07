"""One JSON object a line on standard error, from our code and from libraries alike."""

import logging
import sys
from typing import Any

import structlog

log: structlog.stdlib.BoundLogger = structlog.get_logger("saidwhen")
_CHATTY = ("aiokafka", "faust", "mode", "uvicorn", "huggingface_hub")
_INDISCREET = ("httpx", "httpcore")  # They log cookies, and addresses with their tokens.


class _NotTooOften(logging.Filter):
    """While a broker is down, aiokafka says so dozens of times a second."""

    def __init__(self) -> None:
        super().__init__()
        self._said_at: dict[tuple[str, int], float] = {}

    def filter(self, record: logging.LogRecord) -> bool:
        place = (record.pathname, record.lineno)
        was_just_said = record.created - self._said_at.get(place, 0) < 5
        if record.name.startswith("aiokafka") and was_just_said:
            return False
        self._said_at[place] = record.created
        return True


def configure_logs(level: str, **always: str) -> None:
    common: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
        lambda _logger, _method, event: always | event,
    ]
    structlog.configure(
        processors=[*common, structlog.processors.JSONRenderer()],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.WriteLoggerFactory(sys.stderr),
        cache_logger_on_first_use=True,
    )
    formatter = structlog.stdlib.ProcessorFormatter(
        processor=structlog.processors.JSONRenderer(), foreign_pre_chain=[structlog.stdlib.add_logger_name, *common]
    )
    handler = logging.StreamHandler()
    handler.setFormatter(formatter)
    handler.addFilter(_NotTooOften())
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _INDISCREET if level == "debug" else (*_INDISCREET, *_CHATTY):
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("opensearch").setLevel(logging.ERROR)  # It logs a traceback for every expected 404.
