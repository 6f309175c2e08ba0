"""Google's message types, and the values inside them.

A method reads its request as a protobuf message and gives its response as plain JSON under the proto's field
names. Each version of an API keeps the fields that it has, so one method serves them all.
"""

import asyncio
import threading
from datetime import UTC, datetime
from importlib import import_module
from types import ModuleType
from typing import Any

import msgspec

from playcall.core.errors import BadInput
from playcall.dialogflow.status import Unsupported

Message = Any
"""A protobuf message, whose class depends on the version."""
Json = dict[str, Any]

PACKAGES = {
    "v2": "google.cloud.dialogflow_v2",
    "v2beta1": "google.cloud.dialogflow_v2beta1",
    "v3": "google.cloud.dialogflowcx_v3",
    "v3beta1": "google.cloud.dialogflowcx_v3beta1",
}
# Clients refuse messages nested more than 100 deep, and each level of a Struct takes three.
_MAX_DEPTH = 28
_MAX_EXACT = 2**53

_importing = threading.Lock()
_loaded: dict[str, ModuleType] = {}


async def message_class(version: str, name: str) -> Any:
    """A version takes up to a second to import, so that happens on its first call, off the event loop."""
    if version not in _loaded:
        _loaded[version] = await asyncio.to_thread(_import, PACKAGES[version])
    return getattr(_loaded[version], name).pb()


def _import(package: str) -> ModuleType:
    with _importing:
        return import_module(package)


def fill(message: Message, fields: object) -> Message:
    from google.protobuf import json_format

    return json_format.ParseDict(fields, message, ignore_unknown_fields=True)  # type: ignore[arg-type]


def plain(message: Message) -> Json:
    """A message or Struct as JSON."""
    from google.protobuf import json_format

    try:
        fields: Json = _normalise(json_format.MessageToDict(message, preserving_proto_field_name=True))
    except (ValueError, json_format.Error) as error:
        raise BadInput(f"The request holds a value that JSON cannot: {error}") from error
    return fields


def _normalise(value: Any) -> Any:
    """A Struct holds every number as a float, and its keys in an order that differs between processes."""
    if isinstance(value, dict):
        return {key: _normalise(value[key]) for key in sorted(value)}
    if isinstance(value, list):
        return [_normalise(item) for item in value]
    whole = isinstance(value, float) and value.is_integer() and abs(value) <= _MAX_EXACT
    return int(value) if whole else value


def struct(value: Any) -> Json:
    """Any JSON as a Struct, which is always an object."""
    fitted: Json = _fit(value if isinstance(value, dict) else {} if value is None else {"output": value}, 0)
    return fitted


def _fit(value: Any, depth: int) -> Any:
    """What a Struct would change or cannot hold goes as text: a long id must not lose its last digits."""
    if isinstance(value, dict | list) and depth >= _MAX_DEPTH:
        return msgspec.json.encode(value).decode()
    if isinstance(value, dict):
        return {key: _fit(item, depth + 1) for key, item in value.items()}
    if isinstance(value, list):
        return [_fit(item, depth + 1) for item in value]
    return str(value) if isinstance(value, int) and abs(value) > _MAX_EXACT else value


def timestamp(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat().replace("+00:00", "Z")


def is_beta(message: Message) -> bool:
    return "beta" in message.DESCRIPTOR.file.package


def refuse_fields(names: str, *messages: Message) -> None:
    """Raise `Unsupported` if any of the named fields has content."""
    given = {
        field.name
        for message in messages
        for field, value in message.ListFields()
        if not (hasattr(value, "ByteSize") and value.ByteSize() == 0)
    }
    if refused := sorted(given.intersection(names.split())):
        raise Unsupported(f"Playcall does not support {', '.join(refused)}.")


def page_of(request: Message, default: int = 100, most: int = 1000, bits: int = 31) -> tuple[int, int | None]:
    """The page size and token of a list request. A token is a number."""
    size, token = request.page_size, request.page_token
    if size < 0:
        raise BadInput("The page size is negative.")
    if token and not (token.isascii() and token.isdigit() and len(token) < 20 and int(token) < 2**bits):
        raise BadInput("The page token is not one that a page gave.")
    return min(size or default, most), int(token) if token else None
