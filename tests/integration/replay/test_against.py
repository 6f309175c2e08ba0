"""What an edit would have done to a recorded conversation."""

from starlette.responses import Response

from playcall.engine.records.requests import ClientResult, Event
from tests.support.model import call, finish
from tests.support.stories import LOCATE, RETURN, a_return, journey

STRICTER = {
    "playbooks/returns.yaml": {"steps": "- Use ${TOOL: orders}. Be strict about ${PLAYBOOK: refund}."}
}
LOOK_UP, ASK, REFUND, DONE = RETURN[1], RETURN[2], RETURN[3], RETURN[6]


def changed(lines):
    return [line.text for line in lines if line.changed]


async def test_each_kind_of_change_gets_its_verdict(engine, against):
    await a_return(engine)

    same = await against(STRICTER, LOOK_UP, ASK, REFUND, DONE)
    assert (same.verdict, same.calls_asked, same.calls_reused) == ("same", 4, 4)
    assert (same.recorded_tokens, same.new_tokens, same.spent_tokens) == (880, 880, 440)

    reworded = await against(STRICTER, LOOK_UP, "Refund it?", REFUND, DONE)
    assert (reworded.verdict, reworded.first.turn, reworded.first_action) == ("reworded", 1, None)
    assert changed(reworded.first.recorded) + changed(reworded.first.new) == [
        f"bot: {ASK}",
        "bot: Refund it?",
    ]

    later = await against(STRICTER, ASK, LOOK_UP, REFUND, DONE)
    assert (later.verdict, later.note, changed(later.new_outcome)) == ("different action", "", [])

    refused = await against(STRICTER, LOOK_UP, "It is too late.", "Sorry, no.")
    assert (refused.verdict, refused.first.turn, refused.first_action.turn) == ("different outcome", 1, 2)
    assert changed(refused.recorded_outcome) == ['tool orders.createRefund {"order_id":"A-1"}']
    assert "It is too late." in engine.model.asked[-1]

    escalated = await against(STRICTER, finish("ESCALATED", "Unsure."))
    assert (escalated.verdict, changed(escalated.new_outcome)) == (
        "different outcome",
        ["escalate ESCALATED (Unsure.)"],
    )

    assert (await against(STRICTER, Response(status_code=401))).verdict == "failed"


async def test_a_call_with_no_recording_ends_the_comparison(engine, against):
    await a_return(engine)
    read = await against(STRICTER, call("getOrder", id="B-2"))
    assert (read.verdict, read.note) == (
        "different action",
        "The recording has no result for this call of orders.getOrder.",
    )
    assert (await against(STRICTER, call("createRefund", order_id="B-2"))).verdict == "different outcome"
    twice = await against(STRICTER, LOOK_UP, call("createRefund", order_id="A-1"), ASK, REFUND)
    assert (twice.verdict, bool(twice.note)) == ("different outcome", True)


async def test_another_model_or_temperature_reuses_nothing_and_an_unused_example_changes_nothing(
    engine, against
):
    await a_return(engine)
    for comparison in (
        await against(None, *RETURN, model="openai:other"),
        await against({"agent.yaml": {"model": {"temperature": 1}}}, *RETURN),
    ):
        assert (comparison.verdict, comparison.calls_asked, comparison.calls_reused) == ("same", 8, 0)
    assert engine.model.asked[8].body["model"] == "other"
    unused = await against({"playbooks/returns/off.yaml": {"selection": "never", "actions": [{"user": "x"}]}})
    assert (unused.verdict, unused.calls_asked) == ("same", 0)


async def test_a_result_is_the_one_recorded_nearest_to_its_call(engine, against):
    await engine.deploy()
    engine.shop.on_order = lambda order: {"look": len(engine.shop.reads)}
    engine.model.answers(LOOK_UP, "One.", LOOK_UP, "Two.")
    await engine.send("status?")
    await engine.send("and now?")
    await against({"playbooks/steering.yaml": {"goal": "Other."}}, "One.", LOOK_UP, "Two.")
    assert engine.model.asked[-1].result == {"look": 2}


async def test_a_clients_result_answers_only_the_call_that_it_was_given_for(engine, against):
    await engine.deploy(LOCATE)
    engine.model.answers(call("locate", zoom=2, near=True), "In Oslo.")
    await engine.send("where am I?")
    await engine.send(tool_result=ClientResult(output="Oslo"))
    edit = LOCATE | {"agent.yaml": {"instructions": "Be brief."}}
    assert (await against(edit, call("locate", near=True, zoom=2.0), "In Oslo.")).verdict == "same"
    assert "no result for this call" in (await against(edit, call("locate", zoom=3))).note


async def test_a_new_guard_has_its_say(engine, against):
    await engine.deploy()
    engine.model.answers(call("createRefund", order_id="Z-9"), "Done.")
    await engine.send("refund me")
    guards = {"tools/orders.yaml": {"actions": {"createRefund": {"guards": {"grounded": ["order_id"]}}}}}
    assert (await against(guards, "Which order?")).verdict == "different outcome"
    assert "neither the customer nor a tool" in engine.model.asked[-1].last


async def test_a_shorter_deadline_fires_where_the_recording_had_an_event(engine, against):
    await engine.deploy(journey())
    engine.model.answers(call("run_returns"), call("wait_for_parcel"), "Post it.", "It came.")
    await engine.send("a return")
    await engine.send(event=Event(name="parcel"))
    await engine.until_said("It came.")
    await engine.playcall.operations.close(engine.id)
    comparison = await against(journey(deadline="1ms"), "Nothing came.")
    assert changed(comparison.first.new) == ["timer parcel", "bot: Nothing came."]


async def test_a_comparison_shows_no_sensitive_value(engine, against):
    await engine.deploy()
    await engine.send("my card is 4242 4242 4242 4242")
    comparison = await against({"playbooks/steering.yaml": {"goal": "Other."}}, "Noted 4242424242424242.")
    assert "4242" in engine.model.asked[-1].last
    assert comparison.verdict == "reworded"
    assert "4242" not in repr(comparison.first)
