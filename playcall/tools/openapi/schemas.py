"""OpenAPI's schemas, in either dialect, as plain JSON Schema 2020-12 that is self-contained."""

import json
import math
import re
import warnings
from collections import Counter
from collections.abc import Callable, Iterator
from functools import lru_cache, reduce
from typing import Any, Literal

from playcall.core.errors import DefinitionError
from playcall.tools.openapi.document import AT, FROM_SESSION, Document, Node, mapping, sequence
from playcall.tools.unquoted import Unquoted, keys_to_type, type_values

BOUND = "x-agent-input-parameter"
CONVERSATION = "$conversation"
_DEFS = "#/$defs/"
_TYPES = ("string", "number", "integer", "boolean", "array", "object", "null")

_ONE = ("items", "additionalProperties", "not", "if", "then", "else", "contains", "propertyNames")
BRANCHES = ("allOf", "anyOf", "oneOf")
_LISTS = (*BRANCHES, "prefixItems")
_MAPS = ("properties", "patternProperties", "dependentSchemas")
_NOTES = ("description", "default", "examples")
_LAST_WINS = (*_NOTES, BOUND, "additionalProperties")
# Keywords that mean nothing to a model or a validator are left out, as are ones with an invalid value.
_PLAIN: dict[str, Any] = {
    **dict.fromkeys(("description", "format", "pattern", BOUND), str),
    **dict.fromkeys(("exclusiveMinimum", "exclusiveMaximum"), bool),
    **{"default": object, "const": object, "enum": list, "uniqueItems": bool},
}
_COUNTS = {f"{end}{what}" for end in ("min", "max") for what in ("Length", "Items", "Properties")}
_BOUNDS = {"minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"}
_NUMERIC = {*_COUNTS, *_BOUNDS, "multipleOf"}
_NUMBER = re.compile(r"-?(0|[1-9][0-9]{0,17})(\.[0-9]+)?")


def children(schema: Node) -> Iterator[Node]:
    for key, value in schema.items():
        if key in _ONE and isinstance(value, dict):
            yield value
        elif key in _LISTS or key in _MAPS:
            yield from value.values() if key in _MAPS else value


def _map_children(schema: Node, change: Callable[[Any], Node]) -> Node:
    """The keywords of a schema that hold schemas, with each of those changed."""
    changed: Node = {}
    for key, value in schema.items():
        if key in _ONE:
            changed[key] = value if isinstance(value, bool) else change(value)
        elif key in _LISTS and sequence(value):
            changed[key] = [change(item) for item in value]
        elif key in _MAPS:
            changed[key] = {name: change(item) for name, item in mapping(value).items()}
    return changed


def merge(first: Node, second: Node) -> Node:
    """One schema that asks for both. Models fill in a merged object far better than an `allOf`."""
    merged = dict(first)
    clashes = {}
    for key, value in second.items():
        if key not in merged or key in _LAST_WINS or merged[key] == value:
            merged[key] = value
        elif key == "properties":
            merged[key] = merged[key] | {
                name: merge(merged[key].get(name, {}), s) for name, s in value.items()
            }
        elif key == "required":
            merged[key] = list(dict.fromkeys(merged[key] + value))
        elif key == "allOf":
            merged[key] = merged[key] + value
        else:
            clashes[key] = value
    return merged | {"allOf": [*merged.get("allOf", []), clashes]} if clashes else merged


def without(schema: Node, names: set[str]) -> Node:
    """An object's schema less some properties."""
    rest = schema | {"properties": {k: v for k, v in schema["properties"].items() if k not in names}}
    required = [name for name in rest.pop("required", ()) if name not in names]
    return rest | {"required": required} if required else rest


