"""Journal events as workflows hold them, before the store seals them into its hash chain."""

from enum import StrEnum
from typing import Any

from msgspec import field
from msgspec.structs import replace

from playcall.core.records import Record

ENGINE = "engine"
"""The actor of the events that no customer, person, model or tool caused."""


class EventKind(StrEnum):
    """The kinds that the conversation's own state machine records. Readers must allow for others."""

    STARTED = "conversation.started"
    ENDED = "conversation.ended"
    ESCALATED = "conversation.escalated"
    MOVED = "conversation.moved"
    LOST = "conversation.lost"
    UPGRADED = "engine.upgraded"
    TURN = "turn.received"
    COMMAND = "command.received"
    TIMER = "timer.fired"
    REPLY = "reply.sent"
    DROPPED = "reply.dropped"
    INVOKED = "invocation.started"
    RETURNED = "invocation.ended"
    MODEL = "model.called"
    SUMMARISED = "model.summarised"
    FAILED = "engine.failed"
    FLOW = "flow.advanced"
    HANDLED = "handlers.ran"
    TOOL_CALLED = "tool.called"
    TOOL_ANSWERED = "tool.answered"
    WAIT_SET = "errand.set"
    WAIT_CANCELLED = "errand.cancelled"


class TicketEvent(StrEnum):
    """What can happen to a ticket. Each is a kind of journal event, and the webhook event of the same name."""

    OPENED = "ticket.opened"
    CLAIMED = "ticket.claimed"
    RELEASED = "ticket.released"
    TRANSFERRED = "ticket.transferred"
    OVERDUE = "ticket.overdue"
    MESSAGE = "ticket.message"
    """The customer wrote."""
    REPLIED = "ticket.replied"
    NOTED = "ticket.noted"
    ANNOTATED = "ticket.annotated"
    """An event or a timer came, which the bot would have acted on."""
    CLOSED = "ticket.closed"


class JournalEvent(Record, frozen=True, kw_only=True):
    kind: str
    actor: str
    at: float
    """Seconds since the epoch."""
    body: Any
    """A record, or its JSON after it has travelled. `engine.events.body_of` gives the record either way."""
    answers: str = ""
    """For a reply, the id of its request."""

    @property
    def mark(self) -> str:
        """Enough to notice that a workflow and the store give one number to different events."""
        return f"{self.kind}@{round(self.at * 1000)}"


class UnstoredEvents(Record, frozen=True, kw_only=True):
    """The events that the store is not yet known to have."""

    stored: int = 0
    """How many events come before these."""
    events: tuple[JournalEvent, ...] = field(default=(), name="facts")
    last_answer: int = 0
    """The number of the latest reply among the stored events."""

    @property
    def total(self) -> int:
        return self.stored + len(self.events)

    def add(self, event: JournalEvent) -> "UnstoredEvents":
        return replace(self, events=(*self.events, event))

    def contradicts(self, number: int, mark: str) -> bool:
        """Whether the event with this number is here, and has another mark."""
        return (
            bool(mark)
            and self.stored < number <= self.total
            and self.events[number - self.stored - 1].mark != mark
        )

    def acknowledge(self, count: int) -> "UnstoredEvents":
        """Forget the events up to `count`, which the store now has."""
        known = self.events[: max(count - self.stored, 0)]
        answered = (number for number, event in enumerate(known, self.stored + 1) if event.answers)
        return UnstoredEvents(
            stored=self.stored + len(known),
            events=self.events[len(known) :],
            last_answer=max(answered, default=self.last_answer),
        )
