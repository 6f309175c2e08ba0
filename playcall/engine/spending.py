"""What model calls cost, as the journal records it."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Any

import msgspec

from playcall.core.journal import EventKind
from playcall.core.model_messages import Usage
from playcall.engine.companion.records import CompanionKind

_PLACES: dict[str, str] = {
    EventKind.MODEL: "call",
    EventKind.SUMMARISED: "result",
    EventKind.DROPPED: "late",
    CompanionKind.STEP: "model",
}
"""Where in each kind of entry a model call is. An answer that came too late is paid for too."""


class _Answer(msgspec.Struct):
    usage: Usage = Usage()


class _Call(msgspec.Struct):
    model: str
    answer: _Answer | None = None
    usage: Usage = Usage()
    """A summary has no `answer` around it."""


def usage_in(kind: str, body: Any) -> tuple[str, Usage] | None:
    """The model and its usage, if this entry records a call. The body may be JSON or a record."""
    if kind not in _PLACES:
        return None
    found = body.get(_PLACES[kind]) if isinstance(body, dict) else getattr(body, _PLACES[kind], None)
    if not found:
        return None
    call = msgspec.convert(found, _Call, from_attributes=True)
    return call.model, (call.answer or call).usage


@dataclass(kw_only=True)
class Spending:
    calls: int = 0
    unpriced: int = 0
    """Calls to a model with no known price. They are not in `dollars`."""
    dollars: float = 0

    def add(self, usage: Usage) -> None:
        self.calls += 1
        self.unpriced += usage.cost is None
        self.dollars = round(self.dollars + (usage.cost or 0), 9)

    @classmethod
    def of(cls, usages: Iterable[Usage]) -> "Spending":
        spending = cls()
        for usage in usages:
            spending.add(usage)
        return spending

    @classmethod
    def total(cls, parts: Collection["Spending"]) -> "Spending":
        return cls(
            calls=sum(part.calls for part in parts),
            unpriced=sum(part.unpriced for part in parts),
            dollars=round(sum(part.dollars for part in parts), 9),
        )

    def __str__(self) -> str:
        if self.calls and self.unpriced == self.calls:
            return "no known price"
        rest = f", and {self.unpriced:,} of {self.calls:,} calls with no known price" if self.unpriced else ""
        return in_dollars(self.dollars) + rest


def in_dollars(amount: float) -> str:
    """Small amounts keep two figures, since one call costs far less than a cent."""
    places = next((places for places in range(2, 9) if amount >= 10 ** (1 - places) or not amount), 9)
    return f"${amount:,.{places}f}"
