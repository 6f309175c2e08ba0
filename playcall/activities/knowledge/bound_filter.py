"""A data store's own filter, filled from the session and out of the model's reach."""

from typing import Any

from playcall.activities.tools.seam import CallContext, ToolError
from playcall.playbooks.definitions.knowledge import DataStoreTool
from playcall.playbooks.errors import DefinitionError
from playcall.playbooks.filters import Filter, parse_filter, variables_of

LANGUAGE = "conversation.language"


def parameters_of(text: str) -> frozenset[str]:
    """The session parameters that a filter reads."""
    names = variables_of(text) if text else []
    return frozenset(name.split(".")[0] for name in names if name != LANGUAGE)


def bound_filter(definition: DataStoreTool, context: CallContext) -> Filter:
    def lookup(name: str) -> object:
        if name == LANGUAGE:
            return [context.language, context.language.lower(), context.language.split("-")[0].lower()]
        keys = name.split(".")
        value: Any = dict(context.parameters)
        for key in keys:
            value = value.get(key) if isinstance(value, dict) else None
        items = value if isinstance(value, list) else [value]
        if not items or not all(isinstance(item, str | int | float) and str(item).strip() for item in items):
            raise ToolError(f"No search was made: the session parameter {name} has no usable value.")
        if keys[0] not in context.trusted and keys[0] not in definition.allow_untrusted:
            raise ToolError(f"No search was made: the session parameter {keys[0]} is not trusted.")
        return value

    try:
        return parse_filter(definition.filter, lookup)
    except DefinitionError as error:
        raise ToolError(f"No search was made: a session parameter does not fit, as {error}.") from None
