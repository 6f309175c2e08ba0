"""Queries: streaming, one at a time, cancelling, and surviving faults."""

import asyncio

import pytest
from starlette.responses import Response

from playcall.core.errors import Conflict
from playcall.core.messages import Buttons, File, Message
from playcall.engine.companion.records import BUSY, CANCELLED, AssistantAnswer, Chunk, Feedback, ToolUse
from playcall.engine.events import event_of
from playcall.engine.records.requests import Reply
from playcall.gateway.client import Playcall
from playcall.store.journal import journal
from playcall.store.store import Store
from playcall.workflows.companion import companion_id
from tests.support.companion import (
    FILES,
    QUESTION,
    RETURNS,
    answered,
    asked,
    begin,
    companion,
    in_order,
    shown,
    stalling,
    until,
)
from tests.support.engine import eventually
from tests.support.model import Says, call, chunks


async def test_an_answer_is_searched_for_streamed_cited_recorded_and_remembered(engine):
    helper = await begin(engine, companion(trigger="never", assistant_instructions="Be terse."))
    await engine.send("My kettle is dented")
    engine.model.companion = lambda asked: f"{RETURNS} Trust me [4]."
    items = await asked(engine)
    answer = items[-1]
    assert answer.text == shown(items) == f"{RETURNS} [1] Trust me."
    assert [(source.title, source.uri) for source in answer.sources] == [("Returns", "returns.md")]
    assert [(use.tool, use.state) for use in answer.calls] == [("policy", "ok")]
    (first,) = engine.model.companion_asked
    assert RETURNS in first and "Customer: My kettle is dented" in first and "Be terse." in first.system

    await helper.give_feedback(answer.id, Feedback(correctness="fully_correct"))
    await helper.give_feedback(answer.id, Feedback(comment="Good"))
    (record,) = await helper.records(engine.id)
    assert (record.content, record.feedback) == (
        answer,
        Feedback(correctness="fully_correct", comment="Good"),
    )
    model = (await engine.events("companion.step"))[-1]["model"]
    assert (model["model"], model["answer"]["usage"]["input"], len(model["prompt"]["blocks"])) == (
        "openai:scripted",
        100,
        4,
    )
    history = await engine.temporal.get_workflow_handle(companion_id(engine.id)).fetch_history()
    assert not any(b"returned" in event.SerializeToString() for event in history.events)

    await engine.temporal.get_workflow_handle(companion_id(engine.id)).terminate()
    await answered(engine, "Say that again")
    assert "Trust me." in engine.model.companion_asked[-1]


async def test_a_second_query_is_refused_and_a_cancel_closes_the_model_call_across_gateways(engine):
    await begin(engine)
    closed = asyncio.Event()
    engine.model.companion = in_order(stalling("Let me think about it", closed), "Fine.")
    items = engine.playcall.companion.ask(engine.id, QUESTION)
    await until(items, Chunk)
    async with (
        Store.open(engine.database) as store,
        Playcall.over(engine.temporal, store, engine.tuning) as other,
    ):
        with pytest.raises(Conflict, match=BUSY):
            await anext(other.companion.ask(engine.id, "And this?"))
        assert (await other.companion.cancel(engine.id)).error == CANCELLED
        assert await other.companion.cancel(engine.id) is None
        # No live event reaches this gateway, and it still gets the whole answer.
        again = [item async for item in other.companion.ask(engine.id, "Again")]
    assert shown(again) == again[-1].text == "Fine."
    assert (await until(items, AssistantAnswer)).state == "cancelled"
    await closed.wait()


async def test_of_queries_that_race_exactly_one_is_accepted(engine):
    helper = await begin(engine)
    engine.model.companion = lambda asked: asyncio.Event().wait()
    outcomes = await asyncio.gather(
        *(anext(helper.ask(engine.id, "Hm?")) for _ in range(10)), return_exceptions=True
    )
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["AssistantAnswer", *["Conflict"] * 9]


