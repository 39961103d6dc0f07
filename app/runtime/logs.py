"""One JSON object a line on standard error, from our code and from libraries alike."""

import logging
import sys
from typing import Any

import structlog

log: structlog.stdlib.BoundLogger = structlog.get_logger("saidwhen")
_CHATTY = ("aiokafka", "faust", "mode", "httpx", "httpcore", "uvicorn", "huggingface_hub")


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
    handler = logging.StreamHandler()
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            processor=structlog.processors.JSONRenderer(), foreign_pre_chain=[structlog.stdlib.add_logger_name, *common]
        )
    )
    logging.basicConfig(handlers=[handler], level=level.upper(), force=True)
    logging.captureWarnings(True)
    for name in _CHATTY if level != "debug" else ():
        logging.getLogger(name).setLevel(logging.WARNING)
    logging.getLogger("opensearch").setLevel(logging.ERROR)  # It logs a traceback for every expected 404.
