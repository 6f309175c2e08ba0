"""The kinds of tool. A kind's module is imported only when an agent uses it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from playcall.core.registry import Registry
from playcall.playbooks.definitions.base_tool import ToolBase
from playcall.playbooks.definitions.tool import BUILT_IN_TOOLS, ExternalTool
from playcall.playbooks.definitions.webhook import Webhook
from playcall.tools.protocol import Resources as Resources
from playcall.tools.protocol import Runner, ToolDescription, ToolKind
from playcall.tools.settings import with_settings
from playcall.tools.supervised import SupervisedRunner

TOOL_KINDS = Registry(
    "tool kind",
    "playcall.tools",
    ToolKind,
    {
        "openapi": "playcall.tools.openapi.kind:KIND",
        "python": "playcall.tools.python:KIND",
        "function": "playcall.tools.client:KIND",
        "documents": "playcall.knowledge.data_store:KIND",
        "web_search": "playcall.knowledge.web_search:KIND",
    },
)
_KEYS = {definition: key for key, definition in BUILT_IN_TOOLS.items()}


def _resolve(tool: ToolBase) -> tuple[ToolKind, Any]:
    """The tool's kind, and its definition as that kind's own model. Raises `SetupError`."""
    if isinstance(tool, ExternalTool):
        kind = TOOL_KINDS[tool.kind]
        return kind, kind.definition.model_validate(tool.settings)
    return TOOL_KINDS[_KEYS[type(tool)]], tool


def files_of(name: str, tool: ToolBase, folder: Path) -> list[str]:
    kind, definition = _resolve(tool)
    return kind.files_of(definition, folder)


def describe_tool(name: str, tool: ToolBase, files: Mapping[str, bytes]) -> ToolDescription:
    """The tool's actions, with its file's settings and guards. Raises `DefinitionError` if it cannot be used."""
    kind, definition = _resolve(tool)
    description = kind.describe(name, definition, files)
    return replace(description, actions=with_settings(description.actions, tool))


def open_runner(
    name: str, tool: ToolBase | Webhook, files: Mapping[str, bytes], resources: Resources
) -> Runner:
    """May be slow, and needs no event loop. Raises `SetupError` if the tool's kind is not installed."""
    if isinstance(tool, Webhook):
        from playcall.tools.webhook import WebhookRunner

        return WebhookRunner(tool, resources.environ)
    kind, definition = _resolve(tool)
    runner = kind.open_runner(definition, files, resources)
    return SupervisedRunner(runner, resources.environ) if isinstance(tool, ExternalTool) else runner
