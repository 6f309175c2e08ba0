"""An OpenAPI file and the files that its `$ref`s reach, all inside the agent folder."""

import posixpath
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import unquote

from playcall.core.errors import DefinitionError
from playcall.tools.openapi.parsing import WRITTEN_IN, Unreadable, parse
from playcall.tools.paths import locate
from playcall.tools.unquoted import mapping as mapping
from playcall.tools.unquoted import sequence as sequence

AT = ("openapi",)
MAX_DEPTH = 100
MAX_VALUES = 2_000_000
FROM_SESSION = "@dialogflow/"
"""A `$ref` that starts so names a value of the session, not a schema."""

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
            try:
                self.files[path], repeated = parse(
                    path, self._read(path), max_depth=MAX_DEPTH, max_values=MAX_VALUES
                )
            except Unreadable as cause:
                raise DefinitionError(f"{path} {cause}", at=AT) from None
            self.repeated += [(path, key) for key in repeated]
        return self.files[path]
