"""Messages to the customer."""

from typing import Any, Literal

from playcall.core.records import Record


class Message(Record, frozen=True, kw_only=True):
    text: str = ""
    payload: Any = None
    """Rich content for the client to show."""
    by: Literal["bot", "person", "system"] = "bot"
