"""What the engine needs from a tool. The error's type says what may have happened, which decides a retry."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from playcall.playbooks.release import Action


class ToolError(Exception):
    """The call was refused and changed nothing. The model sees the message, such as `404 Not found`."""


class NotSent(ToolError):
    """The call cannot have reached the other side, so even a write may be tried again."""


class Uncertain(ToolError):
    """The call may or may not have taken effect: a timeout, a dropped connection, a server error."""


class Throttled(ToolError):
    """The other side refused for now. Reads and idempotent writes are tried again."""

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


async def _no_secret(name: str) -> str | None:
    return None


@dataclass(frozen=True, kw_only=True)
class CallContext:
    conversation: str
    key: str
    """The idempotency key: the same on every attempt at this call, and on no other call."""
    language: str = "en"
    parameters: Mapping[str, Any] = field(default_factory=dict)
    """Session parameters, the trusted ones included."""
    trusted: frozenset[str] = frozenset()
    """Names of the parameters that only the client application can have set."""
    secret: Callable[[str], Awaitable[str | None]] = _no_secret
    """Looks up a credential that the client application gave for this conversation."""
    loopback_writes_only: bool = False
    """Nobody chose the model, so a write that may leave this machine is refused with `ToolError`."""


class Runner(Protocol):
    """Runs the actions of one tool."""

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        """Make one attempt within `action.timeout` and return JSON. The arguments fit `action.parameters`."""

    async def aclose(self) -> None: ...
