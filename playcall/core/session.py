"""The part of a conversation's state that activities and guards may see."""

from typing import Any

from playcall.core.records import Record

MAX_SESSION_BYTES = 64_000


class Session(Record, frozen=True, kw_only=True):
    conversation: str
    release: str
    language: str
    parameters: dict[str, Any] = {}
    trusted: tuple[str, ...] = ()
    """Names of the parameters that only the client application may set."""
    version: int = 1
    """The engine version whose behaviour the conversation has. See `engine/versions.py`."""
