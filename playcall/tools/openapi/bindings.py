"""Values that come from the session: hidden from the model, and filled in just before a request is made."""

import re
from dataclasses import dataclass
from typing import Any

from playcall.core.errors import DefinitionError
from playcall.tools.openapi.document import AT, Node, mapping, sequence
from playcall.tools.openapi.schemas import BOUND, BRANCHES, CONVERSATION, Schemas, without
from playcall.tools.protocol import CallContext, ToolError

Path = tuple[str | None, ...]
"""Property names, with None for each item of an array."""

_MAX_NESTING = 16


@dataclass(frozen=True)
class Binding:
    path: Path
    source: str
    """A session parameter, perhaps followed by keys inside it, or `$conversation`."""
    schema: Node

    @property
    def parameter(self) -> str:
        return self.source.partition(".")[0]

    def value(self, context: CallContext, allow_untrusted: list[str]) -> Any:
        if self.source == CONVERSATION:
            return context.conversation
        value: Any = dict(context.parameters)
        for key in self.source.split("."):
            value = mapping(value).get(key)
        # An API reads an empty filter as no filter, and would answer with every customer's data.
        if value in (None, "", [], {}):
            if "default" in self.schema:
                return self.schema["default"]
            raise ToolError(f"The call was not made: the session parameter {self.source} is not set.")
        if self.parameter not in context.trusted and self.parameter not in allow_untrusted:
            raise ToolError(f"The call was not made: the session parameter {self.parameter} is not trusted.")
        if self.schema.get("type") == "string" and type(value) is int:
            return str(value)
        if self.schema.get("type") == "integer" and re.fullmatch(r"[1-9][0-9]{0,30}", str(value)):
            return int(value)
        return value


def mark(schemas: Schemas, schema: Node, path: list[str], source: str) -> Node | None:
    """The schema with the property at `path` bound, or None if it has no such property."""
    if not path:
        return schema | {BOUND: source}
    schema = schemas.expand(schema)
    changes: Node = {}
    properties = schema.get("properties", {})
    if path[0] in properties and (inner := mark(schemas, properties[path[0]], path[1:], source)):
        changes["properties"] = properties | {path[0]: inner}
    if isinstance(schema.get("items"), dict) and (inner := mark(schemas, schema["items"], path, source)):
        changes["items"] = inner
    for key in BRANCHES:
        marked = [mark(schemas, branch, path, source) for branch in schema.get(key, ())]
        if any(marked):
            changes[key] = [new or old for new, old in zip(marked, schema[key], strict=True)]
    return schema | changes if changes else None


def hide(schemas: Schemas, schema: Node, found: dict[Path, Binding], path: Path = ()) -> Node:
    """The schema as the model sees it. Adds what it hides to `found`."""
    if not is_bound(schemas, schema):
        return schema
    if len(path) > _MAX_NESTING:
        raise DefinitionError(f"{BOUND} cannot be used inside a schema that contains itself", at=AT)
    schema = dict(schemas.expand(schema))
    if "properties" in schema:
        shown = {}
        for name, inner in schema["properties"].items():
            if BOUND in (expanded := schemas.expand(inner)):
                source = re.sub(r"^\$(request\.|session\.params\.)", "", expanded[BOUND])
                found[*path, name] = Binding((*path, name), source, schemas.standalone(expanded))
            else:
                shown[name] = hide(schemas, inner, found, (*path, name))
        schema = without(schema | {"properties": shown}, schema["properties"].keys() - shown.keys())
    if isinstance(schema.get("items"), dict):
        schema["items"] = hide(schemas, schema["items"], found, (*path, None))
    for key in BRANCHES:
        if key in schema:
            schema[key] = [hide(schemas, branch, found, path) for branch in schema[key]]
    if "oneOf" in schema and "anyOf" not in schema:
        # What was hidden may be all that told the branches apart.
        schema["anyOf"] = schema.pop("oneOf")
    return schema


def is_bound(schemas: Schemas, schema: Node) -> bool:
    return any(BOUND in node for node in schemas.within(schema))


def fill(target: Any, path: Path, value: Any, declared: set[str]) -> Any:
    """A copy with the value in place, even where the model left out the object that holds it."""
    if not path:
        return value
    key, rest = path[0], path[1:]
    if key is None:
        return [fill(item, rest, value, declared) for item in sequence(target)]
    node = mapping(target)
    if key not in node and None in rest:
        return node
    # Some servers ignore case and punctuation in names, so an undeclared look-alike could win.
    others = {
        name: item for name, item in node.items() if name in declared or skeleton(name) != skeleton(key)
    }
    return others | {key: fill(node.get(key), rest, value, declared)}


def skeleton(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
