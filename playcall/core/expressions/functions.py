"""`$sys.func.*`. A function raises one of `FAULTS` when its arguments do not fit."""

import inspect
import math
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime
from decimal import ROUND_HALF_UP, Decimal
from functools import cache, lru_cache
from typing import Any
from urllib.parse import quote_plus

import msgspec

from playcall.core.card_numbers import passes_luhn
from playcall.core.expressions.values import (
    Scope,
    as_decimal,
    as_json_number,
    as_moment,
    as_text,
    moment_object,
)
from playcall.core.patterns import pattern

FAULTS = (TypeError, ValueError, LookupError, ArithmeticError)
MAX_TEXT = 100_000
_UNITS = ("years", "months", "weeks", "days", "hours", "minutes", "seconds")


def _list(value: object) -> list[Any]:
    if value is not None and not isinstance(value, list):
        raise TypeError("a list is needed")
    return value or []


def _text(value: object) -> str:
    if value is None:
        raise TypeError("a text is needed")
    return as_text(value)


def _index(value: object) -> int:
    if (number := as_decimal(value)) < 0:
        raise ValueError("a position cannot be negative")
    return int(number)


def _flat(values: tuple[Any, ...]) -> list[Any]:
    return [item for value in values for item in (value if isinstance(value, list) else [value])]


def _now(scope: Scope) -> datetime:
    if scope.now is None:
        raise ValueError("the time is not known here")
    return scope.now


def _round(value: Decimal, places: object) -> int | float:
    return as_json_number(value.quantize(Decimal(1).scaleb(-int(as_decimal(places))), ROUND_HALF_UP))


@lru_cache(maxsize=1024)
def json_path(source: str) -> Callable[[Any], Any]:
    """A function that gives one value for a path such as `$.a[0]`, and a list for one such as `$.a[*]`."""
    import jsonpath

    try:
        path = jsonpath.JSONPathEnvironment().compile(source)
    except jsonpath.JSONPathError as error:
        raise ValueError(f"`{source}` is not a JSONPath: {error.args[0]}") from None
    single = isinstance(path, jsonpath.JSONPath) and path.singular_query()

    def select(data: Any) -> Any:
        # The library would parse a string as JSON.
        found = path.findall(msgspec.json.encode(data).decode() if isinstance(data, str) else data)
        return next(iter(found), None) if single else found

    return select


def _add_date(scope: Scope, moment: object, amount: object, unit: object) -> dict[str, int]:
    from dateutil.relativedelta import relativedelta

    if (name := _text(unit).lower()) not in _UNITS:
        raise ValueError("no such unit")
    change: dict[str, Any] = {name: int(as_decimal(amount))}
    return moment_object(as_moment(moment, scope.now) + relativedelta(**change))


def _format_date(scope: Scope, moment: object, layout: object, language: object = None) -> str:
    from babel import Locale, UnknownLocaleError
    from babel.dates import format_datetime

    try:
        locale = Locale.parse(as_text(language or scope.language).replace("-", "_"))
    except UnknownLocaleError as error:
        raise ValueError("no such language") from error
    return format_datetime(as_moment(moment, scope.now), _text(layout), locale=locale)


def _is_date(scope: Scope, value: object) -> bool:
    with suppress(*FAULTS):
        return bool(as_moment(value, scope.now))
    return False


def _is_card(_: Scope, value: object) -> bool:
    digits = as_text(value).replace(" ", "").replace("-", "")
    return digits.isdecimal() and 12 <= len(digits) <= 19 and passes_luhn(digits)


def _phone(value: object, region: object) -> Any:
    import phonenumbers

    with suppress(phonenumbers.NumberParseException):
        number = phonenumbers.parse(as_text(value), as_text(region).upper() or None)
        return number if phonenumbers.is_valid_number(number) else None
    return None


def _to_phone(_: Scope, value: object, region: object = None) -> dict[str, str]:
    import phonenumbers

    if (number := _phone(value, region)) is None:
        raise ValueError("not a phone number")
    national = phonenumbers.national_significant_number(number)
    area = phonenumbers.length_of_geographical_area_code(number)
    return {"country-code": str(number.country_code), "area-code": national[:area], "number": national[area:]}


