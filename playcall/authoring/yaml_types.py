"""Types each node by what it is for, so that `no`, `007` and `1.10` stay text where text is wanted."""

import math
import re
from collections.abc import Callable
from typing import Any, get_args

from playcall.authoring.yaml_errors import BLOCK_KEYS, QUOTE_IT, missing_bar
from playcall.authoring.yaml_reader import YamlDocument, YamlNode
from playcall.core.languages import plain_tag
from playcall.playbooks.definitions.agent import Occasion
from playcall.playbooks.problem import shorten
from playcall.playbooks.schema_shape import Shape
from playcall.playbooks.tree import map_children
from playcall.tools.unquoted import type_values, typed, unquoted

UNREADABLE_TEXT = "<unreadable>"
"""Replaces a text that was reported as malformed, so that the rest of its definition can be checked."""

_PROSE_KEYS = {*BLOCK_KEYS, "user", "agent", "say", "text", "description", "input_summary", "output_summary"}
_RESTRICTIONS = {"guards", "require", "grounded", "once_per", "confirm", "approve"}
_RESTRICTIONS |= {"when", "filter", "bind", "operations", "trusted", "sensitive"}
"""Keys that restrict nothing when left empty, which their author cannot have meant."""
_BY_LANGUAGE = {"confirm", "closed_message", *get_args(Occasion)}
"""Keys that may hold one text for each language."""
_BOOLEANS = {"true": True, "false": False}
_SWITCHES = _BOOLEANS | {"yes": True, "no": False, "on": True, "off": False}
_NUMBER = re.compile(r"[-+]?(\d{1,40}(\.\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_UNMISTAKABLE_NUMBER = re.compile(r"-?(0|[1-9]\d*)(\.\d+)?([eE][-+]\d+)?")
_COMMENT = re.compile(r"(\s+)#(.?)")
_BULLET = re.compile(r"\s*([-*•]|\d+[.)])\s")
_CURLY_QUOTED = re.compile("[“„][^“”„]*[”“]|‘[^‘]*’")


def read_definition(document: YamlDocument, node: YamlNode, shape: Shape, key: str = "") -> Any:
    """Reads part of a definition, and reports to the document all that YAML would misread."""
    if isinstance(node.value, str):
        _report_misread(document, node, shape, key)
        return _setting(node, shape, key)
    if shape.types - {"null"} == {"string"} and key and not shape.choices:
        kind = "a list" if isinstance(node.value, list) else "keys and values"
        message, fix = f"`{key}` is text, but YAML reads this as {kind}.", QUOTE_IT
        if key in BLOCK_KEYS and not node.event.flow_style:
            message, fix = missing_bar(key)
        document.report(node.line, message, fix)
        return UNREADABLE_TEXT
    if isinstance(node.value, list):
        return [read_definition(document, item, shape.child(0)) for item in node.value]
    value = {}
    shape = shape.member_with(node.value)
    if shape.types and (key == "headers" or key in _BY_LANGUAGE):
        _report_same_keys(document, node.value, str.lower if key == "headers" else plain_tag)
    for name, child in node.value.items():
        inner, reported = shape.child(name), len(document.findings)
        read = read_definition(document, child, inner, name)
        empty = inner.types and child.value == "" and child.plain and reported == len(document.findings)
        # An empty setting takes its default. An empty named entry, such as a page, takes all of its defaults.
        if not (empty and name in shape.keys):
            value[name] = {} if empty and "object" in inner.types else read
        blank = name in ("require", "confirm") and (read == {} or not str(read).strip())
        if name in _RESTRICTIONS and name in shape.keys and (empty or blank):
            message = f"`{name}` has no value, so it would have no effect."
            document.report(child.line, message, "Give it one, or delete the key.")
    if "enum" in shape.keys:
        _type_parameter(node.value, value)
    elif key == "function" and "input" in shape.keys:
        value |= {side: _read_schema(node.value[side]) for side in shape.keys if value.get(side)}
    return value


def read_data(node: YamlNode, shape: Shape) -> Any:
    """Reads a value that a tool or playbook takes or gives."""
    if isinstance(node.value, str):
        return _scalar(node.value, shape.types) if node.plain else node.value
    return map_children(node.value, lambda key, child: read_data(child, shape.child(key)))


def read_untyped(node: YamlNode) -> Any:
    """Reads a value without a schema. Numbers and booleans keep their spelling, so `typed` can decide later."""
    if isinstance(node.value, str):
        return unquoted(_scalar(node.value, frozenset()), node.value) if node.plain else node.value
    return map_children(node.value, lambda _, child: read_untyped(child))


def _type_parameter(nodes: dict[str, YamlNode], value: dict[str, Any]) -> None:
    """A parameter's default and choices have the parameter's own type."""

    def schema(parameter: object) -> dict[str, Any]:
        if not isinstance(parameter, dict):
            return {"type": parameter} if isinstance(parameter, str) else {}
        return {"type": str(parameter.get("type", "string")), "items": schema(parameter.get("items"))}

    for key, wanted in ("default", schema(value)), ("enum", {"items": schema(value)}):
        if key in value:
            value[key] = read_data(nodes[key], Shape(wanted))


def _read_schema(node: YamlNode) -> Any:
    """The values in a JSON Schema, such as its `enum`, have the types that the schema itself gives them."""
    type_values(schema := read_untyped(node))
    return typed(schema, [])


def _setting(node: YamlNode, shape: Shape, key: str) -> Any:
    text = str(node.value)
    if shape.choices:
        return next((choice for choice in shape.choices if choice.casefold() == text.casefold()), text)
    if not node.plain or ("string" in shape.types and key in _PROSE_KEYS):
        return text
    value = _scalar(text, shape.types)
    return text if value is None and "string" in shape.types and "null" not in shape.types else value


def _scalar(text: str, types: frozenset[str]) -> Any:
    if text in ("", "null", "~"):
        return None
    if not types or "boolean" in types:
        words = _SWITCHES if types and "string" not in types else _BOOLEANS
        if (truth := words.get(text if "string" in types else text.lower())) is not None:
            return truth
    numeric = "number" in types or "integer" in types
    if (types and not numeric) or not _NUMBER.fullmatch(text):
        return text
    number = int(text) if text.lstrip("+-").isdigit() else float(text)
    meant = str(number) == text if "string" in types else numeric or _UNMISTAKABLE_NUMBER.fullmatch(text)
    # Beyond 64 bits, digits are an identifier.
    fits = abs(number) < 2**63 if isinstance(number, int) else math.isfinite(number)
    return number if meant and fits else text


def _report_misread(document: YamlDocument, node: YamlNode, shape: Shape, key: str) -> None:
    text = str(node.value)
    if key in BLOCK_KEYS and node.event.style in ("", ">") and _folds_list(document, node):
        message = f"Without a `|` after `{key}:`, YAML runs the lines of this list together."
        document.report(node.line, message, missing_bar(key)[1])
    if not node.plain or shape.choices or (shape.types and "string" not in shape.types):
        return
    if _CURLY_QUOTED.fullmatch(text):
        message = f"YAML keeps the curly quotes of {shorten(text)} as part of the text."
        document.report(node.line, message, "Use straight quotes, around the curly ones if those are meant.")
    if comment := _COMMENT.match(rest := document.after(node)):
        prose = key in _PROSE_KEYS or " " in text
        if comment[2].strip() or (prose and text and len(comment[1]) == 1):
            document.report(
                node.event.end_mark.line + 1,
                f"YAML takes `{shorten(rest.strip(), 40)}` for a comment, which cuts the text short.",
                "Put the text in quotes. If it is a comment, put two spaces before the `#` and one after.",
            )


def _report_same_keys(
    document: YamlDocument, nodes: dict[str, YamlNode], normal: Callable[[str], str]
) -> None:
    """`X-Shop` and `x-shop` are one header, and `pt-BR` and `pt_br` one language, so only one would count."""
    first: dict[str, str] = {}
    for name, child in nodes.items():
        if (other := first.setdefault(normal(name), name)) != name:
            message = f"`{shorten(name)}` is given twice, first as `{shorten(other)}`."
            document.report(child.line, message, "Keep one.")


def _folds_list(document: YamlDocument, node: YamlNode) -> bool:
    start, end = node.event.start_mark, node.event.end_mark
    later = document.lines[start.line + 1 : end.line + bool(end.column)]
    written = sum(bool(_BULLET.match(line)) for line in later)
    kept = str(node.value).split("\n")[0 if node.event.style else 1 :]
    return written > sum(bool(_BULLET.match(line)) for line in kept)
