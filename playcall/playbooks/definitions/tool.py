"""`tools/NAME.yaml`: where a tool's actions come from and how they may be run."""

from pydantic import JsonValue

from playcall.playbooks.definitions.base import Definition, Duration, FromEnvironment


class ToolBase(Definition):
    description: str = ""
    timeout: Duration = 30


class OpenApiTool(ToolBase):
    openapi: str
    """The OpenAPI file, relative to this one."""
    base_url: str | FromEnvironment | None = None


class PythonTool(ToolBase):
    python: str
    """The Python file, relative to this one."""


class ClientFunction(Definition):
    input: dict[str, JsonValue] = {}
    """JSON Schema of the arguments."""
    output: dict[str, JsonValue] = {}
    """JSON Schema of the result."""


class ClientTool(ToolBase):
    function: ClientFunction
    read_only: bool = False


Tool = OpenApiTool | PythonTool | ClientTool
