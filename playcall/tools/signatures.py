"""Reads a Python function's hints and docstring as an action's schemas and description."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any, get_type_hints

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter, ValidationError, create_model
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaMode

from playcall.tools.protocol import CallContext, ToolError

_SECTION = re.compile(
    r"^(?:(?:Args|Arguments|Parameters):\n(?:(?:[ \t]+.*)?(?:\n|$))*|:param .*(?:\n[ \t]+.*)*\n?)", re.M
)
_ENTRY = re.compile(r"^(?:([ \t]+)|:param (?:\S+ )?)(\w+)(?: \(.*?\))?:(.*(?:\n(?(1)\1)[ \t]+.*)*)", re.M)


class _Untitled(GenerateJsonSchema):
    """Titles only repeat names, and cost tokens in every prompt."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class FunctionSignature:
    def __init__(self, function: Callable[..., Any]) -> None:
        """Raises `TypeError` or `NameError` if the function cannot be an action."""
        self.function = function
        docstring = "\n".join(map(str.rstrip, (inspect.getdoc(function) or "").splitlines()))
        sections = "\n".join(_SECTION.findall(docstring))
        notes = {name: " ".join(text.split()) for _, name, text in _ENTRY.findall(sections)}
        self.description = _SECTION.sub("", docstring).strip()
        hints = get_type_hints(function, include_extras=True)
        self._context: list[str] = []
        self._names: dict[str, str] = {}
        fields: dict[str, Any] = {}
        for name, parameter in inspect.signature(function).parameters.items():
            if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
                raise TypeError(f"{parameter} cannot be passed by name")
            if name not in hints:
                raise TypeError(f"{name} has no type hint")
            if hints[name] in (CallContext, CallContext | None):
                self._context.append(name)
                continue
            # Under their own names, arguments such as `json` or `copy` would clash with pydantic's methods.
            self._names[key := f"argument_{len(fields)}"] = name
            described = Field(alias=name, description=notes[name]) if name in notes else Field(alias=name)
            default = ... if parameter.default is parameter.empty else parameter.default
            fields[key] = (Annotated[hints[name], described], default)
        try:
            self._model = create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)
            self.parameters = _schema(self._model, "validation")
        except PydanticUserError:
            raise TypeError("the type of an argument cannot be written as JSON") from None
        try:
            returned = hints.get("return", type(None))
            self.result = {} if returned is type(None) else _schema(returned, "serialization")
        except PydanticUserError:
            self.result = {}

    def keywords(self, arguments: dict[str, Any], context: CallContext) -> dict[str, Any]:
        """The arguments as the types that the function declares."""
        try:
            parsed = self._model.model_validate(arguments)
        except ValidationError as invalid:
            faults = (f"{'.'.join(map(str, error['loc']))}: {error['msg']}" for error in invalid.errors()[:5])
            raise ToolError(f"The call was not made: {'; '.join(faults)}.") from None
        return {self._names[key]: value for key, value in parsed} | dict.fromkeys(self._context, context)


def _schema(hint: Any, mode: JsonSchemaMode) -> dict[str, Any]:
    schema = TypeAdapter(hint).json_schema(mode=mode, schema_generator=_Untitled)
    schema.pop("title", None)
    return schema
