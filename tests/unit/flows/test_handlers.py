from playcall.engine.records.effects import ToolResult
from tests.support.model import call
from tests.support.talk import Talk

AGENT = """
--- tools/bank
python: bank.py
--- tools/bank.py
def pay(amount: int) -> dict:
    return {}
--- playbooks/main
goal: Help.
tools: [bank]
handlers:
"""


def talk_with(folder, *handlers, **script):
    return Talk(folder, AGENT + "".join(f"  - {handler}\n" for handler in handlers), **script)


async def test_start_speaks_once_and_the_model_knows(tmp_path):
    talk = talk_with(tmp_path, "{trigger: start, say: I am a bot., set: {told: true}}", model=["Hi", "Bye"])
    assert await talk.say("hello") == ["I am a bot.", "Hi"]
    assert [message.text for message in talk.model_calls[0].frame.transcript] == ["hello", "I am a bot."]
    assert await talk.say("bye") == ["Bye"]
    assert talk.parameters == {"told": True}


async def test_events_and_silence_are_answered_without_the_model(tmp_path):
    talk = talk_with(
        tmp_path, "{event: ping, say: pong}", "{trigger: no_input, say: Still there}", model=["Oh"]
    )
    assert await talk.say(event="ping") == ["pong"]
    assert await talk.say("") == ["Still there"]
    assert await talk.say(event="other") == ["Oh"]


async def test_an_action_can_be_stopped_before_it_runs(tmp_path):
    rule = """trigger: before_action
    when: $next-action.name = pay AND $next-action.input.amount > 200
    say: A colleague will do that.
    then: {finish: ESCALATED, summary: Wants $next-action.input.amount}"""
    talk = talk_with(tmp_path, rule, model=[call("pay", amount=5), call("pay", amount=900)], tools=[{}])
    assert await talk.say("pay") == ["A colleague will do that."]
    assert [call.arguments for call in talk.calls] == [{"amount": 5}]
    assert talk.bodies("conversation.escalated")[0].summary == "Wants 900"


async def test_the_last_actions_failure_can_end_the_playbook(tmp_path):
    rule = "{trigger: before_model, when: $last-action.status = ERROR, then: {finish: FAILED}}"
    talk = talk_with(
        tmp_path, rule, model=[call("pay", amount=5)], tools=[ToolResult(status="error", output="no")]
    )
    await talk.say("pay")
    assert talk.reply.state == "FAILED"


async def test_a_forced_call_is_checked_and_its_result_reaches_the_model(tmp_path):
    rule = "{event: due, then: {tool: {name: bank, input: {amount: $session.params.owed}}}}"
    talk = talk_with(tmp_path, rule, model=["How much?", "Paid"], tools=[{"ref": 1}])
    assert await talk.say(event="due") == ["How much?"]
    assert "amount" in talk.model_calls[0].frame.transcript[-1].output
    assert await talk.say(event="due", parameters={"owed": 3}) == ["Paid"]
    assert talk.model_calls[1].frame.transcript[-1].output == {"ref": 1}


async def test_a_handler_that_always_forces_is_stopped(tmp_path):
    talk = talk_with(
        tmp_path, "{trigger: before_model, then: {tool: {name: bank, input: {amount: 1}}}}", tools=[{}]
    )
    await talk.say("hello")
    assert (talk.reply.state, len(talk.calls)) == ("ESCALATED", 1)
