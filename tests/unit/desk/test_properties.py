"""Whatever people, customers, timers and the model do, and in whatever order."""

from contextlib import suppress

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.authoring.folder import build_release
from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.machine.step import Frame
from playcall.engine.records.effects import CallModel, ModelCall, ModelResult, PromptRecord, ToolResult
from playcall.engine.records.requests import Command, Event, Turn
from playcall.engine.tickets.lifecycle import TRANSITIONS
from playcall.playbooks.definitions.base import State
from playcall.playbooks.moves import EntryPoint, Finish, RunChild, SetWait, UseTool
from playcall.store.releases import start_of
from tests.support.engine import write_agent

MOVES = [
    Finish(state=State.ESCALATED),
    Finish(state=State.OK),
    RunChild(entry=EntryPoint(name="returns")),
    SetWait(name="parcel", awaits_event=True, after=500),
    UseTool(tool="orders", action="createRefund", write=True),
    UseTool(tool="orders", action="createRefund", write=True, approval="backup"),
    None,
]
ORDERS = st.tuples(
    st.sampled_from([*(kind.name for kind in TRANSITIONS), "claim", "take_over"]),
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
        if not isinstance(effect, CallModel):
            return ToolResult(output="done")
        assert "SECRET" not in repr(effect)
        move = self.moves.pop() if self.moves else None
        message = ModelMessage(calls=(Call(id="c", name="f"),)) if move else ModelMessage(text="Hello")
        call = ModelCall(
            model="m", prompt=PromptRecord(renderer=1, blocks=()), answer=Answer(message=message)
        )
        return ModelResult(call=call, moves=(move,) if move else ())


def request(number, act, ticket):
    if isinstance(act, str):
        return Turn(id=str(number), **({"text": "hi"} if act == "text" else {"event": Event(name=act)}))
    name, actor, keep = act
    text = "SECRET" if name in ("note", "transfer", "release") else "words"
    seen = {"ticket": ticket.id, "seen_in": ticket.queue} if ticket else {}
    arguments = {"supervising": actor == "supervisor1" or name == "take_over", "text": text, "keep": keep}
    return Command(id=str(number), actor=actor, name=name, arguments=arguments | seen)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.lists(st.sampled_from(MOVES), max_size=12), st.lists(ACTS, min_size=10, max_size=40))
async def test_there_is_one_owner_and_the_bot_does_nothing_while_a_ticket_is_open(release, moves, acts):
    run, bot, accepted = InMemoryConversation(start_of("c", release), 1000), Bot(moves), []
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
    for event in run.events:
        if event.kind.startswith("ticket."):
            assert (ticket is None) == (event.kind == "ticket.opened")
            ticket = None if event.kind == "ticket.closed" else event.body.ticket
        elif event.kind == EventKind.REPLY:
            assert (event.body.owner in ("queue", "person")) == bool(ticket)
            if any(said.by == "person" for said in event.body.messages):
                assert event.actor == ticket.holder
        elif event.kind in (EventKind.MODEL, EventKind.TOOL_CALLED, EventKind.INVOKED, EventKind.ENDED):
            assert ticket is None
    assert [event.answers for event in run.events if event.answers.isdigit()] == accepted
