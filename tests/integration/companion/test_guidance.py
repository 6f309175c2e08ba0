"""Guidance: its triggers, its entries, playbooks as entries, and what it leaves unsaid."""

import asyncio

import pytest
from starlette.responses import Response

from playcall.core.errors import Conflict, NotFound
from tests.support.companion import (
    FILES,
    answered,
    begin,
    companion,
    picks,
)
from tests.support.engine import eventually
from tests.support.model import call, finish

DAMAGED = {
    "name": "damaged",
    "condition": "An item arrived damaged.",
    "steps": ["Apologise.", "Ask for a photo."],
}
LATE = {"name": "late", "condition": "A parcel is late.", "steps": ["Look it up."], "tools": ["orders"]}


def guided(**settings):
    return companion(**{"tools": ["policy"], "guidance": [DAMAGED, LATE], "use_playbooks": False} | settings)


async def after(engine, text):
    return await engine.playcall.companion.suggestion(engine.id, (await engine.send(text)).id)


async def test_a_customers_message_brings_the_entry_its_steps_a_reply_and_sources(engine):
    helper = await begin(engine, guided(instructions="Stay calm."))
    engine.model.companion = picks("damaged", step=2, reply="Could you send a photo? [1]")
    given = await after(engine, "It came damaged. Can orders be returned?")
    assert (given.entry.name, given.reason, given.index) == ("damaged", "It fits.", 1)
    assert (given.actions, given.reply) == (("Ask for a photo.",), "Could you send a photo?")
    assert given.sources[0].uri == "returns.md"
    choosing, writing = engine.model.companion_asked
    assert "Stay calm." in choosing.system and "Stay calm." in writing.system
    assert "Apologise." in writing and "Look it up." not in writing and "getOrder" not in writing.functions
    assert (await helper.record(given.id)).content == given == await helper.suggestion(engine.id)

    assert await after(engine, "Hello?") is None
    engine.model.companion = picks("late", step=1, reply="I will check.")
    assert (await after(engine, "The other one is late")).index == 2
    assert "getOrder" in engine.model.companion_asked[-1].functions


async def test_an_entry_may_have_a_trigger_of_its_own(engine):
    promise = {"name": "promise", "steps": ["Note it."], "trigger": "agent_message", "suggest_reply": False}
    helper = await begin(engine, guided(guidance=[promise], trigger="never"))
    engine.model.companion = lambda asked: "A reply that is not wanted."
    assert await after(engine, "Hello") is None
    assert not engine.model.companion_asked
    given = await helper.suggestion(engine.id, await helper.reply(engine.id, "I will call you."))
    assert (given.actions, given.reply) == (("Note it.",), "")
    assert await engine.texts() == [("customer", "Hello"), ("person", "I will call you.")]


async def test_guidance_delays_no_message_and_a_newer_one_outdates_it(engine):
    helper = await begin(engine, guided(guidance=[]))
    engine.model.companion = lambda asked: (
        "About the second." if "second thing" in asked else asyncio.Event().wait()
    )
    first = await engine.send("first thing")
    await eventually(lambda: engine.model.companion_asked)
    waiting = asyncio.create_task(helper.suggestion(engine.id, first.id))
    assert (await after(engine, "second thing")).reply == "About the second."
    assert await waiting is None
    assert len(await helper.records(engine.id)) == 1


@pytest.mark.parametrize("first", [(), (finish("CANCELLED"),)], ids=["escalated", "given up, then escalated"])
async def test_after_an_escalation_the_person_goes_on_from_where_the_bot_stopped(engine, first):
    steps = "- Ask for the id.\n- Look it up with ${TOOL: orders}.\n- If it is in time:\n  - use ${PLAYBOOK: refund}."
    await engine.deploy(FILES | {"playbooks/returns.yaml": {"steps": steps}})
    engine.model.answers(
        call("run_returns"), call("getOrder", id="A-1"), *first, finish("ESCALATED", "Wants a person.")
    )
    engine.model.companion = lambda asked: (
        "Hm." if "choose" in asked.functions else call("suggest", step=1, reply="Shall I?")
    )
    given = await after(engine, "Return A-1, and give me a person")
    assert (given.entry.name, given.step, given.reason) == (
        "returns",
        3,
        "The bot stopped at step 3 of returns.",
    )
    assert given.actions == ("If it is in time:\n  - use the refund procedure.",)
    assert (
        "kettle" in engine.model.companion_asked[-1] and "Wants a person." in engine.model.companion_asked[-1]
    )


