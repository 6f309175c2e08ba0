"""What the engine needs from a tool. The error's type says what may have happened, which decides a retry."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.base_tool import ToolBase, validate_kind
from playcall.playbooks.definitions.tool import BUILT_IN_TOOLS, ToolDefinition
from playcall.playbooks.release import Action

if TYPE_CHECKING:
    from playcall.models.ranking.embedder import Embedder

WARNING = "_warning"
"""The key under which an output says what is wrong with it."""
UNCHOSEN_MODEL = (
    "The call was not made: it could change something beyond this machine, and the model in use is only "
    "the default one for trying things out. Pass --model to allow such calls."
)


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
    """The model is only the default one, so a write that may leave this machine is refused with `ToolError`."""


class Runner(Protocol):
    """Runs the actions of one tool."""

    async def call(self, action: Action, arguments: dict[str, Any], context: CallContext) -> Any:
        """Make one attempt within `action.timeout` and return JSON. The arguments fit `action.parameters`."""

    async def aclose(self) -> None: ...


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a worker provides to its tools."""

    environ: Mapping[str, str]
    embedder: "Embedder | None"
    cache: Path


@dataclass(frozen=True)
class ToolDescription:
    actions: list[Action]
    warnings: tuple[DefinitionError, ...] = ()
    """Reported by `playcall check`, and never raised."""
    trusted: frozenset[str] = frozenset()
    """Session parameters that fill bound arguments. `playcall check` requires that they are trusted."""


@dataclass(frozen=True, kw_only=True)
class ToolKind:
    """Its name in the registry is the key that marks a file in tools/ as one of its kind."""

    definition: type[ToolBase]
    describe: Callable[[str, Any, Mapping[str, bytes]], ToolDescription]
    """Takes the tool's name, its definition and its files. Raises `DefinitionError` if it cannot be used."""
    open_runner: Callable[[Any, Mapping[str, bytes], Resources], Runner]
    """Takes the definition and the release's files. Runs in a thread, so it may be slow."""
    files_of: Callable[[Any, Path], list[str]] = lambda definition, folder: []
    """The files that a release must hold for the tool, as POSIX paths inside the agent folder."""

    def validate(self, name: str) -> None:
        validate_kind(name, self.definition, ToolDefinition)
        if taken := sorted(self.definition.model_fields.keys() & BUILT_IN_TOOLS):
            raise ValueError(f"its field `{taken[0]}` would make its files those of a built-in kind")
