"""A takeover lets nothing more of the bot's through."""

import pytest

from playcall.core.journal import EventKind
from playcall.engine.records.commands import HandBack, TakeOver
from tests.support.agents import guarded
from tests.support.model import Says, call, finish
from tests.support.staff import TO_REFUND
from tests.support.talk import SUPERVISOR, Talk

REFUND = Says("I'm refunding it.") + call("createRefund", order_id="A-1")


def taken_over(talk, answer):
    return talk.arriving(talk.command(TakeOver(text="Looks like fraud.")), answer)


@pytest.mark.parametrize("depth", [1, 3])
async def test_an_answer_that_comes_after_a_takeover_is_dropped_and_logged(tmp_path, depth):
    talk = Talk(tmp_path)
    assert await talk.say("refund A-1", *TO_REFUND[: depth - 1], taken_over(talk, REFUND)) == []
    ticket, brief = talk.ticket, talk.brief
    assert (ticket.cause, ticket.holder, brief.reason) == ("takeover", SUPERVISOR, "Looks like fraud.")
    assert (len(brief.stack), ticket.unanswered, talk.calls) == (depth, True, [])
    assert talk.bodies(EventKind.DROPPED)[0].late.answer.message.text == "I'm refunding it."

    assert await talk.do(HandBack(text="It is theirs."), "Carrying on.") == ["Carrying on."]
    assert (len(talk.reply.playbooks), "It is theirs." in talk.prompts[-1]) == (depth, True)


async def test_between_two_calls_of_one_answer_the_first_ends_and_the_second_never_starts(tmp_path):
    talk = Talk(tmp_path)
    talk.tools.append(taken_over(talk, {}))
    assert await talk.say("refund both", REFUND + call("createRefund", order_id="A-2")) == []
    (dropped,) = talk.bodies(EventKind.DROPPED)
    assert [each.arguments for each in dropped.calls] == [{"order_id": "A-2"}]
    await talk.do(HandBack(), "A-1 is refunded.")
    assert "which the customer never got" in talk.prompts[-1]
    assert talk.writes == [{"order_id": "A-1"}]


async def test_a_takeover_during_a_read_withholds_the_question_that_would_follow(tmp_path):
    talk = Talk(tmp_path, guarded(confirm="Refund?"))
    talk.tools.append(taken_over(talk, {}))
    assert await talk.say("refund A-1", call("getOrder", id="A-1") + REFUND) == []
    assert talk.reply.owner == "person"


async def test_a_flows_step_that_ends_after_a_takeover_says_nothing(tmp_path):
    class Interrupted(Talk):
        async def answer(self, effect):
            self.arrive(self.command(TakeOver()))
            return await super().answer(effect)

    talk = Interrupted(tmp_path, "--- flows/main\nentry: {say: Welcome}")
    assert (await talk.say("hello"), talk.reply.owner) == ([], "person")


async def test_a_write_that_the_client_was_asked_to_make_counts_as_unknown(tmp_path):
    cancel = {"description": "Cancel the order.", "function": {}}
    talk = Talk(tmp_path, {"tools/cancel.yaml": cancel, "playbooks/steering.yaml": {"tools": ["cancel"]}})
    await talk.say("cancel it", call("cancel"))
    asked = talk.reply.tool_call
    await talk.do(TakeOver())
    assert [write.key for write in talk.brief.unknown] == [asked.id]


async def test_a_takeover_during_a_follow_up_is_told_to_the_playbook_that_it_interrupted(tmp_path):
    talk = Talk(tmp_path, {"playbooks/returns.yaml": {"follow_ups": {"check_in": {"after": 60}}}})
    await talk.say("a return", TO_REFUND[0], call("schedule_check_in"), finish(), "Anything else?")
    assert await talk.skip(60, taken_over(talk, "How is it?")) == []
    await talk.do(HandBack(text="All is well."), finish(), "Good.")
    assert (talk.reply.playbooks, "All is well." in talk.prompts[-1]) == (("steering",), True)