def _join(_: Scope, separator: object, items: object, last: object = None) -> str:
    texts = [as_text(item) for item in _list(items)]
    if last is None or len(texts) < 2:
        return _text(separator).join(texts)
    return _text(separator).join(texts[:-1]) + _text(last) + texts[-1]


def _mid(_: Scope, text: object, start: object, length: object) -> str:
    return _text(text)[_index(_index(start) - 1) :][: _index(length)]


def _field(_: Scope, value: Any, key: object, *keys: object) -> Any:
    for name in (key, *keys):
        value = value[_text(name)]
    return value


def _substitute(_: Scope, text: object, old: object, new: object) -> str:
    if len(_text(text)) * len(_text(new)) > MAX_TEXT * 100:
        raise OverflowError
    return str(pattern(_text(old)).sub(lambda _: _text(new), _text(text)))


def _unique(_: Scope, items: object) -> list[Any]:
    return list({msgspec.json.encode(item, order="sorted"): item for item in _list(items)}.values())


FUNCTIONS: dict[str, Callable[..., Any]] = {
    "ADD": lambda _, a, *more: as_json_number(sum(map(as_decimal, more), as_decimal(a))),
    "ADD_DATE": _add_date,
    "APPEND": lambda _, items, *more: _list(items) + _flat(more),
    "CONCATENATE": lambda _, *texts: "".join(map(as_text, texts)),
    "CONTAIN": lambda _, items, item: item in _list(items),
    "COUNT": lambda _, items: len(_list(items)),
    "DIVIDE": lambda _, a, b, places=3: _round(as_decimal(a) / as_decimal(b), places),
    "FILTER": lambda _, value, path: json_path(_text(path))(value),
    "FORMAT_DATE": _format_date,
    "GET": lambda _, items, index: _list(items)[_index(index)],
    "GET_FIELD": _field,
    "IDENTITY": lambda _, value: value,
    # Evaluation calls this with the branches unevaluated, so that the other one cannot fail.
    "IF": lambda _, condition, then, otherwise: then if condition else otherwise,
    "IS_CREDIT_CARD_NUMBER": _is_card,
    "IS_DATE": _is_date,
    "IS_FUTURE_DATE": lambda scope, value: as_moment(value, scope.now) > _now(scope),
    "IS_PAST_DATE": lambda scope, value: as_moment(value, scope.now) < _now(scope),
    "IS_PHONE_NUMBER": lambda _, value, region=None: _phone(value, region) is not None,
    "JOIN": _join,
    "LEN": lambda _, text: len(_text(text)),
    "LOWER": lambda _, text: _text(text).lower(),
    "MATCH": lambda _, items, item: items.index(item) if item in _list(items) else -1,
    "MID": _mid,
    "MINUS": lambda _, a, b: as_json_number(as_decimal(a) - as_decimal(b)),
    "MULTIPLY": lambda _, a, *more: as_json_number(math.prod(map(as_decimal, more), start=as_decimal(a))),
    "NESTED_FIELD": _field,
    "NOW": lambda scope: moment_object(_now(scope)),
    "RAND": lambda scope: scope.random.random(),
    "REMOVE": lambda _, items, *gone: [item for item in _list(items) if item not in _flat(gone)],
    "ROUND": lambda _, number, places=0: _round(as_decimal(number), places),
    "SPLIT": lambda _, text, separator: pattern(_text(separator)).split(_text(text)),
    "SUBSTITUTE": _substitute,
    "TO_NUMBER": lambda _, value: as_json_number(as_decimal(value)),
    "TO_OBJECT": lambda _, text: msgspec.json.decode(_text(text)),
    "TO_PHONE_NUMBER": _to_phone,
    "TO_TEXT": lambda _, value: as_text(value),
    "UNIQUE": _unique,
    "UPPER": lambda _, text: _text(text).upper(),
    "URL_ENCODE": lambda _, text: quote_plus(_text(text)),
}


@cache
def arity(name: str) -> tuple[int, int | None]:
    """The fewest and the most arguments."""
    _, *parameters = inspect.signature(FUNCTIONS[name]).parameters.values()
    fixed = [parameter for parameter in parameters if parameter.kind != parameter.VAR_POSITIONAL]
    least = sum(parameter.default is parameter.empty for parameter in fixed)
    return least, len(fixed) if fixed == parameters else None
