"""Evaluation: as forgiving as Dialogflow, or strict, so that a guard fails closed."""

import operator
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from playcall.core.expressions.functions import FAULTS, FUNCTIONS, MAX_TEXT
from playcall.core.expressions.syntax import Constant, Lookup, Node, Operation, parse
from playcall.core.expressions.values import (
    Scope,
    Undecided,
    as_decimal,
    as_moment,
    as_text,
    is_number,
    key_in,
)

_ORDER = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_NULL = Constant(None)


def holds(source: str, scope: Scope) -> bool:
    """Raises `Undecided` only in a strict scope. In any other, what cannot be decided does not hold."""
    try:
        return source == "true" or _truth(parse(source).root, scope)
    except Undecided:
        if scope.strict:
            raise
        return False


def evaluate(node: Node, scope: Scope) -> Any:
    """Raises `Undecided`."""
    if isinstance(node, Constant):
        return node.value
    if isinstance(node, Lookup):
        return _look_up(node, scope)
    match node.operator:
        case "all" | "any":
            return _combine(node, scope)
        case "negation":
            return not _truth(node.operands[0], scope)
        case "IF":
            test, *branches = node.operands
            return evaluate(FUNCTIONS["IF"](scope, _truth(test, scope), *branches), scope)
    operands = [evaluate(operand, scope) for operand in node.operands]
    if node.operator == "items":
        return operands
    try:
        if node.operator not in FUNCTIONS:
            return _compare(node, operands[0], operands[1], scope)
        result = FUNCTIONS[node.operator](scope, *operands)
    except (*FAULTS, RecursionError):
        raise Undecided(f"`{node.text}` cannot be applied to {' and '.join(map(_kind, operands))}") from None
    if isinstance(result, str | list) and len(result) > MAX_TEXT:
        raise Undecided(f"the result of `{node.text}` is longer than {MAX_TEXT}")
    return result


def _kind(value: object) -> str:
    kinds = {type(None): "a missing value", bool: "true or false", str: "a text", list: "a list"}
    return "a number" if is_number(value) else kinds.get(type(value), "an object")


def _look_up(node: Lookup, scope: Scope) -> Any:
    if not node.bare and node.text in scope.values:
        return scope.values[node.text]
    value: Any = scope.names if node.bare else scope.values
    if node.path[0] not in value:
        if scope.strict:
            raise Undecided(f"`{node.text}` is not known here")
        return node.text if node.bare else None
    for step in node.path:
        if isinstance(step, int):
            value = value[step] if isinstance(value, list) and step < len(value) else None
        elif isinstance(value, Mapping):
            value = value.get(step if scope.strict else key_in(value, step))
        else:
            return None
    return value


def _truth(node: Node, scope: Scope) -> bool:
    value = evaluate(node, scope)
    if not isinstance(value, bool) and scope.strict:
        text = as_text(node.value) if isinstance(node, Constant) else node.text
        raise Undecided(f"`{text}` is {_kind(value)}, not true or false")
    return value is True or (isinstance(value, str) and value.lower() == "true")


def _combine(node: Operation, scope: Scope) -> bool:
    """Three-valued: an undecided part matters only if the other parts leave the answer open."""
    decisive = node.operator == "any"
    undecided = None
    for operand in node.operands:
        try:
            if _truth(operand, scope) == decisive:
                return decisive
        except Undecided as error:
            undecided = undecided or error
    if undecided:
        raise undecided
    return not decisive


def _compare(node: Operation, left: Any, right: Any, scope: Scope) -> bool:
    sign = node.operator
    if sign in ("=", "!="):
        equal = left is right if _NULL in node.operands else _equal(left, right, scope)
        return equal == (sign == "=")
    if sign == ":":
        return _has(left, right, scope)
    if isinstance(left, dict) or isinstance(right, dict):
        left, right = as_moment(left, scope.now), as_moment(right, scope.now)
    elif (is_number(left) or is_number(right)) and not scope.strict:
        left, right = as_decimal(left), as_decimal(right)
    elif not (_kind(left) == _kind(right) and (is_number(left) or isinstance(left, str))):
        raise TypeError
    return bool(_ORDER[sign](left, right))


def _equal(left: Any, right: Any, scope: Scope) -> bool:
    if _kind(left) == _kind(right) and not (left is None and scope.strict):
        return bool(left == right)
    if scope.strict:
        raise TypeError
    if is_number(left) or is_number(right):
        with suppress(TypeError):
            return as_decimal(left) == as_decimal(right)
    return left is not None and right is not None and as_text(left).lower() == as_text(right).lower()


def _has(left: Any, right: Any, scope: Scope) -> bool:
    if isinstance(left, list):
        return any(_equal(item, right, scope) for item in left)
    if isinstance(left, str | dict) and right is not None and (isinstance(right, str) or not scope.strict):
        return as_text(right) in left
    return _equal(left, right, scope)
