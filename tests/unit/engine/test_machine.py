"""Properties of the pure state machine under a model and tools that answer at random."""

import random
import uuid
from collections import Counter

import msgspec
import pytest

from playcall.authoring.folder import build_release
from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.core.model_messages import Answer, Call, ModelMessage, ResultMessage
from playcall.engine.in_memory import InMemoryConversation
from playcall.engine.interpret import interpret
from playcall.engine.machine.step import Frame, Position, step
from playcall.engine.records.effects import CallModel, Failed, ModelCall, PromptRecord, ToolResult
from playcall.engine.records.requests import ClientResult, Command, Event, Reply, Turn
from playcall.engine.records.rules import rules_of
from playcall.engine.records.state import ConversationState, Start
from tests.support.engine import write_agent

CHANGES = {
    "agent.yaml": {"idle": {"nudge_after": 50, "close_after": 5000}, "limits": {"client_tool_timeout": 70}},
    "playbooks/returns.yaml": {
        "tools": ["locate"],
        "waits": {"parcel": {"deadline": 300}},
        "follow_ups": {"check_in": {"after": 100}},
    },
    "tools/locate.yaml": {"description": "Where.", "function": {}, "read_only": True},
    "tools/orders.yaml": {"actions": {"createRefund": {"guards": {"confirm": "Refund {order_id}?"}}}},
}
CALLS = [
    ("getOrder", {"id": "A-1"}),
    ("createRefund", {"order_id": "A-1"}),
    ("run_returns", {}),
    ("run_refund", {"order_id": "A-1"}),
    ("locate", {}),
    ("wait_for_parcel", {}),
    ("schedule_check_in", {}),
    ("cancel_parcel", {}),
    ("finish", {"state": "CANCELLED"}),
]


@pytest.fixture(scope="module")
def release(tmp_path_factory):
    return build_release(write_agent(tmp_path_factory.mktemp("agent"), CHANGES))


class CheckedRun(InMemoryConversation):
    def give(self, incoming):
        """A step changes nothing that it is given, and is the same from a position that has been stored."""
        stored = msgspec.json.encode(self.position)
        restored = Position(*msgspec.json.decode(stored, type=tuple[Frame, ConversationState]))
        results = [step(position, incoming, self.now) for position in (self.position, restored)]
        assert msgspec.json.encode(self.position) == stored
        first, second = msgspec.json.decode(msgspec.json.encode(results))
        assert first == second
        super().give(incoming)


class RandomWorld:
    def __init__(self, release, chance):
        self.release, self.chance, self.keys = release, chance, []

    async def answer(self, effect):
        chance = self.chance
        if not isinstance(effect, CallModel):
            self.keys.append(effect.key)
            return ToolResult(status=chance.choices(["ok", "error", "unknown"], [20, 3, effect.use.write])[0])
        check_transcript(effect.frame.transcript)
        if chance.random() < 0.005:
            return Failed(reason="down")
        picked = chance.choices(CALLS, k=chance.choice([0, 0, 1, 1, 1, 2]))
        calls = tuple(Call(id=str(n), name=name, arguments=given) for n, (name, given) in enumerate(picked))
        message = ModelMessage(text=chance.choice(["", " ", *"abcdef"]), calls=calls)
        prompt = PromptRecord(renderer=1, blocks=())
        return interpret(
            self.release, effect, ModelCall(model="m", prompt=prompt, answer=Answer(message=message))
        )


def check_transcript(transcript):
    """Providers refuse a prompt in which a call is not followed directly by its result."""
    owed = []
    for message in transcript:
        if isinstance(message, ResultMessage):
            assert message.call_id == owed.pop(0)
        else:
            assert owed == []
            owed = [item.id for item in message.calls] if isinstance(message, ModelMessage) else []
    assert owed == []


def random_request(chance, id):
    kinds = [
        Turn(id=id, text="hello"),
        Turn(id=id, text="yes"),
        Turn(id=id, event=Event(name="parcel")),
        Turn(id=id, tool_result=ClientResult(output="here")),
        Command(id=id, actor="operator", name="close"),
    ]
    return chance.choices(kinds, [20, 20, 4, 8, 1])[0]


async def converse(release, seed):
    chance = random.Random(seed)
    begin = Start(
        conversation="c",
        release=release.id,
        agent="shop",
        rules=rules_of(release),
        nonce=str(uuid.UUID(int=seed)),
    )
    run, world, accepted = CheckedRun(begin, 1000.0), RandomWorld(release, chance), {}
    for number in range(25):
        request = random_request(chance, f"t{number}")
        try:
            await run.send(request, world)
        except PlaycallError:
            continue
        accepted[request.id] = request
        await run.wait(run.now + chance.choice([1, 1, 1, 120]), world)
    return run, world, accepted


@pytest.mark.parametrize("first", [0, 40])
async def test_every_accepted_request_gets_one_reply_and_no_customer_a_blank_one(release, first):
    for seed in range(first, first + 40):
        run, world, accepted = await converse(release, seed)
        replies = [
            msgspec.convert(event.body, Reply) for event in run.events if event.kind == EventKind.REPLY
        ]
        assert [reply.id for reply in replies if reply.id in accepted] == list(accepted), seed
        assert max(Counter(reply.id for reply in replies).values()) == 1, seed
        assert len(set(world.keys)) == len(world.keys), seed
        bot_had_it = True
        for reply in replies:
            assert all(message.text.strip() for message in reply.messages), seed
            if bot_had_it and getattr(accepted.get(reply.id), "text", ""):
                assert reply.messages or reply.tool_call, seed
            bot_had_it = reply.owner == "bot"
        kinds = Counter(event.kind for event in run.events)
        assert (
            kinds[EventKind.INVOKED] - kinds[EventKind.RETURNED] == len(run.callers) == len(run.state.stack)
        ), seed
        assert kinds[EventKind.ESCALATED] <= 1, seed
