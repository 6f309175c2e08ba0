"""Applies a tool file's settings to its actions."""

import difflib
from collections.abc import Collection
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.playbooks.definitions.tool import ActionSettings, OpenApiTool, PythonTool
from playcall.playbooks.release import Action

WARNING = "_warning"
"""The key under which an output says what is amiss with it."""
UNCHOSEN_MODEL = (
    "The call was not made: it could change something beyond this machine, and the model in use is only "
    "the default one for trying things out. Pass --model to allow such calls."
)


def check_names(definition: OpenApiTool | PythonTool, names: Collection[str]) -> None:
    """A setting under a misspelt name would silently not apply."""
    for name in definition.actions:
        if name not in names:
            close = difflib.get_close_matches(name, names, 5, cutoff=0)
            raise DefinitionError(
                f"the tool has no action {name}",
                mend=f"The closest are: {', '.join(close)}.",
                at=("actions", name),
            )


def configured(
    tool: str,
    definition: OpenApiTool | PythonTool,
    name: str,
    *,
    description: str,
    parameters: dict[str, Any],
    result: dict[str, Any],
    reads: bool = False,
) -> Action:
    settings = definition.actions.get(name) or ActionSettings()
    reads = reads if settings.read_only is None else settings.read_only
    idempotent = definition.idempotent if settings.idempotent is None else settings.idempotent
    return Action(
        tool=tool,
        name=name,
        description=settings.description or description or definition.description,
        parameters=parameters,
        result=result,
        effect="read" if reads else "write",
        idempotent=idempotent and not reads,
        timeout=settings.timeout or definition.timeout,
    )
