"""Waiting for outside events, follow-ups, and idle conversations, with Temporal's timers."""

import pytest

from playcall.core.errors import Conflict
from playcall.core.journal import EventKind
from playcall.engine.records.requests import Event
from playcall.gateway.auth.permissions import Principal, Role
from tests.support.engine import eventually, said
from tests.support.model import call

ARRIVED = Event(name="parcel", data={"weight": 2})
WAIT = (call("run_returns", summary="Returning A-1."), call("wait_for_parcel"), "Post it to us.")


def journey(deadline="14d", after="2d", **agent):
    returns = {"waits": {"parcel": {"deadline": deadline}}, "follow_ups": {"check_in": {"after": after}}}
    return {"playbooks/returns.yaml": returns, "agent.yaml": agent}


async def unasked(engine, count=1):
    async def enough():
        lines = [line.text for line in await engine.playcall.messages(engine.id) if line.unasked]
        return lines if len(lines) >= count else None

    return await eventually(enough)


async def test_an_event_wakes_its_playbook_once_while_the_customer_can_still_talk(engine):
    await engine.deploy(journey())
    engine.model.answers(*WAIT, "Any post office will do.", call("createRefund", order_id="A-1"), "Refunded.")
    await engine.send("return A-1")
    assert said(await engine.send("which post office?")) == ["Any post office will do."]
    for _ in range(2):
        assert said(await engine.send(event=ARRIVED, id="carrier-77")) == []
    assert await unasked(engine) == ["Refunded."]
    assert engine.model.asked[4].last == '[Event: parcel] {"weight":2}'
    assert len(engine.shop.refunds) == 1


async def test_a_wait_has_a_deadline(engine):
    await engine.deploy(journey(deadline="300ms"))
    engine.model.answers(*WAIT, "Nothing has come.")
    await engine.send("return A-1")
    assert await unasked(engine) == ["Nothing has come."]
    assert engine.model.asked[-1].last == "[Event: parcel.timeout]"


async def test_an_event_reaches_a_playbook_whose_child_is_active(engine):
    await engine.deploy(journey())
    engine.model.answers(*WAIT[:2], call("run_refund", order_id="A-1"), "Card or cash?", "It has arrived.")
    await engine.send("return A-1")
    await engine.send(event=ARRIVED)
    assert await unasked(engine) == ["It has arrived."]
    assert engine.model.asked[-1].messages[-2]["content"] == '{"state":"PENDING"}'
    assert (await engine.playcall.conversation(engine.id)).playbooks == ("steering", "returns")


async def test_an_idle_conversation_is_nudged_once_and_then_closed(engine):
    await engine.deploy(journey(idle={"nudge_after": "200ms", "close_after": "1s"}))
    await engine.send("hello")
    assert await engine.temporal.get_workflow_handle(f"playcall/{engine.id}").result() == "PENDING"
    assert await unasked(engine) == ["Are you still there?"]
    assert [event["reason"] for event in await engine.events(EventKind.ENDED)] == ["idle"]
    with pytest.raises(Conflict, match="has ended"):
        await engine.send("back")


async def test_a_journey_survives_a_restart_and_a_new_release_without_polling(engine):
    await engine.deploy(journey())
    engine.model.answers(*WAIT, "Refunded.")
    await engine.send("return A-1")
    await engine.stop_worker()
    await engine.deploy(journey() | {"playbooks/returns.yaml": {"goal": "another policy"}})
    await engine.send(event=ARRIVED)
    assert await unasked(engine) == ["Refunded."]
    assert engine.model.asked[-1].goal == "returns"
    assert await engine.events(EventKind.TIMER) == [{"errand": "parcel"}]


async def test_a_customer_cannot_use_up_the_id_of_an_event(engine):
    await engine.deploy(journey())
    engine.model.answers(*WAIT, "Refunded.")
    who = Principal(name="c-1", roles=frozenset({Role.CUSTOMER}), conversation=engine.id)
    customer = engine.playcall.acting_as(who)
    assert (await customer.send(engine.id, "return A-1", id="carrier-77")).id == "carrier-77"
    assert {line.turn for line in await customer.messages(engine.id)} == {"carrier-77"}
    await engine.send(event=ARRIVED, id="carrier-77")
    assert await unasked(engine) == ["Refunded."]
