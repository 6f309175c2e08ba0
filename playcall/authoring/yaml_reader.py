"""One YAML file as a tree of untyped nodes that know their place.

The tree is built from the parser's events, since the library's own composer has no limit on nesting or
on what aliases expand to, and types scalars without knowing what they are for.
"""

import re
from dataclasses import dataclass
from typing import Any

import yaml

from playcall.authoring.findings import Finding
from playcall.authoring.yaml_errors import QUOTE_IT, explain_syntax
from playcall.playbooks.problem import Keys, Severity, shorten
from playcall.playbooks.tree import children, value_at

MAX_BYTES = 8 * 2**20
MAX_DEPTH = 50
MAX_EXPANSION = 2_000_000
"""Characters that the aliases of one file may stand for."""

_LINE_BREAK = re.compile("\r\n|[\r\n\x85\u2028\u2029]")
_STRUCTURE = re.compile(r"^[ \xa0]*(?:-[ \xa0]+)*(?:[\w-]+:[ \xa0]+)?", re.MULTILINE)


@dataclass(slots=True)
class YamlNode:
    value: "str | list[YamlNode] | dict[str, YamlNode]"
    line: int
    """Where the node starts, or its key if it has one. Lines count from 1."""
    event: Any
    """The parser's event, with the style and the exact marks."""
    size: int = 1
    """About how many characters an alias of this node stands for."""
    height: int = 0

    @property
    def plain(self) -> bool:
        """Whether this is a scalar without quotes, whose type therefore depends on its schema."""
        return isinstance(self.value, str) and not self.event.style and not self.event.tag


class _Unparsable(Exception):
    """The file cannot be parsed. The arguments are those of `Document.report`."""


