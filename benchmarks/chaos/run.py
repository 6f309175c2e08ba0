"""A whole run: traffic and faults, a quiet period in which everything must recover, and the evidence."""

import asyncio
import itertools
import json
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack, aclosing, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import NamedTuple

from benchmarks.chaos import evidence, wire
from benchmarks.chaos.bank import Bank
from benchmarks.chaos.callers import Line, Record
from benchmarks.chaos.cluster import cluster_of
from benchmarks.chaos.dice import Dice
from benchmarks.chaos.faults import Faults
from benchmarks.chaos.invariants import violations
from benchmarks.chaos.model import RandomModel
from benchmarks.chaos.visits import CLIENT, SUPERVISOR, Over, Visit, agents_of

_LONG = 2000
"""Only a run with at least this many turns has time for a model that never answers."""


@dataclass(frozen=True, kw_only=True)
class Plan:
    seed: int = 1
    turns: int = 200
    faults: int = 5
    customers: int = 16
    minutes: float = 60
    patience: float = 240
    without: str | None = None
    keep: Path | None = None


class Result(NamedTuple):
    cases: dict
    violations: list
    figures: dict


async def run(plan):
    async with AsyncExitStack() as stack:
        cluster = await stack.enter_async_context(cluster_of(plan.without, plan.keep))
        model, record = RandomModel(plan.seed, timeouts=plan.turns >= _LONG), Record()
        bank = await stack.enter_async_context(aclosing(Bank(plan.seed, cluster.database)))
        urls = [await stack.enter_async_context(wire.serving(mock)) for mock in (model, bank)]
        agents = {name: "agent" for seat in range(plan.customers) for name in agents_of(seat)}
        await cluster.launch(*urls, {CLIENT: "client", SUPERVISOR: "supervisor", **agents})
        lines = [
            await stack.enter_async_context(aclosing(Line(cluster, record, plan.patience)))
            for _ in range(plan.customers)
        ]
        faults, began = Faults(cluster, bank, plan.seed), time.monotonic()
        await _traffic(plan, lines, record, model, faults)
        seconds = time.monotonic() - began
        _tell(f"{len(record.turns):,} turns in {seconds:.0f} s. Checking.")
        cases = await evidence.gather(cluster, record, model, bank)
    found = violations(cases.values())
    for conversation in {violation.conversation for violation in found} if plan.keep else ():
        text = json.dumps(asdict(cases[conversation]), indent=1)
        (plan.keep / f"{conversation or 'run'}.json").write_text(text)
    figures = {"turns": len(record.turns), "seconds": round(seconds), "faults": dict(faults.done)}
    figures |= {"model": dict(model.counts), "bank": dict(bank.counts), "retries": dict(record.retries)}
    return Result(cases, found, figures | _figures(cases.values()))


async def _traffic(plan, lines, record, model, faults):
    """It goes on until the turns are reached and the last fault is over, or else until the time is up."""
    numbers, deadline = itertools.count(1), time.monotonic() + plan.minutes * 60
    inflicting = asyncio.create_task(faults.inflict(plan.faults, lambda: len(record.turns) / plan.turns))

    def goes_on():
        if inflicting.done():
            inflicting.result()
        return time.monotonic() < deadline and not (inflicting.done() and len(record.turns) >= plan.turns)

    async def sit(seat, line):
        left_open = []
        while goes_on():
            id = f"conv-{next(numbers)}"
            visit = Visit(id, line, Dice(plan.seed, id), agents_of(seat))
            if await visit.run(goes_on):
                left_open.append(visit)
        await inflicting
        model.calm = True
        for visit in left_open:
            with suppress(Over):
                await visit.turn()

    async def report():
        while True:
            await asyncio.sleep(20)
            _tell(f"{len(record.turns):,} turns, {faults.done.total()} faults")

    ending = asyncio.get_running_loop().call_later(plan.minutes * 60, faults.call_off)
    reporting = asyncio.create_task(report())
    try:
        async with asyncio.TaskGroup() as group:
            for seat, line in enumerate(lines):
                group.create_task(sit(seat, line))
    finally:
        for pending in (ending, reporting, inflicting):
            pending.cancel()
        await asyncio.wait([reporting, inflicting])


def _tell(text):
    print(text, file=sys.stderr, flush=True)


def _figures(cases):
    """Counts of the risky situations that the run went through."""
    entries = [entry for case in cases for entry in case.journal]
    answers = [answer for case in cases for answer in case.answers if "id" in answer.request]
    writes = [request for case in cases for request in case.requests if request.action != "balance"]
    turns = [answer for answer in answers if answer.what == "turns"]
    kinds = Counter(entry.kind for entry in entries)
    return {
        "conversations": kinds["conversation.started"],
        "journal entries": len(entries),
        "duplicate requests": len(answers) - len({(a.conversation, a.request["id"]) for a in answers}),
        "writes made": sum(request.acted for request in writes),
        "writes that came while the database was away": sum(request.decided is None for request in writes),
        "unknown outcomes": sum(
            entry.body["result"].get("status") == "unknown"
            for entry in entries
            if entry.kind == "tool.answered"
        ),
        "tickets": dict(Counter(e.body["ticket"]["cause"] for e in entries if e.kind == "ticket.opened")),
        "playbooks run": dict(
            Counter(e.body["entry"]["name"] for e in entries if e.kind == "invocation.started")
        ),
        "workflow runs": dict(Counter(status for case in cases for _, status in case.runs)),
        "slowest turn, seconds": round(max(answer.ended - answer.began for answer in turns), 1),
    }
