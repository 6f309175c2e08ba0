"""Typed parameters of playbooks and sessions."""

from typing import Any, Literal

from pydantic import JsonValue, model_validator

from playcall.playbooks.definitions.base import Definition

ParameterType = Literal["string", "number", "integer", "boolean", "array", "object"]


class Parameter(Definition):
    """A named value. A bare type, as in `order_id: string`, is short for `{type: string}`."""

    type: ParameterType = "string"
    """The value's JSON type."""
    description: str = ""
    """Tells the model what to put here."""
    required: bool = True
    """The value must be given."""
    items: "Parameter | None" = None
    """The type of an array's items."""
    enum: list[JsonValue] | None = None
    """The only values allowed."""
    sensitive: bool = False
    """The value is masked in the journal, as is that of every other parameter with this name."""

    @model_validator(mode="before")
    @classmethod
    def _expand_bare_type(cls, value: object) -> object:
        return {"type": value} if isinstance(value, str) else value

    def json_schema(self) -> dict[str, Any]:
        schema: dict[str, Any] = {"type": self.type}
        if self.description:
            schema["description"] = self.description
        if self.enum:
            schema["enum"] = self.enum
        if self.type == "array":
            schema["items"] = self.items.json_schema() if self.items else {}
        return schema


class SessionParameter(Parameter):
    """A value that lasts for the whole conversation."""

    required: bool = False
    """Has no effect on a session parameter."""
    default: JsonValue = None
    """The value that a conversation starts with."""
    trusted: bool = False
    """Only the client application can set it, never the customer or the model."""
