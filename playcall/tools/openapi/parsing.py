"""From the bytes of an OpenAPI file, in YAML or JSON, to plain values that mean what its author wrote."""

import json
import re
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

import yaml

from playcall.tools.unquoted import VALUE_KEYWORDS, Unquoted, as_written, unquoted

WRITTEN_IN = "x-playcall-file"
"""Stands beside each `$ref`, with the path of its file."""

_TAG = "tag:yaml.org,2002:"
_MERGE = object()
"""The key `<<`."""
_HOLD_NAMES = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "variables"}
_HOLD_NAMES |= {"schemas", "responses", "parameters", "requestBodies", "headers", "encoding"}
_PROSE = {"description", "summary", "title", "example", "examples", "externalDocs", "info"}


class _Loader(yaml.CSafeLoader):
    """Reads plain scalars as JSON would, as OpenAPI asks: `NO`, `0123` and `2024-01-01` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _name, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(_TAG + _name, re.compile(f"(?:{_pattern})$", re.ASCII), None)


class Unreadable(Exception):
    """Says what is wrong with the file, in words that follow its name."""


class Parsed(NamedTuple):
    tree: Any
    """JSON, with aliases spelled out. Under a schema's `enum`, `default` and the like it may hold `Unquoted`."""
    repeated: list[str]
    """The path of each key that is given twice with different values, of which the tree has the last."""


class _Place(Enum):
    """What the keys and scalars in a part of the file are."""

    KEYWORDS = auto()
    BY_NAME = auto()
    """The keys are the author's own, so a property named `default` is no keyword."""
    VALUE = auto()
    """Data, whose type a schema decides."""
    NAME = auto()
    """Scalars are text, as keys are."""


_UNDER_KEYWORD = {
    **dict.fromkeys(_HOLD_NAMES, _Place.BY_NAME),
    **dict.fromkeys(VALUE_KEYWORDS, _Place.VALUE),
    **dict.fromkeys(("name", "operationId", "propertyName", "tags"), _Place.NAME),
}


class _Pairs(list[tuple[Any, Any]]):
    """A mapping as it is written, in which a key may repeat."""


@lru_cache(maxsize=16)
def parse(path: str, content: bytes, *, max_depth: int, max_values: int) -> Parsed:
    """Cached, since listing a tool's files, describing it and running it each read the same bytes."""
    builder = _Builder(path, max_depth, max_values)
    try:
        written = _load_json(content) if path.lower().endswith(".json") else _load_yaml(content, max_depth)
        return Parsed(builder.value(written, (), _Place.KEYWORDS), builder.repeated)
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise Unreadable(f"cannot be read: {cause}") from None
    except RecursionError:
        raise Unreadable(f"is nested more than {max_depth} levels deep") from None


def _load_json(content: bytes) -> Any:
    return json.loads(
        content,
        object_pairs_hook=_Pairs,
        parse_int=lambda text: unquoted(int(text), text),
        parse_float=lambda text: unquoted(float(text), text),
    )


def _load_yaml(content: bytes, max_depth: int) -> yaml.Node | None:
    # The C loader recurses without a limit, so the depth is checked on the flat stream of events first.
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > max_depth:
            raise RecursionError
    node: yaml.Node | None = yaml.compose(content, _Loader)
    return node


class _Builder:
    def __init__(self, path: str, max_depth: int, max_values: int) -> None:
        self.repeated: list[str] = []
        self._path, self._max_depth, self._max_values = path, max_depth, max_values
        self._count = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def value(self, written: Any, at: tuple[str, ...], place: _Place) -> Any:
        self._count += 1
        if len(at) > self._max_depth:
            raise RecursionError
        if self._count > self._max_values:
            raise ValueError(f"it holds more than {self._max_values:,} values")
        if isinstance(written, yaml.Node):
            written = self._opened(written)
        if isinstance(written, str):
            return written
        if isinstance(written, _Pairs):
            return self._mapping(written, at, _Place.KEYWORDS if place is _Place.NAME else place)
        if isinstance(written, list):
            inner = _Place.KEYWORDS if place is _Place.BY_NAME else place
            return [self.value(item, (*at, str(index)), inner) for index, item in enumerate(written)]
        # `required` is a list of names in a schema, and a boolean on a parameter.
        if place is _Place.NAME or (
            place is _Place.KEYWORDS and at[-2:-1] == ("required",) and at[-1].isdigit()
        ):
            return as_written(written)
        return written.value if isinstance(written, Unquoted) and place is not _Place.VALUE else written

    def _opened(self, node: yaml.Node) -> Any:
        """One level of a YAML node, in the form that `_load_json` gives."""
        kind = node.tag.removeprefix(_TAG)
        if kind == "map" and isinstance(node, yaml.MappingNode):
            return _Pairs((_key(key), item) for key, item in node.value)
        if kind == ("str" if isinstance(node, yaml.ScalarNode) else "seq"):
            return node.value
        value = self._constructor.construct_object(node, deep=True)
        return unquoted(value, node.value) if isinstance(value, int | float | None) else str(node.value)

    def _mapping(self, pairs: _Pairs, at: tuple[str, ...], place: _Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        merged: dict[str, Any] = {}
        special = _UNDER_KEYWORD if place is _Place.KEYWORDS else {}
        usual = _Place.VALUE if place is _Place.VALUE else _Place.KEYWORDS
        for key, item in pairs:
            if key is _MERGE:
                merged |= self._merged(item, at, place)
                continue
            value = self.value(item, (*at, key), special.get(key, usual))
            if key in own and own[key] != value and _matters((*at, key)):
                self.repeated.append(".".join((*at, key)))
            own[key] = value
        node = merged | own if merged else own
        return node | {WRITTEN_IN: self._path} if isinstance(node.get("$ref"), str) else node

    def _merged(self, item: yaml.Node, at: tuple[str, ...], place: _Place) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for source in item.value if isinstance(item, yaml.SequenceNode) else [item]:
            if not isinstance(source, yaml.MappingNode):
                raise ValueError(f"`<<` merges only mappings, at line {source.start_mark.line + 1}")
            merged = self.value(source, at, place) | merged
        return merged


def _key(node: yaml.Node) -> object:
    if not isinstance(node, yaml.ScalarNode):
        raise ValueError(f"brackets cannot be a key, at line {node.start_mark.line + 1}")
    return _MERGE if node.tag == _TAG + "merge" else node.value


def _matters(at: tuple[str, ...]) -> bool:
    """Whether this part of the file affects calls. Descriptions, examples and most extensions do not."""
    keywords = (key for above, key in zip(("", *at), at, strict=False) if above not in _HOLD_NAMES)
    return not any(
        key in _PROSE or (key.startswith("x-") and not key.startswith("x-agent-")) for key in keywords
    )
