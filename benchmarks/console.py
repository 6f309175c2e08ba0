"""How long the console's pages take with 100,000 stored conversations and 1,000 waiting tickets.

    python -m benchmarks.console DATA_FOLDER [STORE_FOLDER]

DATA_FOLDER is that of benchmarks/search.py. A STORE_FOLDER is filled on the first run and kept for later ones.
Each page is asked for over HTTP, signed in, with the calls that its script makes before it is complete.
CPU is the mean for this process, which is client, gateway and worker in one.
"""

import asyncio
import random
import sys
import tempfile
import time
import uuid
from pathlib import Path
from statistics import median

import httpx
from sqlalchemy import func, select

from benchmarks.search import DAYS, PLAYBOOKS, read_texts, seed
from playcall.api.app import create_app
from playcall.cli.temporal import temporal_server
from playcall.console.app import add_console
from playcall.core.journal import UnstoredEvents
from playcall.core.logs import configure_logging
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.records.effects import Failed
from playcall.engine.records.requests import Turn
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.auth.sign_ins import SignIns
from playcall.store import companion_jobs, tables
from playcall.store.desk.tickets import tickets
from playcall.store.journal import journal
from playcall.store.releases import start_of
from playcall.store.search import overview
from playcall.store.search.indexing import catch_up, index_key
from playcall.store.search.overview import Count, Measure, Reason, bin_of
from playcall.workflows.connection import connect_temporal
from tests.support.engine import running_engine
from tests.support.model import call, finish

STORED, WAITING, TURNS, ROUNDS, TARGET_MS = 100_000, 1_000, 20, 15, 200
QUEUES = ("default", "billing", "returns")


def counts_of(draw, at):
    """What one conversation of three turns adds to the overview."""
    playbook, state = (
        draw.choice(PLAYBOOKS),
        draw.choices(("OK", "CANCELLED", "ESCALATED", "FAILED"), (85, 5, 8, 2))[0],
    )
    helped = state in ("ESCALATED", "FAILED")
    yield from (
        Count(at, Measure.CONVERSATION, "", detail)
        for detail in ("started", "ended_helped" if helped else "ended_alone")
    )
    yield from (Count(at, Measure.OUTCOME, name, state) for name in ("steering", playbook))
    if helped:
        yield Count(
            at, Measure.HANDOVER, playbook, draw.choices(list(Reason), (40, 9, 6, 1, 3, 1, 1, 12, 2))[0].value
        )
        yield Count(at, Measure.WAIT, draw.choice(QUEUES), bin_of(draw.lognormvariate(11.5, 1.2)))
    for _ in range(3):
        status = draw.choices(("ok", "error", "unknown"), (970, 28, 2))[0]
        yield Count(
            at,
            Measure.TOOL,
            f"{playbook}.{draw.choice(('get', 'list', 'create'))}",
            status,
            draw.randrange(400),
        )
        yield from (
            Count(at, Measure.LATENCY, name, bin_of(draw.lognormvariate(mean, 0.6)))
            for name, mean in (("reply", 7.2), ("model", 6.6))
        )
        yield from (
            Count(at, Measure.TOKENS, playbook, detail, draw.randrange(most))
            for detail, most in (("input", 3000), ("cached", 4000), ("output", 300))
        )


def add_totals(tx):
    draw, now = random.Random(0), time.time()
    times = (now - draw.random() * DAYS * 86400 for _ in range(STORED))
    overview.raise_totals(tx, (("shop", count) for at in times for count in counts_of(draw, at)))


class Outage:
    async def answer(self, effect):
        return Failed(reason="The model failed: it could not be reached.")


async def add_tickets(engine, texts):
    """The engine's own journals and tickets, made in memory, so that Temporal need not be kept."""
    for number in range(WAITING):
        run = InMemoryConversation(start_of(f"w{number}", engine.release), time.time() - number)
        await run.send(Turn(id="t", text=texts[number], trusted={"customer_id": f"cus_{number}"}), Outage())
        await engine.store.write(journal.append, f"w{number}", UnstoredEvents(events=tuple(run.events)))
    await engine.store.write(lambda tx: tx.execute(companion_jobs.jobs.delete()))


async def fill(engine, data):
    async def has(table):
        return await engine.store.read(lambda tx: tx.scalar(select(func.count()).select_from(table)))

    if not await has(tables.conversations):
        await seed(engine.store, read_texts(data), STORED)
    if not await has(tickets):
        await engine.store.write(add_totals)
        await add_tickets(engine, read_texts(data))
    await catch_up(engine.store, await index_key(engine.store))