async def test_a_write_that_the_bot_made_is_not_among_the_next_actions(engine):
    await engine.deploy(FILES)
    engine.model.answers(
        call("run_returns"),
        call("run_refund", order_id="A-1"),
        call("createRefund", order_id="A-1"),
        finish("ESCALATED"),
    )
    engine.model.companion = picks("refund", step=1, reply="It has been refunded.")
    given = await after(engine, "Refund A-1")
    assert (given.entry.name, given.actions, given.reply) == ("refund", (), "It has been refunded.")


async def test_a_takeover_brings_guidance_and_the_bots_own_turns_bring_none(engine):
    await engine.deploy(guided(guidance=[]))
    engine.model.companion = lambda asked: "How can I help?"
    assert await after(engine, "hello") is None
    await engine.playcall.desk.take_over(engine.id)
    assert (await engine.playcall.companion.suggestion(engine.id)).reply == "How can I help?"
    assert len(engine.model.companion_asked) == 1


async def test_when_the_model_fails_the_likeliest_entrys_steps_still_come(engine):
    await begin(engine, guided())
    engine.model.companion = lambda asked: Response(status_code=400)
    given = await after(engine, "My parcel is late")
    assert given.actions == ("Look it up.",) and "400" in given.error


async def test_guidance_proposes_a_write_once(engine):
    await begin(engine, guided(guidance=[], tools=["policy", {"name": "orders", "use": "proactive"}]))
    engine.model.companion = lambda asked: (
        call("createRefund", order_id="A-1") + call("suggest", action="Refund.")
    )
    assert [use.state for use in (await after(engine, "Refund A-1")).calls if use.write] == ["proposed"]
    assert await after(engine, "Well?") is None
    assert not engine.shop.refunds
    engine.model.companion = lambda asked: "No."
    await answered(engine)
    assert list(engine.model.companion_asked[-1].functions) == ["policy"]


async def test_guidance_outlives_its_worker(engine):
    helper = await begin(engine, guided(guidance=[]))
    engine.model.companion = lambda asked: asyncio.Event().wait()
    await engine.send("hello")
    await eventually(lambda: engine.model.companion_asked)
    await engine.stop_worker()
    engine.model.companion = lambda asked: "Still here."
    await engine.start_worker()
    suggestion = await helper.suggestion(engine.id)
    assert (suggestion.reply, suggestion.error) == ("Still here.", "")


async def test_a_profile_comes_from_the_start_or_from_the_queue(engine):
    files = FILES | {
        "companions/vip.yaml": {"instructions": "Be lavish.", "tools": ["policy"], "use_playbooks": False},
        "profiles/gold.yaml": {"companion": "vip", "queues": ["default"]},
    }
    helper = await begin(engine, files, profile="gold")
    await after(engine, "hello")
    assert "Be lavish." in engine.model.companion_asked[0].system
    assert await helper.start(engine.id) is False
    assert await helper.profile(engine.id) == "gold"
    with pytest.raises(NotFound, match="default, gold"):
        await helper.start("other", profile="silver")

    engine.model.answers(finish("ESCALATED"))
    await engine.playcall.send(other := engine.id + "x", "A person!")
    assert await helper.profile(other) == "gold"
    await helper.use_profile(other, "default")
    assert await helper.profile(other) == "default"
    with pytest.raises(Conflict):
        await helper.start(other)
