"""Whatever people, customers, timers and the model do, and in whatever order."""

from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.engine.machine.step import Frame
from playcall.engine.records import commands
from playcall.engine.tickets.lifecycle import TRANSITIONS
from tests.support.agents import guarded, release_of
from tests.support.model import call, finish
from tests.support.talk import SUPERVISOR, Talk

ANSWERS = [
    finish("ESCALATED"),
    finish(),
    call("run_returns"),
    call("wait_for_parcel"),
    call("createRefund", order_id="A-1", amount=1),
    call("createRefund", order_id="A-1", amount=500),
    "Hello",
]
COMMANDS = st.tuples(
    st.sampled_from([*TRANSITIONS, commands.Claim, commands.TakeOver]),
    st.sampled_from(["agent1", "agent1", SUPERVISOR]),
    st.sampled_from([(), (), ("parcel",)]),
)
ACTS = st.one_of(COMMANDS, COMMANDS, st.sampled_from(["text", "text", "parcel"]), st.sampled_from([1, 400]))
FOR_COLLEAGUES = (commands.AddNote, commands.Transfer, commands.ReturnToQueue)


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    changes = guarded(approve={"when": "amount > 100", "queue": "backup"}) | {
        "playbooks/steering.yaml": {"waits": {"parcel": {"deadline": 500}}},
        "queues/default.yaml": {"sla": [{"after": 300, "overflow": "backup"}], "quiet_after": 200},
        "queues/backup.yaml": {"priority": 1},
    }
    return release_of(tmp_path_factory.mktemp("agent"), changes)


def request_for(talk, act):
    if isinstance(act, str):
        return talk.turn("hi") if act == "text" else talk.turn(event=act)
    kind, actor, keep = act
    more = {"keep": keep} if issubclass(kind, commands.Closing) else {}
    command = kind(text="SECRET" if kind in FOR_COLLEAGUES else "words", **more)
    return talk.command(command, SUPERVISOR if kind is commands.TakeOver else actor)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(ANSWERS), max_size=12), st.lists(ACTS, min_size=10, max_size=40))
async def test_there_is_one_owner_and_the_bot_does_nothing_while_a_ticket_is_open(release, answers, acts):
    talk, accepted = Talk(None, release, model=answers), []
    talk.model.otherwise = lambda prompt: "Hello"
    for act in ["text", *acts]:
        if isinstance(act, int):
            await talk.skip(act)
        else:
            with suppress(PlaycallError):
                await talk.send(request := request_for(talk, act), talk)
                accepted.append(request.id)
        frame = talk.position.frame
        assert msgspec.json.decode(msgspec.json.encode(frame), type=Frame) == frame
    assert "SECRET" not in repr(talk.model_calls)
    ticket = None
    for event in talk.events:
        if event.kind.startswith("ticket."):
            assert (ticket is None) == (event.kind == "ticket.opened")
            ticket = None if event.kind == "ticket.closed" else event.body.ticket
        elif event.kind == EventKind.REPLY:
            assert (event.body.owner in ("queue", "person")) == bool(ticket)
            if any(said.by == "person" for said in event.body.messages):
                assert event.actor == ticket.holder
        elif event.kind in (EventKind.MODEL, EventKind.TOOL_CALLED, EventKind.INVOKED, EventKind.ENDED):
            assert ticket is None
    assert [event.answers for event in talk.events if event.answers.startswith("t")] == accepted
