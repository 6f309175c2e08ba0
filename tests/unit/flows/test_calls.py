"""Flows, playbooks and tools calling each other."""

import pytest

from playcall.engine.records.commands import HandBack
from playcall.engine.records.effects import ToolResult
from tests.support.model import call
from tests.support.talk import Talk

DESK = """
--- intents/refund
phrases: [I want a refund]
--- intents/hours
phrases: [when are you open]
--- playbooks/refund
goal: Refund.
inputs: {order: string}
outputs: {amount: number}
--- flows/main
routes:
  - {intent: refund, set: {order: A-1, other: x}, page: refunding}
  - {intent: hours, say: Nine to five.}
pages:
  refunding:
    routes:
      - playbook: refund
      - {say: Back with $session.params.amount., page: START_PAGE}
"""


async def test_a_playbook_gets_parameters_and_the_turn_and_gives_parameters(tmp_path):
    talk = Talk(tmp_path, DESK, model=["Why?", call("finish", state="OK", amount=5)])
    assert await talk.say("I want a refund") == ["Why?"]
    frame = talk.model_calls[0].frame
    assert (frame.entry.inputs, frame.entry.summary) == ({"order": "A-1"}, "")
    assert [message.text for message in frame.transcript] == ["I want a refund"]
    assert talk.reply.playbooks == ("main", "refund")
    assert await talk.say("when are you open") == ["Back with 5."]


@pytest.mark.parametrize(
    ("text", "reply"), [("when are you open", "Nine to five."), ("forget it", "Back with .")]
)
async def test_after_a_cancelled_playbook_the_flow_looks_for_an_intent(tmp_path, text, reply):
    talk = Talk(tmp_path, DESK, model=["Why?", call("finish", state="CANCELLED")])
    await talk.say("I want a refund")
    assert await talk.say(text) == [reply]


async def test_a_cancelled_playbook_is_not_run_again_by_the_same_text(tmp_path):
    direct = DESK.replace("page: refunding", "playbook: refund")
    talk = Talk(tmp_path, direct, model=[call("finish", state="CANCELLED")])
    assert await talk.say("I want a refund") == []
    assert talk.reply.playbooks == ("main",)


async def test_a_failed_playbook_ends_the_bots_part_whatever_the_flow_handles(tmp_path):
    talk = Talk(
        tmp_path, DESK + "events: {flow.failed: {say: Caught}}", model=[call("finish", state="FAILED")]
    )
    assert "Caught" not in await talk.say("I want a refund")
    assert talk.reply.state == "FAILED"


VERIFY = """
--- playbooks/main
goal: Help.
steps: "Run ${FLOW: verify}."
--- flows/verify
inputs: {name: string}
outputs: {code: string}
form:
  code: {entity: sys.number-sequence, ask: {say: "Your code, $session.params.name"}}
routes:
  - {when: $page.params.status = FINAL, ENDING}
"""


@pytest.mark.parametrize("ending", ["end_flow: OK", "playbook: main"])
async def test_a_playbook_runs_a_flow_and_gets_its_outputs(tmp_path, ending):
    talk = Talk(
        tmp_path, VERIFY.replace("ENDING", ending), model=[call("run_verify", name="Firstname"), "Thanks"]
    )
    assert await talk.say("order 12") == ["Your code, Firstname"]
    assert await talk.say("0042") == ["Thanks"]
    assert talk.model_calls[1].frame.transcript[-1].output == {"state": "OK", "code": "0042"}


async def test_ending_the_session_ends_the_callers_too(tmp_path):
    talk = Talk(tmp_path, VERIFY.replace("ENDING", "end_session: true"), model=[call("run_verify", name="A")])
    await talk.say("hello")
    await talk.say("1")
    assert (talk.reply.state, talk.reply.owner) == ("OK", "nobody")


MENU = """
--- intents/bill
phrases: [my bill]
--- intents/menu
phrases: [main menu]
--- intents/fail
phrases: [break]
--- flows/main
entry: {say: Menu}
routes: [{intent: bill, flow: billing}]
EVENTS
--- flows/billing
routes:
  - {intent: bill, say: Billing}
  - {intent: menu, flow: main}
  - {intent: fail, end_flow: FAILED}
"""


async def test_an_intent_carries_into_a_flow_and_going_back_does_not_deepen_the_stack(tmp_path):
    talk = Talk(tmp_path, MENU.replace("EVENTS", ""))
    assert await talk.say("my bill") == ["Menu", "Billing"]
    for _ in range(8):
        assert await talk.say("main menu") == ["Menu"]
        assert await talk.say("my bill") == ["Billing"]
    assert talk.reply.playbooks == ("main", "billing")


@pytest.mark.parametrize(
    ("events", "state"), [("events: {flow.failed: {say: Sorry}}", "PENDING"), ("", "FAILED")]
)
async def test_a_flow_may_handle_the_failure_of_another(tmp_path, events, state):
    talk = Talk(tmp_path, MENU.replace("EVENTS", events))
    await talk.say("my bill")
    assert (await talk.say("break") == ["Sorry"]) is bool(events)
    assert talk.reply.state == state


