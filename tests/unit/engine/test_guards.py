"""Guards on writes hold whatever the model says."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring.folder import read_agent
from playcall.engine.records.commands import HandBack, TakeOver
from playcall.playbooks.built_in_messages import agreement
from playcall.playbooks.guards import ungrounded
from playcall.playbooks.moves import Question, UseTool
from tests.support.agents import guarded, write_agent
from tests.support.model import call
from tests.support.talk import Talk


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


def refund(order="A-1", **more):
    return call("createRefund", order_id=order, **more)


async def test_a_condition_fails_closed_and_rests_only_on_trusted_parameters(tmp_path):
    agent = {"agent.yaml": {"parameters": {"limit": {"type": "number", "trusted": True}}}}
    talk = Talk(tmp_path, guarded(require="amount <= $session.params.limit") | agent)
    await talk.say("with no limit set", refund("A-1", amount=5), "No.")
    refunds = refund("A-2", amount=201), refund("A-3"), refund("A-4", amount=200)
    await talk.say("with one", *refunds, "Done.", trusted={"limit": 200})
    assert talk.writes == [{"order_id": "A-4", "amount": 200}]
    assert "allowed only if amount <=" in talk.prompts[3].last


async def test_the_engine_asks_the_customer_and_sends_exactly_what_was_confirmed(tmp_path):
    talk = Talk(tmp_path, guarded(confirm="Refund {amount} for {order_id}?"))
    assert await talk.say("refund A-1", refund(amount=30)) == ["Refund 30 for A-1?"]
    assert await talk.say("yes, but only half", refund(amount=15)) == ["Refund 15 for A-1?"]
    assert (talk.prompts[1].last, talk.writes) == ("yes, but only half", [])
    assert await talk.say("Yes please!", "Done.") == ["Done."]
    assert talk.writes == [{"order_id": "A-1", "amount": 15}]


async def test_a_yes_sent_before_the_question_confirms_nothing(tmp_path):
    talk = Talk(tmp_path, guarded(confirm="Refund?"))
    await talk.say("refund A-1", refund())
    assert await talk.say("yes", refund(), sent_at=talk.now - 1) == ["Refund?"]
    assert talk.writes == []


async def test_a_yes_after_a_person_has_had_the_conversation_confirms_nothing(tmp_path):
    talk = Talk(tmp_path, guarded(confirm="Refund?"))
    await talk.say("refund A-1", refund())
    await talk.do(TakeOver())
    await talk.do(HandBack())
    assert (await talk.say("yes", "To what?"), talk.writes) == (["To what?"], [])


async def test_only_a_call_that_meets_the_condition_waits_for_approval(tmp_path):
    talk = Talk(tmp_path, guarded(approve={"when": "amount > 100"}))
    await talk.say("refund both", refund("A-1", amount=100), refund("A-2", amount=101))
    assert (talk.reply.state, [write["order_id"] for write in talk.writes]) == ("ESCALATED", ["A-1"])
    assert "approval" in talk.brief.reason
