"""Events, timers and approvals while people have the conversation."""

import pytest

from playcall.engine.records.commands import Approve, Claim, HandBack, RejectCall, Resolve, SendReply
from playcall.engine.records.requests import Event
from tests.support.agents import guarded
from tests.support.model import call, finish
from tests.support.staff import ESCALATE
from tests.support.talk import Talk

PARCEL = Event(name="parcel", data={"state": "fine"})


async def waiting(tmp_path):
    """The bot waits for a parcel and has a survey to send, and then it escalates."""
    steering = {"waits": {"parcel": {"deadline": "9d"}}, "follow_ups": {"survey": {"after": 60}}}
    talk = Talk(tmp_path, {"playbooks/steering.yaml": steering})
    await talk.say(
        "I have posted it, get me a person", call("wait_for_parcel") + call("schedule_survey"), ESCALATE
    )
    return talk


async def test_events_and_timers_only_annotate_the_ticket_and_by_default_none_is_kept(tmp_path):
    talk = await waiting(tmp_path)
    assert await talk.skip(60) == []
    for event in (PARCEL, PARCEL, "typing"):
        assert await talk.say(event=event) == []
    changes = talk.bodies("ticket.annotated")
    assert [change.event.name for change in changes] == ["survey", "parcel", "parcel", "typing"]
    waits = [(wait.name, wait.kind, wait.arrived) for wait in changes[-1].waits]
    assert waits == [("parcel", "wait", True), ("survey", "follow_up", False), ("parcel", "event", True)]

    await talk.do(HandBack(text="Refunded by hand."))
    await talk.say("hello", "Hello.")
    assert ("They called off: parcel, survey." in talk.prompts[-1], talk.state.waits) == (True, ())


async def test_a_kept_wait_whose_event_has_come_wakes_the_bot_at_hand_back(tmp_path):
    talk = await waiting(tmp_path)
    await talk.say(event=PARCEL)
    assert await talk.do(HandBack(keep=("parcel",)), "It is here.") == ["It is here."]
    assert talk.prompts[-1].last.startswith("[Event: parcel]")


async def test_resolving_with_a_kept_wait_leaves_the_conversation_asleep(tmp_path):
    talk = await waiting(tmp_path)
    await talk.do(Resolve(text="Refunded half.", keep=("parcel",)))
    assert (talk.reply.owner, await talk.skip(3600)) == ("bot", [])
    assert await talk.say("", "It is here.", event=PARCEL) == ["It is here."]
    assert "Refunded half." in talk.prompts[-1]


@pytest.mark.parametrize("approved", [True, False])
async def test_a_person_approves_or_rejects_the_exact_call_and_every_playbook_is_told(tmp_path, approved):
    finance = {"queues/finance.yaml": {"routes": [{"when": "amount > 400", "priority": 7}]}}
    talk = Talk(tmp_path, guarded(approve={"when": "amount > 100", "queue": "finance"}) | finance)
    await talk.say("refund A-1", call("run_returns"), call("createRefund", order_id="A-1", amount=500))
    assert (talk.ticket.cause, talk.ticket.queue, talk.ticket.priority) == ("approval", "finance", 7)
    await talk.do(Claim())
    await talk.do(SendReply(text="Let me look."))
    decision = Approve() if approved else RejectCall(text="Too late.")
    assert await talk.do(decision, finish(), "That is settled.") == ["That is settled."]
    assert talk.writes == [{"order_id": "A-1", "amount": 500}] * approved
    for prompt in talk.prompts[-2:]:
        assert ("Let me look." in prompt, "Too late." in prompt) == (True, not approved)
