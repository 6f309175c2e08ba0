"""What the outbox needs from a channel. The outbox, not the channel, keeps the order and retries."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Protocol

from playcall.core.messages import Message
from playcall.playbooks.definitions.base_tool import validate_kind
from playcall.playbooks.definitions.channel import ChannelDefinition


class NotDelivered(Exception):
    """The outbox tries again later. The message is stored and logged, so it must hold no secret."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True, kw_only=True)
class Outgoing:
    """One event of a conversation."""

    id: str
    """The same on every attempt, so that the receiver can drop a repeat."""
    conversation: str
    event: str
    time: datetime
    messages: tuple[Message, ...]
    """Empty unless the event is `message.replied` or `message.sent`."""
    parameters: Mapping[str, Any]
    """The session parameters at the time of those messages, such as the customer's address."""
    data: Mapping[str, Any]
    """The event as JSON, as in a webhook's `data`."""


class Channel(Protocol):
    async def send(self, outgoing: Outgoing) -> None:
        """Make one attempt. A conversation's next event comes only once this one is delivered or given up."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class ChannelKind:
    """Its name in the registry is the key that marks a file in channels/ as one of its kind."""

    definition: type[ChannelDefinition]
    open: Callable[[Any, Mapping[str, str]], Channel]
    """Takes the definition and the worker's environment. Runs in a thread, so it may be slow."""

    def validate(self, name: str) -> None:
        validate_kind(name, self.definition, ChannelDefinition)