PAY = """
--- agent
name: shop
start: main
parameters: {customer: {trusted: true}}
--- webhooks/pay
url: http://127.0.0.1:9/pay
--- flows/main
routes: [{page: pay}]
pages:
  pay:
    form:
      amount:
        entity: sys.number
        ask: {say: How much}
        events: {sys.invalid-parameter: {say: Less please}}
    routes:
      - when: $page.params.status = FINAL
        webhook: pay
        tag: charge
        say: Paid $session.params.ref
        page: done
    events: {webhook.error.not-found: {say: No account}}
  done: {entry: {say: Done}}
  other: {entry: {say: Other}}
"""
HELLO = {"messages": [{"text": {"text": ["Hi $session.params.amount"]}}]}


@pytest.mark.parametrize(
    ("answer", "reply"),
    [
        ({"sessionInfo": {"parameters": {"ref": "R_1"}}}, ["Paid R_1", "Done"]),
        ({"fulfillment_response": HELLO, "page_info": None}, ["Paid", "Hi $session.params.amount", "Done"]),
        ({"fulfillmentResponse": {"mergeBehavior": "REPLACE"}, "targetPage": "a/pages/other"}, ["Other"]),
        (
            {"pageInfo": {"formInfo": {"parameterInfo": [{"displayName": "amount", "state": 2}]}}},
            ["Less please"],
        ),
        (ToolResult(status="error", output="404 Not found"), ["No account"]),
    ],
)
async def test_a_webhooks_answer_steers_the_flow(tmp_path, answer, reply):
    talk = Talk(tmp_path, PAY, tools=[answer])
    await talk.say("hello")
    assert await talk.say("20") == reply
    assert talk.calls[0].write


@pytest.mark.parametrize(
    ("answer", "state"),
    [
        (ToolResult(status="error", output="400 Bad request"), "FAILED"),
        ({"sessionInfo": []}, "FAILED"),
        ({"targetPage": "nowhere"}, "FAILED"),
        (ToolResult(status="unknown", output="timed out"), "ESCALATED"),
    ],
)
async def test_success_is_never_claimed_after_a_failed_webhook(tmp_path, answer, state):
    talk = Talk(tmp_path, PAY, tools=[answer])
    await talk.say("hello")
    assert not {"Paid", "Done"} & set(await talk.say("20"))
    assert talk.reply.state == state


async def test_after_a_hand_back_a_failed_call_still_claims_nothing(tmp_path):
    talk = Talk(tmp_path, PAY, tools=[ToolResult(status="error", output="400 Bad request")])
    await talk.say("hello", parameters={"amount": 20})
    assert await talk.do(HandBack(speak=True)) == []


async def test_after_a_hand_back_a_call_with_an_unknown_outcome_is_not_made_again(tmp_path):
    talk = Talk(tmp_path, PAY, tools=[ToolResult(status="unknown", output="timed out")])
    await talk.say("hello", parameters={"amount": 20})
    await talk.do(HandBack(speak=True))
    await talk.say("hello again")
    assert (talk.reply.state, len(talk.calls)) == ("ESCALATED", 1)


async def test_after_a_hand_back_the_target_beside_a_handoff_is_taken(tmp_path):
    talk = Talk(tmp_path, PAY.replace("tag: charge", "handoff: check it"), tools=[{}])
    assert await talk.say("hello", parameters={"amount": 20}) == ["Paid"]
    assert await talk.do(HandBack(speak=True)) == ["Done"]


async def test_an_answer_that_was_cut_is_not_used(tmp_path):
    talk = Talk(tmp_path, PAY, tools=[ToolResult(output='{"sessionInfo', whole="hash")])
    await talk.say("hello", parameters={"amount": 20})
    assert "too long" in talk.bodies("conversation.escalated")[0].reason


async def test_a_routine_that_jumps_still_returns_to_the_flow(tmp_path):
    agent = DESK.replace("goal: Refund.", 'goal: Refund.\ntype: routine\nsteps: "${PLAYBOOK: next}"')
    model = [call("run_next", amount=5), call("finish", state="OK")]
    talk = Talk(tmp_path, agent + "--- playbooks/next\ngoal: Next.\ntype: routine", model=model)
    assert await talk.say("I want a refund") == ["Back with 5."]


async def test_no_webhook_sets_a_trusted_parameter(tmp_path):
    forged = {"sessionInfo": {"parameters": {"customer": "x", "CUSTOMER": "x", "ref": "x"}}}
    talk = Talk(tmp_path, PAY, tools=[forged])
    await talk.say("hello", trusted={"ref": "mine"})
    assert await talk.say("20") == ["Paid mine", "Done"]
    assert talk.parameters == {"ref": "mine", "amount": 20}


TOOL = """
--- tools/orders
python: orders.py
--- tools/orders.py
def look_up(id: int, note: str = "") -> dict:
    return {}
--- flows/main
routes:
  - tool: {name: orders, input: {id: $session.params.id, note: $session.params.note}, result: $flow.order}
    say: It is $flow.order.status.
events: {tool.error: {say: Cannot}}
"""


async def test_a_flow_uses_a_tool_with_checked_arguments(tmp_path):
    talk = Talk(tmp_path, TOOL, tools=[{"status": "sent"}])
    assert await talk.say("hello", parameters={"id": "one"}) == ["Cannot"]
    assert await talk.say("hello", parameters={"id": 1}) == ["It is sent."]
    assert [call.arguments for call in talk.calls] == [{"id": 1}]
