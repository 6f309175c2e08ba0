"""Writes values as OpenAPI's parameter styles ask. A value that could not arrive intact is refused."""

import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import quote

import msgspec

from playcall.tools.openapi.operations import HttpParameter
from playcall.tools.protocol import ToolError

Pair = tuple[str, str]
# `allowReserved` spares all reserved characters but those that would end the value or change it: & # + ;
_RESERVED = ":/?@!$'()*,[]="
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def escape(value: str) -> str:
    return quote(value, safe="")


def text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def path_value(parameter: HttpParameter, value: Any) -> str:
    value = _as_declared(parameter, value)
    if not text(value).strip("/\\ ") or value in ([], {}):
        raise ToolError(f"{parameter.name} cannot be empty.")
    if parameter.style == "matrix":
        return "".join(f";{key}={item}" for key, item in pairs(parameter, value))
    items = _items(value, parameter.explode)
    if parameter.style == "simple":
        return ",".join("=".join(map(escape, item)) for item in items)
    separator = "." if parameter.explode else ","
    if parameter.explode and isinstance(value, list | dict):
        _refuse_delimiter(parameter, items, ".")
    return "." + separator.join("=".join(map(escape, item)) for item in items)


def header_value(parameter: HttpParameter, value: Any) -> str:
    value = _as_declared(parameter, value)
    items = _items(value, parameter.explode)
    if isinstance(value, list | dict):
        _refuse_delimiter(parameter, items, ",")
    return ",".join("=".join(item) for item in items)


def pairs(parameter: HttpParameter, value: Any) -> list[Pair]:
    """Escaped names and values, for a query, a cookie or a form."""
    value = _as_declared(parameter, value)
    name, safe = escape(parameter.name), _RESERVED if parameter.allow_reserved else ""
    if parameter.style == "deepObject":
        return [(escape(key), quote(item, safe)) for key, item in _deep(parameter.name, value)]
    if parameter.explode and isinstance(value, dict):
        return [(escape(key), quote(text(item), safe)) for key, item in value.items()]
    items = _items(value, explode=False)
    if parameter.explode or not isinstance(value, list | dict):
        return [(name, quote(item, safe)) for (item,) in items]
    delimiter = _DELIMITERS.get(parameter.style, ",")
    if delimiter != ",":
        _refuse_delimiter(parameter, items, delimiter)
    joined = quote(delimiter, ",").join(quote(item, safe.replace(",", "")) for (item,) in items)
    return [(name, joined)] if items else []


def _as_declared(parameter: HttpParameter, value: Any) -> Any:
    return msgspec.json.encode(value).decode() if parameter.as_json else value


def _items(value: Any, explode: bool) -> list[tuple[str, ...]]:
    if not isinstance(value, dict):
        return [(text(item),) for item in (value if isinstance(value, list) else [value])]
    if explode:
        return [(key, text(item)) for key, item in value.items()]
    return [(text(part),) for pair in value.items() for part in pair]


def _deep(name: str, value: Any) -> Iterator[Pair]:
    if not isinstance(value, dict | list):
        yield name, text(value)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if not re.fullmatch(r"[^\[\]]+", str(key)):
            raise ToolError(f"The keys in {name} cannot be empty or hold square brackets.")
        yield from _deep(f"{name}[{key}]", item)


def _refuse_delimiter(parameter: HttpParameter, items: list[tuple[str, ...]], delimiter: str) -> None:
    if any(delimiter in part for item in items for part in item):
        raise ToolError(f"The items of {parameter.name} cannot hold {delimiter!r}, which separates them.")
