"""Whatever a conversation piles up, what its workflows hand on fits in a Temporal payload."""

import pytest

from playcall.core.errors import Busy
from playcall.engine.machine.size_limits import MAX_INBOX_BYTES, MAX_UNSTORED_BYTES, OUTGROWN, size
from playcall.engine.machine.step import admit, step
from playcall.engine.records.commands import Close, HandBack, TakeOver
from playcall.engine.records.effects import (
    Flush,
    Return,
    Wake,
)
from tests.support.model import Says
from tests.support.talk import Talk

ROOM = 2 * 2**20 - MAX_UNSTORED_BYTES - MAX_INBOX_BYTES
NESTING = {
    "playbooks/returns.yaml": {"steps": "- ${TOOL: orders}, ${PLAYBOOK: returns} or ${PLAYBOOK: refund}"}
}


class WeighedTalk(Talk):
    """Each tool gives the most that it may, and every step's payload is measured."""

    def __init__(self, folder):
        super().__init__(folder, NESTING, tools=["x" * 32_000] * 100)

    def give(self, incoming):
        super().give(incoming)
        beside = self.waiting if isinstance(self.waiting, Return) else self.position.frame
        assert size((self.state, beside)) < ROOM


def reads(count):
    return Says(calls=[("getOrder", {"id": str(number)}) for number in range(count)])


async def test_a_playbook_that_outgrows_a_payload_fails_to_a_person(tmp_path):
    talk = WeighedTalk(tmp_path)
    await talk.say("all orders", reads(32), reads(32))
    assert (talk.brief.reason, talk.reply.owner) == (OUTGROWN, "queue")


async def test_playbooks_too_large_to_suspend_are_taken_over_and_start_afresh(tmp_path):
    talk = WeighedTalk(tmp_path)
    talk.model.otherwise = lambda prompt: "Well?"
    await talk.say("all orders", *[reads(25) + Says(calls=[("run_returns", {})])] * 3)
    assert len(talk.state.stack) == 4
    await talk.do(TakeOver())
    assert (await talk.do(HandBack(speak=True)), talk.reply.playbooks) == (["Well?"], ("steering",))


def test_large_requests_wait_their_turn_and_large_events_are_stored_at_once(tmp_path):
    talk = WeighedTalk(tmp_path)
    large = [talk.turn("x" * 127_000) for _ in range(3)]
    for turn in large[:2]:
        admit(talk.position, turn)
        talk.arrive(turn)
    with pytest.raises(Busy, match="300,000 bytes"):
        admit(talk.position, large[2])
    admit(talk.position, talk.command(Close()))

    position, effects = step(talk.position, Wake(), talk.now)
    assert Flush() not in effects
    assert Flush() in step(position, Wake(), talk.now)[1]
