"""How the agents and the desk have done over a period. It needs only the store's running totals."""

import math
from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from itertools import accumulate

from playcall.core.errors import BadInput
from playcall.core.records import Record
from playcall.engine.spending import Spending
from playcall.gateway.auth.permissions import Permission
from playcall.gateway.desk.staff import validate_names
from playcall.gateway.service import Service
from playcall.store.search import overview
from playcall.store.search.overview import BILLION, DAY, HOUR, Measure
from playcall.store.store import Transaction

MAX_HOURS, MAX_DAYS = 72, 366

Breakdown = dict[str, dict[str, int]]


class Percentiles(Record, frozen=True):
    """Durations in milliseconds, each within 9% of the true one."""

    count: int
    median: float
    p95: float


class Figures(Record, frozen=True, kw_only=True):
    span: int
    starts: list[int]
    """The beginning of each hour or day of the period. Lists over time have an item for each."""
    agents: list[str]
    """All that were active in the period, whichever was asked for."""
    conversations: dict[str, int]
    outcomes: Breakdown
    """By playbook or flow, then by state."""
    handovers: Breakdown
    """By playbook or flow, then by `Reason`."""
    waits: dict[str, Percentiles]
    tools: Breakdown
    """By action, then by status."""
    tool_milliseconds: dict[str, int]
    latency: dict[str, Percentiles]
    """Of each `reply` and each `model` call."""
    reply_latency: list[Percentiles | None]
    tokens: Breakdown
    """By playbook, with the companion's under no name, then by `input`, `cached` and `output`."""
    tokens_over_time: list[dict[str, int]]
    cost: dict[str, Spending]
    """By playbook, with the companion's under no name."""


class Overview(Service):
    async def figures(self, since: float, until: float, agent: str = "") -> Figures:
        """By the hour for up to three days, and otherwise by the day, in UTC. Partly covered ones count in full."""
        from playcall.store.search.indexing import catch_up, index_key

        self.principal.require(Permission.SEARCH)
        validate_names(agent)
        if not 0 < until - since <= MAX_DAYS * DAY:
            raise BadInput(f"The period must end after it begins, and last at most {MAX_DAYS} days.")
        span = HOUR if until - since <= MAX_HOURS * HOUR else DAY
        await self._backend.dispatcher.settled()
        await catch_up(self._store, await index_key(self._store))
        starts = range(int(since // span * span), math.ceil(until), span)
        return await self._store.read(_figures, starts, agent)


def _figures(tx: Transaction, starts: range, agent: str) -> Figures:
    counts: dict[str, Breakdown] = defaultdict(lambda: defaultdict(dict))
    amounts: dict[str, Breakdown] = defaultdict(lambda: defaultdict(dict))
    whole = overview.summed(tx, starts, agent, Measure, "measure", "name", "detail")
    for measure, name, detail, count, amount in whole:
        counts[measure][name][detail], amounts[measure][name][detail] = count, amount
    replies: dict[int, dict[str, int]] = defaultdict(dict)
    latencies = overview.summed(tx, starts, agent, [Measure.LATENCY], "start", "name", "detail")
    for start, name, detail, count, _ in latencies:
        if name == "reply":
            replies[start][detail] = count
    tokens: dict[int, dict[str, int]] = defaultdict(dict)
    for start, detail, _, amount in overview.summed(tx, starts, agent, [Measure.TOKENS], "start", "detail"):
        tokens[start][detail] = amount
    return Figures(
        span=starts.step,
        starts=list(starts),
        agents=sorted(row[0] for row in overview.summed(tx, starts, "", [Measure.CONVERSATION], "agent")),
        conversations=counts[Measure.CONVERSATION][""],
        outcomes=dict(counts[Measure.OUTCOME]),
        handovers=dict(counts[Measure.HANDOVER]),
        waits={queue: _percentiles(bins) for queue, bins in counts[Measure.WAIT].items()},
        tools=dict(counts[Measure.TOOL]),
        tool_milliseconds={name: sum(each.values()) for name, each in amounts[Measure.TOOL].items()},
        latency={name: _percentiles(bins) for name, bins in counts[Measure.LATENCY].items()},
        reply_latency=[_percentiles(replies[start]) if start in replies else None for start in starts],
        tokens=dict(amounts[Measure.TOKENS]),
        tokens_over_time=[tokens[start] for start in starts],
        cost={
            name: Spending(
                calls=sum(calls.values()),
                unpriced=calls.get("unpriced", 0),
                dollars=amounts[Measure.COST][name].get("priced", 0) / BILLION,
            )
            for name, calls in counts[Measure.COST].items()
        },
    )


def _percentiles(bins: Mapping[str, int]) -> Percentiles:
    rising = sorted(bins, key=int)
    reached = list(accumulate(bins[name] for name in rising))

    def at(share: float) -> float:
        return overview.middle_of(rising[bisect_left(reached, share * reached[-1])])

    return Percentiles(reached[-1], at(0.5), at(0.95))


def added_up(parts: Iterable[Mapping[str, int]]) -> Counter[str]:
    return sum(map(Counter, parts), Counter())