async def test_a_cancel_stops_a_read_and_the_next_query_works(engine):
    helper = await begin(engine)
    release = asyncio.Event()
    engine.shop.on_order = lambda order: release.wait()
    engine.model.companion = in_order(call("getOrder", id="A-1"), "It works.")
    items = helper.ask(engine.id, "Where is A-1?")
    await until(items, ToolUse, action="getOrder")
    await eventually(lambda: engine.shop.reads)
    await helper.cancel(engine.id)
    await eventually(engine.shop.reads[0].is_disconnected)
    release.set()
    assert (await answered(engine)).text == "It works."
    assert not any(message.get("tool_calls") for message in engine.model.companion_asked[-1].messages)


async def test_a_stream_that_drops_starts_again_under_a_new_attempt_without_repeating_calls(engine):
    await begin(engine)
    dropped = Response("".join(chunks(Says("One two three four"))[:3]), media_type="text/event-stream")
    engine.model.companion = in_order(
        Says("Looking.") + call("getOrder", id="A-1"), dropped, "It is a kettle."
    )
    items = await asked(engine, "What is A-1?")
    assert {item.attempt for item in items if isinstance(item, Chunk)} == {1, 2}
    assert shown(items) == items[-1].text == "Looking.\nIt is a kettle."
    assert len(engine.shop.reads) == 1


async def test_with_nothing_found_an_answer_that_cites_gives_way_to_the_fallback(engine):
    await begin(engine, companion(fallback="Ask a supervisor."))
    engine.model.companion = in_order("Zebras fly free [1].", "Nobody has spoken yet.")
    items = await asked(engine, "Zebra quota?")
    assert (shown(items), items[-1].text, items[-1].sources) == ("Ask a supervisor.", "Ask a supervisor.", ())
    assert (await answered(engine, "Summarise")).text == "Nobody has spoken yet."


async def test_a_failing_model_ends_the_query_and_frees_the_conversation(engine):
    await begin(engine)
    engine.model.companion = in_order(Response(status_code=400), "Back.")
    failed = await answered(engine)
    assert failed.state == "failed" and "400" in failed.error
    assert (await answered(engine, id="q")).text == (await answered(engine, id="q")).text == "Back."


async def test_bad_calls_go_back_to_the_model_and_endless_calls_end(engine):
    await begin(engine)
    engine.model.companion = lambda asked: call("getOrder", wrong=1) if asked.functions else "I give up."
    assert (await answered(engine)).text == "I give up."
    assert "do not fit" in engine.model.companion_asked[1].last and not engine.shop.reads


async def test_a_query_outlives_its_worker(engine):
    helper = await begin(engine)
    engine.model.companion = in_order(stalling("Let me think", asyncio.Event()), "Done.")
    items = helper.ask(engine.id, QUESTION)
    await until(items, Chunk)
    await engine.stop_worker()
    await engine.start_worker()
    assert (await until(items, AssistantAnswer)).text == "Done."


async def test_trusted_parameters_bind_the_filter(engine):
    files = FILES | {
        "agent.yaml": {"parameters": {"country": {"type": "string", "trusted": True}}},
        "knowledge/returns.md": f"---\ncountry: us\n---\n{RETURNS}",
        "knowledge/de.md": "---\ncountry: de\n---\nOrders can be returned within 14 days.",
        "tools/policy.yaml": {"documents": "../knowledge", "filter": "country: ANY($country)"},
    }
    helper = await begin(engine, files, trusted={"country": "de"})
    await answered(engine)
    assert "14 days" in engine.model.companion_asked[0] and "30 days" not in engine.model.companion_asked[0]
    await helper.start(engine.id + "x")
    *_, answer = [item async for item in helper.ask(engine.id + "x", QUESTION)]
    assert answer.calls[0].state == "error" and "14 days" not in engine.model.companion_asked[1]


async def test_the_model_is_told_of_the_files_and_buttons_in_a_message(engine):
    await begin(engine)
    parts = (File(url="https://shop.example/1.pdf"), Buttons(choices=("Yes", "No")))
    reply = Reply(id="r", messages=(Message(by="person", parts=parts),), owner="person")
    await engine.store.write(journal.annotate, engine.id, event_of(reply, 1))
    prompts = []
    engine.model.companion = lambda asked: prompts.append(asked.last) or "A label."
    await answered(engine, "What did I send?")
    assert "Agent: [file: https://shop.example/1.pdf] [buttons: Yes | No]" in prompts[-1]
