"""Applies a changed definition to its YAML file, and leaves all other lines as their author wrote them.

ruamel.yaml's round trip does not do this. It reindents a file whose layout is uneven, and it ties a comment
to the item before it, so moving an item leaves the comment above it behind.
"""

import re
import sys
from collections.abc import Hashable, Iterator
from contextlib import suppress
from itertools import takewhile
from typing import NamedTuple

import yaml

from playcall.authoring.yaml_writer import Dumper

_NO_DATA = re.compile(r"\s*(#.*)?$|(---|\.\.\.)\s*(#.*)?$|%")
_ITEM = re.compile(r" *-(?= |$)")
_KEY = re.compile(r""" *(?!-(?: |$))("[^"]*"|'[^']*'|[^\s"'{\[|>&*!#][^#]*?) *:(?= |$)""")
_WORD = re.compile(r"[\w.+-]+")
"""A scalar that needs no quotes, even inside brackets."""
_COMMENT = re.compile(r"(?:^|(?<=\s))#.*", re.MULTILINE)


class _EntryText(NamedTuple):
    """A key with its value, or an item of a list."""

    above: list[str]
    """The comments and blank lines that lead up to it, and move with it."""
    lines: list[str]


class _Collection(NamedTuple):
    """The lines of a mapping or list in block style."""

    is_list: bool
    indent: int
    entries: list[_EntryText]
    below: list[str]


def splice(text: str, before: str, after: str) -> str:
    """`text` is the file. `before` and `after` are its definition and the new one, as `to_yaml` writes them."""
    old, new = (yaml.compose(each, Loader=yaml.CSafeLoader) for each in (before, after))
    assert new is not None, "a definition is never an empty document"
    with suppress(yaml.YAMLError):  # The library refuses some files that Playcall's own reader takes.
        _keep_spelling(yaml.compose(text, Loader=yaml.CSafeLoader), old, new)
    lines = text.removesuffix("\n").split("\n")
    merged = _merge(lines, old, new) or [comment for _, comment in _comments(lines)] + _written(new, 0)
    return "\n".join(merged) + "\n"


def _keep_spelling(written: yaml.Node | None, old: yaml.Node | None, new: yaml.Node | None) -> None:
    """Spells each unchanged, unquoted scalar as the file does, in case its line is rewritten.

    A form does not know a tool's schema. It takes `1.10` for the number 1.1, and `no` for text.
    """
    if written is None or old is None or new is None or not (type(written) is type(old) is type(new)):
        return
    if isinstance(written, yaml.ScalarNode):
        if _WORD.fullmatch(written.value) and not written.style and _value(old) == _value(new):
            for node in old, new:
                vars(node).update(tag=written.tag, value=written.value, style=None)
    elif isinstance(written, yaml.MappingNode):
        was, now = ({key.value: value for key, value in node.value} for node in (old, new))
        for key, value in written.value:
            _keep_spelling(value, was.get(key.value), now.get(key.value))
    elif len(written.value) == len(old.value):
        for item, source in zip(new.value, _sources(old.value, new.value), strict=True):
            if source is not None:
                _keep_spelling(written.value[source], old.value[source], item)


def _merge(lines: list[str], old: yaml.Node | None, new: yaml.Node) -> list[str] | None:
    """The lines with the change applied entry by entry, or None if they must be rewritten as a whole."""
    if isinstance(new, yaml.ScalarNode) or not new.value or (block := _split(lines)) is None:
        return None
    if old is None or type(old) is not type(new) or block.is_list != isinstance(new, yaml.SequenceNode):
        return None
    if block.is_list and len(block.entries) != len(old.value):
        return None
    entries = (_merge_items if block.is_list else _merge_keys)(block, old, new)
    return [line for entry in entries for line in entry.above + entry.lines] + block.below


def _merge_keys(block: _Collection, old: yaml.Node, new: yaml.Node) -> Iterator[_EntryText]:
    was = {key.value: value for key, value in old.value}
    now = {key.value: (key, value) for key, value in new.value}
    written = {_key_of(entry): entry for entry in block.entries}
    for name in now:  # A new key goes before the first of those that follow it.
        if name not in written and _value(was.get(name)) != _value(now[name][1]):
            following = list(now)[list(now).index(name) :]
            entries = list(written.items())
            at = next((at for at, (key, _) in enumerate(entries) if key in following), len(entries))
            above = _drain(entries[0][1].above) if at == 0 else []
            entries.insert(at, (name, _EntryText(above, [])))
            written = dict(entries)
    for name, entry in written.items():
        if name not in now:
            yield _removed(entry) if name in was else entry
        elif _value(was.get(name)) == _value(now[name][1]):
            yield entry
        elif _opens_block(entry) and (inner := _merge(entry.lines[1:], was.get(name), now[name][1])):
            yield _EntryText(entry.above, [entry.lines[0], *inner])
        else:
            yield _replaced(entry, yaml.MappingNode(new.tag, [now[name]], flow_style=False), block.indent)


