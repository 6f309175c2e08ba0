"""Writes wait for the person, pass their guards, and are sent once."""

import asyncio
import base64
import json
import time
import zlib

import pytest

from playcall.core.errors import BadInput, Conflict, Forbidden, NotFound
from playcall.core.journal import EventKind, JournalEvent
from playcall.engine.records.requests import Command, Turn
from playcall.gateway.auth.permissions import Principal, Role
from playcall.gateway.studio.preview import Decision, Previews
from playcall.store import pending_commands
from playcall.store.journal import journal
from tests.support.companion import (
    FILES,
    QUESTION,
    RETURNS,
    answered,
    begin,
    companion,
)
from tests.support.engine import eventually
from tests.support.model import call, finish
from tests.support.staff import held


async def proposed(engine, **arguments):
    engine.model.companion = lambda asked: "No." if asked.after_call else call("createRefund", **arguments)
    answer = await answered(engine, "Refund it")
    return next((use for use in answer.calls if use.state == "proposed"), None)


def person(engine, name="agent1", role=Role.AGENT):
    return engine.playcall.acting_as(
        Principal(name=name, roles=frozenset({role}), queues=frozenset({"default"}))
    )


async def test_a_write_waits_can_be_revised_and_is_sent_once(engine):
    helper = await begin(engine)
    use = await proposed(engine, order_id="A-1", amount=30)
    twin = await proposed(engine, order_id="A-1", amount=20)
    with pytest.raises(BadInput, match="amount"):
        await helper.decide(use.id, "revise", {"order_id": "A-1", "amount": "lots"})
    assert (await helper.decide(use.id, "revise", {"order_id": "A-1", "amount": 20})).state == "proposed"
    assert not engine.shop.refunds

    results = await asyncio.gather(*(helper.decide(use.id, "confirm") for _ in range(3)))
    assert [(result.state, result.output) for result in results] == [("ok", {"refunded": "A-1"})] * 3
    with pytest.raises(Conflict, match="already confirmed"):
        await helper.decide(use.id, "reject")
    with pytest.raises(Conflict, match="has been made"):
        await helper.decide(twin.id, "confirm")
    assert (await helper.decide(twin.id, "reject")).state == "rejected"
    with pytest.raises(Conflict, match="already rejected"):
        await helper.decide(twin.id, "confirm")
    assert engine.shop.refunds == [(use.id, {"order_id": "A-1", "amount": 20})]


async def test_a_write_that_was_sent_is_finished_and_reported_whatever_is_cancelled(engine):
    helper = await begin(engine)
    use, release = await proposed(engine, order_id="A-1"), asyncio.Event()
    engine.shop.on_refund = lambda body: release.wait()
    deciding = asyncio.create_task(helper.decide(use.id, "confirm"))
    await eventually(lambda: engine.shop.refunds)
    engine.model.companion = lambda asked: asyncio.Event().wait()
    await anext(helper.ask(engine.id, "And now?"))
    await helper.cancel(engine.id)
    deciding.cancel()
    release.set()
    async for _, content in helper.follow(engine.id):
        if (content.id, content.state) == (use.id, "ok"):
            break
    assert len(engine.shop.refunds) == 1


async def test_a_write_whose_worker_stops_is_unknown_and_never_sent_again(engine):
    helper = await begin(engine)
    use, release = await proposed(engine, order_id="A-1"), asyncio.Event()
    engine.shop.on_refund = lambda body: release.wait()
    deciding = asyncio.create_task(helper.decide(use.id, "confirm"))
    await eventually(lambda: engine.shop.refunds)
    await engine.stop_worker()
    release.set()
    await engine.start_worker()
    assert (await deciding).state == "unknown"
    assert await proposed(engine, order_id="A-1") is None
    assert len(engine.shop.refunds) == 1