class Schemas:
    """Translates each named schema once. Until `standalone`, translations refer to each other by name."""

    def __init__(self, document: Document, direction: Literal["request", "response"]) -> None:
        self._document = document
        self._request = direction == "request"
        self._absent = "readOnly" if self._request else "writeOnly"
        self._names: dict[str, str] = {}
        self._addresses: dict[str, str] = {}
        self._translated: dict[str, Node] = {}
        self._mentions: dict[str, Counter[str]] = {}
        self._open: set[str] = set()
        self._has_untyped_values = False
        """Some value's type depends on another schema. Few files have one, so most are spared a pass."""

    def translate(self, raw: object) -> Node:
        if not isinstance(raw, dict):
            return {"not": {}} if raw is False else {}
        if str(raw.get("$ref")).startswith(FROM_SESSION):
            source = raw["$ref"].removeprefix(FROM_SESSION)
            return {BOUND: CONVERSATION if source == "sessionId" else source}
        schema = self._keywords(raw) | _map_children(raw, self._member)
        self._loosen_choice(raw, schema)
        if isinstance(raw.get("$ref"), str):
            schema["$ref"] = self._name(self._document.address(raw))
        if schema.pop("allOf", None):
            schema = reduce(merge, [*map(self._inherited, raw["allOf"]), schema])
        return _or_null(schema) if raw.get("nullable") is True else schema

    def expand(self, schema: Node) -> Node:
        """The schema with its own `$ref` inlined, unless that is still being translated."""
        seen = set(self._open)
        while (name := schema.get("$ref")) and name not in seen:
            seen.add(name)
            schema = merge(self._named(name), {key: value for key, value in schema.items() if key != "$ref"})
        return schema

    def reachable(self, schema: Node) -> Counter[str]:
        """How often each named schema is mentioned, from this one on."""
        uses = Counter(_references(schema))
        waiting = list(uses)
        while waiting:
            name = waiting.pop()
            if name not in self._mentions:
                self._mentions[name] = Counter(_references(self._named(name)))
            waiting += [other for other in self._mentions[name] if other not in uses]
            uses.update(self._mentions[name])
        return uses

    def within(self, schema: Node) -> Iterator[Node]:
        """The schema and every schema at any depth inside it."""
        for root in (schema, *map(self._named, self.reachable(schema))):
            yield from walk(root)

    def standalone(self, schema: Node) -> Node:
        """Inlines what is used once, and scalars. The rest goes in `$defs`, to keep the size linear.

        Only now is each value's type known, so only the result is free of `Unquoted`.
        """
        shared = [
            name
            for name, count in self.reachable(schema).items()
            if count > 1 and (self._mentions[name] or any(children(self._named(name))))
        ]

        def inline(node: Node) -> Node:
            node = node | _map_children(node, inline)
            if "$ref" in node and node["$ref"] not in shared:
                node = merge(inline(self._named(node.pop("$ref"))), node)
            absent = {name for name, item in node.get("properties", {}).items() if self._absent in item}
            return without(node, absent) if absent else node

        definitions = {name.removeprefix(_DEFS): inline(self._named(name)) for name in shared}
        whole = inline(schema) | ({"$defs": definitions} if definitions else {})
        if self._has_untyped_values:
            type_values(whole)
        return whole

    def _name(self, address: str) -> str:
        if address not in self._names:
            name = _DEFS + re.sub(r"[^\w.-]", "_", address.rstrip("#").rpartition("/")[2], flags=re.ASCII)
            while name in self._addresses:
                name += "_"
            self._names[address], self._addresses[name] = name, address
        return self._names[address]

    def _named(self, name: str) -> Node:
        if name not in self._translated:
            self._open.add(name)
            raw = self._document.lookup(self._addresses[name])
            self._document.follow(raw)  # Refuses a chain of references that never ends.
            self._translated[name] = self.translate(raw)
            self._open.remove(name)
            if name in _same_value_references(self._translated[name]):
                raise DefinitionError(f"the schema {self._addresses[name]} is defined as itself", at=AT)
        return self._translated[name]

    def _member(self, raw: object) -> Node:
        """A property that is never sent in this direction is only marked, since `required` may name it elsewhere."""
        target = self._document.follow(raw)
        parts = [target, *map(self._document.follow, sequence(target.get("allOf")))]
        if any(part.get(self._absent) is True for part in parts) and not any(BOUND in part for part in parts):
            return {self._absent: True}
        return self.translate(raw)

    def _inherited(self, raw: object) -> Node:
        """A parent that lists its subtypes passes on all but that list, which would be circular."""
        parent = self._document.follow(raw)
        subtypes = sequence(parent.get("oneOf") or parent.get("anyOf"))
        if any(self.translate(subtype).get("$ref") in self._open for subtype in subtypes):
            return self.translate(
                {key: value for key, value in parent.items() if key not in ("oneOf", "anyOf")}
            )
        return self.expand(self.translate(raw))

    def _keywords(self, raw: Node) -> Node:
        declared = raw.get("type")
        written = [str(name or "null").lower() for name in sequence(declared)] or [str(declared).lower()]
        types = [name for name in _TYPES if name in written]
        schema: Node = {"type": types[0] if len(types) == 1 else types} if types else {}
        schema |= {key: value for key, value in map(_as_number, raw.items()) if _is_plain(key, value)}
        for bound in ("minimum", "maximum"):
            if isinstance(schema.get(exclusive := f"exclusive{bound.title()}"), bool):
                strict = schema.pop(exclusive)
                if strict and bound in schema:
                    schema[exclusive] = schema.pop(bound)
        if required := _names(raw.get("required")):
            schema["required"] = required
        if isinstance(raw.get("example"), str | int | float | Unquoted):
            schema["examples"] = [raw["example"]]
        if needs := mapping(raw.get("dependentRequired")):
            schema["dependentRequired"] = {name: _names(others) for name, others in needs.items()}
        unusable = []
        if not self._request:
            unusable += [*_NOTES, "pattern", "format", BOUND]
        elif not _compiles(schema.get("pattern", "")):
            unusable.append("pattern")
        schema = {key: value for key, value in schema.items() if key not in unusable}
        if keys_to_type(schema):
            if types and not {"array", "object"} & set(types):
                type_values(schema)
            else:
                self._has_untyped_values = True
        return schema

    def _loosen_choice(self, raw: Node, schema: Node) -> None:
        """Turns a `oneOf` into `anyOf` if its branches may overlap, since it would then refuse valid values."""
        key = "oneOf" if "oneOf" in schema else "anyOf"
        if key not in schema:
            return
        branches = [self._document.follow(branch) for branch in raw[key]]
        discriminator = mapping(raw.get("discriminator"))
        if "propertyName" in discriminator:
            schema[key] = [
                merge(translated, _tag(discriminator, str(mapping(written).get("$ref", "")), branch))
                for translated, written, branch in zip(schema[key], raw[key], branches, strict=True)
            ]
        exact = self._request and not discriminator and all(branch.get("required") for branch in branches)
        if not exact and "anyOf" not in schema:
            schema["anyOf"] = schema.pop("oneOf")


