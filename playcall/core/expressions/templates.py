"""Texts and JSON with references and functions inside. What is filled in is never read again."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from typing import Any

from playcall.core.expressions.language import evaluate
from playcall.core.expressions.syntax import (
    QUOTED,
    ROOTS,
    STEPS,
    Expression,
    ExpressionError,
    Lookup,
    Node,
    lookup_of,
    parse,
)
from playcall.core.expressions.values import Scope, Undecided, as_text

_WHOLE = "|".join(root for root in ROOTS if root.endswith("utterance"))
_START = re.compile(rf"\$sys\.func\.\w+\(|\$(?:(?:{'|'.join(ROOTS)})(?=\.\w){STEPS}|{_WHOLE})", re.ASCII)
_BRACKET = re.compile(rf"{QUOTED}|[()]")


@lru_cache(maxsize=4096)
def parts_of(text: str) -> tuple[str | Node, ...]:
    """Raises `ExpressionError`. A dollar that starts no known reference, as in `$50`, is plain text."""
    parts: list[str | Node] = []
    done = 0
    while found := _START.search(text, done):
        parts.append(text[done : found.start()])
        if found[0].endswith("("):
            done = _end_of_call(text, found)
            parts.append(parse(text[found.start() : done]).root)
        else:
            done = found.end()
            parts.append(lookup_of(found[0]))
    return tuple(part for part in (*parts, text[done:]) if part != "")


def lookups_in(template: Any) -> Iterator[Lookup]:
    """In every string of a JSON value. A string that is not a valid template has none."""
    if isinstance(template, dict | list):
        for value in template.values() if isinstance(template, dict) else template:
            yield from lookups_in(value)
    elif isinstance(template, str):
        with suppress(ExpressionError):
            for part in parts_of(template):
                yield from () if isinstance(part, str) else Expression(part).lookups


def _end_of_call(text: str, start: re.Match[str]) -> int:
    depth = 1
    for found in _BRACKET.finditer(text, start.end()):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if depth == 0:
            return found.end()
    raise ExpressionError(f"`{start[0]}` at column {start.start() + 1} has no closing bracket")


def _value(node: Node, scope: Scope) -> Any:
    try:
        return evaluate(node, scope)
    except Undecided:
        if scope.strict:
            raise
        return None


def render(text: str, scope: Scope, escape: Callable[[str], str] = str) -> str:
    """What has no value is left out. `escape` applies to each value, and not to the text around it."""
    return "".join(
        part if isinstance(part, str) else escape(as_text(_value(part, scope))) for part in parts_of(text)
    )


def resolve(template: Any, scope: Scope) -> Any:
    """Fills in every string. One that is a single reference or function keeps its value's type."""
    if isinstance(template, dict):
        return {key: resolve(value, scope) for key, value in template.items()}
    if isinstance(template, list):
        return [resolve(value, scope) for value in template]
    if not isinstance(template, str):
        return template
    parts = parts_of(template)
    if len(parts) == 1 and not isinstance(parts[0], str):
        return _value(parts[0], scope)
    return render(template, scope)
