"""Events, timers and approvals while people have the conversation."""

import pytest

from playcall.engine.records.requests import Event
from tests.support.engine import eventually, said
from tests.support.model import call
from tests.support.staff import ESCALATE, person

PARCEL = Event(name="parcel", data={"state": "fine"})


async def waiting(engine, **follow_ups):
    """The bot waits for a parcel, and then a person holds the conversation."""
    await engine.deploy(
        {"playbooks/steering.yaml": {"waits": {"parcel": {"deadline": "9d"}}, "follow_ups": follow_ups}}
    )
    answers = call("wait_for_parcel")
    for name in follow_ups:
        answers += call(f"schedule_{name}")
    engine.model.answers(answers, ESCALATE)
    await engine.send("I have posted it, get me a person")
    engine.model.script = lambda asked: "The parcel is here." if "[Event: parcel]" in asked else "Hello."
    agent1 = person(engine, "agent1")
    return agent1, (await agent1.take_next()).id


async def test_events_and_timers_only_annotate_the_ticket_and_by_default_none_is_kept(engine):
    agent1, ticket = await waiting(engine, survey={"after": "300ms"})

    async def events():
        return [entry.event for entry in (await agent1.ticket(ticket)).log if entry.event]

    assert await eventually(events) == [Event(name="survey")]
    for event in (PARCEL, PARCEL, Event(name="typing")):
        assert said(await engine.send(event=event)) == []
    assert await events() == [Event(name="survey"), PARCEL, PARCEL, Event(name="typing")]
    waits = [(wait.name, wait.kind, wait.arrived) for wait in (await agent1.ticket(ticket)).waits]
    assert waits == [("parcel", "wait", True), ("survey", "follow_up", False), ("parcel", "event", True)]
    assert len(engine.model.asked) == 2

    assert (await agent1.hand_back(ticket, "Refunded by hand.")).waits == ()
    assert said(await engine.send("hello")) == ["Hello."]
    assert "They called off: parcel, survey." in engine.model.asked[-1]


@pytest.mark.parametrize("approved", [True, False])
async def test_a_person_approves_or_rejects_the_exact_call(engine, approved):
    guards = {"approve": {"when": "amount > 100", "queue": "finance"}}
    await engine.deploy(
        {
            "tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}},
            "queues/finance.yaml": {"routes": [{"when": "amount > 400", "priority": 7}]},
        }
    )
    engine.model.answers(call("createRefund", order_id="A-1", amount=500), "That is settled.")
    await engine.send("refund A-1")
    agent1 = person(engine, "agent1", "finance")
    ticket = await agent1.take_next()
    assert (ticket.cause, ticket.priority, ticket.approval.arguments["amount"]) == ("approval", 7, 500)
    await agent1.reply(ticket.id, "Let me look.")
    await (agent1.approve(ticket.id) if approved else agent1.reject(ticket.id, "Too late."))

    async def settled():
        return (await engine.texts())[-1] == ("bot", "That is settled.")

    await eventually(settled)
    assert [body for _, body in engine.shop.refunds] == [ticket.approval.arguments] * approved
    assert "Let me look." in engine.model.asked[-1]
    assert ("Too late." in engine.model.asked[-1]) != approved