def _as_number(keyword: tuple[str, Any]) -> tuple[str, Any]:
    """A limit in quotes is still meant as a limit."""
    key, value = keyword
    quoted = key in _NUMERIC and isinstance(value, str) and _NUMBER.fullmatch(value)
    return key, json.loads(value) if quoted else value


def _is_plain(key: str, value: Any) -> bool:
    if key == "multipleOf":
        return type(value) is int and value > 0  # In floating point, 19.99 is no multiple of 0.01.
    if key in _BOUNDS and type(value) in (int, float):
        return bool(-math.inf < value < math.inf)
    if key in _COUNTS:
        return type(value) is int and value >= 0
    return isinstance(value, _PLAIN.get(key, ()))


def _names(value: object) -> list[str]:
    return list(dict.fromkeys(map(str, sequence(value))))


def _tag(discriminator: Node, reference: str, branch: Node) -> Node:
    """The value of the discriminating property that picks a branch."""
    name, own = str(discriminator["propertyName"]), reference.rpartition("/")[2]
    tags = [
        tag for tag, to in mapping(discriminator.get("mapping")).items() if str(to).rpartition("/")[2] == own
    ]
    declared = mapping(mapping(branch.get("properties")).get(name))
    if not own or (not tags and declared.keys() & {"enum", "const"}):
        return {"required": [name]}
    return {"properties": {name: {"enum": tags or [own]}}, "required": [name]}


def _or_null(schema: Node) -> Node:
    if "type" not in schema or schema.keys() & {"$ref", "allOf", "anyOf", "oneOf", "const"}:
        outer = {key: value for key, value in schema.items() if key in (*_NOTES, BOUND)}
        inner = {key: value for key, value in schema.items() if key not in outer}
        return outer | {"anyOf": [inner, {"type": "null"}]} if inner else outer
    schema = schema | {"type": list(dict.fromkeys([*(sequence(schema["type"]) or [schema["type"]]), "null"]))}
    return schema | {"enum": [*schema["enum"], None]} if None not in schema.get("enum", [None]) else schema


def walk(schema: Node) -> Iterator[Node]:
    waiting = [schema]
    while waiting:
        yield (node := waiting.pop())
        waiting += children(node)


def _same_value_references(schema: Node) -> Iterator[str]:
    yield schema.get("$ref", "")
    for key in BRANCHES:
        for branch in schema.get(key, ()):
            yield from _same_value_references(branch)


def _references(schema: Node) -> list[str]:
    return [node["$ref"] for node in walk(schema) if "$ref" in node]


@lru_cache(maxsize=1024)
def _compiles(pattern: str) -> bool:
    """Patterns are written for JavaScript. One that Python cannot read is left to the API to enforce."""
    try:
        with warnings.catch_warnings(action="ignore"):
            re.compile(pattern)
    except (re.error, OverflowError):
        return False
    return True
