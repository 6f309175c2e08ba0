"""Reads the export's JSON by removing each key as it is converted, so that what is left can be reported."""

import json
import math
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cache
from typing import Any

from playcall.core.errors import BadInput, TooLarge
from playcall.playbooks.tree import walk

MAX_DEPTH = 40
UNSET: tuple[Any, ...] = (None, "", [], {}, 0)
"""What Google's formats leave out. `False` equals 0."""
JSON_STRING = r'"(?:[^"\\]|\\.)*+"?'
_STRING_OR_LAST_COMMA = re.compile(rf"{JSON_STRING}|,(?=\s*[}}\]])")

Json = dict[str, Any]


class JsonObject:
    """A JSON object in the export. A value of an unexpected type stays in it, and so shows in the report."""

    def __init__(self, data: Json) -> None:
        self.data = data

    def __contains__(self, key: str) -> bool:
        return self._key(key) in self.data

    def _key(self, key: str) -> str:
        return key if key in self.data else _snake_case(key)

    def take(self, key: str, kind: Any = object, default: Any = None) -> Any:
        key = self._key(key)
        return self.data.pop(key) if key in self.data and isinstance(self.data[key], kind) else default

    def ignore(self, *keys: str) -> None:
        """Keeps keys that need no conversion out of the report."""
        for key in keys:
            self.take(key)

    def text(self, key: str) -> str:
        return str(self.take(key, str, "")).replace("\r\n", "\n")

    def flag(self, key: str) -> bool:
        return bool(self.take(key, bool))

    def choice(self, key: str, meanings: Json, default: Any = None) -> Any:
        """What an enum's value means, with or without its prefix."""
        given = str(self.data.get(self._key(key))).upper()
        for name, meaning in (meanings | {"UNSPECIFIED": default}).items():
            if f"_{given}".endswith(f"_{name}"):
                self.take(key)
                return meaning
        return default

    def texts(self, key: str) -> list[str]:
        value = self.data.get(self._key(key))
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return [item.replace("\r\n", "\n") for item in self.take(key)]
        return [self.text(key)] if isinstance(value, str) else []

    def part(self, key: str) -> "JsonObject":
        value = self.data.get(self._key(key))
        return JsonObject(value if isinstance(value, dict) else {})

    def parts(self, key: str) -> list["JsonObject"]:
        value = self.data.get(self._key(key))
        items = value if isinstance(value, list) else []
        return [JsonObject(item) for item in items if isinstance(item, dict)]

    def pairs(self, key: str, name: str = "key") -> Json:
        """A map, which exports write as an object or as a list of pairs."""
        listed = {each.text(name): each.take("value") for each in self.parts(key)}
        return listed | dict(self.take(key, dict, {}))

    def seconds(self, key: str) -> float:
        """A duration, or 0."""
        if found := re.fullmatch(r"(\d{1,9}(\.\d+)?)s", str(self.data.get(key))):
            self.take(key)
            return float(found[1])
        whole = str(self.part(key).take("seconds", int | str, 0))
        return (int(whole) if whole.isdecimal() else 0) + int(self.part(key).take("nanos", int, 0)) / 1e9


@cache
def _snake_case(key: str) -> str:
    return re.sub("[A-Z]", lambda found: f"_{found[0].lower()}", key)


def leftovers(data: Json) -> Iterator[str]:
    """The dotted path, without list positions, of each value that is set and has not been taken."""
    for at, value in walk(data):
        if not isinstance(value, dict | list) and value not in UNSET:
            yield ".".join(key for key in at if isinstance(key, str))


def parse_file(file: str, content: bytes) -> JsonObject:
    try:
        data = parse_json(content)
    except RecursionError:
        raise TooLarge(f"{file!r} is nested more than {MAX_DEPTH} levels deep.") from None
    except UnicodeError:
        raise BadInput(f"{file!r} is not UTF-8 text. Save it as UTF-8, or export the agent again.") from None
    except ValueError as error:
        raise BadInput(f"{file!r} is not JSON: {error}. Fix it, or export the agent again.") from None
    if not isinstance(data, dict):
        raise BadInput(f"{file!r} does not hold a JSON object. Fix it, or export the agent again.")
    return JsonObject(data)


def parse_json(content: bytes | str) -> Any:
    """Raises `ValueError` or `RecursionError` for JSON that an agent's file could not hold."""
    data = json.loads(content, object_pairs_hook=_object, parse_constant=_finite, parse_float=_finite)
    if any(len(at) > MAX_DEPTH for at, _ in walk(data)):
        raise RecursionError
    json.dumps(data, ensure_ascii=False).encode()  # Refuses a lone surrogate, which `loads` lets through.
    return data


def inner_json(value: Any) -> Any:
    """Parses JSON that was typed into Dialogflow's console as text, perhaps with a trailing comma."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return parse_json(_STRING_OR_LAST_COMMA.sub(lambda found: found[0].strip(","), value))
    return value


def _object(pairs: list[tuple[str, Any]]) -> Json:
    data: Json = {}
    for key, value in pairs:
        if data.setdefault(key, value) != value:
            raise ValueError(f"the key {key[:60]!r} is given twice")
    return data


def _finite(text: str) -> float:
    if not math.isfinite(number := float(text)):
        raise ValueError(f"{text[:60]} is not a number")
    return number
