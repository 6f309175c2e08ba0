"""Applies a tool file's settings to its actions."""

import difflib
import re

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.base_tool import ToolBase
from playcall.playbooks.definitions.tool import ActionSettings, ToolDefinition
from playcall.playbooks.release import Action

WARNING = "_warning"
"""The key under which an output says what is wrong with it."""
UNCHOSEN_MODEL = (
    "The call was not made: it could change something beyond this machine, and the model in use is only "
    "the default one for trying things out. Pass --model to allow such calls."
)


def with_settings(actions: list[Action], definition: ToolBase) -> list[Action]:
    """The actions as a kind has described them, with what the author has set for each, guards included."""
    names = [action.name for action in actions]
    for name in definition.actions if isinstance(definition, ToolDefinition) else ():
        if name not in names:  # A setting under a misspelt name would silently not apply.
            mend = f"The closest are: {', '.join(difflib.get_close_matches(name, names, 5, cutoff=0))}."
            raise DefinitionError(f"the tool has no action {name}", mend=mend, at=("actions", name))
    return [_configured(action, definition) for action in actions]


def _configured(action: Action, definition: ToolBase) -> Action:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", action.name):
        raise DefinitionError(
            f"{action.name} cannot be the name of a function",
            mend=f"Name the {'file' if action.name == action.tool else 'action'} with up to 64 letters, digits, "
            "_ or -, starting with a letter.",
        )
    settings, idempotent = ActionSettings(), action.idempotent
    if isinstance(definition, ToolDefinition):
        settings, idempotent = (
            definition.actions.get(action.name, settings),
            idempotent or definition.idempotent,
        )
    reads = action.effect == "read" if settings.read_only is None else settings.read_only
    changes = {
        "description": settings.description or action.description or definition.description,
        "effect": "read" if reads else "write",
        "idempotent": not reads and (idempotent if settings.idempotent is None else settings.idempotent),
        "timeout": settings.timeout or definition.timeout,
        "guards": definition.guards_for(action.name) or action.guards,
    }
    return Action.model_validate(dict(action) | changes)
