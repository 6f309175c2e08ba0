"""Playbooks calling each other, with summaries, parameters and the five states."""

import pytest

from playcall.core.errors import Ended
from playcall.core.journal import EventKind
from tests.support.model import Says, call, finish
from tests.support.staff import TO_REFUND
from tests.support.talk import Talk


async def test_a_child_sees_its_summary_and_inputs_and_its_caller_sees_its_outputs(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("I want to return A-1", *TO_REFUND, "Shall I refund it?")
    assert talk.reply.playbooks == ("steering", "returns", "refund")
    refund = talk.prompts[-1]
    assert "A-1 can be returned." in refund and '"order_id":"A-1"' in refund
    assert "I want to return" not in refund

    paid = Says("Refunded.") + finish(summary="Paid 30 back.", amount=30)
    said = await talk.say("yes", call("createRefund", order_id="A-1"), paid, finish(), "Anything else?")
    assert (said, talk.reply.playbooks) == (["Refunded.", "Anything else?"], ("steering",))
    assert talk.prompts[-2].last == {"state": "OK", "summary": "Paid 30 back.", "amount": 30}


async def test_a_caller_need_add_nothing_to_what_its_child_has_said(tmp_path):
    talk = Talk(tmp_path)
    assert await talk.say("a return", TO_REFUND[0], Says("It is on its way.") + finish(), "") == [
        "It is on its way."
    ]


async def test_cancelled_returns_to_the_parent_with_what_the_customer_said(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("a return", TO_REFUND[0], "Which order?")
    said = await talk.say("forget it, when do you open?", finish("CANCELLED", "Gave up."), "At nine.")
    assert said == ["At nine."]
    assert talk.prompts[-1].last == {
        "state": "CANCELLED",
        "summary": "Gave up.",
        "customer_said": "forget it, when do you open?",
    }


@pytest.mark.parametrize("state", ["FAILED", "ESCALATED"])
@pytest.mark.parametrize("words", ["", "One moment, a colleague will help."])
async def test_failed_and_escalated_end_the_bot_with_exactly_one_notice(tmp_path, state, words):
    talk = Talk(tmp_path)
    (notice,) = await talk.say("return A-1", *TO_REFUND, Says(words) + finish(state, "Needs a person."))
    assert (talk.reply.state, talk.reply.owner, talk.reply.playbooks) == (state, "queue", ())
    assert notice == words if words else "colleague" in notice

    assert (await talk.say("hello?"), talk.reply.state) == ([], state)
    (escalation,) = talk.bodies(EventKind.ESCALATED)
    assert (escalation.playbooks, escalation.reason) == (("steering", "returns", "refund"), "Needs a person.")


async def test_the_start_playbook_finishing_ends_the_conversation(tmp_path):
    goodbye = {"messages": {"goodbye": {"en": "Bye.", "de": "Tschüss."}}, "languages": ["de"]}
    talk = Talk(tmp_path, {"agent.yaml": goodbye})
    assert await talk.say("danke", finish(), language="de-AT") == ["Tschüss."]
    assert (talk.reply.state, talk.reply.owner, talk.ended) == ("OK", "nobody", True)
    with pytest.raises(Ended):
        await talk.say("one more thing")


async def test_a_routine_replaces_its_caller_and_shares_parameters_through_the_session(tmp_path):
    talk = Talk(
        tmp_path,
        {
            "playbooks/steering.yaml": {"steps": "- ${PLAYBOOK: billing}", "outputs": {"plan": "string"}},
            "playbooks/billing.yaml": {"goal": "billing", "type": "routine", "inputs": {"plan": "string"}},
        },
    )
    await talk.say("my bill", call("run_billing", summary="Asks about a bill.", plan="gold"), "It is gold.")
    assert (talk.reply.playbooks, talk.parameters) == (("billing",), {"plan": "gold"})
    assert '"plan":"gold"' in talk.prompts[1].last


async def test_a_turn_that_names_another_playbook_drops_those_that_are_open(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("return A-1", *TO_REFUND, "Card or cash?")
    assert await talk.say("start over", "Which order?", playbook="returns") == ["Which order?"]
    assert (talk.reply.playbooks, talk.prompts[-1].last) == (("returns",), "start over")


@pytest.mark.parametrize("mention", ["$name", "${name}"])
async def test_a_playbook_sees_only_the_parameters_that_it_declares_or_mentions(tmp_path, mention):
    steering = {"steps": f"- Greet {mention}.", "inputs": {"tier": "string"}}
    talk = Talk(tmp_path, {"playbooks/steering.yaml": steering})
    await talk.say("hi", "Hello.", parameters={"name": "Buyer", "tier": "gold", "email": "buyer@example.com"})
    assert talk.prompts[0].contents == ['Parameters: {"tier":"gold","name":"Buyer"}', "hi"]
    await talk.say("hi again", "Yes?", parameters={"tier": None})
    assert talk.parameters == {"name": "Buyer", "email": "buyer@example.com"}
