"""The operations in an OpenAPI file: what each is called, and which of them a tool offers."""

import difflib
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase

from playcall.core.errors import DefinitionError
from playcall.tools.openapi.document import Document, Node, mapping, sequence

METHODS = ("get", "head", "post", "put", "patch", "delete", "options")
_OPERATION_KEYS = {"operationId", "responses"}
_MAX_NAME = 64


@dataclass(frozen=True)
class CatalogueEntry:
    name: str
    method: str
    path: str
    node: Node
    """The operation, with the parameters and servers that it inherits."""

    @property
    def route(self) -> str:
        return f"{self.method} {self.path}"

    @property
    def id(self) -> str:
        return str(self.node.get("operationId") or "")

    def matches(self, pattern: str) -> bool:
        tags = [f"tag:{tag}" for tag in sequence(self.node.get("tags"))]
        return any(fnmatchcase(label, pattern) for label in (self.name, self.id, self.route, *tags))


def entries(document: Document) -> list[CatalogueEntry]:
    """Every operation gets a name, offered or not, so that a change of `operations` renames none."""
    found = []
    for path, item in _path_items(document):
        for method in filter(METHODS.__contains__, item):
            node = mapping(item[method])
            inherited = {
                "parameters": sequence(item.get("parameters")) + sequence(node.get("parameters")),
                "servers": node.get("servers") or item.get("servers") or document.root.get("servers"),
            }
            name = _valid_name(str(node.get("operationId") or f"{method} {path}"))
            found.append(CatalogueEntry(name, method.upper(), path, node | inherited))
    names, ids = Counter(entry.name for entry in found), Counter(entry.id for entry in found)
    for index, entry in enumerate(found):
        unique = names[entry.name] == 1 or (entry.name == entry.id and ids[entry.id] == 1)
        if not unique or len(entry.name) > _MAX_NAME:
            digest = hashlib.sha256(entry.route.encode()).hexdigest()[:8]
            found[index] = replace(entry, name=f"{entry.name[: _MAX_NAME - 9]}_{digest}")
    return found


def uncallable(document: Document) -> Iterator[tuple[str, str]]:
    """The key and the path of each operation under something that is not in `METHODS`, such as `GET`."""
    for path, item in _path_items(document):
        for key, node in item.items():
            if key not in METHODS and not key.startswith("x-") and mapping(node).keys() & _OPERATION_KEYS:
                yield key, path


def _path_items(document: Document) -> Iterator[tuple[str, Node]]:
    for path, value in mapping(document.root.get("paths")).items():
        if not path.startswith("x-"):
            yield path, document.follow(value)


def choose(found: list[CatalogueEntry], patterns: list[str] | None) -> list[CatalogueEntry]:
    for index, pattern in enumerate(patterns or ()):
        if not any(entry.matches(pattern) for entry in found):
            labels = [label for entry in found for label in (entry.name, entry.route)]
            close = difflib.get_close_matches(pattern, labels, 1)
            mend = f"Did you mean {close[0]}?" if close else "Give an operationId, `GET /path` or `tag:NAME`."
            raise DefinitionError(f"no operation matches {pattern}", mend=mend, at=("operations", index))
    return [entry for entry in found if patterns is None or any(map(entry.matches, patterns))]


def _valid_name(text: str) -> str:
    if re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]*", text):
        return text
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", text).strip("_")
    return name if name[:1].isalpha() else f"op_{name}"
