"""What the journal keeps of a ticket. Unlike the ticket itself, these hold what customers said."""

from typing import Any, Literal

from playcall.core.records import Record
from playcall.engine.records.requests import Event
from playcall.engine.records.state import Child, ConversationState, Outcome, PlaybookFrame, Write
from playcall.engine.tickets.lifecycle import Ticket
from playcall.playbooks.moves import UseTool


class OpenPlaybook(Record, frozen=True, kw_only=True):
    """One of the playbooks and flows that were open."""

    name: str
    summary: str = ""
    """What its caller told it."""
    inputs: dict[str, Any] = {}


class Brief(Record, frozen=True, kw_only=True):
    """What the bot leaves for the person."""

    reason: str = ""
    summary: str = ""
    language: str = ""
    parameters: dict[str, Any] = {}
    """The open playbooks' inputs, and over them the session's parameters."""
    trusted: tuple[str, ...] = ()
    """The parameters that the client application vouches for."""
    stack: tuple[OpenPlaybook, ...] = ()
    """Outermost first."""
    unknown: tuple[Write, ...] = ()
    """Writes that may or may not have happened."""
    approval: UseTool | None = None
    """The write that the bot will make if a person approves."""


class OpenWait(Record, frozen=True, kw_only=True):
    """Something that the bot would act on, and that `keep` can name."""

    name: str
    kind: Literal["wait", "follow_up", "event"]
    """An `event` came before anything waited for it."""
    due: float | None = None
    note: str = ""
    arrived: bool = False


class TicketChange(Record, frozen=True, kw_only=True):
    """The body of every ticket event."""

    ticket: Ticket
    """As it is afterwards."""
    text: str = ""
    event: Event | None = None
    brief: Brief | None = None
    waits: tuple[OpenWait, ...] = ()


def brief_of(outcome: Outcome, state: ConversationState) -> Brief:
    session, entries = state.session, [frame.entry for frame in outcome.suspended]
    inputs = {name: value for entry in entries for name, value in entry.inputs.items()}
    # What a model passed on must not pass for something that the client application vouched for.
    parameters = {name: value for name, value in inputs.items() if name not in session.trusted}
    return Brief(
        reason=outcome.reason or outcome.summary,
        summary=outcome.summary or next(filter(None, map(_story, reversed(outcome.suspended))), ""),
        language=session.language,
        parameters=parameters | session.parameters,
        trusted=tuple(name for name in session.trusted if name in session.parameters),
        stack=tuple(
            OpenPlaybook(name=entry.name, summary=entry.summary, inputs=entry.inputs) for entry in entries
        ),
        unknown=state.unknown,
        approval=outcome.approval,
    )


def _story(frame: Child) -> str:
    """The best account that there is of a playbook that wrote no summary."""
    return frame.entry.summary or (frame.first_message if isinstance(frame, PlaybookFrame) else "")


def pending(state: ConversationState) -> tuple[OpenWait, ...]:
    waits = (
        OpenWait(
            name=wait.name,
            kind="wait" if wait.awaits_event else "follow_up",
            due=wait.due,
            note=wait.note,
            arrived=wait.arrived is not None,
        )
        for wait in state.waits
    )
    return (*waits, *(OpenWait(name=event.name, kind="event", arrived=True) for event in state.early))
