import asyncio

import pytest
from temporalio.client import WorkflowExecutionStatus

from playcall.core.errors import Conflict, NotFound, TooLarge
from playcall.core.journal import EventKind
from playcall.workflows.contract import root_id
from tests.support.engine import eventually, said
from tests.support.model import call, finish

DOWN = {
    "steering": call("run_returns", summary="-"),
    "returns": call("run_refund", summary="-", order_id="A-1"),
}
WITHOUT_REFUND = {
    "playbooks/returns.yaml": {"steps": "- Use ${TOOL: orders}."},
    "playbooks/refund.yaml": None,
}


def three_deep(engine, refund):
    engine.model.script = lambda asked: DOWN.get(asked.goal) or refund(asked)


async def family(temporal, workflow):
    """How a workflow and all its descendants ended."""
    handle, children = temporal.get_workflow_handle(workflow), []
    async for event in handle.fetch_history_events(wait_new_event=True):
        if child := event.child_workflow_execution_started_event_attributes.workflow_execution.workflow_id:
            children += await family(temporal, child)
    return [(await handle.describe()).status, *children]


async def test_closing_in_mid_turn_three_playbooks_deep_leaves_no_workflow(engine):
    await engine.deploy()
    three_deep(engine, lambda asked: asyncio.Event().wait())
    turn = asyncio.create_task(engine.send("Refund A-1"))
    await eventually(lambda: len(engine.model.asked) == 3)

    closed = await (await engine.http()).post(f"/v1/conversations/{engine.id}/close", json={"reason": "spam"})

    assert (closed.json()["owner"], closed.json()["playbooks"]) == ("nobody", [])
    assert ((await turn).owner, [message.by for message in (await turn).messages]) == ("nobody", ["system"])
    assert await family(engine.temporal, root_id(engine.id)) == [WorkflowExecutionStatus.COMPLETED] * 4
    await engine.model.hung_up.wait()
    (ended,) = await engine.entries(EventKind.ENDED)
    assert (ended.envelope.actor, ended.read(dict)["reason"]) == ("owner", "spam")
    for late in (engine.playcall.operations.close, engine.playcall.operations.move):
        with pytest.raises(Conflict, match="ended"):
            await late(engine.id)


async def test_closing_lets_a_write_that_was_sent_finish_and_records_it(engine):
    await engine.deploy()
    three_deep(engine, lambda asked: call("createRefund", order_id="A-1"))
    paid = asyncio.Event()

    async def pay(body):
        await paid.wait()
        return {"refunded": True}

    engine.shop.on_refund = pay
    turn = asyncio.create_task(engine.send("Refund A-1"))
    await eventually(lambda: engine.shop.refunds)
    with engine.store.live.subscribe(engine.id) as events:
        closing = asyncio.create_task(engine.playcall.operations.close(engine.id))
        while (await events.get()).type != "hold":
            pass
    paid.set()
    await asyncio.gather(turn, closing)

    assert [event["result"]["output"] for event in await engine.events(EventKind.TOOL_ANSWERED)] == [
        {"refunded": True}
    ]
    assert len(engine.shop.refunds) == 1


async def test_a_moved_conversation_goes_on_where_it_was_with_the_new_prompt(engine):
    first = await engine.deploy()
    three_deep(engine, lambda asked: "Why?")
    await engine.send("Refund A-1")
    second = await engine.deploy({"playbooks/refund.yaml": {"steps": "- Offer a voucher first."}})
    await engine.send("It is dented")
    assert "voucher" not in engine.model.asked[-1]
    http, path = await engine.http(), f"/v1/conversations/{engine.id}/move"

    moved = (await http.post(path)).json()
    await engine.send("Well?")

    assert (moved["release"], moved["playbooks"]) == (second.id, ["steering", "returns", "refund"])
    assert "voucher" in engine.model.asked[-1].system
    assert "It is dented" in engine.model.asked[-1]
    assert (await http.post(path, json={"release": first.id})).json()["release"] == first.id


async def test_a_release_that_does_not_fit_is_refused_and_nothing_changes(engine):
    first, operations = await engine.deploy(), engine.playcall.operations
    three_deep(engine, lambda asked: "Why?")
    await engine.send("Refund A-1")
    other = await engine.deploy({"agent.yaml": {"name": "bank"}})
    await engine.deploy(WITHOUT_REFUND)

    with pytest.raises(Conflict, match="lacks refund"):
        await operations.move(engine.id)
    with pytest.raises(Conflict, match="agent bank"):
        await operations.move(engine.id, other.id)
    with pytest.raises(NotFound, match="no release"):
        await operations.move(engine.id, "missing")
    with pytest.raises(TooLarge):
        await operations.close(engine.id, "x" * 1001)
    for action in (operations.move, operations.close):
        with pytest.raises(NotFound, match="no conversation"):
            await action("missing")

    assert said(await engine.send("Hello?")) == ["Why?"]
    assert (await engine.playcall.conversation(engine.id)).release == first.id


async def test_an_escalated_conversation_keeps_the_playbooks_that_hand_back_needs(engine):
    await engine.deploy()
    three_deep(engine, lambda asked: finish("ESCALATED"))
    assert (await engine.send("Refund A-1")).owner == "queue"
    await engine.deploy(WITHOUT_REFUND)

    with pytest.raises(Conflict, match="lacks refund"):
        await engine.playcall.operations.move(engine.id)
