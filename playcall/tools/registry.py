"""The kinds of tool. A kind's module is imported only when an agent uses it."""

import difflib
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.core.registry import Registry
from playcall.playbooks.definitions.base_tool import ToolBase
from playcall.playbooks.definitions.tool import BUILT_IN_TOOLS, ActionSettings, ExternalTool, ToolDefinition
from playcall.playbooks.definitions.webhook import Webhook
from playcall.playbooks.release import Action
from playcall.tools.protocol import Resources as Resources
from playcall.tools.protocol import Runner, ToolDescription, ToolKind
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
    names = [action.name for action in description.actions]
    for key in tool.actions if isinstance(tool, ToolDefinition) else ():
        if key not in names:  # A setting under a misspelt name would silently not apply.
            mend = f"The closest are: {', '.join(difflib.get_close_matches(key, names, 5, cutoff=0))}."
            raise DefinitionError(f"the tool has no action {key}", mend=mend, at=("actions", key))
    return replace(description, actions=[_configured(action, tool) for action in description.actions])


def _configured(action: Action, definition: ToolBase) -> Action:
    """The action as its kind has described it, with what the author has set for it, guards included."""
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", action.name):
        raise DefinitionError(
            f"{action.name} cannot be the name of a function",
            mend=f"Name the {'file' if action.name == action.tool else 'action'} with up to 64 letters, digits, "
            "_ or -, starting with a letter.",
        )
    settings, idempotent = ActionSettings(), action.idempotent
    if isinstance(definition, ToolDefinition):
        settings = definition.actions.get(action.name, settings)
        idempotent = idempotent or definition.idempotent
    reads = action.effect == "read" if settings.read_only is None else settings.read_only
    changes = {
        "description": settings.description or action.description or definition.description,
        "effect": "read" if reads else "write",
        "idempotent": not reads and (idempotent if settings.idempotent is None else settings.idempotent),
        "timeout": settings.timeout or definition.timeout,
        "guards": definition.guards_for(action.name) or action.guards,
    }
    return Action.model_validate(dict(action) | changes)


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
