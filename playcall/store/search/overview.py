"""Running totals of what happens in conversations, by the hour and by the day.

They hold names from the agent's definition and numbers, and nothing that a customer said.
"""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from enum import StrEnum
from typing import Any, NamedTuple

from sqlalchemy import BigInteger, bindparam, func, select

from playcall.store.store import Transaction
from playcall.store.tables import marks, totals

HOUR, DAY = 3600, 86400
BILLION = 10**9
_BINS_A_DOUBLING = 4


class Measure(StrEnum):
    """What a total's `name` and `detail` are. These values are stored."""

    CONVERSATION = "conversation"
    """No name; `started`, `ended_alone` or `ended_helped`."""
    OUTCOME = "outcome"
    """The playbook or flow; its state."""
    HANDOVER = "handover"
    """The deepest open playbook or flow; a `Reason`."""
    WAIT = "wait"
    """The queue; a bin of milliseconds."""
    TOOL = "tool"
    """The tool and action; the result's status. The amount is milliseconds."""
    LATENCY = "latency"
    """`reply` or `model`; a bin of milliseconds."""
    TOKENS = "tokens"
    """The playbook, or none for the companion; `input`, `cached` or `output`. The amount is tokens."""
    COST = "cost"
    """The same; `priced` or `unpriced`. The count is model calls, and the amount billionths of a dollar."""


class Reason(StrEnum):
    """Why a ticket was opened. Unlike the ticket's own reason, it holds no customer data. The values are stored."""

    CHOSEN = "chosen"
    GAVE_UP = "gave_up"
    LIMIT = "limit"
    UNKNOWN_WRITE = "unknown_write"
    FAILED = "broke"
    LOST = "lost"
    INCIDENT = "incident"
    APPROVAL = "approval"
    TAKEOVER = "takeover"


_MARK = select(marks.c.sequence, marks.c.state).where(marks.c.conversation == bindparam("conversation"))


class Count(NamedTuple):
    at: float
    measure: Measure
    name: str
    detail: str
    amount: int = 0


class Counted(NamedTuple):
    """What a conversation's entries add, from after `since` up to `until`."""

    conversation: str
    agent: str
    since: int
    until: int
    state: bytes
    counts: Sequence[Count]


def bin_of(milliseconds: float) -> str:
    return str(round(math.log2(max(milliseconds, 1)) * _BINS_A_DOUBLING))


def middle_of(bin: str) -> float:
    """Within 9% of every duration in the bin."""
    return math.pow(2, int(bin) / _BINS_A_DOUBLING)


def mark(tx: Transaction, conversation: str) -> tuple[int, bytes]:
    row = tx.execute(_MARK, {"conversation": conversation}).first()
    return (row.sequence, row.state) if row else (0, b"{}")


def add(tx: Transaction, batch: Iterable[Counted]) -> None:
    """The conversations must be locked. What another process has counted meanwhile is skipped."""
    fresh = [one for one in batch if one.since < one.until and mark(tx, one.conversation)[0] == one.since]
    if fresh:
        insert = tx.insert(marks)
        moved = {"sequence": insert.excluded.sequence, "state": insert.excluded.state}
        rows = [{"conversation": c.conversation, "sequence": c.until, "state": c.state} for c in fresh]
        tx.execute(insert.on_conflict_do_update(index_elements=["conversation"], set_=moved), rows)
    raise_totals(tx, ((each.agent, count) for each in fresh for count in each.counts))


def raise_totals(tx: Transaction, counts: Iterable[tuple[str, Count]]) -> None:
    """Each count comes with its agent. Rows are changed in the order of their keys, so writers cannot deadlock."""
    sums: dict[tuple[Any, ...], list[int]] = defaultdict(lambda: [0, 0])
    for agent, (at, measure, name, detail, amount) in counts:
        for span in (HOUR, DAY):
            found = sums[span, int(at // span * span), agent, measure.value, name, detail]
            found[0] += 1
            found[1] += amount
    if sums:
        insert, columns = tx.insert(totals), totals.c.keys()
        raised = {name: totals.c[name] + insert.excluded[name] for name in ("count", "amount")}
        tx.execute(
            insert.on_conflict_do_update(index_elements=list(totals.primary_key), set_=raised),
            [dict(zip(columns, (*key, *sums[key]), strict=True)) for key in sorted(sums)],
        )


def summed(
    tx: Transaction, starts: range, agent: str, measures: Iterable[Measure], *by: str
) -> Sequence[Any]:
    """The columns named in `by`, then count and amount. The step of `starts` is the span."""
    groups = [totals.c[name] for name in by]
    sums = (func.sum(totals.c[name]).cast(BigInteger) for name in ("count", "amount"))
    query = select(*groups, *sums).where(
        totals.c.span == starts.step,
        totals.c.start.between(starts.start, starts.stop - 1),
        totals.c.measure.in_([measure.value for measure in measures]),
        *([totals.c.agent == agent] if agent else []),
    )
    return tx.execute(query.group_by(*groups)).all()
