"""Playbooks calling each other, with summaries, parameters and the five states."""

import pytest

from playcall.core.errors import Conflict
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
