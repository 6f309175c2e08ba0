"""Switching off a tool or the bot, rolling back, and moving in bulk."""

import asyncio
import json

import pytest
from starlette.responses import Response

from playcall.audit.replay.exact import replay
from playcall.audit.replay.recording import load
from playcall.core.errors import BadInput, Conflict, NotFound, Unavailable
from playcall.engine.records.requests import ClientResult
from playcall.gateway.auth.permissions import Principal, Role
from playcall.playbooks.definitions.base import State
from playcall.store.releases import Releases
from tests.support.companion import answered, begin, companion, in_order
from tests.support.engine import eventually, said
from tests.support.model import call

REFUND = call("createRefund", order_id="A-1")


def refunding(asked):
    return f"Result: {asked.last}" if asked.after_call else REFUND


def incidents_of(engine):
    return engine.playcall.acting_as(Principal(name="agent1", roles=frozenset({Role.ADMIN}))).incidents


@pytest.mark.parametrize("name", ["orders", "orders.createRefund"])
async def test_a_tool_is_off_in_an_old_release_too_and_comes_back(engine, name):
    await engine.deploy()
    await engine.send("hello")
    await engine.deploy({"playbooks/steering.yaml": {"goal": "newer"}})
    await incidents_of(engine).tool_off(name, "Refunds are doubled.")
    engine.model.script = refunding
    assert "switched off" in said(await engine.send("refund"))[0]
    assert engine.shop.refunds == [] and "doubled" not in engine.model.asked[-1]

    engine.model.answers(call("getOrder", id="A-1"), "Found.")
    await engine.send("look")
    assert len(engine.shop.reads) == 1

    await incidents_of(engine).tool_on(name, "Mended.")
    engine.model.script = refunding
    await engine.send("again")
    assert len(engine.shop.refunds) == 1
    log = [
        (entry.actor, entry.action, entry.target, entry.reason)
        for entry in await incidents_of(engine).history()
    ]
    assert log == [
        ("agent1", "tool-on", name, "Mended."),
        ("agent1", "tool-off", name, "Refunds are doubled."),
    ]
    assert await incidents_of(engine).in_force() == []


async def test_a_write_in_doubt_is_not_sent_again_once_its_tool_is_off(engine):
    await engine.deploy({"tools/orders.yaml": {"idempotent": True}})

    async def lost(body):
        await incidents_of(engine).tool_off("orders", "It times out.")
        return Response(status_code=504)

    engine.shop.on_refund, engine.model.script = lost, refunding
    assert (await engine.send("refund")).owner == "queue"
    assert len(engine.shop.refunds) == 1
    assert len((await engine.playcall.desk.ticket_of(engine.id)).unknown) == 1


async def test_a_write_that_the_client_runs_is_off_too(engine):
    steps = {"steps": "- Use ${TOOL: wipe}."}
    wipe = {"function": {}, "description": "Wipes the device."}
    await engine.deploy({"playbooks/steering.yaml": steps, "tools/wipe.yaml": wipe})
    await incidents_of(engine).tool_off("wipe", "It wipes too much.")
    engine.model.script = lambda asked: asked.last if asked.after_call else call("wipe")
    reply = await engine.send("wipe it")
    assert reply.tool_call is None and "switched off" in said(reply)[0]

    await incidents_of(engine).tool_on("wipe", "Mended.")
    asked = (await engine.send("wipe it")).tool_call
    await engine.send(tool_result=ClientResult(id=asked.id, output="Wiped."))
    await engine.entries()
    assert replay(await load(engine.store, Releases(engine.store), engine.id)).difference is None


async def test_people_cannot_use_a_tool_that_is_off_but_can_while_the_bot_is(engine):
    helper = await begin(engine, companion())
    await incidents_of(engine).bot_off("Bad answers.")
    await incidents_of(engine).tool_off("orders", "Refunds are doubled.")
    engine.model.companion = in_order(REFUND, REFUND)
    *_, use = (await answered(engine, "Refund A-1")).calls
    assert (await helper.decide(use.id, "confirm")).state == "error"
    tried = await helper.try_tool("orders", "createRefund", {"order_id": "A-1"}, confirm=True)
    assert (tried.status, engine.shop.refunds) == ("error", [])

    await incidents_of(engine).tool_on("orders", "Mended.")
    *_, use = (await answered(engine, "Refund A-1")).calls
    assert (await helper.decide(use.id, "confirm")).state == "ok"


async def test_mistakes_are_refused_and_leave_no_entry(engine):
    release = await engine.deploy(worker=False)
    incidents = incidents_of(engine)
    for error, cause, act in [
        (NotFound, "There are: orders, orders.createRefund", lambda: incidents.tool_off("order", "x")),
        (NotFound, "No release has a write", lambda: incidents.tool_off("orders.getOrder", "x")),
        (BadInput, "Give a reason", lambda: incidents.bot_off(" ")),
        (BadInput, "one line", lambda: incidents.bot_off("a\nb")),
        (Conflict, "not switched off", lambda: incidents.bot_on("x")),
        (NotFound, "no earlier release", lambda: incidents.roll_back("x")),
        (NotFound, "no release nonesuch", lambda: incidents.roll_back("x", "nonesuch")),
        (Conflict, "already begin", lambda: incidents.roll_back("x", release.id)),
        (Conflict, "cannot move", lambda: incidents.move("x", source=release.id)),
        (Unavailable, "No worker", lambda: incidents.move("x")),
    ]:
        with pytest.raises(error, match=cause):
            await act()
    assert await incidents.history() == []


