"""Writes a definition as a person would: no defaults, short forms, and long texts as blocks."""

import re
import sys
from enum import Enum
from typing import Any

import yaml
from pydantic import BaseModel

from playcall.playbooks.definitions.flow import Flow
from playcall.playbooks.definitions.handler import Response, as_list
from playcall.playbooks.definitions.parameter import Parameter
from playcall.playbooks.tree import map_children

_INLINE_WIDTH = 60
_FIRST: dict[type, tuple[str, ...]] = {
    Response: ("description", "intent", "trigger", "event", "when", "set", "tool", "webhook", "tag", "say"),
    Flow: ("description", "inputs", "outputs"),
}
"""Keys in the order in which they take effect, where a model declares them in another."""
# Texts that our reader would take for a number or report as a mistake, but that PyYAML would not quote.
_MISREAD = re.compile(r"[-+.\d]+[eE][-+]?\d+$|[-+]?\d+$|[“„‘]")
# These need escapes: our reader replaces such non-breaking spaces, and a block would change such line breaks.
_UNSAFE = re.compile(r"(^|[-: ])\xa0|[\x85\u2028\u2029]", re.MULTILINE)


def printable(text: str) -> str:
    """With spaces for line breaks and other invisible characters, so that it stays on its line."""
    return "".join(each if each.isprintable() else " " for each in text)


def to_yaml(definition: BaseModel, *, schema: str = "", comment: str = "") -> str:
    """Text that reads back as the same definition. `schema` is the path of an editor's JSON Schema."""
    remarks = [schema and f"yaml-language-server: $schema={schema}", comment]
    head = "".join(f"# {printable(each)}\n" for each in remarks if each)
    fields = _fields(definition)
    return head + yaml.dump(_BlockMapping(fields), Dumper=Dumper, allow_unicode=True, width=sys.maxsize)


def _fields(model: BaseModel) -> dict[str, Any]:
    declared = type(model).model_fields
    first = next((keys for kind, keys in _FIRST.items() if isinstance(model, kind)), ())
    fields = {}
    for name in dict.fromkeys([*(key for key in first if key in declared), *declared]):
        field, value = declared[name], getattr(model, name)
        if value != field.default:
            may_be_bare = any(getattr(each, "func", None) is as_list for each in field.metadata)
            fields[name] = _plain(value[0] if may_be_bare and len(value) == 1 else value)
    return fields


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        fields = _fields(value)
        if isinstance(value, Parameter) and not fields:
            return value.type
        # A model that rewrites its input takes a bare text as short for its first field.
        validators = value.__pydantic_decorators__.model_validators.values()
        bare = fields.get(next(iter(type(value).model_fields)))
        short = len(fields) == 1 and isinstance(bare, str)
        return bare if short and any(each.info.mode == "before" for each in validators) else fields
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return int(value)
    return value.value if isinstance(value, Enum) else map_children(value, lambda _, item: _plain(item))


class _BlockMapping(dict[str, Any]):
    """A mapping that is never written on one line."""


class Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)

    def text(self, text: str) -> yaml.Node:
        style = "|" if "\n" in text else '"' if _MISREAD.match(text) else None
        return self.represent_scalar("tag:yaml.org,2002:str", text, '"' if _UNSAFE.search(text) else style)

    def choose_scalar_style(self) -> str:
        # Single quotes would double every apostrophe.
        style: str = super().choose_scalar_style()
        text = self.event.value  # type: ignore[union-attr]
        return '"' if style == "'" and not re.search('["\\\\\U00010000-\U0010ffff]', text) else style

    def mapping(self, value: dict[str, Any]) -> yaml.Node:
        lone_text = len(value) == 1 and isinstance(next(iter(value.values())), str) and "env" not in value
        inline = not (isinstance(value, _BlockMapping) or lone_text) and _is_short([*value, *value.values()])
        return self.represent_mapping("tag:yaml.org,2002:map", list(value.items()), flow_style=inline)

    def sequence(self, value: list[Any]) -> yaml.Node:
        return self.represent_sequence("tag:yaml.org,2002:seq", value, flow_style=_is_short(value))


def _is_short(items: list[Any]) -> bool:
    flat = not any(isinstance(item, dict | list) or "\n" in str(item) for item in items)
    return flat and sum(len(str(item)) + 2 for item in items) <= _INLINE_WIDTH


Dumper.add_representer(str, Dumper.text)
Dumper.add_multi_representer(dict, Dumper.mapping)
Dumper.add_representer(dict, Dumper.mapping)
Dumper.add_representer(list, Dumper.sequence)