async def converse(engine):
    """A conversation with a tool call in each turn, which then goes to people."""
    engine.model.script = lambda asked: (
        "It is a kettle." if asked.after_call else call("getOrder", id=asked.last)
    )
    for turn in range(TURNS):
        await engine.send(f"A-{turn}")
    engine.model.answers(finish("ESCALATED"))
    await engine.send("A person, please")
    await engine.playcall.companion.suggestion(engine.id)


def pages(conversation):
    """The requests of each: an address to get, or an address and the JSON to post."""
    ticket, here, search = (
        f"/v1/tickets/{conversation}~1",
        f"/v1/conversations/{conversation}",
        "/console/api/conversations",
    )
    return {
        **{
            name.title(): [f"/console/{name}", "/console/api/draft"]
            for name in ("playbooks", "preview", "companion")
        },
        "Playbooks, a file": ["/console/api/draft/file?path=playbooks/returns.yaml"],
        "Tools": ["/console/tools", "/console/api/draft", "/console/api/draft/tools"],
        "Desk": ["/console/desk", "/console/api/desk"],
        "Desk, the last page of the queue": ["/console/api/desk?after=w20~1"],
        "Desk, a ticket": [
            ticket,
            f"{ticket}/messages",
            f"{ticket}/messages?after=9999",
            f"/v1/answer-records?conversation={conversation}",
        ],
        "Conversations": ["/console/conversations", (search, {"limit": 25})],
        "Conversations, by customer": [(search, {"value": "cus_4711", "limit": 25})],
        "Conversations, by text and outcome": [
            (search, {"text": "my card", "outcome": "ESCALATED", "limit": 25})
        ],
        "A conversation, verified": [
            f"/console/conversations/{conversation}",
            f"/v1/audit/verification?conversation={conversation}",
            f"{here}/ticket",
        ],
        "Its timeline": [f"{here}/audit"],
        "Overview, 24 hours": ["/console/overview"],
        "Overview, 90 days": ["/console/overview?period=90d"],
        "Customer's chat": ["/chat", here, f"{here}/messages"],
    }


async def timed(http, requests):
    started = time.perf_counter()
    for request in requests:
        response = await (
            http.get(request) if isinstance(request, str) else http.post(request[0], json=request[1])
        )
        response.raise_for_status()
    return (time.perf_counter() - started) * 1000


async def measure(engine):
    playcall, authenticate = engine.playcall, Authenticator(engine.store)
    app = create_app(playcall, authenticate=authenticate)
    add_console(app, playcall, sign_ins=SignIns(engine.store, authenticate), folder=engine.folder / "agent")
    key = await playcall.keys.create(uuid.uuid4().hex, roles=["admin"])
    options = {
        "headers": {"X-Playcall-Console": "1"},
        "follow_redirects": True,
        "trust_env": False,
        "timeout": 60,
    }
    async with httpx.AsyncClient(base_url=await engine.serve(app), **options) as http:
        await timed(http, [("/console/api/sign-in", {"credential": key.secret})])
        print(f"{'ms':<40}{'first':>7}{'median':>7}{'worst':>7}{'CPU':>7}")
        medians = []
        for name, requests in pages(engine.id).items():
            first, before = await timed(http, requests), time.process_time()
            later = [await timed(http, requests) for _ in range(ROUNDS)]
            cpu = (time.process_time() - before) / ROUNDS * 1000
            medians.append(median(later))
            print(f"{name:<40}{first:7.0f}{medians[-1]:7.0f}{max(later):7.0f}{cpu:7.0f}")
    return max(medians)


async def main(data, kept):
    with tempfile.TemporaryDirectory() as scratch:
        configure_logging(Path(scratch, "playcall.log"))
        (folder := Path(kept or scratch)).mkdir(parents=True, exist_ok=True)
        async with (
            temporal_server(None) as address,
            running_engine(await connect_temporal(address), folder) as engine,
        ):
            await engine.deploy(worker=False)
            await fill(engine, data)
            await engine.start_worker()
            await converse(engine)
            slowest = await measure(engine)
            await engine.playcall.operations.close(engine.id)
    return slowest >= TARGET_MS


if __name__ == "__main__":
    sys.exit(asyncio.run(main(Path(sys.argv[1]), sys.argv[2] if sys.argv[2:] else None)))