async def test_everyone_goes_to_people_and_comes_back(engine):
    await engine.deploy()
    playcall, incidents = engine.playcall, incidents_of(engine)
    running, new, taken, idle = (f"{engine.id}-{name}" for name in "abcd")
    engine.model.answers(call("run_returns", summary="A return."), "Which order?", "Hello.")
    await playcall.send(running, "a return")
    await playcall.send(idle, "hello")
    await incidents.bot_off("It is rude.")
    for conversation in (running, new, taken):
        reply = await playcall.send(conversation, "help me")
        assert (reply.owner, reply.state, len(reply.messages)) == ("queue", State.ESCALATED, 1)
    tickets = await playcall.desk.tickets()
    assert [ticket.reason for ticket in tickets] == ["The bot has been switched off. It is rude."] * 3
    assert len(engine.model.asked) == 3
    with pytest.raises(Conflict, match="still off"):
        await incidents.hand_back("Too soon.")

    await playcall.desk.claim(tickets[2].id)
    await incidents.bot_on("Mended.")
    engine.model.script = lambda asked: f"Back in {asked.goal}."
    assert said(await playcall.send(idle, "hello")) == ["Back in steering."]
    assert (await incidents.hand_back("Mended.")).done == 2

    async def last(conversation):
        return (await playcall.messages(conversation))[-1].text

    async def resumed():
        return [await last(running), await last(new)] == ["Back in returns.", "Back in steering."]

    await eventually(resumed)
    assert (await playcall.conversation(taken)).owner == "person"
    assert replay(await load(engine.store, Releases(engine.store), running)).difference is None


async def test_a_write_that_the_model_decides_on_as_the_bot_goes_off_is_not_sent(engine):
    await engine.deploy()

    async def script(asked):
        await incidents_of(engine).bot_off("It refunds everything.")
        return REFUND

    engine.model.script = script
    assert (await engine.send("refund")).owner == "queue"
    assert engine.shop.refunds == []


async def test_a_flow_goes_to_people_too(engine):
    flow = {"routes": [{"when": "true", "say": "From the flow."}]}
    await engine.deploy({"agent.yaml": {"start": "menu"}, "flows/menu.yaml": flow})
    assert said(await engine.send("hello")) == ["From the flow."]
    await incidents_of(engine).bot_off("Wrong prices.")
    assert (await engine.send("hello")).owner == "queue"


async def test_a_rollback_and_a_bulk_move_over_http(engine):
    first = await engine.deploy()
    second = await engine.deploy({"playbooks/steering.yaml": {"goal": "second"}})
    extra = {"goal": "bad", "steps": "- Use ${PLAYBOOK: extra} or ${PLAYBOOK: returns}."}
    bad = await engine.deploy({"playbooks/steering.yaml": extra, "playbooks/extra.yaml": {"goal": "extra"}})
    engine.model.script = lambda asked: (
        call("run_extra", summary="Go.") if asked.last == "stuck" and asked.goal == "bad" else asked.goal
    )
    ids = [f"{engine.id}-{number}" for number in range(20)]
    await asyncio.gather(engine.send("stuck"), *(engine.playcall.send(id, "hello") for id in ids))
    http = await engine.http()

    async def post(action, **body):
        response = await http.post(f"/v1/incident/{action}", json={"reason": "Bad release.", **body})
        assert response.status_code == 200, response.text
        return response.json()

    assert (await post("rollback"))["target"] == f"{bad.id} to {second.id}"
    moved = await post("move", source=bad.id)
    assert (moved["done"], list(moved["refused"])) == (20, [engine.id])
    assert "lacks extra" in moved["refused"][engine.id]
    assert said(await engine.playcall.send(ids[0], "hello")) == ["second"]
    assert (await post("move"))["done"] == 0
    assert (await post("rollback"))["target"] == f"{second.id} to {first.id}"
    log = (await http.get("/v1/incident/log", params={"before": 4, "limit": 2})).json()
    assert [(entry["number"], entry["action"]) for entry in log] == [(3, "move"), (2, "move")]


async def test_the_commands(engine, deployed):
    await engine.deploy()
    await engine.send("hello")
    await engine.deploy({"playbooks/steering.yaml": {"goal": "second"}})
    database = str(engine.database)
    deployed.environ["PLAYCALL_DATABASE"] = database if "://" in database else f"sqlite:///{database}"
    deployed.environ["PLAYCALL_TASK_QUEUE"] = engine.tuning.task_queue
    moved = await deployed.run("incident", "move", "--reason", "Old prices.")
    assert moved.out.startswith("Moved: 1. Left as they were: 0.")
    off = await deployed.run("incident", "--by", "agent1", "bot-off", "--reason", "It is rude.")
    assert off.out.splitlines()[1].split()[2:] == ["agent1", "bot-off", "-", "It", "is", "rude."]

    async def diverted():
        return (await engine.send("hello")).owner == "queue"

    await eventually(diverted)
    log = json.loads((await deployed.run("incident", "log", "--json")).out)
    assert [(entry["action"], entry["actor"][:6]) for entry in log] == [
        ("bot-off", "agent1"),
        ("move", "local:"),
    ]