class YamlDocument:
    def __init__(self, file: str) -> None:
        self.file = file
        self.findings: list[Finding] = []
        self.lines: list[str] = []
        self.root: YamlNode | None = None
        self._anchors: dict[str, YamlNode] = {}
        self._aliased: set[str] = set()
        self._expansion = 0

    def parse(self, data: bytes) -> None:
        try:
            self.root = self._parse(_decode(data))
        except _Unparsable as error:
            self.report(*error.args)

    def report(self, line: int, message: str, fix: str = "", severity: Severity = "error") -> None:
        self.findings.append(Finding(severity, self.file, line, message, fix))

    def find(self, keys: Keys) -> YamlNode | None:
        """The node at a path of keys, or else the nearest one above it."""
        node = self.root
        for key in keys:
            if node is None or (child := value_at(node.value, [key])) is None:
                break
            node = child
        return node

    def line_of(self, keys: Keys, quote: str = "") -> int:
        if (node := self.find(keys)) is None:
            return 1
        first, last = node.event.start_mark.line, node.event.end_mark.line
        written = enumerate(self.lines[first : last + 1], first + 1)
        return next((number for number, text in written if quote and quote in text), node.line)

    def _parse(self, text: str) -> YamlNode:
        self.lines = _LINE_BREAK.split(text)
        parser = yaml.CSafeLoader(text)
        self._next: Any = parser.get_event
        roots = []
        try:
            while not isinstance(event := self._next(), yaml.StreamEndEvent):
                if isinstance(event, yaml.NodeEvent) and (node := self._node(event, 0)).value != "":
                    roots.append(node)
        except yaml.MarkedYAMLError as error:
            raise _Unparsable(*explain_syntax(error, self.lines)) from error
        except yaml.reader.ReaderError as error:
            line = text.encode().count(b"\n", 0, error.position) + 1
            message = f"The file holds the control character U+{error.character:04X}."
            raise _Unparsable(line, message, "Delete it, and save the file as UTF-8.") from error
        if not roots:
            raise _Unparsable(1, "The file is empty.", "Fill it in or delete it.")
        if len(roots) > 1:
            raise _Unparsable(roots[1].line, "`---` starts a second document.", "Keep one definition a file.")
        for name, node in self._anchors.items():
            if name not in self._aliased and isinstance(node.value, str):
                self.report(node.line, f"YAML takes `&{name}` for an anchor and leaves it out.", QUOTE_IT)
        return roots[0]

    def _node(self, event: Any, depth: int) -> YamlNode:
        line = event.start_mark.line + 1
        kind = type(event)
        if kind is yaml.AliasEvent:
            return self._alias(event.anchor, line, depth)
        if event.tag and event.tag != "tag:yaml.org,2002:str":
            tag = event.tag.replace("tag:yaml.org,2002:", "!!")
            self.report(line, f"YAML takes `{shorten(tag)}` for a tag, and agent files have none.", QUOTE_IT)
        if kind is yaml.ScalarEvent:
            node = YamlNode(event.value, line, event, len(event.value) + 10)
        else:
            _limit_depth(depth + 1, line)
            value = self._mapping(depth + 1) if kind is yaml.MappingStartEvent else self._list(depth + 1)
            node = YamlNode(value, line, event, 10, 1)
            for _, child in children(value):
                node.size += child.size
                node.height = max(node.height, child.height + 1)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _alias(self, name: str, line: int, depth: int) -> YamlNode:
        if (node := self._anchors.get(name)) is None:
            message = f"YAML takes `*{name}` for an alias, and no anchor has that name."
            raise _Unparsable(line, message, QUOTE_IT)
        self._aliased.add(name)
        self._expansion += node.size
        if self._expansion > MAX_EXPANSION:
            message = f"The file's aliases expand to more than {MAX_EXPANSION:,} characters."
            raise _Unparsable(line, message, "Repeat less.")
        _limit_depth(depth + node.height, line)
        return YamlNode(node.value, line, node.event, node.size, node.height)

    def _list(self, depth: int) -> list[YamlNode]:
        items = []
        while type(event := self._next()) is not yaml.SequenceEndEvent:
            items.append(self._node(event, depth))
        return items

    def _mapping(self, depth: int) -> dict[str, YamlNode]:
        own: dict[str, YamlNode] = {}
        merged: dict[str, YamlNode] = {}
        while type(event := self._next()) is not yaml.MappingEndEvent:
            key, child = self._node(event, depth), self._node(self._next(), depth)
            child.line = key.line
            if not isinstance(name := key.value, str):
                self.report(key.line, "YAML takes the brackets here for a key.", QUOTE_IT)
            elif name == "<<" and key.plain:
                merged = self._merge(child) | merged
            elif child.value == "" and child.plain and not self.after(key).lstrip().startswith(":"):
                self.report(
                    key.line,
                    f"`{shorten(name)}` has no value: inside `{{...}}` a comma ends a text, "
                    "and a key needs a space after its colon.",
                    "Put text that holds a comma in quotes, and write pairs as `key: value`.",
                )
            elif name in own:
                message = f"`{shorten(name)}` is given twice, first on line {own[name].line}."
                self.report(key.line, message, "Keep one. In a list, start each item with `- `.")
            else:
                own[name] = child
        return merged | own if merged else own

    def _merge(self, node: YamlNode) -> dict[str, YamlNode]:
        merged: dict[str, YamlNode] = {}
        for source in node.value if isinstance(node.value, list) else [node]:
            if not isinstance(source.value, dict):
                raise _Unparsable(node.line, "`<<` merges only mappings.", "Write `<<: *anchor`.")
            merged = source.value | merged
        return merged

    def after(self, node: YamlNode) -> str:
        """The start of what follows a scalar on its line."""
        end = node.event.end_mark
        return self.lines[end.line][end.column : end.column + 200] if end.line < len(self.lines) else ""


def _decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        message = f"The file is larger than {MAX_BYTES // 2**20} MB."
        raise _Unparsable(1, message, "Give examples files of their own, and shorten their tool outputs.")
    try:
        return with_plain_spaces(data.decode("utf-8-sig"))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise _Unparsable(line, "The file is not UTF-8 text.", "Save it as UTF-8.") from error


def with_plain_spaces(text: str) -> str:
    """Text pasted from a web page has non-breaking spaces where YAML needs plain ones."""
    return _STRUCTURE.sub(lambda found: found[0].replace("\xa0", " "), text) if "\xa0" in text else text


def _limit_depth(depth: int, line: int) -> None:
    if depth > MAX_DEPTH:
        raise _Unparsable(line, f"Values are nested more than {MAX_DEPTH} deep.", "Flatten them.")
