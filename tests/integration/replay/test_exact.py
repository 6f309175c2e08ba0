"""What ran on Temporal replays in memory, and a changed record does not."""

import asyncio
from copy import deepcopy
from dataclasses import replace

import pytest
from starlette.responses import Response

from playcall.audit.replay.exact import prompt_at, replay
from playcall.audit.replay.recording import recording_of
from playcall.authoring.folder import build_release
from playcall.core.errors import Conflict, Erased, NotFound
from playcall.core.journal import EventKind
from playcall.engine.records.commands import SendReply
from playcall.engine.records.requests import ClientResult, Event
from playcall.store.journal import journal
from tests.support.engine import eventually, write_agent
from tests.support.model import call, finish
from tests.support.staff import held, supervisor
from tests.support.stories import FLOWS, LOCATE, a_return, journey


@pytest.fixture
def confirmed(recorded, against, engine):
    """It replays exactly, has these kinds of event, and is the same on its own release with no model asked."""

    async def confirmed(*kinds, changes=None):
        recording = await recorded()
        result = replay(recording)
        assert (result.difference, result.events) == (None, len(recording.events))
        assert {event.kind for event in recording.events} >= set(kinds)
        if EventKind.MOVED not in kinds:
            comparison = await against(changes)
            assert (comparison.verdict, comparison.calls_asked) == ("same", 0)
        return result

    return confirmed


def edited(recording, kind, change, nth=0):
    """The recording with one body changed, and that entry's sequence number."""
    events = deepcopy(recording.events)
    at = [index for index, event in enumerate(events) if event.kind == kind][nth]
    change(events[at].body)
    return replace(recording, events=events), recording.sequences[at]


async def test_a_return_through_three_playbooks_replays_and_every_change_is_named(
    engine, recorded, confirmed
):
    await a_return(engine)
    result = await confirmed()
    assert (result.turns, result.prompts, result.tool_calls, result.replies) == (2, 8, 2, 2)
    recording = await recorded()

    changed, sequence = edited(
        recording, EventKind.REPLY, lambda body: body["messages"][0].update(text="No.")
    )
    found = replay(changed).difference
    assert (found.sequence, found.recorded, found.derived) == (sequence, "No.", "Shall I refund it?")

    changed, sequence = edited(
        recording, EventKind.TOOL_CALLED, lambda body: body["use"].update(arguments={}), 1
    )
    assert replay(changed).difference.sequence == sequence

    for kind, change in (
        (EventKind.TURN, lambda body: body.update(text="hello")),
        (EventKind.TOOL_ANSWERED, lambda body: body["result"].update(output={})),
    ):
        changed, sequence = edited(recording, kind, change)
        found = replay(changed).difference
        assert (found.kind, found.what) == (
            EventKind.MODEL,
            "The prompt differs in its conversation, by hash.",
        )
        assert found.sequence > sequence

    other = build_release(write_agent(engine.folder / "other", {"playbooks/refund.yaml": {"goal": "Pay."}}))
    assert "functions" in replay(replace(recording, releases={engine.release.id: other})).difference.what

    for gone in range(1, len(recording.events)):
        events = recording.events[:gone] + recording.events[gone + 1 :]
        assert replay(replace(recording, events=events)).difference, gone
    changed, _ = edited(recording, EventKind.MODEL, dict.clear)
    assert "does not fit" in replay(changed).difference.what


async def test_prompts_are_derived_again_and_another_renderer_is_not_taken_for_tampering(engine, recorded):
    await a_return(engine)
    recording = await recorded()
    calls = [entry.envelope.sequence for entry in await engine.entries(EventKind.MODEL)]
    prompt = prompt_at(recording, calls[3])
    assert (prompt.system, prompt.messages[-1].text) == (engine.model.asked[3].system, "yes")
    with pytest.raises(NotFound, match="no model call"):
        prompt_at(recording, 1)

    older, _ = edited(
        recording, EventKind.MODEL, lambda body: body["call"]["prompt"].update(renderer=0, blocks=["x"])
    )
    result = replay(older)
    assert (result.confirmed, result.difference, result.prompts, result.renderers) == (False, None, 7, {0})
    with pytest.raises(NotFound, match="renderer"):
        prompt_at(older, calls[0])

    with pytest.raises(Erased):
        recording_of([entry._replace(body=None) for entry in await engine.entries()], {})


async def test_a_difference_shows_no_sensitive_value(engine, recorded, confirmed):
    changes = {"agent.yaml": {"parameters": {"pin": {"sensitive": True}}}}
    await engine.deploy(changes)
    await engine.send("card 4242 4242 4242 4242, pin 90817", parameters={"pin": "90817"})
    await confirmed(changes=changes)
    changed, _ = edited(await recorded(), EventKind.REPLY, lambda body: body["messages"][0].update(text="Hi"))
    assert replay(changed).difference.derived == "You said: card ⟦card 1⟧, pin ⟦pin 1⟧"

    masked = await engine.store.read(journal.entries, engine.id, masked=True)
    result = replay(recording_of(masked, {engine.release.id: engine.release}))
    assert (result.difference, result.masked, result.prompts, result.masked_prompts) == (None, True, 0, 1)


