"""The JSON of the desk's routes."""

from typing import Any, Literal

from playcall.api.shapes import Id, In, Out
from playcall.engine.tickets.lifecycle import Ending, TicketState
from playcall.playbooks.definitions.queue import Cause
from playcall.store.desk.people import Status


class OrderIn(In):
    id: Id | None = None
    """Sending an id again does nothing twice."""


class NextIn(In):
    queue: str = ""
    """Left out, any of the caller's queues."""


class MessageIn(OrderIn):
    text: str = ""
    payload: Any = None
    """Rich content for the client to show."""


class NoteIn(OrderIn):
    text: str


class ReleaseIn(OrderIn):
    note: str = ""


class TransferIn(ReleaseIn):
    queue: str = ""
    person: str = ""


class ResolveIn(OrderIn):
    summary: str = ""
    """What the person did. The bot is told, if it goes on."""
    keep: list[str] = []
    """The waits, follow-ups and events that the bot is still to act on. All others are called off."""


class HandBackIn(ResolveIn):
    speak: bool | None = None
    """Whether the bot speaks at once. Left out, it does if the customer had the last word."""


class ReasonIn(OrderIn):
    reason: str = ""


class PresenceIn(In):
    status: Status | None = None
    """Left out, the call is only a sign of life."""


class LimitIn(In):
    person: str
    max_chats: int


class TicketOut(Out):
    id: str
    conversation: str
    agent: str
    cause: Cause
    queue: str
    state: TicketState
    holder: str
    priority: int
    skills: list[str]
    reason: str
    summary: str
    language: str
    opened_at: float
    updated_at: float
    overdue: int
    """How many of its queue's SLA steps have passed."""
    due: float | None
    """When its next timer fires."""
    unanswered: bool
    """The customer had the last word."""
    ending: Ending | None
    stranded: bool
    """The conversation's workflow is gone, so the customer has to be reached in some other way."""
    erased: bool


class LevelOut(Out):
    name: str
    summary: str
    inputs: dict[str, Any]


class UseOut(Out):
    tool: str
    action: str
    arguments: dict[str, Any]


class WriteOut(Out):
    key: str
    """The idempotency key that was sent with it."""
    use: UseOut


class WaitOut(Out):
    name: str
    kind: Literal["wait", "follow_up", "event"]
    due: float | None
    note: str
    arrived: bool


class TicketEventOut(Out):
    name: str
    data: Any


class LoggedOut(Out):
    kind: str
    at: float
    actor: str
    queue: str
    holder: str
    text: str
    event: TicketEventOut | None


class CaseOut(TicketOut):
    parameters: dict[str, Any]
    trusted: list[str]
    """The parameters that the client application vouches for."""
    stack: list[LevelOut]
    """The playbooks and flows that were open, outermost first."""
    unknown: list[WriteOut]
    """Writes that may or may not have happened. Check before making one again."""
    done: list[WriteOut]
    """The conversation's latest writes that succeeded."""
    approval: UseOut | None
    """The call that `approve` lets the bot make."""
    waits: list[WaitOut]
    log: list[LoggedOut]


class TicketsOut(Out):
    tickets: list[TicketOut]


class TakenOut(Out):
    ticket: CaseOut | None


class QueueOut(Out):
    name: str
    description: str
    open: bool
    waiting: int
    held: int
    oldest: float | None
    """When the oldest waiting ticket was opened."""


class QueuesOut(Out):
    queues: list[QueueOut]


class PersonOut(Out):
    name: str
    status: Status
    chats: int
    max_chats: int
    queues: list[str] | None
    """Null for a supervisor, who works in all."""
    skills: list[str] | None
    seen_at: float


class PeopleOut(Out):
    people: list[PersonOut]


class DeliveryOut(Out):
    conversation: str
    event: str
    hook: int
    """The webhook's place in `notify`, from 0."""
    queued_at: float
    attempts: int
    problem: str
    due: float | None
    given_up: bool


class DeliveriesOut(Out):
    deliveries: list[DeliveryOut]


class RetriedOut(Out):
    retried: int