def _merge_items(block: _Collection, old: yaml.Node, new: yaml.Node) -> Iterator[_EntryText]:
    sources = _sources(old.value, new.value)

    def removed_from(start: int) -> Iterator[_EntryText]:
        gone = takewhile(lambda at: at not in sources, range(start, len(old.value)))
        return (_removed(block.entries[at]) for at in gone)

    yield from removed_from(0)
    for item, source in zip(new.value, sources, strict=True):
        entry = _EntryText([], []) if source is None else block.entries[source]
        if source is not None and _value(old.value[source]) == _value(item):
            yield entry
        elif source is not None and (inner := _merge(_undashed(entry), old.value[source], item)):
            first = next(at for at, line in enumerate(inner) if not _NO_DATA.match(line))
            dashed = f"{' ' * block.indent}-{inner[first][block.indent + 1 :]}"
            comments = [line for line in inner[:first] if line.strip()]
            yield _EntryText(entry.above + comments, [dashed, *inner[first + 1 :]])
        else:
            yield _replaced(entry, yaml.SequenceNode(new.tag, [item], flow_style=False), block.indent)
        if source is not None:
            yield from removed_from(source + 1)


def _sources(old: list[yaml.Node], new: list[yaml.Node]) -> list[int | None]:
    """For each new item, the position of the old item that it comes from: an equal one, or else the closest."""
    was, now = list(map(_value, old)), list(map(_value, new))
    free = dict(enumerate(was))
    sources: list[int | None] = []
    for value in now:
        sources.append(source := next((at for at, each in free.items() if each == value), None))
        free.pop(-1 if source is None else source, None)
    for place, item in enumerate(new):
        if sources[place] is None and free:
            sources[place] = source = max(free, key=lambda at: len(_features(old[at]) & _features(item)))
            del free[source]
    return sources


def _features(node: yaml.Node) -> set[Hashable]:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return {feature for key, value in pairs for feature in (key.value, (key.value, _value(value)))}


def _value(node: yaml.Node | None) -> Hashable:
    if isinstance(node, yaml.MappingNode):
        return frozenset((key.value, _value(value)) for key, value in node.value)
    if isinstance(node, yaml.SequenceNode):
        return node.tag, tuple(map(_value, node.value))
    return node and (node.tag, node.value)


def _split(lines: list[str]) -> _Collection | None:
    first = next((line for line in lines if not _NO_DATA.match(line)), "")
    is_list, indent = bool(_ITEM.match(first)), _indent(first)
    if not (is_list or _KEY.match(first)):
        return None
    entries: list[_EntryText] = []
    between: list[str] = []
    for line in lines:
        if _NO_DATA.match(line) and (not entries or not line.strip() or _indent(line) <= indent):
            between.append(line)
        elif _indent(line) == indent and (_ITEM if is_list else _KEY).match(line):
            entries.append(_EntryText(_drain(between), [line]))
        else:
            entries[-1].lines.extend([*_drain(between), line])
    return _Collection(is_list, indent, entries, between)


def _key_of(entry: _EntryText) -> str:
    found = _KEY.match(entry.lines[0])
    return found[1].strip("\"'") if found else ""


def _opens_block(entry: _EntryText) -> bool:
    return bool(entry.lines) and bool(_NO_DATA.match(_KEY.sub("", entry.lines[0], count=1)))


def _undashed(entry: _EntryText) -> list[str]:
    return [entry.lines[0].replace("-", " ", 1), *entry.lines[1:]]


def _removed(entry: _EntryText) -> _EntryText:
    """What is left of a removed entry: the comments above it, which may be about more than this entry."""
    return _EntryText(entry.above if any(map(str.strip, entry.above)) else [], [])


def _replaced(entry: _EntryText, node: yaml.Node, indent: int) -> _EntryText:
    """The entry rewritten as `node`. A comment on its first line stays, and those on later lines move above it."""
    above, lines = list(entry.above), _written(node, indent)
    for line, comment in _comments(entry.lines):
        if line == 0:
            lines = [f"{lines[0]}  {comment}", *lines[1:]]
        else:
            above.append(" " * indent + comment)
    return _EntryText(above, lines)


def _comments(lines: list[str]) -> Iterator[tuple[int, str]]:
    text = "\n".join(lines) + "\n"
    outside = list(text)
    for token in yaml.scan(text):
        if isinstance(token, yaml.ScalarToken) and token.start_mark and token.end_mark:
            start, end = token.start_mark.index, token.end_mark.index
            if token.style in ("|", ">"):
                start = text.index("\n", start)
            outside[start:end] = re.sub(r"[^\n]", "x", text[start:end])
    for found in _COMMENT.finditer("".join(outside)):
        yield text.count("\n", 0, found.start()), found[0]


def _written(node: yaml.Node, indent: int) -> list[str]:
    text: str = yaml.serialize(node, Dumper=Dumper, allow_unicode=True, width=sys.maxsize)
    return [line and " " * indent + line for line in text.removesuffix("...\n").split("\n")[:-1]]


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip(" "))


def _drain(lines: list[str]) -> list[str]:
    taken, lines[:] = list(lines), []
    return taken
