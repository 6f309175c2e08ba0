"""People race for tickets, and the worker is killed on the way. `benchmarks/desk.py` runs this at full size."""

import asyncio
import time
from typing import NamedTuple

from playcall.gateway.access import Principal, Role
from playcall.playbooks.desk.kinds import Happened
from tests.desk.staff import ESCALATE

# A fresh worker process has neither the condition's parser nor the time zone loaded.
QUEUE = {"routes": [{"when": "tier = null"}], "hours": {"mon-sun": "00:00-24:00"}, "time_zone": "Asia/Tokyo"}


class Result(NamedTuple):
    taken: int
    distinct: int
    resolved: int
    """By the person who took them."""
    claims: int
    """In the journals."""
    seconds: float
    waits: list[float]
    """How long each `take_next` took."""


async def race(engine, people, tickets):
    agent = {"parameters": {"tier": "string"}}
    await engine.deploy({"agent.yaml": agent, "queues/billing.yaml": QUEUE}, worker=False)
    engine.environ["PYTHONTZPATH"] = ""  # As in a container with no time zones of its own.
    workers = [await engine.spawn_worker()]
    engine.model.script = lambda asked: ESCALATE
    conversations, room = [f"{engine.id}-{number}" for number in range(tickets)], asyncio.Semaphore(8)
    taken, waits, halfway = [], [], asyncio.Event()

    async def escalate(conversation):
        async with room:
            await engine.playcall.send(conversation, "a person, please")

    async def work(name):
        principal = Principal(name=name, roles=frozenset({Role.AGENT}), queues=frozenset({"billing"}))
        desk, asked = engine.playcall.acting_as(principal).desk, time.monotonic()
        while ticket := await desk.take_next():
            waits.append(time.monotonic() - asked)
            taken.append((ticket.id, name))
            if len(taken) >= tickets // 3:
                halfway.set()
            await desk.resolve(ticket.id)
            asked = time.monotonic()

    async def kill():
        await halfway.wait()
        workers[0].kill()
        workers.append(await engine.spawn_worker())

    await asyncio.gather(*map(escalate, conversations))
    started = time.monotonic()
    async with asyncio.TaskGroup() as group:
        killing = group.create_task(kill())
        await asyncio.gather(*(work(f"person-{number}") for number in range(people)))
        halfway.set()
        await killing
    seconds = time.monotonic() - started
    closed = await engine.playcall.desk.tickets("closed", limit=500)
    resolved = {(ticket.id, ticket.holder) for ticket in closed if ticket.ending == "resolved"}
    claims = [len(await engine.entries(Happened.CLAIMED, conversation=each)) for each in conversations]
    return Result(len(taken), len(dict(taken)), len(resolved & set(taken)), sum(claims), seconds, waits)