async def test_client_tools_summaries_and_a_failed_model(engine, confirmed):
    changes = LOCATE | {"agent.yaml": {"model": {"token_budget": 1200}}}
    await engine.deploy(changes)
    engine.model.answers(call("locate"), "In Oslo.")
    await engine.send("where am I?")
    await engine.send("still there?")
    with pytest.raises(Conflict):
        await engine.send(tool_result=ClientResult(id="wrong", output=1))
    await engine.send(tool_result=ClientResult(output={"city": "Oslo"}))
    engine.model.script = lambda asked: f"Answer {len(engine.model.asked)}."
    for number in range(3):
        await engine.send(f"word{number} " * 250)
    engine.model.script = lambda asked: Response(status_code=401)
    await engine.send("and now?")
    await confirmed(EventKind.TOOL_ANSWERED, EventKind.SUMMARISED, EventKind.FAILED, changes=changes)


async def test_events_waits_and_timers(engine, confirmed):
    await engine.deploy(journey(after="50ms"))
    engine.model.answers(
        *(call("run_returns"), call("wait_for_parcel"), "Post it."),
        *(call("schedule_check_in"), "It is here.", "All well?"),
    )
    await engine.send("a return")
    await engine.send(event=Event(name="parcel"))

    async def followed_up():
        return ("bot", "All well?") in await engine.texts()

    await eventually(followed_up)
    await engine.playcall.operations.close(engine.id)
    await confirmed(EventKind.WAIT_SET, EventKind.TIMER, EventKind.ENDED, changes=journey(after="50ms"))


async def test_a_takeover_in_mid_turn_the_desk_and_hand_back(engine, confirmed):
    await engine.deploy()
    engine.model.answers(call("run_returns"), "Which order?", asyncio.Event().wait(), "Back again.")
    await engine.send("a return")
    sending = asyncio.create_task(engine.send("A-1"))
    await eventually(lambda: len(engine.model.asked) == 3)
    desk = supervisor(engine)
    ticket = await desk.take_over(engine.id, "Watching.")
    await sending
    await desk.reply(ticket.id, "A person here.")
    await engine.send("thanks")
    await desk.hand_back(ticket.id, "Sorted out.", speak=False)
    await engine.send("hello again")
    await confirmed(EventKind.COMMAND, "ticket.opened", "ticket.closed")


async def test_a_command_that_broke_the_engine(engine, confirmed):
    await engine.deploy()
    desk, ticket = await held(engine)
    with pytest.raises(Conflict, match="engine broke"):
        await desk._command(engine.id, SendReply(text=5))
    await desk.resolve(ticket)
    await confirmed(EventKind.FAILED, EventKind.ENDED)
    (dropped,) = await engine.events(EventKind.DROPPED)
    assert (dropped["request"]["actor"], dropped["request"]["arguments"]) == ("agent1", {"text": 5})


async def test_a_takeover_heard_during_a_tool_call_withholds_a_guards_question(engine, confirmed):
    guards = {"confirm": "Refund {order_id}?"}
    changes = {"tools/orders.yaml": {"timeout": 60, "actions": {"createRefund": {"guards": guards}}}}
    await engine.deploy(changes)
    found = asyncio.Event()
    engine.shop.on_order = lambda order: found.wait()
    engine.model.answers(call("getOrder", id="A-1") + call("createRefund", order_id="A-1"))
    sending = asyncio.create_task(engine.send("refund A-1"))
    await eventually(lambda: engine.shop.reads)
    taking = asyncio.create_task(supervisor(engine).take_over(engine.id))

    async def heard():
        return any(b'"take_over"' in payload for payload in await engine.payloads())

    await eventually(heard)
    found.set()
    await taking
    assert (await sending).messages == ()
    await confirmed(EventKind.DROPPED, changes=changes)


async def test_a_move_to_another_release(engine, confirmed):
    await engine.deploy()
    await engine.send("one")
    await engine.deploy({"playbooks/steering.yaml": {"goal": "Be brief."}})
    await engine.playcall.operations.move(engine.id)
    await engine.send("two")
    assert (await confirmed(EventKind.MOVED)).prompts == 2


async def test_a_lost_baton(engine, confirmed):
    await engine.deploy()
    engine.model.answers(call("run_returns"), "Which order?")
    await engine.send("a return")
    await engine.entries()
    await engine.temporal.get_workflow_handle(f"playcall/{engine.id}/2").terminate()
    await engine.send("A-1")
    await confirmed(EventKind.LOST, EventKind.ESCALATED)


async def test_flows_and_handlers(engine, confirmed):
    await engine.deploy(FLOWS)
    engine.model.answers(call("run_claim"), finish())
    await engine.send("my parcel is damaged")
    await engine.send("twenty")
    await confirmed(EventKind.FLOW, EventKind.HANDLED, changes=FLOWS)