async def test_the_bots_write_is_not_repeated_and_only_the_holder_confirms(engine):
    await engine.deploy(companion(trigger="never"))
    engine.model.answers(call("createRefund", order_id="A-1"), finish("ESCALATED"))
    await engine.send("Refund A-1")
    assert await proposed(engine, order_id="A-1") is None
    use, agent1 = await proposed(engine, order_id="A-1", amount=5), person(engine)
    assert "Another call" in use.warning
    with pytest.raises(Conflict, match="Claim"):
        await agent1.companion.decide(use.id, "confirm")
    await agent1.desk.take_next()
    with pytest.raises(Forbidden):
        await person(engine, "agent2").companion.decide(use.id, "confirm")
    assert (await agent1.companion.decide(use.id, "confirm")).decided_by == "agent1"
    await agent1.desk.hand_back((await agent1.desk.ticket_of(engine.id)).id, speak=False)
    assert (await agent1.companion.decide(use.id, "confirm")).state == "ok"


async def test_no_write_is_confirmed_behind_a_hand_back_that_is_under_way(engine):
    await engine.deploy(companion(trigger="never"))
    desk, ticket = await held(engine)
    use = await proposed(engine, order_id="A-1")
    await engine.stop_worker()
    handing_back = asyncio.create_task(desk.hand_back(ticket, speak=False))
    await eventually(lambda: engine.store.read(pending_commands.closings, engine.id))
    confirming = asyncio.create_task(engine.playcall.companion.decide(use.id, "confirm"))
    await engine.start_worker()
    assert (await handing_back).ending == "handed_back"
    with pytest.raises(Conflict, match="The bot has this conversation"):
        await confirming
    assert not engine.shop.refunds


async def test_a_closing_whose_gateway_died_is_decided_before_a_write_and_so_blocks_none(engine):
    await engine.deploy(companion(trigger="never"))
    _, ticket = await held(engine)
    use = await proposed(engine, order_id="A-1")
    left = Command(id="left", actor="agent2", name="resolve", arguments={"ticket": ticket})
    await engine.store.write(pending_commands.place, engine.id, left)
    assert await engine.store.read(pending_commands.find, engine.id) is None
    assert (await person(engine).companion.decide(use.id, "confirm")).state == "ok"
    assert (await engine.events(EventKind.REPLY))[-1]["refusal"] == "agent1 has this ticket."


