"""What the engine makes of a tool's result, and functions that the client runs."""

import pytest

from playcall.core.errors import Conflict
from playcall.engine.machine.step import MAX_HELD_MESSAGES
from playcall.engine.records.commands import HandBack
from playcall.engine.records.effects import ToolResult
from playcall.engine.records.requests import ClientResult
from tests.support.model import call
from tests.support.talk import Talk

REFUND = call("createRefund", order_id="A-1")


def with_function(tmp_path, **settings):
    function = {"input": {"type": "object", "properties": {"city": {"type": "string"}}}}
    return Talk(
        tmp_path,
        {
            "agent.yaml": {"limits": {"client_tool_timeout": 60}},
            "tools/locate.yaml": {"description": "Where the customer is.", "function": function, **settings},
            "playbooks/steering.yaml": {"steps": "- Use ${TOOL: locate}."},
        },
    )


async def test_a_model_cannot_send_the_same_write_twice_in_a_turn(tmp_path):
    talk = Talk(tmp_path)
    await talk.say("refund both", REFUND, REFUND, call("createRefund", order_id="A-2"), "Done.")
    assert [write["order_id"] for write in talk.writes] == ["A-1", "A-2"]
    assert len({called.key for called in talk.bodies("tool.called")}) == 2


async def test_a_write_whose_outcome_is_unknown_goes_to_a_person_and_is_never_repeated(tmp_path):
    talk = Talk(tmp_path, tools=[ToolResult(status="unknown", output="timed out")])
    await talk.say("refund A-1", REFUND)
    assert "createRefund is unknown" in talk.brief.reason
    assert [write.use.arguments for write in talk.brief.unknown] == [{"order_id": "A-1"}]
    await talk.do(HandBack(speak=True), REFUND)
    assert ("tried to repeat" in talk.brief.reason, len(talk.writes)) == (True, 1)


async def test_the_client_runs_a_function_and_text_sent_meanwhile_is_kept(tmp_path):
    talk = with_function(tmp_path)
    await talk.say("where am I?", call("locate"))
    asked = talk.reply.tool_call
    await talk.say("hurry up")
    assert talk.reply.tool_call == asked
    await talk.say(tool_result=ClientResult(id="another", output="Rome"))
    assert "No such function call" in talk.reply.refusal
    assert await talk.say("", "In Oslo.", tool_result=ClientResult(id=asked.id, output="Oslo")) == [
        "In Oslo."
    ]
    assert (talk.reply.tool_call, talk.prompts[1].contents[-2:]) == (None, ["Oslo", "hurry up"])


async def test_only_so_much_text_waits_for_a_functions_result(tmp_path):
    talk = with_function(tmp_path)
    await talk.say("where am I?", call("locate"))
    for _ in range(MAX_HELD_MESSAGES):
        await talk.say("hurry up")
    with pytest.raises(Conflict, match="Send that first"):
        await talk.say("hurry up")


async def test_a_functions_error_is_shown_to_the_model(tmp_path):
    talk = with_function(tmp_path)
    await talk.say("where am I?", call("locate"))
    await talk.say("", "I can't tell.", tool_result=ClientResult(error="No signal."))
    assert (talk.prompts[1].last, talk.prompts[1].messages[-1].error) == ("No signal.", True)


@pytest.mark.parametrize(("status", "reaches_client"), [("ok", True), ("error", False)])
async def test_a_guarded_function_reaches_the_client_only_if_its_guards_let_it(
    tmp_path, status, reaches_client
):
    talk = with_function(tmp_path, guards={"once_per": ["city"]})
    talk.tools.append(ToolResult(status=status))
    talk.model.otherwise = lambda prompt: "Not again."
    await talk.say("where am I?", call("locate", city="Oslo"))
    assert bool(talk.reply.tool_call) is reaches_client


@pytest.mark.parametrize(("read_only", "state"), [(True, "PENDING"), (False, "ESCALATED")])
async def test_a_function_call_times_out(tmp_path, read_only, state):
    talk = with_function(tmp_path, read_only=read_only)
    talk.model.otherwise = lambda prompt: "I could not find out."
    await talk.say("where am I?", call("locate"))
    assert len(await talk.skip(60)) == 1
    assert (talk.reply.unasked, talk.reply.state, talk.reply.tool_call) == (True, state, None)


async def test_a_search_with_a_fallback_is_quoted_and_without_one_only_real_sources_are_cited(tmp_path):
    agent = {
        "tools/faq.yaml": {"documents": "../knowledge"},
        "knowledge/faq.csv": "question,answer\nHow long?,Five days.\n",
        "playbooks/steering.yaml": {"tools": ["faq"]},
    }
    talk = Talk(tmp_path, agent, tools=[{"answer": "Five days.", "snippets": [{"text": "Five days."}]}] * 2)
    assert await talk.say("how long?", call("faq", query="how long", fallback="No idea.")) == ["Five days."]
    assert await talk.say("really?", call("faq", query="how long"), "A week [1][2].") == ["A week [1]."]


async def test_a_flow_refuses_a_result_that_nothing_waits_for(tmp_path):
    talk = Talk(tmp_path, "--- flows/main\nentry: {say: Welcome}")
    await talk.say("hello")
    await talk.say(tool_result=ClientResult(output="Oslo"))
    assert "No function call waits" in talk.reply.refusal
