"""Playbooks calling each other, with summaries, parameters and the five states."""

import pytest

from playcall.core.errors import Conflict
from playcall.core.journal import EventKind
from tests.support.engine import said
from tests.support.model import Says, call, finish

TO_REFUND = (
    call("run_returns", summary="Wants to return A-1.", order_id="A-1"),
    call("run_refund", summary="A-1 can be returned.", order_id="A-1"),
)


async def test_a_plain_answer_goes_to_the_customer_and_leaves_the_playbook_pending(engine):
    await engine.deploy()
    reply = await engine.send("hello")
    assert (said(reply), reply.state, reply.playbooks) == (["You said: hello"], "PENDING", ("steering",))
    assert await engine.texts() == [("customer", "hello"), ("bot", "You said: hello")]


async def test_a_return_runs_through_three_child_workflows(engine):
    await engine.deploy()
    engine.model.answers(
        *TO_REFUND,
        "Shall I refund it?",
        call("createRefund", order_id="A-1"),
        Says("Refunded.") + finish(summary="Paid 30 back.", amount=30),
        finish(summary="Returned."),
        "Anything else?",
    )
    first = await engine.send("I want to return A-1")
    assert first.playbooks == ("steering", "returns", "refund")
    parents = {}
    for number in (1, 2, 3):
        child = await engine.temporal.get_workflow_handle(f"playcall/{engine.id}/{number}").describe()
        parents[number] = (child.workflow_type, child.parent_id.removeprefix(f"playcall/{engine.id}"))
    assert parents == {1: ("playbook", ""), 2: ("playbook", "/1"), 3: ("playbook", "/2")}

    second = await engine.send("yes")
    assert (said(second), second.playbooks) == (["Refunded.", "Anything else?"], ("steering",))
    assert [body for _, body in engine.shop.refunds] == [{"order_id": "A-1"}]
    refund, returns = engine.model.asked[2], engine.model.asked[5]
    assert "A-1 can be returned." in refund
    assert '"order_id":"A-1"' in refund.last
    assert "I want to return" not in refund
    assert returns.result == {"state": "OK", "summary": "Paid 30 back.", "amount": 30}


async def test_cancelled_returns_to_the_parent_with_what_the_customer_said(engine):
    await engine.deploy()
    engine.model.answers(TO_REFUND[0], "Which order?", finish("CANCELLED", "Gave up."), "We open at nine.")
    await engine.send("a return")
    assert said(await engine.send("forget it, when do you open?")) == ["We open at nine."]
    assert engine.model.asked[-1].result == {
        "state": "CANCELLED",
        "summary": "Gave up.",
        "customer_said": "forget it, when do you open?",
    }


@pytest.mark.parametrize("state", ["FAILED", "ESCALATED"])
@pytest.mark.parametrize("words", ["", "One moment, a colleague will help."])
async def test_failed_and_escalated_end_the_bot_with_exactly_one_notice(engine, state, words):
    await engine.deploy()
    engine.model.answers(*TO_REFUND, Says(words) + finish(state, "Needs a person."))
    reply = await engine.send("return A-1")
    assert (reply.state, reply.owner, reply.playbooks) == (state, "queue", ())
    (notice,) = said(reply)
    assert notice == words if words else "colleague" in notice

    later = await engine.send("hello?")
    assert (said(later), later.state, len(engine.model.asked)) == ([], state, 3)
    (escalation,) = await engine.events(EventKind.ESCALATED)
    assert escalation["playbooks"] == ["steering", "returns", "refund"]
    assert escalation["reason"] == "Needs a person."


async def test_the_start_playbook_finishing_ends_the_conversation(engine):
    await engine.deploy(
        {"agent.yaml": {"messages": {"goodbye": {"en": "Bye.", "de": "Tschüss."}}, "languages": ["de"]}}
    )
    engine.model.answers(finish())
    reply = await engine.send("danke", id="last", language="de-AT")
    assert (said(reply), reply.state, reply.owner) == (["Tschüss."], "OK", "nobody")
    assert await engine.temporal.get_workflow_handle(f"playcall/{engine.id}").result() == "OK"
    assert await engine.send("danke", id="last") == reply
    with pytest.raises(Conflict, match="has ended"):
        await engine.send("one more thing")


async def test_a_routine_replaces_its_caller_and_shares_parameters_through_the_session(engine):
    await engine.deploy(
        {
            "playbooks/steering.yaml": {"steps": "- ${PLAYBOOK: billing}", "outputs": {"plan": "string"}},
            "playbooks/billing.yaml": {"goal": "billing", "type": "routine", "inputs": {"plan": "string"}},
        }
    )
    engine.model.answers(call("run_billing", summary="Asks about a bill.", plan="gold"), "Your plan is gold.")
    reply = await engine.send("my bill")
    assert (reply.playbooks, reply.parameters) == (("billing",), {"plan": "gold"})
    assert '"plan":"gold"' in engine.model.asked[1].last


@pytest.mark.parametrize("mention", ["$name", "${name}"])
async def test_a_playbook_sees_only_the_parameters_that_it_declares_or_mentions(engine, mention):
    steering = {"steps": f"- Greet {mention}.", "inputs": {"tier": "string"}}
    await engine.deploy({"playbooks/steering.yaml": steering})
    await engine.send("hi", parameters={"name": "Buyer", "tier": "gold", "email": "buyer@example.com"})
    assert engine.model.asked[0].messages[1]["content"] == 'Parameters: {"tier":"gold","name":"Buyer"}\nhi'
    reply = await engine.send("hi again", parameters={"tier": None})
    assert reply.parameters == {"name": "Buyer", "email": "buyer@example.com"}
