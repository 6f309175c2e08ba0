"""A queue route's condition, stored already parsed so that workflow code needs no parser."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from playcall.core.expressions.language import evaluate
from playcall.core.expressions.syntax import Constant, Lookup, Node, Operation, lookup_of, parse
from playcall.core.expressions.values import Scope, Undecided
from playcall.core.records import Record


class Condition(Record, frozen=True, kw_only=True):
    """An operation, or else a parameter's path, or else a constant."""

    operator: str = ""
    operands: tuple["Condition", ...] = ()
    path: str = ""
    value: Any = None

    @classmethod
    def of(cls, source: str) -> "Condition":
        return _stored(parse(source).root)

    def holds(self, names: Mapping[str, Any], session: Mapping[str, Any], now: float) -> bool:
        scope = Scope(
            values={"session": {"params": session}},
            names=_OrNull(names),
            strict=True,
            now=datetime.fromtimestamp(now, UTC),
        )
        try:
            return evaluate(_node(self), scope) is True
        except Undecided:
            return False


class _OrNull(dict[str, Any]):
    """Treats a missing name as null, so that a route can test for null."""

    def __contains__(self, name: object) -> bool:
        return True


def _stored(node: Node) -> Condition:
    if isinstance(node, Operation):
        return Condition(operator=node.operator, operands=tuple(map(_stored, node.operands)))
    return Condition(path=node.text) if isinstance(node, Lookup) else Condition(value=node.value)


def _node(condition: Condition) -> Node:
    if condition.operator:
        return Operation(condition.operator, tuple(map(_node, condition.operands)), text="")
    return lookup_of(condition.path) if condition.path else Constant(condition.value)
