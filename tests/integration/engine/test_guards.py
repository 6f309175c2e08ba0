"""Guards on writes hold whatever the model says."""

import asyncio

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from starlette.responses import Response

from playcall.authoring.folder import read_agent
from playcall.core.journal import EventKind
from playcall.engine.records.requests import ClientResult
from playcall.playbooks.guards import ungrounded
from playcall.playbooks.moves import Question, UseTool
from playcall.playbooks.wording import agreement
from tests.support.engine import eventually, said, write_agent
from tests.support.model import call


def guarded(**guards):
    return {"tools/orders.yaml": {"actions": {"createRefund": {"guards": guards}}}}


def refund(order="A-1", **more):
    return call("createRefund", order_id=order, **more)


def refunded(engine):
    return [body["order_id"] for _, body in engine.shop.refunds]


async def test_a_condition_fails_closed_and_rests_only_on_trusted_parameters(engine):
    agent = {"agent.yaml": {"parameters": {"limit": {"type": "number", "trusted": True}}}}
    await engine.deploy(guarded(require="amount <= $session.params.limit") | agent)
    engine.model.answers(
        refund("A-1", amount=5),
        "No.",
        refund("A-2", amount=201),
        refund("A-3"),
        refund("A-4", amount=200),
        "Done.",
    )
    await engine.send("with no limit set")
    await engine.send("with one", trusted={"limit": 200})
    assert refunded(engine) == ["A-4"]
    assert "allowed only if amount <=" in engine.model.asked[3].last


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


async def test_the_engine_asks_the_customer_and_sends_exactly_what_was_confirmed(engine):
    await engine.deploy(guarded(confirm="Refund {amount} for {order_id}?"))
    engine.model.answers(refund(amount=30), refund(amount=15), "Done.")
    assert said(await engine.send("refund A-1")) == ["Refund 30 for A-1?"]
    assert said(await engine.send("yes, but only half")) == ["Refund 15 for A-1?"]
    assert engine.model.asked[1].last == "yes, but only half"
    assert engine.shop.refunds == []
    assert said(await engine.send("Yes please!")) == ["Done."]
    assert [body for _, body in engine.shop.refunds] == [{"order_id": "A-1", "amount": 15}]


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


async def test_only_a_call_that_meets_the_condition_waits_for_approval(engine):
    await engine.deploy(guarded(approve={"when": "amount > 100"}))
    engine.model.answers(refund("A-1", amount=100), refund("A-2", amount=101))
    assert (await engine.send("refund both")).state == "ESCALATED"
    assert refunded(engine) == ["A-1"]
    assert "approval" in (await engine.events(EventKind.ESCALATED))[0]["reason"]


@pytest.mark.parametrize(
    ("guards", "message"),
    [
        ({"once_per": ["order"]}, "has no argument `order`"),
        ({"require": "amuont < 5"}, "has no argument `amuont`"),
        ({"require": "amount <"}, "ends too early"),
        ({"require": "amount < $session.params.limit"}, "which a customer could set"),
        ({"confirm": "Pay {sum}?"}, "has no argument `sum`"),
        ({"confirm": {"de": "Ja?"}}, "no question in `en`"),
        ({"approve": {"queue": "nowhere"}}, "no queue `nowhere`"),
    ],
)
def test_check_refuses_a_guard_that_would_not_guard(tmp_path, guards, message):
    (error,) = read_agent(write_agent(tmp_path, guarded(**guards))).errors
    assert message in str(error)
    assert "orders.yaml" in str(error)


@pytest.mark.parametrize(
    ("answer", "agreed"),
    [
        ("yes", True),
        ("OK, go ahead.", True),
        ("Ja, bitte", True),
        ("no", False),
        ("ok?", False),
        ("please", False),
        ("yes no", False),
        ("don't go ahead", False),
        ("", False),
    ],
)
def test_only_a_plain_yes_is_agreement(answer, agreed):
    yes, polite = agreement("de-AT")
    assert Question(text="?", yes=yes, polite=polite).is_agreed(answer) is agreed


@settings(derandomize=True, max_examples=100, deadline=None)
@given(cents=st.integers(1, 10**8), other=st.integers(1, 10**8))
def test_an_amount_is_grounded_by_its_own_spellings_alone(cents, other):
    def missing(amount, text):
        use = UseTool(tool="t", action="a", arguments={"amount": amount / 100}, grounded=("amount",))
        return ungrounded(use, [(text, None)])

    english = f"{cents / 100:,.2f}"
    for text in (f"I paid ${english}.", f"{english.translate(str.maketrans(',.', '.,'))} €"):
        assert missing(cents, text) == []
        assert missing(other, text) == ([] if other == cents else ["amount"])
