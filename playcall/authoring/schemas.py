"""JSON Schemas of the files, as authors write them. They guide the reader, and editors complete from them."""

import json
from functools import cache
from typing import Any

from pydantic import TypeAdapter
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from playcall.authoring.kinds import KINDS
from playcall.authoring.layout import FOLDERS
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.example import Example
from playcall.playbooks.definitions.scenario import Scenario
from playcall.playbooks.schema_shape import Shape

SCHEMA_FOLDER = ".schemas"
MODELS: dict[str, Any] = {"agent": Agent, "examples": Example, "tests": Scenario, **FOLDERS}
MODELS |= {folder: kinds.built_in for folder, kinds in KINDS.items()}
"""Each kind of file, by the name of its schema."""


class _WithShorthands(GenerateJsonSchema):
    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        """A model that rewrites its input takes a bare value as short for its first field."""
        full = super().model_schema(schema)
        validators = schema["cls"].__pydantic_decorators__.model_validators.values()
        if not any(validator.info.mode == "before" for validator in validators):
            return full
        first = next(iter(full["properties"].values()))
        return {"anyOf": [full, {key: value for key, value in first.items() if key != "default"}]}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False


class _ForEditors(_WithShorthands):
    """Editors type `user: 007` as a number, and compare the case of `state: ok`. Playcall does neither."""

    def str_schema(self, schema: core_schema.StringSchema) -> JsonSchemaValue:
        return super().str_schema(schema) | {"type": ["string", "number", "boolean"]}

    def enum_schema(self, schema: core_schema.EnumSchema) -> JsonSchemaValue:
        return _in_lower_case_too(super().enum_schema(schema))

    def literal_schema(self, schema: core_schema.LiteralSchema) -> JsonSchemaValue:
        return _in_lower_case_too(super().literal_schema(schema))


def _in_lower_case_too(schema: JsonSchemaValue) -> JsonSchemaValue:
    lower = [choice.lower() for choice in schema.get("enum", ()) if str(choice).isupper()]
    return schema | {"enum": schema["enum"] + lower} if lower else schema


@cache
def adapter(model: Any) -> TypeAdapter[Any]:
    return TypeAdapter(model)


@cache
def shape_of(model: Any) -> Shape:
    return Shape(adapter(model).json_schema(schema_generator=_WithShorthands))


def editor_schemas() -> dict[str, str]:
    """The text of each schema, by its path in an agent folder."""
    texts = {}
    for name, model in (MODELS | {folder: kinds.installed() for folder, kinds in KINDS.items()}).items():
        schema = {"$schema": _ForEditors.schema_dialect} | adapter(model).json_schema(
            schema_generator=_ForEditors
        )
        texts[f"{SCHEMA_FOLDER}/{name}.json"] = json.dumps(schema, indent=2, ensure_ascii=False) + "\n"
    return texts
