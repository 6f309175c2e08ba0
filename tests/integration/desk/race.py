"""People race for tickets, and the worker is killed on the way."""

import asyncio
from contextlib import suppress
from typing import NamedTuple

from playcall.core.errors import Unavailable
from playcall.core.journal import TicketEvent
from playcall.gateway.auth.permissions import Principal, Role
from tests.support.staff import ESCALATE

# A fresh worker process has neither the condition's parser nor the time zone loaded.
QUEUE = {"routes": [{"when": "tier = null"}], "hours": {"mon-sun": "00:00-24:00"}, "time_zone": "Asia/Tokyo"}


class Result(NamedTuple):
    taken: int
    distinct: int
    resolved: int
    """By the person who took them."""
    claimants: int
    """Summed over the journals. Someone whose claim timed out may claim the same ticket again."""


async def race(engine, people, tickets):
    agent = {"parameters": {"tier": "string"}}
    files = {
        "agent.yaml": agent,
        "queues/billing.yaml": QUEUE,
        "companions/default.yaml": {"trigger": "never"},
    }
    await engine.deploy(files, worker=False)
    engine.environ["PYTHONTZPATH"] = ""  # As in a container with no time zones of its own.
    workers = [await engine.spawn_worker()]
    engine.model.script = lambda asked: ESCALATE
    conversations, room = [f"{engine.id}-{number}" for number in range(tickets)], asyncio.Semaphore(8)
    taken, done, halfway = [], set(), asyncio.Event()

    async def escalate(conversation):
        async with room:
            await engine.playcall.send(conversation, "a person, please")

    async def work(name):
        principal = Principal(name=name, roles=frozenset({Role.AGENT}), queues=frozenset({"billing"}))
        desk = engine.playcall.acting_as(principal).desk
        while len(done) < tickets:
            # As the manual says: after a timeout, look for a ticket of one's own, and send the same id again.
            with suppress(Unavailable):
                mine = await desk.tickets("held", holder=name)
                if ticket := mine[0] if mine else await desk.take_next():
                    if (ticket.id, name) not in taken:
                        taken.append((ticket.id, name))
                    if len(taken) >= tickets // 3:
                        halfway.set()
                    await resolve(desk, ticket.id)
                elif await desk.tickets("waiting", limit=1):
                    await asyncio.sleep(0.5)  # It is reserved, perhaps for a claim that never arrived.
                elif not await desk.tickets("held", holder=name):
                    return

    async def resolve(desk, ticket):
        while ticket not in done:
            with suppress(Unavailable):
                await desk.resolve(ticket, id="resolve")
                done.add(ticket)

    async def kill():
        await halfway.wait()
        workers[0].kill()
        workers.append(await engine.spawn_worker())

    await asyncio.gather(*map(escalate, conversations))
    async with asyncio.TaskGroup() as group:
        killing = group.create_task(kill())
        await asyncio.gather(*(work(f"person-{number}") for number in range(people)))
        halfway.set()
        await killing
    closed = await engine.playcall.desk.tickets("closed", limit=500)
    resolved = {(ticket.id, ticket.holder) for ticket in closed if ticket.ending == "resolved"}
    claims = [await engine.entries(TicketEvent.CLAIMED, conversation=each) for each in conversations]
    claimants = sum(len({entry.envelope.actor for entry in entries}) for entries in claims)
    return Result(len(taken), len(dict(taken)), len(resolved & set(taken)), claimants)
