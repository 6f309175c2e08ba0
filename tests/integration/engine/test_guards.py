"""The guards that need the store or the server's clock."""

import asyncio

import pytest
from starlette.responses import Response

from playcall.engine.records.requests import ClientResult
from tests.support.agents import guarded
from tests.support.engine import eventually, said
from tests.support.model import call


def refund(order="A-1", **more):
    return call("createRefund", order_id=order, **more)


def refunded(engine):
    return [body["order_id"] for _, body in engine.shop.refunds]


async def test_an_invented_id_is_never_sent_even_through_a_child_or_an_echo(engine):
    await engine.deploy(guarded(grounded=["order_id"]))
    engine.shop.on_order = lambda order: {"id": order, "replaces": "B-7"}
    engine.model.answers(
        call("run_returns", summary="The order is A-9.", order_id="A-9"),
        call("getOrder", id="A-9"),
        *(refund(order) for order in ("A-9", "A-100", "A-1001", "B-7")),
        "Done.",
    )
    await engine.send("it's order a 1001")
    assert refunded(engine) == ["A-1001", "B-7"]
    assert "neither the customer nor a tool" in engine.model.asked[3].last


async def test_once_per_key_holds_across_racing_conversations_and_spellings(engine):
    await engine.deploy(guarded(once_per=["order_id"]))
    engine.model.script = lambda asked: asked.last if asked.after_call else refund(asked.last)
    spellings = ["A-1", "a-1", " A1", "A-1", "A-2"]
    replies = await asyncio.gather(
        *(engine.playcall.send(f"{engine.id}-{n}", text) for n, text in enumerate(spellings))
    )
    assert len(engine.shop.refunds) == 2
    assert sum("allowed only once" in said(reply)[0] for reply in replies) == 3


@pytest.mark.parametrize(("status", "posts"), [(422, 2), (500, 1)])
async def test_a_claim_is_given_back_only_when_the_write_certainly_failed(engine, status, posts):
    await engine.deploy(guarded(once_per=["order_id"]))
    engine.model.script = lambda asked: "Told." if asked.after_call else refund()
    engine.shop.on_refund = lambda body: Response(status_code=status)
    await engine.send("refund")
    await engine.playcall.send(f"{engine.id}-2", "refund")
    assert len(engine.shop.refunds) == posts


async def test_once_per_key_also_guards_a_function_that_the_client_runs(engine):
    function = {"input": {"type": "object", "properties": {"order_id": {"type": "string"}}}}
    tool = {"description": "Pay.", "function": function, "guards": {"once_per": ["order_id"]}}
    await engine.deploy({"tools/pay.yaml": tool, "playbooks/steering.yaml": {"steps": "- ${TOOL: pay}"}})
    engine.model.script = lambda asked: asked.last if asked.after_call else call("pay", order_id="A-1")
    assert (await engine.send("pay")).tool_call.input == {"order_id": "A-1"}
    assert said(await engine.send(tool_result=ClientResult(output="paid"))) == ["paid"]
    assert "allowed only once" in said(await engine.send("again"))[0]


async def test_a_yes_sent_before_the_question_confirms_nothing(engine):
    # After a read with a long timeout the workflow takes its time from the server, and no longer lags.
    slow = guarded(confirm="Refund {order_id}?")["tools/orders.yaml"] | {"timeout": 60}
    await engine.deploy({"tools/orders.yaml": slow})
    sent = asyncio.Event()
    engine.shop.on_order = lambda order: sent.wait()
    engine.model.answers(call("getOrder", id="A-1"), refund(), refund())
    first = asyncio.create_task(engine.send("refund A-1"))
    await eventually(lambda: engine.shop.reads)
    early = asyncio.create_task(engine.send("yes"))
    sent.set()
    assert [said(await first), said(await early)] == [["Refund A-1?"]] * 2
    assert engine.shop.refunds == []
