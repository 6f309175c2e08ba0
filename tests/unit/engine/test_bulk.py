"""Whatever a conversation piles up, what its workflows hand on fits in a Temporal payload."""

import itertools

import pytest

from playcall.authoring.folder import build_release
from playcall.core.errors import Busy
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.interpret import interpret
from playcall.engine.machine.size_limits import MAX_INBOX_BYTES, MAX_UNSTORED_BYTES, OUTGROWN, size
from playcall.engine.machine.step import admit, step
from playcall.engine.records.effects import (
    CallModel,
    Flush,
    ModelCall,
    PromptRecord,
    Return,
    ToolResult,
    Wake,
)
from playcall.engine.records.requests import Command, Turn
from playcall.store.releases import start_of
from tests.support.engine import write_agent

ROOM = 2 * 2**20 - MAX_UNSTORED_BYTES - MAX_INBOX_BYTES
NESTING = {
    "playbooks/returns.yaml": {"steps": "- ${TOOL: orders}, ${PLAYBOOK: returns} or ${PLAYBOOK: refund}"}
}


class Weighed(InMemoryConversation):
    def give(self, incoming):
        super().give(incoming)
        assert (
            size((self.state, self.waiting if isinstance(self.waiting, Return) else self.position.frame))
            < ROOM
        )


class Greedy:
    """Each answer of the model is a list of functions, and each tool gives the most that it may."""

    def __init__(self, release, *answers):
        self.release, self.answers, self.numbers = release, iter(answers), itertools.count()

    async def answer(self, effect):
        if not isinstance(effect, CallModel):
            return ToolResult(output="x" * 32_000)
        calls = tuple(
            Call(id=str(n), name=name, arguments={"id": str(n)} if name == "getOrder" else {})
            for name, n in zip(next(self.answers), self.numbers, strict=False)
        )
        answer = Answer(message=ModelMessage(text="" if calls else "Well?", calls=calls))
        call = ModelCall(model="m", prompt=PromptRecord(renderer=1, blocks=()), answer=answer)
        return interpret(self.release, effect, call)


@pytest.fixture
def release(tmp_path):
    return build_release(write_agent(tmp_path, NESTING))


@pytest.fixture
def run(release):
    return Weighed(start_of("c", release), 1000.0)


async def test_a_playbook_that_outgrows_a_payload_fails_to_a_person(release, run):
    await run.send(Turn(id="1", text="all orders"), Greedy(release, *[["getOrder"] * 32] * 3))
    (escalation,) = (event.body for event in run.events if event.kind == EventKind.ESCALATED)
    assert (escalation.reason, run.position.frame.owner) == (OUTGROWN, "queue")


async def test_playbooks_too_large_to_suspend_are_taken_over_and_start_afresh(release, run):
    world = Greedy(release, *[["getOrder"] * 25 + ["run_returns"]] * 3, [], [])
    await run.send(Turn(id="1", text="all orders"), world)
    assert len(run.state.stack) == 4
    for name in ("take_over", "hand_back"):
        order = {"ticket": "c~1", "supervising": True, "speak": True}
        await run.send(Command(id=name, actor="ana", name=name, arguments=order), world)
    reply = next(event.body for event in reversed(run.events) if event.kind == EventKind.REPLY)
    assert (reply.messages[0].text, reply.playbooks) == ("Well?", ("steering",))


def test_large_requests_wait_their_turn_and_large_facts_are_stored_at_once(run):
    large = [Turn(id=str(number), text="x" * 127_000) for number in range(3)]
    for turn in large[:2]:
        admit(run.position, turn)
        run.arrive(turn)
    with pytest.raises(Busy, match="300,000 bytes"):
        admit(run.position, large[2])
    admit(run.position, Command(id="c", actor="ana", name="close"))

    position, effects = step(run.position, Wake(), run.now)
    assert Flush() not in effects
    assert Flush() in step(position, Wake(), run.now)[1]