async def test_writes_pass_their_guards(engine):
    guards = {
        "require": "amount <= 200",
        "grounded": ["order_id"],
        "once_per": ["order_id"],
        "approve": {"when": "amount > 100"},
    }
    await begin(engine, FILES | {"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}})
    agent1, boss = person(engine).companion, person(engine, "supervisor2", Role.SUPERVISOR).companion
    assert await proposed(engine, order_id="A-1", amount=500) is None
    invented = await proposed(engine, order_id="A-1", amount=5)
    with pytest.raises(BadInput, match="only if"):
        await agent1.decide(invented.id, "confirm", {"order_id": "A-1", "amount": 500})
    assert "neither the customer" in (await agent1.decide(invented.id, "confirm")).output

    large = await proposed(engine, order_id="A-1", amount=150)
    await agent1.decide(large.id, "revise", {"order_id": "B-2", "amount": 150})
    with pytest.raises(Forbidden, match="supervisor"):
        await agent1.decide(large.id, "confirm")
    assert (await boss.decide(large.id, "confirm")).state == "ok"
    second = await proposed(engine, order_id="B-2", amount=1)
    assert "only once" in (await agent1.decide(second.id, "confirm")).output
    assert len(engine.shop.refunds) == 1


async def test_a_write_that_waits_for_approval_on_the_ticket_is_not_made_beside_it(engine):
    guarded = {"tools/orders.yaml": {"actions": {"createRefund": {"guards": {"approve": True}}}}}
    await engine.deploy(companion(trigger="never") | guarded)
    engine.model.answers(call("createRefund", order_id="A-1"))
    await engine.send("Refund A-1")
    await engine.playcall.desk.take_next()
    with pytest.raises(Conflict, match="on the ticket"):
        await engine.playcall.companion.decide((await proposed(engine, order_id="A-1")).id, "confirm")


async def test_a_read_can_be_made_to_wait_and_runs_when_revised(engine):
    helper = await begin(engine, companion(tools=["policy", {"name": "orders", "confirm": True}]))
    engine.model.companion = lambda asked: call("getOrder", id="A-1")
    use = (await answered(engine)).calls[-1]
    assert not engine.shop.reads
    assert (await helper.decide(use.id, "revise", {"id": "A-2"})).output["id"] == "A-2"


async def test_a_tool_can_be_tried_alone(engine):
    await engine.deploy(FILES)
    author = person(engine, role=Role.AUTHOR).companion
    assert (await author.try_tool("policy", arguments={"query": QUESTION})).output["answer"] == RETURNS
    with pytest.raises(BadInput, match="confirm"):
        await author.try_tool("orders", "createRefund", {"order_id": "A-1"})
    with pytest.raises(NotFound, match="getOrder"):
        await author.try_tool("orders")
    assert not engine.shop.refunds
    tried = await author.try_tool("orders", "createRefund", {"order_id": "A-1"}, confirm=True)
    assert (tried.status, len(engine.shop.refunds)) == ("ok", 1)


async def test_a_write_waits_again_if_one_like_it_was_made_since_it_was_proposed(engine):
    helper = await begin(engine)
    first, second = [await proposed(engine, order_id="A-1", amount=amount) for amount in (30, 29)]
    await helper.decide(first.id, "confirm")
    warned = await helper.decide(second.id, "confirm")
    assert (second.warning, warned.state, len(engine.shop.refunds)) == ("", "proposed", 1)
    assert "Another call" in warned.warning
    assert (await helper.decide(second.id, "confirm")).state == "ok"


async def test_a_write_is_not_repeated_however_much_was_said_since(engine):
    helper = await begin(engine)
    first, twin = [await proposed(engine, order_id="A-1") for _ in range(2)]
    await helper.decide(first.id, "confirm")
    turn = JournalEvent(kind=EventKind.TURN, actor="customer", at=time.time(), body={"id": "more"})
    await engine.store.write(lambda tx: [journal.annotate(tx, engine.id, turn) for _ in range(1000)])
    with pytest.raises(Conflict, match="has been made"):
        await helper.decide(twin.id, "confirm")


async def test_whoever_handed_a_conversation_back_sees_no_more_of_it(engine):
    await engine.deploy(companion(trigger="never"))
    engine.model.answers(finish("ESCALATED"), "Noted.")
    await engine.send("A person!")
    agent1, use = person(engine), await proposed(engine, order_id="A-1")
    await agent1.desk.hand_back((await agent1.desk.take_next()).id, speak=False)
    await engine.send("My new address is private")
    texts = [line.text for line, _ in await agent1.participants.transcript(engine.id)]
    assert "A person!" in texts and "My new address is private" not in texts
    with pytest.raises(Forbidden, match="gone on"):
        await anext(agent1.companion.ask(engine.id, "What did they say last?"))
    with pytest.raises(Forbidden, match="gone on"):
        await agent1.companion.decide(use.id, "revise", {"order_id": "A-2"})
    assert (await agent1.companion.record(use.id)).content.state == "proposed"


async def test_a_trial_of_a_write_that_needs_approval_needs_a_supervisor(engine):
    guards = {"approve": {"when": "amount > 100"}}
    await engine.deploy({"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}})
    author, refund = person(engine, role=Role.AUTHOR).companion, {"order_id": "A-1", "amount": 150}
    with pytest.raises(Forbidden, match="supervisor"):
        await author.try_tool("orders", "createRefund", refund, confirm=True)
    assert not engine.shop.refunds
    tried = await engine.playcall.companion.try_tool("orders", "createRefund", refund, confirm=True)
    assert tried.status == "ok"


async def test_a_preview_whose_state_was_altered_sends_no_write_past_its_guards(engine):
    guards = {"require": "amount <= 200", "approve": {"when": "amount > 100"}}
    await engine.deploy({"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}})
    engine.model.answers(call("createRefund", order_id="A-1", amount=5), "Done.")
    previews = person(engine, role=Role.AUTHOR).studio(Previews, None)

    async def play(state, move):
        return [event async for event in previews.play(state, move)][-1].data["state"]

    honest = await play(None, Turn(id="1", text="Refund A-1"))
    for change in ({"amount": 500}, {"amount": 150}):
        state = json.loads(zlib.decompress(base64.b64decode(honest)))
        state["write"]["use"]["arguments"] |= change
        with pytest.raises(BadInput, match=r"only if|guards"):
            await play(
                base64.b64encode(zlib.compress(json.dumps(state).encode())).decode(), Decision(send=True)
            )
    assert not engine.shop.refunds
    await play(honest, Decision(send=True))
    assert len(engine.shop.refunds) == 1
