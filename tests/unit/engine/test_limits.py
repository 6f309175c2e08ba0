"""A model that misbehaves never leaves the customer without an answer."""

import itertools

import pytest

from playcall.core.journal import EventKind
from playcall.models.protocol import ModelError, PromptTooLong
from tests.support.model import Says, call, finish
from tests.support.talk import Talk


def limited(tmp_path, **limits):
    return Talk(tmp_path, {"agent.yaml": {"limits": limits}})


def reason_for_escalation(talk, state="ESCALATED"):
    reply = talk.reply
    assert (reply.state, reply.owner, len(reply.messages)) == (state, "queue", 1)
    assert "colleague" in reply.messages[0].text
    (escalation,) = talk.bodies(EventKind.ESCALATED)
    return escalation.reason


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("deleteEverything"), "Use one of: getOrder, createRefund, run_returns, finish"),
        (call("run_refund", order_id="A-1"), "There is no function run_refund"),
        (call("createRefund", amount=5), "'order_id' is a required property"),
        (call("createRefund", order_id="A-1", amount="lots"), "amount: 'lots' is not of type 'number'"),
        (call("createRefund", order_id="A" * 70_000), "they take more than 64,000 bytes"),
        (Says(calls=[("createRefund", '{"order_id": "A-')]), "not a complete JSON object"),
        (Says(calls=[("createRefund", {"order_id": "A-1"})] * 33), "at most 32 calls"),
        (call("finish", state="DONE"), "'DONE' is not one of"),
        (Says(), "Your answer was empty"),
    ],
)
async def test_a_mistake_runs_nothing_and_goes_back_to_the_model(tmp_path, mistake, told):
    talk = Talk(tmp_path)
    assert await talk.say("refund me", mistake, "Sorry, which order?") == ["Sorry, which order?"]
    assert told in talk.prompts[1].last
    assert talk.calls == []


async def test_one_bad_call_stops_the_whole_message_and_its_text(tmp_path):
    talk, mixed = Talk(tmp_path), Says("Done!") + call("createRefund", order_id="A-1") + call("nope")
    assert await talk.say("refund me", mixed, "Not yet.") == ["Not yet."]
    assert talk.calls == []


async def test_mistakes_are_bounded(tmp_path):
    talk = limited(tmp_path, corrections=2)
    await talk.say("hi", *[call("nope")] * 3)
    assert "3 unusable answers" in reason_for_escalation(talk)


async def test_a_finish_without_a_required_output_is_refused_by_name(tmp_path):
    talk = Talk(tmp_path, {"agent.yaml": {"start": "returns"}})
    answers = call("run_refund", order_id="A-1"), finish(), finish(amount=12.5), "All done."
    assert await talk.say("refund A-1", *answers) == ["All done."]
    assert "amount must be given" in talk.prompts[2].last
    assert talk.prompts[3].last["amount"] == 12.5


async def test_a_finish_beside_other_calls_waits_for_their_results(tmp_path):
    talk = Talk(tmp_path)
    assert await talk.say("what is A-1?", call("getOrder", id="A-1") + finish(), "A kettle.") == ["A kettle."]
    assert (talk.reply.state, len(talk.calls)) == ("PENDING", 1)


async def test_calling_one_tool_for_ever_is_no_progress(tmp_path):
    talk = Talk(tmp_path)
    talk.model.otherwise = lambda prompt: call("getOrder", id="A-1")
    await talk.say("hi")
    assert "No progress" in reason_for_escalation(talk)
    assert len(talk.calls) == 5


async def test_repeating_one_line_is_no_progress(tmp_path):
    talk = limited(tmp_path, repeats=3)
    assert [await talk.say(text, "Goodbye!") for text in ("bye", "bye then")] == [["Goodbye!"]] * 2
    await talk.say("are we done?", "Goodbye!")
    assert "No progress" in reason_for_escalation(talk)


async def test_a_turn_has_a_limit_on_steps(tmp_path):
    talk, numbers = limited(tmp_path, steps_per_turn=4), itertools.count()
    talk.model.otherwise = lambda prompt: call("getOrder", id=f"A-{next(numbers)}")
    await talk.say("hi")
    assert "more than 4 model calls" in reason_for_escalation(talk)


async def test_playbooks_have_a_limit_on_depth(tmp_path):
    recursive = {"playbooks/returns.yaml": {"steps": "- ${PLAYBOOK: returns}"}}
    talk = Talk(tmp_path, recursive | {"agent.yaml": {"limits": {"depth": 3}}})
    await talk.say("hi", *[call("run_returns")] * 3)
    assert "more than 3 playbooks" in reason_for_escalation(talk)


async def test_a_model_that_fails_brings_a_person_who_sees_what_the_customer_asked(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("where is my kettle?", ModelError("It is down."))
    assert reason_for_escalation(talk, "FAILED") == "It is down."
    assert (talk.ticket.cause, talk.brief.summary) == ("failed", "where is my kettle?")


def summarising(prompt):
    return f"Noted {prompt.last[:7]}" if prompt.functions else "SUMMARY of the start"


def length(prompt):
    return len(prompt.system) + sum(map(len, prompt.contents))


async def test_a_long_conversation_is_summarised_and_stays_within_its_budget(tmp_path):
    talk = Talk(tmp_path, {"agent.yaml": {"model": {"token_budget": 1500}}})
    talk.model.otherwise = summarising
    for number in range(12):
        await talk.say(f"part {number:02} " + "word " * 150)
    last = talk.prompts[-1]
    assert [text in last for text in ("SUMMARY of the start", "part 00", "part 11")] == [True, False, True]
    assert any("part 00" in prompt for prompt in talk.prompts if not prompt.functions)
    assert max(map(length, talk.prompts)) < 1500 * 4


async def test_a_prompt_that_the_model_finds_too_long_is_summarised(tmp_path):
    talk = Talk(tmp_path)
    talk.model.otherwise = lambda prompt: (
        PromptTooLong("No.") if length(prompt) > 8000 else summarising(prompt)
    )
    said = [await talk.say(f"part {number:02} " + "word " * 300) for number in range(8)]
    assert said[-1] == ["Noted part 07"]
    assert talk.bodies(EventKind.SUMMARISED)
