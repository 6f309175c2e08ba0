"""Google's filter syntax for data stores, such as `country: ANY("jp") AND price < 100`.

A `$variable` is filled in after parsing, so no value can change a filter's shape.
"""

import math
import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache, lru_cache
from typing import TYPE_CHECKING, Any, Literal

from playcall.core.errors import DefinitionError

if TYPE_CHECKING:
    from lark import Lark, Tree

MAX_CHARACTERS = 5000
MAX_DEPTH = 32
_EXAMPLE = 'Write a filter such as: category: ANY("a", "b") AND price < 100 AND NOT year: IN(2020i, 2024e)'
_GRAMMAR = r"""
?start: term | term (_AND term)+ -> every | term (_OR term)+ -> either
?term: (_NOT | "-") term -> negation
     | "(" start ")"
     | FIELD ":" "ANY" "(" _value ("," _value)* ")" -> any_of
     | FIELD ":" "IN" "(" BOUND "," BOUND ")" -> interval
     | FIELD ":" "GEO_DISTANCE" "(" _value ("," _value)+ ")" -> near
     | FIELD COMPARISON _value -> comparison
_value: STRING | NUMBER | VARIABLE
_AND: /AND\b/
_OR: /OR\b/
_NOT.2: /NOT\b/
FIELD: /[^\W\d][\w.-]*/
COMPARISON: /[<>]=?|=/
STRING: /"(\\.|[^"\\])*"/s
NUMBER: /[-+]?\d+(\.\d+)?([eE][-+]?\d+)?/
BOUND: "*" | NUMBER /[ie]/?
VARIABLE: /\$\w[\w.-]*/
%ignore /\s+/
"""

Scale = Literal["number", "date"]


@dataclass(frozen=True)
class AnyOf:
    field: str
    values: frozenset[str]


@dataclass(frozen=True)
class Between:
    """Both ends are included. Dates are seconds since 1970."""

    field: str
    scale: Scale
    low: float
    high: float


@dataclass(frozen=True)
class Near:
    field: str
    latitude: float
    longitude: float
    metres: float


@dataclass(frozen=True)
class Combination:
    operator: Literal["every", "either", "negation"]
    parts: tuple["Filter", ...]


Filter = AnyOf | Between | Near | Combination
VariableLookup = Callable[[str], object]


def as_text(value: object) -> str:
    """A scalar as filters compare it, the same whether JSON, YAML or a spreadsheet wrote it."""
    text = str(int(value) if isinstance(value, float) and value.is_integer() else value).strip()
    text = unicodedata.normalize("NFC", text).replace("\xa0", " ")
    return text.lower() if text in ("True", "TRUE", "False", "FALSE") else text


def measure(text: str, scale: Scale) -> float:
    """The text as a number or a timestamp, or NaN if it is not one. A date with no time zone is in UTC."""
    try:
        if scale == "number":
            return float(text)
        moment = datetime.fromisoformat(text + {4: "-01-01", 7: "-01"}.get(len(text), ""))
    except ValueError:
        return math.nan
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()


def filter_error(message: str, fix: str = _EXAMPLE) -> DefinitionError:
    return DefinitionError(message, mend=fix, at=("filter",))


@cache
def _parser() -> "Lark":
    from lark import Lark

    return Lark(_GRAMMAR, parser="lalr")


@lru_cache(maxsize=256)
def _tree(text: str) -> "Tree[Any]":
    from lark import UnexpectedInput, UnexpectedToken

    if len(text) > MAX_CHARACTERS:
        raise filter_error(f"the filter is longer than {MAX_CHARACTERS:,} characters", "Shorten it.")
    try:
        return _parser().parse(text)
    except UnexpectedInput as error:
        if isinstance(error, UnexpectedToken) and error.token.type == "$END":
            raise filter_error("the filter ends too early") from None
        rest = text[error.pos_in_stream :]
        if re.match(r"(AND|OR)\s", rest):
            raise filter_error(
                f"the filter has {rest.split()[0]} where it could be read in two ways, or not at all",
                "Put a condition on each side, and use brackets to mix AND with OR: (a OR b) AND c.",
            ) from None
        raise filter_error(f"the filter cannot be read from {rest[:30]!r} on") from None


