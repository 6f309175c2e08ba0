"""Structured logs, for Playcall and for the libraries under it. They hold ids and never content."""

import logging
import os
import sys
import traceback
from pathlib import Path
from typing import Any

import structlog
from structlog.typing import EventDict, ExcInfo

from playcall.core.errors import PlaycallError
from playcall.core.masking import mask_cards

log = structlog.wrap_logger(logging.getLogger("playcall"))
"""Goes through the standard library, so a program that embeds the client decides what is shown."""

ERROR_TEXT = "PLAYCALL_LOG_ERROR_TEXT"

# Most of these log each request's URL, which may hold an API key.
_QUIET = ("httpx", "httpcore", "httpx2", "alembic", "google_genai", "uvicorn.error", "watchfiles")
# Their messages are about code and settings. Any other's may quote the value that it choked on.
_ABOUT_CODE = (
    PlaycallError,
    ImportError,
    SyntaxError,
    NameError,
    AttributeError,
    ConnectionError,
    TimeoutError,
)


def configure_logging(file: Path | None = None, *, level: int = logging.INFO) -> None:
    """One JSON object a line, to `file` or else to standard error; plain columns if that is a terminal.

    Call it before connecting to Temporal.
    """
    shared: list[Any] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info
        if os.environ.get(ERROR_TEXT) == "1"
        else structlog.processors.ExceptionRenderer(_without_messages),
        _without_cards,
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
    _forward_temporal_core()


def _forward_temporal_core() -> None:
    """It would write to standard output. A long workflow task (TMPRL1104) is only a slow model."""
    from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig

    core = logging.getLogger("temporalio.core")
    core.addFilter(lambda record: "TMPRL1104" not in record.getMessage())
    forwarding = LogForwardingConfig(core, append_target_to_name=False, append_log_fields_to_message=False)
    telemetry = TelemetryConfig(logging=LoggingConfig(LoggingConfig.default.filter, forwarding))
    Runtime.set_default(Runtime(telemetry=telemetry), error_if_already_set=False)


def _without_cards(_logger: object, _method: str, event: EventDict) -> EventDict:
    return {key: mask_cards(value) if isinstance(value, str) else value for key, value in event.items()}


def _without_messages(exc_info: ExcInfo) -> str:
    """The traceback of an error and of those behind it, oldest first."""
    errors: list[BaseException] = []
    waiting: list[BaseException | None] = [exc_info[1]]
    while waiting:
        if (error := waiting.pop()) is not None and error not in errors:
            errors.insert(0, error)
            waiting.append(error.__cause__ if error.__suppress_context__ else error.__context__)
            waiting += error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    lines = ["Traceback (most recent call last):\n"]
    for error in errors:
        message = error if isinstance(error, _ABOUT_CODE) else f"(set {ERROR_TEXT}=1 to log its message)"
        lines += [*traceback.format_tb(error.__traceback__), f"{type(error).__name__}: {message}\n"]
    return "".join(lines).rstrip()
