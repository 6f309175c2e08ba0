"""Gives functions and their arguments names that every provider accepts, and gives calls the real ones back.

This happens as a request is sent, so guards, examples and the journal only ever see the author's names.
"""

import re
import unicodedata
from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from playcall.core.lru_cache import LruCache
from playcall.core.model_messages import Call, Function, ModelMessage, PromptMessage, ResultMessage
from playcall.models.schemas import Schema, portable_schema, rewritten
from playcall.playbooks.functions import MAX_NAME
from playcall.playbooks.schema_shape import Shape

# The strictest rules are Gemini's for a first character and for arguments, and OpenAI's for the rest.
_FUNCTION = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_NAME - 1}}}")
_ARGUMENT = re.compile(rf"[A-Za-z_][A-Za-z0-9_]{{0,{MAX_NAME - 1}}}")
_MAX_DEPTH = 64


def _new_names(names: Iterable[str], allowed: re.Pattern[str], prefix: str) -> dict[str, str]:
    """A distinct, readable name for each that is not allowed: `page[size]` becomes `page_size`."""
    taken, renamed = dict.fromkeys(names), {}
    for name in [name for name in taken if not allowed.fullmatch(name)]:
        letters = unicodedata.normalize("NFKD", name).encode("ascii", "ignore").decode()
        stem = re.sub(r"\W+", "_", letters).strip("_")
        stem = (stem if stem[:1].isalpha() else f"{prefix}_{stem}".rstrip("_"))[: MAX_NAME - 6]
        new, number = stem, 1
        while new in taken:
            number += 1
            new = f"{stem}_{number}"
        renamed[name], taken[new] = new, None
    return renamed


class _Arguments:
    """One function's arguments, at any depth. The keys of a free-form map are data, and stay as they are."""

    def __init__(self, schema: Schema) -> None:
        names: list[str] = []

        def collect(each: Schema) -> Schema:
            names.extend(each.get("properties", ()))
            return each

        portable = rewritten(portable_schema(schema), collect)
        self._sent = _new_names(names, _ARGUMENT, "argument")
        self._real = {new: name for name, new in self._sent.items()}
        self._shape = Shape(portable)
        self.changed = bool(self._sent)
        self.schema: Schema = rewritten(portable, self._rename) if self.changed else portable

    def _rename(self, schema: Schema) -> Schema:
        sent = self._sent
        if "properties" in schema:
            schema["properties"] = {
                sent.get(name, name): _labelled(each, name) if name in sent else each
                for name, each in schema["properties"].items()
            }
        if isinstance(schema.get("required"), list):
            schema["required"] = [sent.get(name, name) for name in schema["required"]]
        return schema

    def with_keys(self, value: Any, *, sending: bool) -> Any:
        """With the names that are sent, or else with the real ones."""
        names = self._sent if sending else self._real

        def walk(value: Any, shape: Shape, depth: int) -> Any:
            if depth > _MAX_DEPTH or not isinstance(value, dict | list):
                return value
            if isinstance(value, list):
                return [walk(item, shape.child(0), depth + 1) for item in value]
            renamed = {}
            for key, item in value.items():
                other = names.get(key, key)
                real = key if sending else other
                # With both spellings in one call, neither may replace the other.
                if real not in shape.keys or other in value:
                    other = real = key
                renamed[other] = walk(item, shape.child(real), depth + 1)
            return renamed

        return walk(value, self._shape, 0) if self.changed else value


def _labelled(schema: Schema, name: str) -> Schema:
    """Steps and error messages use the real name, so the model is told it."""
    return schema | {"description": f"`{name}`. {schema.get('description', '')}".strip()}


class Renaming:
    def __init__(self, functions: tuple[Function, ...]) -> None:
        self.original = functions
        self._sent = _new_names((function.name for function in functions), _FUNCTION, "call")
        self._real = {new: name for name, new in self._sent.items()}
        self._arguments = {function.name: _Arguments(function.parameters) for function in functions}
        self.functions = tuple(
            replace(each, name=self._name(each.name), parameters=self._arguments[each.name].schema)
            for each in functions
        )
        self._as_they_are = {name for name, each in self._arguments.items() if not each.changed}
        self._as_they_are -= self._sent.keys()

    def to_wire(self, messages: Iterable[PromptMessage]) -> list[PromptMessage]:
        """A result follows its call, so most prompts need only one look at each result's name."""
        sent, unchanged = list(messages), self._as_they_are
        if all(m.name in unchanged for m in sent if type(m) is ResultMessage):
            return sent
        return list(map(self._message, sent))

    def _message(self, message: PromptMessage) -> PromptMessage:
        if isinstance(message, ResultMessage):
            return replace(message, name=self._name(message.name))
        if isinstance(message, ModelMessage):
            return replace(message, calls=tuple(map(self._call, message.calls)))
        return message

    def from_wire(self, call: Call) -> Call:
        if call.name in self._as_they_are:
            return call
        return self._call(replace(call, name=self._real.get(call.name, call.name)), sending=False)

    def _call(self, call: Call, *, sending: bool = True) -> Call:
        """Takes a call with the function's real name."""
        if arguments := self._arguments.get(call.name):
            call = replace(call, arguments=arguments.with_keys(call.arguments, sending=sending))
        return replace(call, name=self._name(call.name)) if sending else call

    def _name(self, name: str) -> str:
        """A name that the model made up may also be one that the provider refuses to take back."""
        return self._sent.get(name) or _new_names([name], _FUNCTION, "call").get(name, name)


_recent: LruCache[int, Renaming] = LruCache(1024)


def renaming_for(functions: tuple[Function, ...]) -> Renaming:
    """A playbook's prompts share one tuple. The cache keeps a reference to it, so its id cannot be reused."""
    return _recent.get(id(functions)) or _recent.put(id(functions), Renaming(functions))
