"""Facts: what the journal records, before the store seals them into its hash chain."""

from enum import StrEnum
from typing import Any

from msgspec.structs import replace

from playcall.playbooks.messages import Record


class Kind(StrEnum):
    """The kinds that the conversation's own state machine records. Readers must allow for others."""

    STARTED = "conversation.started"
    ENDED = "conversation.ended"
    ESCALATED = "conversation.escalated"
    MOVED = "conversation.moved"
    LOST = "conversation.lost"
    TURN = "turn.received"
    COMMAND = "command.received"
    TIMER = "timer.fired"
    REPLY = "reply.sent"
    DROPPED = "reply.dropped"
    INVOKED = "invocation.started"
    RETURNED = "invocation.ended"
    MODEL = "model.called"
    CONDENSED = "model.summarised"
    BROKE = "engine.failed"
    FLOW = "flow.advanced"
    HANDLED = "handlers.ran"
    TOOL_CALLED = "tool.called"
    TOOL_ANSWERED = "tool.answered"
    ERRAND_SET = "errand.set"
    ERRAND_CANCELLED = "errand.cancelled"


class Fact(Record, frozen=True, kw_only=True):
    kind: str
    actor: str
    at: float
    """Seconds since the epoch."""
    body: Any
    """A record or plain JSON. Read it with `msgspec.convert`, which takes both."""
    answers: str = ""
    """For a reply, the id of its request."""


class Unstored(Record, frozen=True, kw_only=True):
    """The facts that the store is not yet known to have."""

    stored: int = 0
    """How many facts come before these."""
    facts: tuple[Fact, ...] = ()
    last_answer: int = 0
    """The count of facts at the latest reply among the stored ones."""

    @property
    def total(self) -> int:
        return self.stored + len(self.facts)

    def add(self, fact: Fact) -> "Unstored":
        return replace(self, facts=(*self.facts, fact))

    def acknowledge(self, count: int) -> "Unstored":
        """Forget the facts up to `count`, which the store now has."""
        known = self.facts[: max(count - self.stored, 0)]
        answered = (number for number, fact in enumerate(known, self.stored + 1) if fact.answers)
        return Unstored(
            stored=self.stored + len(known),
            facts=self.facts[len(known) :],
            last_answer=max(answered, default=self.last_answer),
        )
