"""Rewrites a function's JSON Schema into the part of the standard that every provider accepts.

The result may allow more than the original, never less. Calls are still checked against the original.
"""

import json
import re
from collections.abc import Callable
from functools import partial
from typing import Any

Schema = dict[str, Any]

_MAX_INLINED = 200
"""Definitions that use each other twice over would otherwise grow without bound."""
_UNIONS = ("allOf", "anyOf", "oneOf")
_ONE_SCHEMA = (
    *("items", "additionalProperties", "unevaluatedProperties", "unevaluatedItems"),
    *("contains", "propertyNames", "not", "if", "then", "else"),
)
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "$defs", "definitions")
_LOOSE_REFERENCE = re.compile(r'"\$ref": "#(?!/(\$defs|definitions)/[^/"]*")')
_AT_THE_TOP = ("description", "additionalProperties", "$defs", "definitions")
# What both llama.cpp's grammars and OpenAI's validator take: anchored, and with no look-around or Unicode class.
_PLAIN_PATTERN = re.compile(r"\^(?:[^\\(]|\\[^A-Za-z0-9]|\((?!\?))*\$")


def rewritten(schema: Any, change: Callable[[Schema], Schema]) -> Any:
    """Applies `change` to a copy of every schema inside this one, innermost first."""
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key in _BY_NAME and isinstance(value, dict):
            copy[key] = {name: rewritten(each, change) for name, each in value.items()}
        elif key in (*_UNIONS, "prefixItems") and isinstance(value, list):
            copy[key] = [rewritten(each, change) for each in value]
        elif key in _ONE_SCHEMA:
            copy[key] = rewritten(value, change)
    return change(copy)


def portable_schema(schema: Schema) -> Schema:
    """The top is a plain object, since OpenAI and Anthropic refuse a union, an enum or a `not` there."""
    if _LOOSE_REFERENCE.search(json.dumps(schema)):  # What it points to may not survive the flattening.
        schema = inlined(schema)
    properties, required = _flattened(schema, schema, ())
    top = {key: schema[key] for key in _AT_THE_TOP if key in schema}
    flat = {"type": "object", "properties": properties} | ({"required": required} if required else {}) | top
    portable: Schema = rewritten(flat, _portable)
    return portable


def _flattened(schema: Any, root: Schema, seen: tuple[str, ...]) -> tuple[Schema, list[str]]:
    """The properties that any branch has, and those that are required whichever branch is taken."""
    if not isinstance(schema, dict):
        return {}, []
    properties, required = dict(schema.get("properties", {})), list(schema.get("required", ()))
    branches = [(key == "allOf", branch) for key in _UNIONS for branch in schema.get(key, ())]
    conditional = (schema.get("then"), schema.get("else"), *schema.get("dependentSchemas", {}).values())
    branches += [(False, branch) for branch in conditional]
    if isinstance(pointer := schema.get("$ref"), str) and pointer not in seen:
        branches, seen = [(True, _target(root, pointer)), *branches], (*seen, pointer)
    for always, branch in branches:
        more, needed = _flattened(branch, root, seen)
        for name, each in more.items():
            known = properties.setdefault(name, each)
            if known != each and not always and name not in schema.get("properties", ()):
                properties[name] = {"anyOf": [known, each]}
        required += needed if always else ()
    return properties, list(dict.fromkeys(required))


def _target(root: Schema, pointer: str) -> Schema:
    target: Any = root
    for key in pointer.split("/")[1:]:
        if isinstance(target, list):
            target = dict(zip(map(str, range(len(target))), target, strict=True))
        target = target.get(key.replace("~1", "/").replace("~0", "~")) if isinstance(target, dict) else None
    return target if isinstance(target, dict) else {}


def inlined(root: Schema) -> Schema:
    """With each reference replaced by its target, and `oneOf` as `anyOf`. A cycle ends in any object."""
    left = _MAX_INLINED

    def resolve(schema: Schema, seen: tuple[str, ...]) -> Schema:
        nonlocal left
        if "oneOf" in schema:
            schema["anyOf"] = schema.pop("oneOf")
        if (pointer := schema.pop("$ref", None)) is None:
            return schema
        left -= 1
        if pointer in seen or left < 0:
            return {"type": "object"} | schema
        target = rewritten(_target(root, pointer), partial(resolve, seen=(*seen, pointer)))
        return {**target, **schema}

    bare = {key: value for key, value in root.items() if key not in ("$defs", "definitions")}
    whole: Schema = rewritten(bare, partial(resolve, seen=()))
    return whole


def _portable(schema: Schema) -> Schema:
    kinds = schema.get("type", ())
    if leading := schema.pop("prefixItems", None):
        rest = [schema["items"]] if isinstance(schema.get("items"), dict) else []
        schema["items"] = {"anyOf": [*leading, *rest]}
    if "array" in kinds and not isinstance(schema.get("items"), dict):
        schema["items"] = {}
    if isinstance(properties := schema.get("properties"), dict):
        # `true` and `false` are schemas too, but Ollama cannot read them.
        properties = {name: {} if each is True else each for name, each in properties.items()}
        schema["properties"] = {name: each for name, each in properties.items() if each is not False}
    # Gemini refuses a required name that is not among the properties.
    missing: Schema = {name: {} for name in schema.get("required", ()) if name not in (properties or ())}
    if missing and (kinds == "object" or properties is not None):
        schema["properties"] = schema.get("properties", {}) | missing
    if isinstance(pattern := schema.get("pattern"), str) and not _PLAIN_PATTERN.fullmatch(pattern):
        del schema["pattern"]
        schema["description"] = f"{schema.get('description', '')} Must match the pattern {pattern}".strip()
    return schema
