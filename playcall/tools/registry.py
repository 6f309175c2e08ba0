"""The kinds of tool. Each is a module with three functions, imported only when an agent uses it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, cast

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.knowledge import DataStoreTool, WebSearchTool
from playcall.playbooks.definitions.tool import ClientTool, OpenApiTool, PythonTool, Tool
from playcall.playbooks.definitions.webhook import Webhook
from playcall.playbooks.release import Action
from playcall.tools.protocol import Runner

if TYPE_CHECKING:
    from playcall.models.ranking.embedder import Embedder

_MODULES: dict[type, str] = {
    OpenApiTool: "playcall.tools.openapi.kind",
    PythonTool: "playcall.tools.python",
    ClientTool: "playcall.tools.client",
    DataStoreTool: "playcall.knowledge.data_store",
    WebSearchTool: "playcall.knowledge.web_search",
    Webhook: "playcall.tools.webhook",
}


@dataclass(frozen=True, kw_only=True)
class Resources:
    """What a worker lends to its tools."""

    environ: Mapping[str, str]
    embedder: "Embedder | None"
    cache: Path


@dataclass(frozen=True)
class Description:
    actions: list[Action]
    warnings: tuple[DefinitionError, ...] = ()
    """Each has a message, a mend and a place in the tool's file. None is raised."""
    trusted: frozenset[str] = frozenset()
    """Session parameters that fill bound arguments. Calls are refused unless these are trusted."""


class ToolKind(Protocol):
    def files_of(self, name: str, definition: Any, folder: Path) -> list[str]: ...

    def describe(self, name: str, definition: Any, files: Mapping[str, bytes]) -> Description: ...

    def open_runner(
        self, name: str, definition: Any, files: Mapping[str, bytes], resources: Resources
    ) -> Runner: ...


def check_function_name(name: str) -> None:
    """For a tool whose one action is named after its file."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", name):
        raise DefinitionError(
            f"{name} cannot be the name of a function",
            mend="Name the file with up to 64 letters, digits, _ or -, starting with a letter.",
        )


def _kind(definition: Tool | Webhook) -> ToolKind:
    return cast(ToolKind, import_module(_MODULES[type(definition)]))


def files_of(name: str, definition: Tool, folder: Path) -> list[str]:
    """The files that the tool needs in a release, as POSIX paths inside the agent folder."""
    return _kind(definition).files_of(name, definition, folder)


def describe_tool(name: str, definition: Tool, files: Mapping[str, bytes]) -> Description:
    """Raises `DefinitionError` if the tool cannot be used."""
    return _kind(definition).describe(name, definition, files)


def open_runner(
    name: str, definition: Tool | Webhook, files: Mapping[str, bytes], resources: Resources
) -> Runner:
    """May be slow, and needs no event loop."""
    return _kind(definition).open_runner(name, definition, files, resources)
