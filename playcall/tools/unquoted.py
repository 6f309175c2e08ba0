"""Types the values inside a JSON Schema, so that an unquoted `1.10` stays "1.10" where the schema says string.

The type may be given far from the value, through a `$ref` or an `allOf`. So a reader keeps both the number and
its text, and `type_values` chooses once the whole schema is known.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from playcall.playbooks.schema_shape import Schema, Shape, referent
from playcall.playbooks.tree import mapping, sequence

VALUE_KEYWORDS = frozenset(("enum", "const", "default", "example", "examples"))
_LISTING = ("enum", "examples")
_COMBINING = ("$ref", "allOf", "anyOf", "oneOf")
_TYPES_OF = {bool: {"boolean"}, int: {"integer", "number"}, float: {"number"}, type(None): {"null"}}


@dataclass(frozen=True)
class Unquoted:
    """A number, boolean or null that is not spelt as JSON would spell it, such as `1.10`, `1e3` or `True`."""

    value: bool | int | float | None
    text: str

    def __str__(self) -> str:
        return self.text


def unquoted(value: Any, text: str) -> Any:
    """`value` itself, unless its text would be lost."""
    if isinstance(value, str) or text in ("", "~") or json.dumps(value) == text:
        return value
    return Unquoted(value, text)


def as_written(scalar: Any) -> Any:
    """The text of any scalar but a plain null."""
    if isinstance(scalar, Unquoted):
        return scalar.text
    return json.dumps(scalar) if isinstance(scalar, int | float) else scalar


def typed(value: Any, shapes: list[Shape]) -> Any:
    """JSON with no `Unquoted` in it. At each place, the first of `shapes` that names a type decides."""
    if isinstance(value, dict):
        return {key: typed(item, [shape.child(key) for shape in shapes]) for key, item in value.items()}
    if isinstance(value, list):
        return [typed(item, [shape.child(0) for shape in shapes]) for item in value]
    if isinstance(value, str):
        return value
    plain = value.value if isinstance(value, Unquoted) else value
    types = next((shape.types for shape in shapes if shape.types), frozenset())
    return as_written(value) if "string" in types and not types & _TYPES_OF[type(plain)] else plain


def keys_to_type(schema: Schema) -> list[str]:
    """The schema's own keywords that hold a value other than text."""
    return [
        key
        for key in VALUE_KEYWORDS.intersection(schema)
        if not all(
            isinstance(each, str) for each in (sequence(schema[key]) if key in _LISTING else [schema[key]])
        )
    ]


def type_values(root: Schema) -> None:
    """Changes the schema in place. Its `$ref`s point inside it, and it need not be valid."""
    seen: set[int] = set()
    # Each schema comes with the others that its value must also fit.
    waiting: list[tuple[Any, list[Schema]]] = [(root, [])]
    while waiting:
        schema, beside = waiting.pop()
        if not isinstance(schema, dict) or id(schema) in seen:
            continue
        seen.add(id(schema))
        for key in keys_to_type(schema):
            own_keywords = [{k: v for k, v in each.items() if k not in _COMBINING} for each in beside]
            shapes = [Shape(root, [schema]), Shape(root, own_keywords)]
            if key in _LISTING:
                schema[key] = [typed(value, shapes) for value in schema[key]]
            else:
                schema[key] = typed(schema[key], shapes)
        waiting += _subschemas(root, schema, beside)


def _subschemas(root: Schema, schema: Schema, beside: list[Schema]) -> Iterator[tuple[Any, list[Schema]]]:
    together = [*_parts(root, [schema]), *beside]
    others = together[1:]
    for key, inner in schema.items():
        if key in ("allOf", "anyOf", "oneOf"):
            yield from ((branch, together) for branch in sequence(inner))
        elif key in ("$ref", "not", "if", "then", "else"):
            yield referent(root, inner) if key == "$ref" else inner, together
        elif key == "dependentSchemas":
            yield from ((each, together) for each in mapping(inner).values())
        elif key == "properties":
            for name, each in mapping(inner).items():
                yield each, _parts(root, [mapping(other.get(key)).get(name) for other in others])
        elif key in ("items", "additionalProperties"):
            yield inner, _parts(root, [other.get(key) for other in others])
        elif key == "contains":
            yield inner, _parts(root, [other.get("items") for other in together])
        elif key == "propertyNames":
            yield inner, [{"type": "string"}]
        elif key in ("prefixItems", "patternProperties"):
            yield from ((each, []) for each in (*sequence(inner), *mapping(inner).values()))


def _parts(root: Schema, schemas: list[Any]) -> list[Schema]:
    """The schemas, followed by all that they include through `$ref` and `allOf`."""
    found: dict[int, Schema] = {}
    for schema in schemas:  # The list grows as it is walked.
        if isinstance(schema, dict) and id(schema) not in found:
            found[id(schema)] = schema
            schemas += [referent(root, schema.get("$ref")), *sequence(schema.get("allOf"))]
    return list(found.values())
