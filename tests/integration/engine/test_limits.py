"""A model that misbehaves or is down never leaves the customer without an answer."""

import itertools
import time

import pytest
from starlette.responses import JSONResponse, Response

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Reply
from tests.support.engine import said
from tests.support.model import Says, call, chunks, finish


async def reason_for_escalation(engine, reply, state="ESCALATED"):
    assert (reply.state, reply.owner, len(reply.messages)) == (state, "queue", 1)
    assert "colleague" in reply.messages[0].text
    (escalation,) = await engine.events(EventKind.ESCALATED)
    return escalation["reason"]


@pytest.mark.parametrize(
    ("mistake", "told"),
    [
        (call("deleteEverything"), "Use one of: getOrder, createRefund, run_returns, finish"),
        (call("run_refund", order_id="A-1"), "There is no function run_refund"),
        (call("createRefund", amount=5), "'order_id' is a required property"),
        (call("createRefund", order_id="A-1", amount="lots"), "amount: 'lots' is not of type 'number'"),
        (Says(calls=[("createRefund", '{"order_id": "A-')]), "not a complete JSON object"),
        (call("finish", state="DONE"), "'DONE' is not one of"),
        (Says(), "Your answer was empty"),
    ],
)
async def test_a_mistake_runs_nothing_and_goes_back_to_the_model(engine, mistake, told):
    await engine.deploy()
    engine.model.answers(mistake, "Sorry, which order?")
    assert said(await engine.send("refund me")) == ["Sorry, which order?"]
    assert told in engine.model.asked[1].last
    assert engine.shop.refunds == []


async def test_one_bad_call_stops_the_whole_message_and_its_text(engine):
    await engine.deploy()
    engine.model.answers(Says("Done!") + call("createRefund", order_id="A-1") + call("nope"), "Not yet.")
    assert said(await engine.send("refund me")) == ["Not yet."]
    assert engine.shop.refunds == []


async def test_mistakes_are_bounded(engine):
    await engine.deploy({"agent.yaml": {"limits": {"corrections": 2}}})
    engine.model.script = lambda asked: call("nope")
    reason = await reason_for_escalation(engine, await engine.send("hi"))
    assert "3 unusable answers" in reason
    assert len(engine.model.asked) == 3


async def test_a_finish_without_a_required_output_is_refused_by_name(engine):
    await engine.deploy({"agent.yaml": {"start": "returns"}})
    engine.model.answers(call("run_refund", order_id="A-1"), finish(), finish(amount=12.5), "All done.")
    assert said(await engine.send("refund A-1")) == ["All done."]
    assert "amount must be given" in engine.model.asked[2].last
    assert engine.model.asked[3].result["amount"] == 12.5


async def test_a_finish_beside_other_calls_waits_for_their_results(engine):
    await engine.deploy()
    engine.model.answers(call("getOrder", id="A-1") + finish(), "It is a kettle.")
    reply = await engine.send("what is A-1?")
    assert (said(reply), reply.state, len(engine.shop.reads)) == (["It is a kettle."], "PENDING", 1)


async def test_calling_one_tool_for_ever_is_no_progress(engine):
    await engine.deploy()
    engine.model.script = lambda asked: call("getOrder", id="A-1")
    assert "No progress" in await reason_for_escalation(engine, await engine.send("hi"))
    assert len(engine.shop.reads) == 5


async def test_repeating_one_line_is_no_progress(engine):
    await engine.deploy({"agent.yaml": {"limits": {"repeats": 3}}})
    engine.model.script = lambda asked: "Goodbye!"
    replies = [await engine.send(text) for text in ("bye", "bye then", "are we done?")]
    assert [said(reply) for reply in replies[:2]] == [["Goodbye!"]] * 2
    assert "No progress" in await reason_for_escalation(engine, replies[2])


async def test_a_turn_has_a_limit_on_steps(engine):
    await engine.deploy({"agent.yaml": {"limits": {"steps_per_turn": 4}}})
    numbers = itertools.count()
    engine.model.script = lambda asked: call("getOrder", id=f"A-{next(numbers)}")
    assert "more than 4 model calls" in await reason_for_escalation(engine, await engine.send("hi"))


async def test_playbooks_have_a_limit_on_depth(engine):
    await engine.deploy(
        {
            "agent.yaml": {"limits": {"depth": 3}},
            "playbooks/returns.yaml": {"steps": "- ${PLAYBOOK: returns}"},
        }
    )
    engine.model.script = lambda asked: call("run_returns")
    assert "more than 3 playbooks" in await reason_for_escalation(engine, await engine.send("hi"))


async def test_a_rate_limit_is_waited_out_as_long_as_it_asks(engine):
    await engine.deploy()
    times = []

    def script(asked):
        times.append(time.monotonic())
        return Response(status_code=429, headers={"Retry-After": "1"}) if len(times) == 1 else "Here I am."

    engine.model.script = script
    assert said(await engine.send("hi")) == ["Here I am."]
    assert times[1] - times[0] >= 1
    assert (await engine.events(EventKind.MODEL))[0]["call"]["attempts"] == 2


@pytest.mark.parametrize(("status", "attempts"), [(503, 4), (401, 1)])
async def test_a_model_that_stays_down_fails_the_conversation_to_a_person(engine, status, attempts):
    await engine.deploy()
    engine.model.script = lambda asked: Response(status_code=status, headers={"Retry-After": "0.01"})
    assert str(status) in await reason_for_escalation(engine, await engine.send("hi"), "FAILED")
    assert len(engine.model.asked) == attempts


async def test_tokens_of_a_broken_stream_are_withdrawn(engine):
    await engine.deploy()
    broken = Response("".join(chunks(Says("one two three four"))[:3]), media_type="text/event-stream")
    engine.model.answers("A first answer is held back.", broken, "the whole answer")
    await engine.send("hello")
    shown = ""
    async for event in engine.playcall.stream(engine.id, "hi"):
        if isinstance(event, Reply):
            assert said(event) == [shown] == ["the whole answer"]
        elif event.type == "discard":
            assert shown == "one two three "
            shown = ""
        elif event.type == "token":
            shown += event.data["text"]
    assert shown


def summarising(asked):
    return "SUMMARY of the start" if not asked.functions else f"Noted {asked.last[:8]}"


async def test_a_long_conversation_is_summarised_and_stays_within_its_budget(engine):
    await engine.deploy({"agent.yaml": {"model": {"token_budget": 1500}}})
    engine.model.script = summarising
    for number in range(12):
        await engine.send(f"part {number:02} " + "word " * 150)
    last = engine.model.asked[-1]
    assert "SUMMARY of the start" in last
    assert "part 00" not in last
    assert "part 11" in last
    assert any("part 00" in asked for asked in engine.model.asked if not asked.functions)
    assert max(len(str(asked.body)) for asked in engine.model.asked) < 1500 * 4


async def test_a_model_with_a_smaller_window_than_the_budget_gets_a_summary(engine):
    await engine.deploy()
    too_long = JSONResponse({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)
    engine.model.script = lambda asked: too_long if len(str(asked.body)) > 9000 else summarising(asked)
    replies = [await engine.send(f"part {number:02} " + "word " * 300) for number in range(8)]
    assert said(replies[-1]) == ["Noted part 07"]
    assert await engine.events(EventKind.SUMMARISED)
