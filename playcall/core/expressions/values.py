"""What an expression works on: JSON values, with dates as Dialogflow's objects."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from decimal import Decimal
from functools import cached_property
from random import Random
from typing import Any

import msgspec

_DATE = ("year", "month", "day")
_TIME = ("hours", "minutes", "seconds")
_NUMERAL = re.compile(r"\s*[-+]?([0-9]{1,30}(\.[0-9]*)?|\.[0-9]+)\s*")


class Undecided(Exception):
    """An expression has no value. The message quotes the expression, and never the data."""


@dataclass(frozen=True, kw_only=True)
class Scope:
    values: Mapping[str, Any] = field(default_factory=dict)
    """What `$` references read: `{"session": {"params": {...}}}`. A whole reference may be a key too."""
    names: Mapping[str, Any] = field(default_factory=dict)
    """What bare names read."""
    strict: bool = False
    """Nothing is guessed: a bare word is no text, "5" is no number, and a missing value has no equal."""
    now: datetime | None = None
    """In the agent's time zone."""
    seed: str = ""
    language: str = "en"

    @cached_property
    def random(self) -> Random:
        return Random(self.seed)


def key_in(mapping: Mapping[str, Any], name: str) -> str:
    """The mapping's own spelling of `name`, since Dialogflow's parameter names ignore case."""
    if name in mapping:
        return name
    return next((key for key in mapping if key.lower() == name.lower()), name)


def is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and value == value


def as_decimal(value: object) -> Decimal:
    """Decimal, so that sums of money come out as people expect."""
    if is_number(value) or (isinstance(value, str) and _NUMERAL.fullmatch(value)):
        return Decimal(str(value))
    raise TypeError("a number is needed")


def as_json_number(value: Decimal) -> int | float:
    if not value.is_finite() or value.adjusted() > 300:
        raise OverflowError
    return int(value) if value == value.to_integral_value() and abs(value) < 2**63 else float(value)


def date_object(moment: date) -> dict[str, int]:
    return {"year": moment.year, "month": moment.month, "day": moment.day}


def time_object(moment: datetime | time) -> dict[str, int]:
    return {"hours": moment.hour, "minutes": moment.minute, "seconds": moment.second, "nanos": 0}


def moment_object(moment: datetime) -> dict[str, int]:
    return date_object(moment) | time_object(moment)


def as_moment(value: object, now: datetime | None) -> datetime:
    """Reads a date object, a time object (as today) or ISO 8601 text, in the time zone of `now`."""
    zone = now.tzinfo if now else UTC
    if isinstance(value, str):
        moment = datetime.fromisoformat(value)
        return moment.astimezone(zone) if moment.tzinfo else moment.replace(tzinfo=zone)
    if not isinstance(value, dict) or not ("year" in value or "hours" in value):
        raise TypeError("a date is needed")
    parts = (date_object(now) if now else {}) | value
    year, month, day, hours, minutes, seconds = (int(parts.get(key, 0)) for key in _DATE + _TIME)
    return datetime(year, month, day, hours, minutes, seconds, tzinfo=zone)


def as_text(value: object) -> str:
    """How a value reads in a message."""
    match value:
        case None:
            return ""
        case str():
            return value
        case float() if value.is_integer():
            return str(int(value))
        case list():
            return ", ".join(map(as_text, value))
        case dict() if (
            value and value.keys() <= {*_DATE, *_TIME, "nanos"} and all(map(is_number, value.values()))
        ):
            day = "{:04.0f}-{:02.0f}-{:02.0f}".format(*(value.get(key, 0) for key in _DATE))
            clock = "{:02.0f}:{:02.0f}".format(*(value.get(key, 0) for key in _TIME))
            return " ".join(text for text, key in ((day, "year"), (clock, "hours")) if key in value)
        case {"amount": amount, "currency": currency, **more} if not more:
            return f"{as_text(amount)} {as_text(currency)}".strip()
        case {"original": str(original)}:
            return original
    return msgspec.json.encode(value).decode()
