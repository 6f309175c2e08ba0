"""The body of each kind of journal event that a conversation's workflows record.

Read an event with `match body_of(event):`. The companion's events are in `companion/records.py`.
"""

from typing import Any, Literal, Protocol

import msgspec
from msgspec import UNSET, UnsetType

from playcall.core.journal import ENGINE, EventKind, JournalEvent, TicketEvent
from playcall.core.messages import Message
from playcall.core.model_messages import Call
from playcall.core.records import Record
from playcall.engine.records.effects import Failed, ModelCall, Summarised, ToolResult, Upgrade
from playcall.engine.records.flow_effects import FlowResult, HandlersResult
from playcall.engine.records.requests import Command, Reply, Request, Turn
from playcall.engine.records.state import Outcome, Start, Wait, Write
from playcall.engine.tickets.changes import TicketChange
from playcall.playbooks.definitions.base import State
from playcall.playbooks.moves import EntryPoint, UseTool


class ConversationEnded(Record, frozen=True, kw_only=True):
    state: State
    reason: str


class Escalated(Record, frozen=True, kw_only=True):
    state: State
    reason: str
    summary: str
    playbooks: tuple[str, ...]
    unknown: tuple[Write, ...]


class Moved(Record, frozen=True, kw_only=True):
    release: str


class WorkflowLost(Record, frozen=True, kw_only=True):
    workflow: str


class TimerFired(Record, frozen=True, kw_only=True):
    wait: str | None = msgspec.field(default=None, name="errand")
    """The name of the wait or follow-up that fell due."""
    timer: Literal["deadline", "nudge", "idle"] | None = None


class Dropped(Record, frozen=True, kw_only=True):
    """Something that came to nothing, because a command or a failure cut the turn short."""

    late: ModelCall | None = None
    request: Request | None = None
    messages: tuple[Message, ...] | UnsetType = UNSET
    calls: tuple[Call, ...] | UnsetType = UNSET


class Invoked(Record, frozen=True, kw_only=True):
    invocation: int
    parent: int = 0
    entry: EntryPoint
    resumes: int = 0


class InvocationEnded(Record, frozen=True, kw_only=True):
    invocation: int
    outcome: Outcome


class ModelCalled(Record, frozen=True, kw_only=True):
    invocation: int
    call: ModelCall


class TranscriptSummarised(Record, frozen=True, kw_only=True):
    invocation: int
    result: Summarised


class FlowAdvanced(Record, frozen=True, kw_only=True):
    invocation: int
    result: FlowResult


class HandlersRan(Record, frozen=True, kw_only=True):
    invocation: int
    result: HandlersResult


class ToolCalled(Record, frozen=True, kw_only=True):
    invocation: int
    key: str
    use: UseTool


class ToolAnswered(Record, frozen=True, kw_only=True):
    key: str
    result: ToolResult


class WaitCancelled(Record, frozen=True, kw_only=True):
    name: str


BODIES: dict[str, type[Record]] = {
    EventKind.STARTED: Start,
    EventKind.ENDED: ConversationEnded,
    EventKind.ESCALATED: Escalated,
    EventKind.MOVED: Moved,
    EventKind.LOST: WorkflowLost,
    EventKind.UPGRADED: Upgrade,
    EventKind.TURN: Turn,
    EventKind.COMMAND: Command,
    EventKind.TIMER: TimerFired,
    EventKind.REPLY: Reply,
    EventKind.DROPPED: Dropped,
    EventKind.INVOKED: Invoked,
    EventKind.RETURNED: InvocationEnded,
    EventKind.MODEL: ModelCalled,
    EventKind.SUMMARISED: TranscriptSummarised,
    EventKind.FAILED: Failed,
    EventKind.FLOW: FlowAdvanced,
    EventKind.HANDLED: HandlersRan,
    EventKind.TOOL_CALLED: ToolCalled,
    EventKind.TOOL_ANSWERED: ToolAnswered,
    EventKind.WAIT_SET: Wait,
    EventKind.WAIT_CANCELLED: WaitCancelled,
    **dict.fromkeys(TicketEvent, TicketChange),
}
_KINDS = {body: kind for kind, body in BODIES.items() if body is not TicketChange}


class HasBody(Protocol):
    """A `JournalEvent`, or an entry as the store gives it."""

    @property
    def kind(self) -> str: ...
    @property
    def body(self) -> Any: ...


def event_of(
    body: Record, at: float, *, actor: str = ENGINE, answers: str = "", kind: str = ""
) -> JournalEvent:
    """The kind follows from the body's type. Only a `TicketChange` needs it given."""
    return JournalEvent(kind=kind or _KINDS[type(body)], actor=actor, at=at, body=body, answers=answers)


def body_of(event: HasBody) -> Record | None:
    """None if the body has been erased, or the kind is not in `BODIES`."""
    kind, body = BODIES.get(event.kind), event.body
    if kind is None or body is None:
        return None
    return msgspec.json.decode(body, type=kind) if isinstance(body, bytes) else msgspec.convert(body, kind)


def readable_body(entry: HasBody) -> Record | None:
    """As `body_of`, but also None if the body does not fit its type, for readers that can do without one entry.

    A newer worker can record a value that this code lacks.
    """
    try:
        return body_of(entry)
    except msgspec.ValidationError:
        return None
