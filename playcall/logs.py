"""Structured logs, for Playcall and for the libraries under it."""

import logging
import sys
from pathlib import Path
from typing import Any

import structlog

log = structlog.wrap_logger(logging.getLogger("playcall"))
"""Goes through the standard library, so a program that embeds the client decides what is shown."""

# These log each request's URL, which may hold an API key.
_QUIET = ("httpx", "httpcore", "httpx2", "alembic", "google_genai")


def configure_logging(file: Path | None = None, *, level: int = logging.INFO) -> None:
    """One JSON object a line, to `file` or else to standard error; plain columns if that is a terminal."""
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    structlog.configure(
        processors=[*shared, structlog.stdlib.ProcessorFormatter.wrap_for_formatter],
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
    readable = file is None and sys.stderr.isatty()
    renderer = structlog.dev.ConsoleRenderer() if readable else structlog.processors.JSONRenderer()
    handler = logging.FileHandler(file, encoding="utf-8") if file else logging.StreamHandler()
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=level, force=True)
    for name in _QUIET:
        logging.getLogger(name).setLevel(logging.WARNING)
