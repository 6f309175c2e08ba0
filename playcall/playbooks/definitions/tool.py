"""`tools/NAME.yaml`: where a tool's actions come from and how they may be run."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Self

from pydantic import BaseModel, Field, JsonValue, StringConstraints

from playcall.playbooks.definitions.auth import Auth, FromConversation
from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment
from playcall.playbooks.definitions.base_tool import ToolBase, by_key
from playcall.playbooks.definitions.guards import Guards
from playcall.playbooks.definitions.knowledge import DataStoreTool, WebSearchTool

HeaderName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9!#$%&'*+.^_`|~-]+$")]


class Effect(Definition):
    """Whether an action changes anything. Every action that can be a write has these settings."""

    read_only: bool | None = None
    """Reads are retried freely. By default GET and HEAD operations are reads, and all else is a write."""
    guards: Guards | None = None
    """What must be true before this write is sent."""


class ActionSettings(Effect):
    description: str = ""
    """Replaces what the model is told about the action."""
    idempotent: bool | None = None
    """Overrides the tool's `idempotent`."""
    timeout: Duration | None = None
    """Overrides the tool's `timeout`."""


class OperationSettings(ActionSettings):
    arguments: list[str] | None = None
    """The arguments to offer the model. By default, all."""
    fields: list[str] = []
    """The parts of the response to keep, such as `status` or `items.name`. By default, all of it."""
    bind: dict[str, str] = {}
    """As the tool's `bind`, for this action alone."""


class ToolDefinition(ToolBase):
    """A tool with any number of actions. The settings here apply to every such kind, with no code of its own."""

    actions: Mapping[str, ActionSettings] = {}
    """Settings and guards, by the action's name."""
    idempotent: bool = False
    """The tool acts only once for each idempotency key (in Python, `CallContext.key`), so writes may be sent again."""

    def guards_for(self, action: str) -> Guards | None:
        return self.actions[action].guards if action in self.actions else None


class OpenApiTool(ToolDefinition):
    openapi: str
    """The OpenAPI 3 file, relative to this one."""
    base_url: str | FromEnvironment | None = None
    """Defaults to the file's first server."""
    operations: list[str] | None = Field(None, min_length=1)
    """Which to offer: ids, `GET /orders/{id}` or `tag:NAME`, with `*` for any text. By default, all."""
    actions: Mapping[str, OperationSettings] = {}
    """Settings and guards, by the action's name."""
    auth: Auth | None = None
    """How the tool signs in."""
    headers: dict[HeaderName, str | FromEnvironment | FromConversation] = {}
    """Sent with every request."""
    bind: dict[str, str] = {}
    """Arguments hidden from the model, each with the session parameter (or `$conversation`) to send."""
    allow_untrusted: list[str] = []
    """Session parameters that may fill a bound argument although the customer or the model can set them."""
    idempotency_header: HeaderName = "Idempotency-Key"
    """The header that carries a write's idempotency key."""
    max_response_bytes: int = Field(1_000_000, ge=1_000, le=50_000_000)
    """A longer response is cut. Counted after decompression."""


OPENAPI_SETTINGS = frozenset({*OpenApiTool.model_fields, *Effect.model_fields} - {"openapi", "description"})
"""Keys of a tool's file that do nothing if they are written in the OpenAPI file instead."""


class PythonTool(ToolDefinition):
    python: str
    """The Python file, relative to this one. Its public functions are the actions."""
    data: list[str] = []
    """Further files that the code reads, with `pkgutil.get_data`."""


class ClientFunction(Definition):
    input: dict[str, JsonValue] = {}
    """JSON Schema of the arguments."""
    output: dict[str, JsonValue] = {}
    """JSON Schema of the result."""


class ClientTool(ToolBase, Effect):
    function: ClientFunction
    """A function that the client application runs."""

    def guards_for(self, action: str) -> Guards | None:
        return self.guards


BUILT_IN_TOOLS: dict[str, type[ToolBase]] = {
    "openapi": OpenApiTool,
    "python": PythonTool,
    "function": ClientTool,
    "documents": DataStoreTool,
    "web_search": WebSearchTool,
}
Tool = Annotated[
    OpenApiTool | PythonTool | ClientTool | DataStoreTool | WebSearchTool, by_key("a tool", **BUILT_IN_TOOLS)
]


class ExternalTool(ToolDefinition):
    """Another package's tool as a release holds it, which can be read where that package is not installed."""

    kind: str
    settings: dict[str, JsonValue]
    """The whole definition, with its defaults."""
    secrets: dict[str, FromConversation] = {}
    """The customer's credentials that the definition names. The gateway keeps them out of the session parameters."""

    @classmethod
    def of(cls, kind: str, definition: ToolDefinition) -> Self:
        return cls(
            kind=kind,
            settings=definition.model_dump(mode="json", by_alias=True),
            secrets={each.secret: each for each in _credentials(definition)},
            **{key: getattr(definition, key) for key in ToolDefinition.model_fields},
        )


def _credentials(value: object) -> Iterator[FromConversation]:
    if isinstance(value, FromConversation):
        yield value
    elif isinstance(value, BaseModel | dict | list | tuple):
        for inner in value if isinstance(value, list | tuple) else dict(value).values():
            yield from _credentials(inner)
