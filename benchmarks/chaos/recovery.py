"""How soon a killed worker's turns are answered by the other one, at the default settings."""

import asyncio
import json
import statistics
import time
from collections import defaultdict
from contextlib import AsyncExitStack, aclosing

from benchmarks.chaos import wire
from benchmarks.chaos.callers import Line, Record
from benchmarks.chaos.cluster import cluster_of
from benchmarks.chaos.dice import CONVERSATION, Dice
from benchmarks.chaos.visits import CLIENT, Visit
from tests.support.model import Asked, Says, call, chunks

PLACES = ("model", "balance", "credit", "pay", "idle")
"""Where a conversation is when its worker dies: in a model call, in a call of the bank, or between turns."""
_EACH = 3


class StallingServices:
    """The model and the bank. Each conversation's second turn is held once, at its place, until the kill."""

    def __init__(self):
        self.places, self.workers = {}, {}
        self.held, self.killed = defaultdict(asyncio.Event), asyncio.Event()

    async def model(self, exchange):
        asked = Asked(json.loads(exchange.body))
        conversation = CONVERSATION.findall(exchange.body.decode())[0]
        place, says = self.places.get(conversation), Says(f"Heard {asked.last}")
        if place in ("idle", None):
            self.workers.setdefault(conversation, exchange.worker)
        elif asked.last.endswith(" t2") and place == "model":
            await self._hold(conversation, exchange)
        elif asked.last.endswith(" t2"):
            says = call(place, ref=conversation)
        exchange.answer(200, "".join(chunks(says)))

    async def bank(self, exchange):
        await self._hold(exchange.query["conversation"], exchange)
        exchange.answer(200, {})

    async def _hold(self, conversation, exchange):
        self.workers.setdefault(conversation, exchange.worker)
        self.held[conversation].set()
        await self.killed.wait()


async def measure(kills):
    """For each place, the seconds from the kill to the customer's reply."""
    async with AsyncExitStack() as stack:
        cluster, services = await stack.enter_async_context(cluster_of()), StallingServices()
        urls = [
            await stack.enter_async_context(wire.serving(mock)) for mock in (services.model, services.bank)
        ]
        await cluster.launch(*urls, {CLIENT: "client"})
        line = await stack.enter_async_context(aclosing(Line(cluster, Record(), 120)))
        seconds = defaultdict(list)
        for number in range(kills):
            for place, taken in await _kill(cluster, services, line, number):
                seconds[place].append(taken)
    return {
        place: {"turns": len(each), "median": round(statistics.median(each), 2), "most": round(max(each), 2)}
        for place, each in sorted(seconds.items())
    }


async def _kill(cluster, services, line, number):
    places = PLACES * _EACH
    services.places = {f"conv-{number * len(places) + index}": place for index, place in enumerate(places)}
    services.workers, services.killed = {}, asyncio.Event()
    visits = [Visit(id, line, Dice(id), ()) for id in services.places]
    await asyncio.gather(*(visit.turn() for visit in visits))

    async def second_turn(visit):
        if services.places[visit.id] == "idle":
            await services.killed.wait()
        await visit.turn()
        return time.monotonic()

    replies = asyncio.gather(*map(second_turn, visits))
    async with asyncio.timeout(60):
        await asyncio.gather(
            *(services.held[id].wait() for id, place in services.places.items() if place != "idle")
        )
    victim, began = statistics.mode(services.workers.values()), time.monotonic()
    await cluster.workers[victim].kill()
    services.killed.set()
    ended = dict(zip(services.places, await replies, strict=True))
    await cluster.workers[victim].start()
    return [
        (place, ended[id] - began) for id, place in services.places.items() if services.workers[id] == victim
    ]
