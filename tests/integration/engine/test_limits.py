"""A model that is down or refuses a prompt never leaves the customer without an answer."""

import time

import pytest
from starlette.responses import JSONResponse, Response

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Reply
from tests.support.engine import said
from tests.support.model import Says, chunks


async def reason_for_escalation(engine, reply, state="ESCALATED"):
    assert (reply.state, reply.owner, len(reply.messages)) == (state, "queue", 1)
    assert "colleague" in reply.messages[0].text
    (escalation,) = await engine.events(EventKind.ESCALATED)
    return escalation["reason"]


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


async def test_a_model_with_a_smaller_window_than_the_budget_gets_a_summary(engine):
    await engine.deploy()
    too_long = JSONResponse({"error": {"code": "context_length_exceeded", "message": "Too long."}}, 400)
    engine.model.script = lambda asked: too_long if len(str(asked.body)) > 9000 else summarising(asked)
    replies = [await engine.send(f"part {number:02} " + "word " * 300) for number in range(8)]
    assert said(replies[-1]) == ["Noted part 07"]
    assert await engine.events(EventKind.SUMMARISED)
