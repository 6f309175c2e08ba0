"""Writes values as OpenAPI's styles and media types ask. A value that could not arrive intact is refused."""

import re
from collections.abc import Iterator, Sequence
from typing import Any
from urllib.parse import quote

import httpx
import msgspec

from playcall.playbooks.tree import mapping
from playcall.tools.openapi.operations import BODY, FORM, TEXT, Body, HttpParameter, is_json, styled
from playcall.tools.protocol import ToolError

Pair = tuple[str, str]
# `allowReserved` spares all reserved characters but those that would end the value or change it: & # + ;
_RESERVED = ":/?@!$'()*,[]="
_DELIMITERS = {"spaceDelimited": " ", "pipeDelimited": "|"}


def _escape(value: str) -> str:
    return quote(value, safe="")


def _text(value: Any) -> str:
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        value = int(value)
    return value if isinstance(value, str) else "" if value is None else msgspec.json.encode(value).decode()


def path_value(parameter: HttpParameter, value: Any) -> str:
    value = _as_declared(parameter, value)
    if not _text(value).strip("/\\ ") or value in ([], {}):
        raise ToolError(f"{parameter.name} cannot be empty.")
    if parameter.style == "matrix":
        return "".join(f";{key}={item}" for key, item in pairs(parameter, value))
    items = _items(value, parameter.explode)
    prefix = "." if parameter.style == "label" else ""
    separator = "." if prefix and parameter.explode else ","
    if separator == "." and isinstance(value, list | dict):
        _refuse_delimiter(parameter, items, ".")
    return prefix + separator.join("=".join(map(_escape, item)) for item in items)


def header_value(parameter: HttpParameter, value: Any) -> str:
    value = _as_declared(parameter, value)
    items = _items(value, parameter.explode)
    if isinstance(value, list | dict):
        _refuse_delimiter(parameter, items, ",")
    return ",".join("=".join(item) for item in items)


def pairs(parameter: HttpParameter, value: Any, taken: Sequence[str] = ()) -> list[Pair]:
    """Escaped names and values, for a query, a cookie or a form. `taken` names the fields beside them."""
    value = _as_declared(parameter, value)
    name, safe = _escape(parameter.name), _RESERVED if parameter.allow_reserved else ""
    if parameter.style == "deepObject":
        return [(_escape(key), quote(item, safe)) for key, item in _deep(parameter.name, value)]
    if parameter.explode and isinstance(value, dict):
        if parameter.style == "form":  # The object's keys must not be mistaken for those fields.
            _refuse_ambiguous(list(value), taken)
        return [(_escape(key), quote(_text(item), safe)) for key, item in value.items()]
    items = _items(value, explode=False)
    if parameter.explode or not isinstance(value, list | dict):
        return [(name, quote(item, safe)) for (item,) in items]
    delimiter = _DELIMITERS.get(parameter.style, ",")
    if delimiter != ",":
        _refuse_delimiter(parameter, items, delimiter)
    joined = quote(delimiter, ",").join(quote(item, safe.replace(",", "")) for (item,) in items)
    return [(name, joined)] if items else []


def encode_body(body: Body, value: Any) -> tuple[str, bytes]:
    if is_json(body.media_type):
        return body.media_type, msgspec.json.encode(value)
    if body.media_type == TEXT:
        return f"{TEXT}; charset=utf-8", _text(value).encode()
    if not isinstance(value, dict):
        raise ToolError(f"{BODY} must be an object, since it is sent as a form.")
    nested = [name for name, item in value.items() if isinstance(item, dict | list)]
    _refuse_ambiguous([name for name in value if name not in nested or "[" in name], nested)
    if body.media_type == FORM:
        return FORM, "&".join(map("=".join, _form(body, value))).encode()
    parts = [
        (name, (None, _text(item).encode(), "application/json" if isinstance(item, dict) else None))
        for name, items in value.items()
        for item in (items if isinstance(items, list) else [items])
    ]
    encoded = httpx.Request("POST", "/", files=parts)
    return encoded.headers.get("content-type", FORM), encoded.read()


def _form(body: Body, fields: dict[str, Any]) -> list[Pair]:
    """Where the file names no style, objects are written as `metadata[order]`, which keeps their shape."""
    written = []
    for name, value in fields.items():
        nested = any(isinstance(item, dict) for item in (value if isinstance(value, list) else [value]))
        encoding = mapping(body.encoding.get(name))
        default = "deepObject" if nested and "explode" not in encoding else "form"
        taken = [other for other in fields if other != name]
        written += pairs(styled(name, "query", encoding, default=default), value, taken)
    return written


def _as_declared(parameter: HttpParameter, value: Any) -> Any:
    return msgspec.json.encode(value).decode() if parameter.as_json else value


def _items(value: Any, explode: bool) -> list[tuple[str, ...]]:
    if not isinstance(value, dict):
        return [(_text(item),) for item in (value if isinstance(value, list) else [value])]
    if explode:
        return [(key, _text(item)) for key, item in value.items()]
    return [(_text(part),) for pair in value.items() for part in pair]


def _deep(name: str, value: Any) -> Iterator[Pair]:
    if not isinstance(value, dict | list):
        yield name, _text(value)
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        if not re.fullmatch(r"[^\[\]]+", str(key)):
            raise ToolError(f"The keys in {name} cannot be empty or hold square brackets.")
        yield from _deep(f"{name}[{key}]", item)


def _refuse_delimiter(parameter: HttpParameter, items: list[tuple[str, ...]], delimiter: str) -> None:
    if any(delimiter in part for item in items for part in item):
        raise ToolError(f"The items of {parameter.name} cannot hold {delimiter!r}, which separates them.")


def _refuse_ambiguous(keys: list[str], taken: Sequence[str]) -> None:
    """Frameworks read `a[b]` as a part of `a`, and `_method` as the request's method."""
    others = {name.casefold() for name in (*taken, "_method")}
    for key in keys:
        if key.partition("[")[0].casefold() in others:
            raise ToolError(f"The key {key} cannot be used: the API would take it for something else.")
