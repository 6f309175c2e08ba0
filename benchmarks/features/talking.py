"""What customers and human agents wait for."""

import asyncio
from itertools import count

from websockets.asyncio.client import connect

from benchmarks.companion import exchange
from benchmarks.features import inputs
from benchmarks.features.bench import drained
from playcall import Event
from tests.support.google_clients import Assistant
from tests.support.model import call
from tests.support.staff import ESCALATE

GOOGLE = ("grpc", "rest")


def _senders(bench, said):
    """A turn through each interface, in a conversation of its own."""
    name = bench.engine.id
    sessions = {way: bench.google.session(f"{name}-{way}", "v3", way) for way in GOOGLE}
    return sessions, {
        "python": lambda: bench.playcall.send(name, next(said)),
        "http": lambda: bench.post(f"/v1/conversations/{name}-http/turns", text=next(said)),
        **{way: lambda way=way: sessions[way].say(next(said)) for way in GOOGLE},
    }


async def repeat(work, times):
    for _ in range(times):
        await work()


async def converse(bench, turns):
    """The engine's own conversation gets this many turns, each with a read. Gives the customer's messages."""
    said = inputs.messages(bench.data)
    bench.engine.model.script = inputs.reading(inputs.answer(bench.data, 40))
    await bench.engine.deploy()
    await repeat(lambda: bench.engine.send(next(said)), turns)
    return said


async def turns(bench, scale):
    engine, name, said = bench.engine, bench.engine.id, await converse(bench, 0)
    sessions, senders = _senders(bench, said)
    await asyncio.gather(*(repeat(send, 10 * scale) for send in senders.values()))
    engine.model.script = inputs.reading(inputs.answer(bench.data, 40 * scale))
    await bench.time("Turn with a read", **senders)
    await bench.time(
        "The same, streamed",
        python=lambda: drained(bench.playcall.stream(name, next(said))),
        http=lambda: bench.post(f"/v1/conversations/{name}-http/turns/stream", text=next(said)),
        **{way: lambda way=way: sessions[way].stream(next(said)) for way in GOOGLE},
    )
    beta = {way: bench.google.session(f"{name}-{way}", "v3beta1", way) for way in GOOGLE}
    await bench.time(
        "The same, with v3beta1's generative info",
        **{way: lambda way=way: beta[way].say(next(said)) for way in GOOGLE},
    )
    await bench.time(
        "Event, answered after a read",
        python=lambda: engine.send(event=Event(name="delivered")),
        http=lambda: bench.post(f"/v1/conversations/{name}-http/turns", event={"name": "delivered"}),
        **{way: lambda way=way: sessions[way].say({"event": {"event": "delivered"}}) for way in GOOGLE},
    )


async def flows(bench, scale):
    await bench.engine.deploy(inputs.flow(bench.data, 7 * scale))
    await bench.time("Turn of a flow", **_senders(bench, inputs.messages(bench.data))[1])


async def desk(bench, scale):
    await converse(bench, 10 * scale)
    people, name, ticket = bench.playcall.desk, bench.engine.id, None

    async def held():
        nonlocal ticket
        case = await people.ticket_of(name)
        ticket = (case if case and case.state == "held" else await people.take_over(name)).id

    async def with_the_bot():
        await held()
        await people.hand_back(ticket, speak=False)

    async def waiting():
        await held()
        await people.release(ticket)

    await bench.time(
        "Read the transcript",
        python=lambda: bench.playcall.messages(name),
        http=lambda: bench.get(f"/v1/conversations/{name}/messages"),
        console=lambda: bench.get(f"/console/conversations/{name}"),
        command=lambda: bench.command("conversations", "show", name),
    )
    await bench.time(
        "Take over from the bot",
        before=with_the_bot,
        python=lambda: people.take_over(name),
        http=lambda: bench.post(f"/v1/conversations/{name}/take-over"),
    )
    await bench.time(
        "Take the next ticket",
        before=waiting,
        python=people.take_next,
        http=lambda: bench.post("/v1/tickets/next"),
    )
    await bench.time(
        "Read a ticket",
        before=held,
        python=lambda: people.ticket(ticket),
        http=lambda: bench.get(f"/v1/tickets/{ticket}"),
    )
    await bench.time(
        "Reply on it",
        before=held,
        python=lambda: people.reply(ticket, "I am looking into it."),
        http=lambda: bench.post(f"/v1/tickets/{ticket}/reply", text="I am looking into it."),
    )
    await bench.time(
        "Hand it back",
        before=held,
        python=lambda: people.hand_back(ticket, speak=False),
        http=lambda: bench.post(f"/v1/tickets/{ticket}/hand-back", speak=False),
    )
    bench.engine.model.script = lambda asked: ESCALATE
    await bench.time(
        "Turn that escalates",
        before=with_the_bot,
        python=lambda: bench.engine.send("A person, please"),
        http=lambda: bench.post(f"/v1/conversations/{name}/turns", text="A person, please"),
    )


async def companion(bench, scale):
    engine, name, helper = bench.engine, bench.engine.id, bench.playcall.companion
    here, said, numbers = f"/v1/conversations/{name}", inputs.messages(bench.data), count()
    settings = {
        "tools": ["policy"],
        "guidance": inputs.guidance(bench.data, 5 * scale),
        "use_playbooks": False,
    }
    reply = inputs.answer(bench.data, 40 * scale)

    def script(asked):
        if choose := asked.functions.get("choose"):
            return call(
                "choose", procedure=choose["parameters"]["properties"]["procedure"]["enum"][0], reason="Fits."
            )
        if "suggest" in asked.functions:  # Guidance that repeats itself would be dropped.
            return call("suggest", step=1, reply=f"It is case {next(numbers)}.")
        return reply

    async def guided():
        assert await helper.suggestion(name, (await engine.send(next(said))).id)

    async def guided_over_http():
        await bench.post(f"{here}/turns", text=next(said))
        assert (await bench.get(f"{here}/companion/guidance")).json()["suggestion"]

    async def guided_by(centre):
        assert (await centre.say(customer, next(said))).human_agent_suggestion_results

    async def asked_by_stream():
        stream.send(text_input=next(said))
        await stream.until("is_final")

    engine.model.companion = script
    await engine.deploy(inputs.knowledge(bench.data, 69 * scale) | {"companions/default.yaml": settings})
    centres = {way: bench.google.centre("v2", way) for way in GOOGLE}
    await centres["grpc"].create(name)
    customer, person = [await centres["grpc"].join(name, role) for role in ("END_USER", "HUMAN_AGENT")]
    await repeat(lambda: helper.reply(name, next(said)), 20 * scale)
    await bench.time(
        "A message and its guidance",
        python=guided,
        http=guided_over_http,
        **{way: lambda way=way: guided_by(centres[way]) for way in GOOGLE},
    )
    url = bench.http.base_url.copy_with(scheme="ws", path=f"{here}/companion/socket")
    async with (
        connect(str(url), proxy=None) as socket,
        Assistant(person).open(bench.google, next(said)) as stream,
    ):
        await stream.until("is_final")
        await bench.time(
            "A question, streamed",
            python=lambda: drained(helper.ask(name, next(said))),
            http=lambda: bench.post(f"{here}/companion/queries/stream", text=next(said)),
            socket=lambda: exchange(socket, {"type": "query", "text": next(said)}, state="answered"),
            grpc=asked_by_stream,
        )
    await bench.time(
        "Search the knowledge, as a trial",
        python=lambda: helper.try_tool("policy", arguments={"query": next(said)}),
        http=lambda: bench.post("/v1/tools/policy/trials", arguments={"query": next(said)}),
    )
