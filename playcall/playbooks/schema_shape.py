"""What a JSON Schema allows at each place in a value, following `$ref`s and unions."""

from collections.abc import Container, Iterable, Iterator
from functools import cached_property
from typing import Any

from playcall.playbooks.problem import Keys
from playcall.playbooks.tree import children, mapping, sequence, value_at

Schema = dict[str, Any]


def referent(root: Schema, pointer: object) -> Any:
    """What a `$ref` inside `root` points to, if anything."""
    return value_at(root, pointer.split("/")[1:]) if isinstance(pointer, str) else None


class Shape:
    """The union of some schemas. It is a guide for reading and for suggestions, not a validator.

    They may be malformed, since a client function's schema is read before it is validated.
    """

    def __init__(self, root: Schema, schemas: list[Any] | None = None) -> None:
        self._root = root
        seen: set[int] = set()
        given = [root] if schemas is None else schemas
        self._branches = [branch for schema in given for branch in self._flatten(schema, seen)]
        self._children: dict[str | int | None, Shape] = {}

    def _flatten(self, schema: object, seen: set[int]) -> Iterator[Schema]:
        if not isinstance(schema, dict) or id(schema) in seen:
            return
        seen.add(id(schema))
        yield schema
        yield from self._flatten(referent(self._root, schema.get("$ref")), seen)
        for key in ("anyOf", "oneOf", "allOf"):
            for branch in sequence(schema.get(key)):
                yield from self._flatten(branch, seen)

    @cached_property
    def types(self) -> frozenset[str]:
        """Empty if any type is allowed."""
        named = [branch["type"] for branch in self._branches if "type" in branch]
        types = frozenset(
            str(name) for each in named for name in (each if isinstance(each, list) else [each])
        )
        # Null is the only type named in `Any | None`, which allows anything.
        return types if types != {"null"} else frozenset()

    @cached_property
    def choices(self) -> list[str]:
        listed = (value for branch in self._branches for value in branch.get("enum", [branch.get("const")]))
        return [value for value in listed if isinstance(value, str)]

    @cached_property
    def keys(self) -> dict[str, None]:
        return dict.fromkeys(key for branch in self._branches for key in mapping(branch.get("properties")))

    @cached_property
    def required(self) -> list[str]:
        return [key for branch in self._branches for key in branch.get("required", ())]

    @cached_property
    def members(self) -> list["Shape"]:
        """Each kind of object in the union."""
        return [Shape(self._root, [branch]) for branch in self._branches if "properties" in branch]

    def member_with(self, keys: Container[str]) -> "Shape":
        """The one kind of object whose required keys are all among `keys`, or else the whole union."""
        if len(self.members) < 2:
            return self
        fitting = [each for each in self.members if each.required and all(k in keys for k in each.required)]
        return fitting[0] if len(fitting) == 1 else self

    def child(self, key: str | int) -> "Shape":
        # A property's name, or None for any item of a list, or 0 for any other key.
        slot = None if isinstance(key, int) else key if key in self.keys else 0
        if slot not in self._children:
            if isinstance(slot, str):
                schemas = [mapping(branch.get("properties")).get(slot) for branch in self._branches]
            elif slot is None:
                schemas = [branch.get("items") for branch in self._branches]
            else:
                schemas = [branch.get("additionalProperties") for branch in self._branches]
                for branch in self._branches:
                    schemas += mapping(branch.get("patternProperties")).values()
            self._children[slot] = Shape(self._root, schemas)
        return self._children[slot]

    def at(self, keys: Keys) -> "Shape":
        return self.child(keys[0]).at(keys[1:]) if keys else self

    @cached_property
    def closed(self) -> bool:
        """Whether unlisted keys are mistakes. Few schemas forbid them, so they are unless one allows them."""
        extra = [each.get("additionalProperties", each.get("patternProperties")) for each in self._branches]
        return all(each in (None, False) for each in extra) and (bool(self.keys) or False in extra)

    def unknown_keys(self, value: object, at: Keys = ()) -> Iterator[tuple[Keys, Iterable[str]]]:
        """The path of each key that the schema does not name, with those that it names there."""
        for key, item in children(value):
            if isinstance(key, str) and self.closed and key not in self.keys:
                yield (*at, key), self.keys
            elif isinstance(item, dict | list):
                yield from self.child(key).unknown_keys(item, (*at, key))
