"""The desk under load. Run from the repository's root: python -m benchmarks.desk [race | listing]"""

import asyncio
import sys
import tempfile
import time
from pathlib import Path
from statistics import median, quantiles

from sqlalchemy import select

from playcall.cli.temporal import temporal_server
from playcall.core.logs import configure_logging
from playcall.store.desk import people
from playcall.store.desk.tickets import tickets
from playcall.workflows.connection import connect_temporal
from tests.integration.desk.race import race
from tests.support.engine import running_engine
from tests.support.staff import escalated, person

PEOPLE, TICKETS = 50, 500
STORED, WAITING = 100_000, 1_000


async def racing(engine):
    result = await race(engine, PEOPLE, TICKETS)
    print(f"{PEOPLE} people, {TICKETS} tickets, the worker killed after a third: {result.seconds:.1f} s")
    print(
        f"taken {result.taken}, distinct {result.distinct}, resolved {result.resolved}, claimants {result.claimants}"
    )
    print(f"take next: p50 {median(result.waits):.2f} s, p95 {quantiles(result.waits, n=20)[-1]:.2f} s")
    assert result[:4] == (TICKETS,) * 4


def multiply(tx):
    """Copies of one real ticket's row, so that reading each also reads a journal."""
    row = tx.execute(select(tickets)).one()._asdict()
    copies = [
        row
        | {"id": f"copy~{n}", "opened_at": n, "updated_at": n, "priority": n % 7, "queue": f"queue-{n % 3}"}
        | {"state": "closed" if n % (STORED // WAITING) else "waiting"}
        for n in range(STORED)
    ]
    tx.execute(tickets.insert(), copies)


async def listing(engine):
    await engine.deploy()
    await escalated(engine)
    await engine.store.write(multiply)
    desk, agent = engine.playcall.desk, person(engine, "agent-1", "queue-1")
    await desk.set_limit("agent-1", 1000)
    seat = people.Seat("agent-1", ["queue-1"], [])
    print(f"{STORED:,} tickets, of which {WAITING:,} wait; median of 30")
    for name, operation in {
        "50 open tickets, all queues": desk.tickets,
        "50 open tickets, one person's queue": agent.tickets,
        "50 closed tickets": lambda: agent.tickets("closed"),
        "50 closed tickets, far back": lambda: agent.tickets("closed", after="copy~1001"),
        "one person's closed tickets, where there are none": lambda: agent.tickets(
            "closed", holder="agent-1"
        ),
        "queue counts": desk.queues,
        "reserving the next ticket": lambda: engine.store.write(people.reserve_next, seat, seat.queues, []),
    }.items():
        times = []
        for _ in range(30):
            started = time.perf_counter()
            await operation()
            times.append(time.perf_counter() - started)
        print(f"  {name}: {median(times) * 1000:.1f} ms")


async def main(names):
    async with temporal_server(None) as address:
        temporal = await connect_temporal(address)
        for name in names:
            with tempfile.TemporaryDirectory() as folder:
                async with running_engine(temporal, Path(folder), task_timeout=10) as engine:
                    await {"race": racing, "listing": listing}[name](engine)


if __name__ == "__main__":
    configure_logging(Path(tempfile.gettempdir(), "playcall-desk-benchmark.log"))
    asyncio.run(main(sys.argv[1:] or ["listing", "race"]))
