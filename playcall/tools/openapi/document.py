"""An OpenAPI file and the files that its `$ref`s reach, all inside the agent folder."""

import json
import posixpath
import re
from collections.abc import Callable
from enum import Enum, auto
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import yaml

from playcall.core.errors import DefinitionError
from playcall.playbooks.tree import mapping as mapping
from playcall.playbooks.tree import sequence as sequence
from playcall.tools.paths import locate
from playcall.tools.unquoted import VALUE_KEYWORDS, Unquoted, as_written, unquoted

AT = ("openapi",)
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
FROM_SESSION = "@dialogflow/"
"""A `$ref` that starts so names a value of the session, not a schema."""
WRITTEN_IN = "x-playcall-file"
"""Stands beside each `$ref`, with the path of its file."""

_TAG = "tag:yaml.org,2002:"
_MERGE = object()
"""The key `<<`."""
_HOLD_NAMES = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions", "variables"}
_HOLD_NAMES |= {"schemas", "responses", "parameters", "requestBodies", "headers", "encoding"}
_PROSE = {"description", "summary", "title", "example", "examples", "externalDocs", "info"}

Node = dict[str, Any]


class Document:
    def __init__(self, path: str, read: Callable[[str], bytes]) -> None:
        self.path = path
        self.files: dict[str, Any] = {}
        """Every file read so far."""
        self.repeated: list[tuple[str, str]] = []
        """The file and the path of each key that is given twice in them."""
        self._read = read
        self.root = mapping(self._file(path))
        if "swagger" in self.root:
            raise DefinitionError(
                f"{path} is a Swagger 2 file, and Playcall reads OpenAPI 3.0 and 3.1",
                mend=f"Convert it, for example with `npx swagger2openapi {path} -o openapi.yaml`.",
                at=AT,
            )
        if not re.match(r"3(\.[01](\.|$)|$)", str(self.root.get("openapi"))):
            raise DefinitionError(
                f"{path} is not an OpenAPI 3.0 or 3.1 file",
                mend="Such a file has a line like `openapi: 3.1.0`.",
                at=AT,
            )

    def address(self, node: Node) -> str:
        """Where a node's `$ref` points, spelled the same from every file."""
        origin = node.get(WRITTEN_IN, self.path)
        file, _, pointer = node["$ref"].partition("#")
        return f"{locate(unquote(file), AT, posixpath.dirname(origin)) if file else origin}#{pointer}"

    def lookup(self, address: str) -> Any:
        file, _, pointer = address.rpartition("#")
        node = self._file(file)
        try:
            for part in unquote(pointer).removeprefix("/").split("/") if pointer else ():
                key = part.replace("~1", "/").replace("~0", "~")
                node = node[int(key) if isinstance(node, list) else key]
        except (LookupError, TypeError, ValueError):
            raise DefinitionError(f"a $ref points to {address}, which does not exist", at=AT) from None
        return node

    def follow(self, value: object) -> Node:
        """The object that a value is or refers to."""
        node = mapping(value)
        seen = set()
        while isinstance(node.get("$ref"), str) and not node["$ref"].startswith(FROM_SESSION):
            address = self.address(node)
            if address in seen:
                raise DefinitionError(f"the $ref to {address} leads back to itself", at=AT)
            seen.add(address)
            beside = {key: item for key, item in node.items() if key not in ("$ref", WRITTEN_IN)}
            node = mapping(self.lookup(address)) | beside
        return node

    def _file(self, path: str) -> Any:
        if path not in self.files:
            self.files[path], repeated = _parse(path, self._read(path))
            self.repeated += [(path, key) for key in repeated]
        return self.files[path]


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
def _parse(path: str, content: bytes) -> tuple[Any, list[str]]:
    """The file as JSON, with aliases spelled out, and the path of each key given twice with different values.

    Under a schema's `enum`, `default` and the like, the JSON may hold `Unquoted`.
    Cached, since listing a tool's files, describing it and running it each read the same bytes.
    """
    builder = _Builder(path)
    try:
        written = _load_json(content) if path.lower().endswith(".json") else _load_yaml(content)
        return builder.value(written, (), _Place.KEYWORDS), builder.repeated
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise DefinitionError(f"{path} cannot be read: {cause}", at=AT) from None
    except RecursionError:
        raise DefinitionError(f"{path} is nested more than {MAX_DEPTH} levels deep", at=AT) from None


def _load_json(content: bytes) -> Any:
    return json.loads(
        content,
        object_pairs_hook=_Pairs,
        parse_int=lambda text: unquoted(int(text), text),
        parse_float=lambda text: unquoted(float(text), text),
    )


def _load_yaml(content: bytes) -> yaml.Node | None:
    # The C loader recurses without a limit, so the depth is checked on the flat stream of events first.
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError
    node: yaml.Node | None = yaml.compose(content, _Loader)
    return node


class _Builder:
    def __init__(self, path: str) -> None:
        self.repeated: list[str] = []
        self._path = path
        self._count = 0
        self._constructor = yaml.constructor.SafeConstructor()

    def value(self, written: Any, at: tuple[str, ...], place: _Place) -> Any:
        self._count += 1
        if len(at) > MAX_DEPTH:
            raise RecursionError
        if self._count > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES:,} values")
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