def _no_variables(name: str) -> object:
    raise filter_error(f"${name} cannot be used in this filter", "Write the value itself, in double quotes.")


def parse_filter(text: str, lookup: VariableLookup = _no_variables) -> Filter:
    """Raises `DefinitionError`. `lookup` gives a variable's value, a scalar or a list of them, or raises."""
    return _build(_tree(text), lookup, MAX_DEPTH)


def tests_of(node: Filter, *, negated: bool = False) -> Iterator[tuple[AnyOf | Between, bool]]:
    """Each test that a filter makes of a field, and whether it is inside a NOT."""
    if isinstance(node, Combination):
        for part in node.parts:
            yield from tests_of(part, negated=negated or node.operator == "negation")
    elif isinstance(node, Near):
        for axis in ("latitude", "longitude"):
            yield Between(f"{node.field}.{axis}", "number", -180, 180), negated
    else:
        yield node, negated


def _build(tree: Any, lookup: VariableLookup, depth: int) -> Filter:
    if tree.data in ("every", "either", "negation"):
        if not depth:
            raise filter_error(f"the filter is nested more than {MAX_DEPTH} deep", "Use fewer brackets.")
        return Combination(tree.data, tuple(_build(child, lookup, depth - 1) for child in tree.children))
    field, *tokens = map(str, tree.children)
    if tree.data == "interval":
        return Between(field, "number", _bound(tokens[0], -1), _bound(tokens[1], 1))
    if tree.data == "comparison":
        return _comparison(field, tokens[0], _values(tokens[1], lookup), written=tokens[1])
    values = [value for token in tokens for value in _values(token, lookup)]
    if tree.data == "any_of":
        return AnyOf(field, frozenset(values))
    numbers = [measure(value, "number") for value in values]
    if len(numbers) != 3 or not all(map(math.isfinite, numbers)):
        raise filter_error(
            "GEO_DISTANCE takes a latitude, a longitude and metres; addresses are not looked up",
            f"Write {field}: GEO_DISTANCE(35.68, 139.77, 5000).",
        )
    return Near(field, *numbers)


def _values(token: str, lookup: VariableLookup) -> list[str]:
    if token.startswith('"'):
        return [as_text(re.sub(r"\\(.)", r"\1", token[1:-1], flags=re.DOTALL))]
    value = lookup(token[1:]) if token.startswith("$") else token
    return [as_text(item) for item in (value if isinstance(value, list) else [value])]


def _bound(token: str, side: int) -> float:
    """The lower bound is included and the upper is not, unless a suffix says otherwise."""
    if token == "*":
        return side * math.inf
    number = float(token.rstrip("ie"))
    included = token.endswith("i") or (side < 0 and not token.endswith("e"))
    return number if included else math.nextafter(number, -side * math.inf)


def _comparison(field: str, sign: str, values: list[str], *, written: str) -> Filter:
    text = values[0] if len(values) == 1 else ""
    # In quotes, "2024" is an ISO 8601 year.
    dated = written.startswith('"') and len(text) == 4
    scale: Scale = "number" if math.isfinite(measure(text, "number")) and not dated else "date"
    value = measure(text, scale)
    # Ids are compared as text: as numbers, 007 would equal 7 and a long one would equal its neighbours.
    if sign == "=" and written[0] in '"$' and not (scale == "date" and re.match(r"\d{4}-\d\d-", text)):
        return AnyOf(field, frozenset(values))
    if math.isnan(value):
        fix = 'Write a number, or a date such as "2025-03-31".'
        raise filter_error(f"{field} {sign} needs one number or date", fix)
    low = math.nextafter(value, math.inf) if sign == ">" else value
    high = math.nextafter(value, -math.inf) if sign == "<" else value
    return Between(field, scale, -math.inf if "<" in sign else low, math.inf if ">" in sign else high)
