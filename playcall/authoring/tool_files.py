"""Tells the YAML files in tools/ apart: tools, OpenAPI descriptions, and files that tools use."""

import re
from pathlib import PurePosixPath

from playcall.authoring.findings import Finding
from playcall.authoring.kinds import KINDS
from playcall.authoring.schemas import shape_of
from playcall.authoring.yaml_reader import YamlDocument, YamlNode
from playcall.playbooks.definitions.tool import OPENAPI_SETTINGS, Tool

_KINDS = {"openapi": str, "python": str, "function": dict, "documents": str, "web_search": str}
"""The key that makes a file a tool, and what its value is written as."""
_VERSION = re.compile(r"\d+(\.\d+)*(-\w+)?")


def defines_tool(document: YamlDocument) -> bool:
    """Whether the file is a tool even if another tool uses it, as data or through a `$ref`.

    Such a file may have a key like `function` by chance, so most of its keys must be those of a tool.
    """
    keys = top_keys(document)
    if KINDS["tools"].external_key(keys):
        return "paths" not in keys
    return _names_kind(keys) and 2 * len(keys.keys() & shape_of(Tool).keys) > len(keys)


def describes_api(document: YamlDocument) -> bool:
    keys = top_keys(document)
    return "paths" in keys and not _names_kind(keys)


def unused_description(document: YamlDocument) -> Finding:
    """An error if the description has a tool's settings, since it was then meant to be the tool."""
    keys, name = top_keys(document), PurePosixPath(document.file).name
    if setting := next((key for key in keys if key in OPENAPI_SETTINGS), None):
        message = f"This file is an OpenAPI description, not a tool, so `{setting}` has no effect in it."
        mend = f"Put the tool's settings in a file of their own, with `openapi: {name}`."
        return Finding("error", document.file, keys[setting].line, message, mend)
    mend = f"Refer to it from a tool's file, with `openapi: {name}`."
    return Finding("warning", document.file, 1, "No tool uses this OpenAPI description.", mend)


def top_keys(document: YamlDocument) -> dict[str, YamlNode]:
    return document.root.value if document.root and isinstance(document.root.value, dict) else {}


def _names_kind(keys: dict[str, YamlNode]) -> bool:
    """In an OpenAPI description `openapi` is a version, and in a tool it is a path."""
    return any(
        isinstance(node.value, _KINDS[key]) and not (key == "openapi" and _VERSION.fullmatch(str(node.value)))
        for key, node in keys.items()
        if key in _KINDS
    )
