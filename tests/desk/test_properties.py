"""Whatever people, customers, timers and the model do, and in whatever order."""

from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring.folder import build_release
from playcall.playbooks.definitions.base import State
from playcall.playbooks.desk.ticket import TRANSITIONS, Order
from playcall.playbooks.errors import PlaycallError
from playcall.playbooks.facts import Kind
from playcall.playbooks.machine.effects import ModelCall, PromptRecord, Think, Thought, ToolResult
from playcall.playbooks.machine.memory import Run
from playcall.playbooks.machine.moves import Descend, Entry, Finish, Promise, UseTool
from playcall.playbooks.machine.requests import Command, Event, Turn
from playcall.playbooks.machine.step import Frame
from playcall.playbooks.messages import Answer, Call, ModelMessage
from playcall.store.releases import start_of
from tests.support.engine import write_agent

MOVES = [
    Finish(state=State.ESCALATED),
    Finish(state=State.OK),
    Descend(entry=Entry(name="returns")),
    Promise(name="parcel", awaits_event=True, after=500),
    UseTool(tool="orders", action="createRefund", write=True),
    UseTool(tool="orders", action="createRefund", write=True, approval="backup"),
    None,
]
ORDERS = st.tuples(
    st.sampled_from([*TRANSITIONS, "claim", "take_over"]),
    st.sampled_from(["agent1", "agent1", "supervisor1"]),
    st.sampled_from([(), (), ("parcel",)]),
)
ACTS = st.one_of(ORDERS, ORDERS, st.sampled_from(["text", "text", "parcel"]), st.sampled_from([1, 400]))


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    changes = {
        "playbooks/steering.yaml": {"waits": {"parcel": {"deadline": 500}}},
        "queues/default.yaml": {"sla": [{"after": 300, "overflow": "backup"}], "quiet_after": 200},
        "queues/backup.yaml": {"priority": 1},
    }
    return build_release(write_agent(tmp_path_factory.mktemp("agent"), changes))


class Bot:
    def __init__(self, moves):
        self.moves = list(moves)

    async def answer(self, effect):
        if not isinstance(effect, Think):
            return ToolResult(output="done")
        assert "SECRET" not in repr(effect)
        move = self.moves.pop() if self.moves else None
        message = ModelMessage(calls=(Call(id="c", name="f"),)) if move else ModelMessage(text="Hello")
        call = ModelCall(
            model="m", prompt=PromptRecord(renderer=1, blocks=()), answer=Answer(message=message)
        )
        return Thought(call=call, moves=(move,) if move else ())


def request(number, act, ticket):
    if isinstance(act, str):
        return Turn(id=str(number), **({"text": "hi"} if act == "text" else {"event": Event(name=act)}))
    name, actor, keep = act
    text = "SECRET" if name in ("note", "transfer", "release") else "words"
    seen = {"ticket": ticket.id, "seen_in": ticket.queue} if ticket else {}
    order = Order(supervising=actor == "supervisor1" or name == "take_over", text=text, keep=keep, **seen)
    return Command(id=str(number), actor=actor, name=name, arguments=msgspec.to_builtins(order))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(MOVES), max_size=12), st.lists(ACTS, min_size=10, max_size=40))
async def test_there_is_one_owner_and_the_bot_does_nothing_while_a_ticket_is_open(release, moves, acts):
    run, bot, accepted = Run(start_of("c", release), 1000), Bot(moves), []
    for number, act in enumerate(["text", *acts]):
        if isinstance(act, int):
            await run.wait(run.now + act, bot)
        else:
            with suppress(PlaycallError):
                await run.send(request(number, act, getattr(run.position.frame, "ticket", None)), bot)
                accepted.append(str(number))
        frame = run.position.frame
        assert msgspec.json.decode(msgspec.json.encode(frame), type=Frame) == frame
    ticket = None
    for fact in run.facts:
        if fact.kind.startswith("ticket."):
            assert (ticket is None) == (fact.kind == "ticket.opened")
            ticket = None if fact.kind == "ticket.closed" else fact.body.ticket
        elif fact.kind == Kind.REPLY:
            assert (fact.body.owner in ("queue", "person")) == bool(ticket)
            if any(said.by == "person" for said in fact.body.messages):
                assert fact.actor == ticket.holder
        elif fact.kind in (Kind.MODEL, Kind.TOOL_CALLED, Kind.INVOKED, Kind.ENDED):
            assert ticket is None
    assert [fact.answers for fact in run.facts if fact.answers.isdigit()] == accepted
