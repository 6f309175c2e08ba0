"""Properties of the pure state machine under a model and tools that answer at random."""

import random
from collections import Counter

import msgspec
import pytest

from playcall.core.errors import PlaycallError
from playcall.core.journal import EventKind
from playcall.core.model_messages import ModelMessage, ResultMessage
from playcall.engine.machine.step import Frame, Position, step
from playcall.engine.records.effects import CallTool, ToolResult
from playcall.engine.records.requests import ClientResult, Command, Event, Turn
from playcall.engine.records.state import ConversationState
from playcall.models.protocol import ModelError
from tests.support.agents import release_of
from tests.support.model import Says
from tests.support.talk import Talk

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
    return release_of(tmp_path_factory.mktemp("agent"), CHANGES)


class RandomTalk(Talk):
    def __init__(self, release, chance):
        super().__init__(None, release)
        self.chance, self.keys, self.model.otherwise = chance, [], self.improvise

    def improvise(self, prompt):
        check_transcript(prompt.messages)
        if self.chance.random() < 0.005:
            return ModelError("down")
        calls = self.chance.choices(CALLS, k=self.chance.choice([0, 0, 1, 1, 1, 2]))
        return Says(self.chance.choice(["", " ", *"abcdef"]), calls)

    async def answer(self, effect):
        if isinstance(effect, CallTool):
            self.keys.append(effect.key)
            (status,) = self.chance.choices(["ok", "error", "unknown"], [20, 3, effect.use.write])
            self.tools.append(ToolResult(status=status))
        return await super().answer(effect)

    def give(self, incoming):
        """A step changes nothing that it is given, and is the same from a position that has been stored."""
        stored = msgspec.json.encode(self.position)
        restored = Position(*msgspec.json.decode(stored, type=tuple[Frame, ConversationState]))
        results = [step(position, incoming, self.now) for position in (self.position, restored)]
        assert msgspec.json.encode(self.position) == stored
        first, second = msgspec.json.decode(msgspec.json.encode(results))
        assert first == second
        super().give(incoming)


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
    talk, accepted = RandomTalk(release, chance), {}
    for number in range(25):
        request = random_request(chance, f"t{number}")
        try:
            await talk.send(request, talk)
        except PlaycallError:
            continue
        accepted[request.id] = request
        await talk.skip(chance.choice([1, 1, 1, 120]))
    return talk, accepted


@pytest.mark.parametrize("first", [0, 40])
async def test_every_accepted_request_gets_one_reply_and_no_customer_a_blank_one(release, first):
    for seed in range(first, first + 40):
        talk, accepted = await converse(release, seed)
        replies = talk.bodies(EventKind.REPLY)
        assert [reply.id for reply in replies if reply.id in accepted] == list(accepted), seed
        assert max(Counter(reply.id for reply in replies).values()) == 1, seed
        assert len(set(talk.keys)) == len(talk.keys), seed
        bot_had_it = True
        for reply in replies:
            assert all(message.text.strip() for message in reply.messages), seed
            if bot_had_it and getattr(accepted.get(reply.id), "text", ""):
                assert reply.messages or reply.tool_call, seed
            bot_had_it = reply.owner == "bot"
        kinds = Counter(event.kind for event in talk.events)
        assert (
            kinds[EventKind.INVOKED] - kinds[EventKind.RETURNED] == len(talk.callers) == len(talk.state.stack)
        ), seed
        assert kinds[EventKind.ESCALATED] <= 1, seed
