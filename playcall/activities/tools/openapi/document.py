"""An OpenAPI file and the files that its `$ref`s reach, all inside the agent folder."""

import itertools
import json
import posixpath
import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import yaml

from playcall.activities.tools.paths import locate
from playcall.playbooks.errors import DefinitionError

AT = ("openapi",)
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
FROM_SESSION = "@dialogflow/"
"""A `$ref` that starts so names a value of the session, not a schema."""
_WRITTEN_IN = "x-playcall-file"

Node = dict[str, Any]


class _Loader(yaml.CSafeLoader):
    """Reads plain scalars as JSON would, as OpenAPI asks: `NO`, `0123` and `2024-01-01` stay text."""

    yaml_implicit_resolvers: dict[Any, Any] = {}


for _tag, _pattern in {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(0|[1-9]\d*)",
    "float": r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d{1,2})?",
    "merge": r"<<",
}.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"(?:{_pattern})$"), None)


def mapping(value: object) -> Node:
    """Files leave sections empty, or fill them with the wrong thing, and neither matters to a call."""
    return value if isinstance(value, dict) else {}


def sequence(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


class Document:
    def __init__(self, path: str, read: Callable[[str], bytes]) -> None:
        self.path = path
        self.files: dict[str, Any] = {}
        """Every file read so far."""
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
        origin = node.get(_WRITTEN_IN, self.path)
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
            beside = {key: item for key, item in node.items() if key not in ("$ref", _WRITTEN_IN)}
            node = mapping(self.lookup(address)) | beside
        return node

    def _file(self, path: str) -> Any:
        if path not in self.files:
            self.files[path] = _parse(path, self._read(path))
        return self.files[path]


@lru_cache(maxsize=16)
def _parse(path: str, content: bytes) -> Any:
    """Cached, since listing a tool's files, describing it and running it each read the same bytes."""
    try:
        return _plain(json.loads(content) if path.lower().endswith(".json") else _load_yaml(content), path)
    except (ValueError, yaml.YAMLError) as error:
        cause = " ".join(str(error).replace('in "<byte string>", ', "at ").split())
        raise DefinitionError(f"{path} cannot be read: {cause}", at=AT) from None
    except RecursionError:
        raise DefinitionError(f"{path} is nested more than {MAX_DEPTH} levels deep", at=AT) from None


def _load_yaml(content: bytes) -> Any:
    # The C loader recurses without a limit, so the depth is checked on the flat stream of events first.
    depth = 0
    for event in yaml.parse(content, _Loader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        if depth > MAX_DEPTH:
            raise RecursionError
    return yaml.load(content, _Loader)


def _plain(tree: object, path: str) -> Any:
    """A copy that is pure JSON, with aliases spelled out and each `$ref` marked with its file."""
    counter = itertools.count()

    def copy(value: object, depth: int) -> Any:
        if depth > MAX_DEPTH:
            raise RecursionError
        if next(counter) > MAX_VALUES:
            raise ValueError(f"it holds more than {MAX_VALUES:,} values")
        if isinstance(value, dict):
            node = {str(key): copy(item, depth + 1) for key, item in value.items()}
            return node | {_WRITTEN_IN: path} if isinstance(node.get("$ref"), str) else node
        if isinstance(value, list):
            return [copy(item, depth + 1) for item in value]
        return value if value is None or isinstance(value, str | int | float) else str(value)

    return copy(tree, 0)
