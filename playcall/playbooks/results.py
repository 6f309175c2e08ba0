"""How the engine words things for the model, the same in examples as in live conversations."""

from collections.abc import Mapping
from typing import Any

import msgspec

from playcall.playbooks.definitions.base import State
from playcall.playbooks.messages import UserMessage

WAITING = "Waiting. The event will be shown here when it comes. Tell the customer what happens next."
SCHEDULED = "Scheduled."
CALLED_OFF = "Called off."


def returned(state: State, summary: str, outputs: Mapping[str, Any]) -> dict[str, Any]:
    """The result of `run_<name>`."""
    return {"state": state.value} | ({"summary": summary} if summary else {}) | dict(outputs)


def event_note(name: str, data: Any = None) -> UserMessage:
    detail = "" if data is None else f" {msgspec.json.encode(data).decode()}"
    return UserMessage(text=f"[Event: {name}]{detail}", note=True)


def clip(text: str, limit: int) -> str:
    """At most `limit` bytes of the text, with a word on what was left out."""
    encoded = text.encode()
    if len(encoded) <= limit:
        return text
    return f"{encoded[:limit].decode(errors='ignore')}… [cut: {limit:,} of {len(encoded):,} bytes shown]"
