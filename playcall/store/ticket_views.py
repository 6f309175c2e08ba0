"""Reads tickets for people: the row from its table, and what was said from the journal."""

from collections.abc import Collection, Sequence
from typing import Any, Literal

from msgspec.structs import asdict, replace
from sqlalchemy import func, select, tuple_

from playcall.core.journal import EventKind, TicketEvent
from playcall.core.records import Record
from playcall.engine.companion.records import CompanionKind, ToolUse
from playcall.engine.events import ToolCalled, body_of
from playcall.engine.records.commands import CompletedWrite
from playcall.engine.records.requests import Event
from playcall.engine.records.state import Write
from playcall.engine.tickets.changes import Brief, OpenPlaybook, OpenWait, TicketChange
from playcall.playbooks.moves import UseTool
from playcall.store.desk import tickets as table
from playcall.store.desk.people import DeskAccess
from playcall.store.desk.tickets import QUEUE_ORDER, StoredTicket, in_queues, ticket_of
from playcall.store.journal import conversations, journal
from playcall.store.store import Transaction, record_of
from playcall.store.tables import tickets, writes

TicketStateFilter = Literal["open", "waiting", "held", "closed"]

MAX_WRITES = 16
_LOGGED = [kind for kind in TicketEvent if kind not in (TicketEvent.MESSAGE, TicketEvent.REPLIED)]


class TicketSummary(StoredTicket, frozen=True, kw_only=True):
    reason: str = ""
    summary: str = ""
    language: str = ""
    erased: bool = False


class TicketLogEntry(Record, frozen=True, kw_only=True):
    kind: str
    at: float
    actor: str
    queue: str
    holder: str = ""
    text: str = ""
    event: Event | None = None


class TicketDetails(TicketSummary, frozen=True, kw_only=True):
    """A ticket with all that a person needs to work on it."""

    parameters: dict[str, Any] = {}
    trusted: tuple[str, ...] = ()
    """The parameters that the client application vouches for."""
    stack: tuple[OpenPlaybook, ...] = ()
    """The playbooks and flows that were open, outermost first."""
    unknown: tuple[Write, ...] = ()
    """Writes that may or may not have happened. Check before making one again."""
    done: tuple[Write, ...] = ()
    """The conversation's latest writes that succeeded, whoever made them."""
    approval: UseTool | None = None
    """The call that `approve` lets the bot make."""
    waits: tuple[OpenWait, ...] = ()
    log: tuple[TicketLogEntry, ...] = ()
    """Notes, events and changes of holder, oldest first. Messages are in the transcript."""


class QueueCounts(Record, frozen=True, kw_only=True):
    waiting: int = 0
    held: int = 0
    oldest: float | None = None
    """When the oldest waiting ticket was opened."""


def page(
    tx: Transaction,
    access: DeskAccess,
    which: TicketStateFilter,
    queue: str,
    holder: str,
    after: str,
    limit: int,
) -> list[TicketSummary]:
    """Open tickets come in the order in which they are taken; closed ones, the latest first."""
    states = ("waiting", "held") if which == "open" else (which,)
    visible = in_queues(access.queues) | (tickets.c.holder == access.name)
    given = {name: value for name, value in (("queue", queue), ("holder", holder)) if value}
    query = select(tickets).where(tickets.c.state.in_(states), visible).filter_by(**given)
    if after and which == "closed":
        last = table.get(tx, after)
        query = query.where(tickets.c.updated_at <= last.updated_at)
        query = query.where((tickets.c.updated_at < last.updated_at) | (tickets.c.id < last.id))
    elif after:
        last = table.get(tx, after)
        place = tuple_(-tickets.c.priority, tickets.c.opened_at, tickets.c.id)
        query = query.where(place > (-last.priority, last.opened_at, last.id))
    order = (tickets.c.updated_at.desc(), tickets.c.id.desc()) if which == "closed" else QUEUE_ORDER
    rows = map(ticket_of, tx.execute(query.order_by(*order).limit(limit)).all())
    return [TicketSummary(**asdict(ticket), **_summary_fields(_brief(tx, ticket))) for ticket in rows]


def loads(tx: Transaction, queues: Collection[str] | None) -> dict[str, QueueCounts]:
    waiting = tickets.c.state == "waiting"
    query = select(
        tickets.c.queue,
        func.count().filter(waiting).label("waiting"),
        func.count().filter(~waiting).label("held"),
        func.min(tickets.c.opened_at).filter(waiting).label("oldest"),
    ).where(tickets.c.state.in_(("waiting", "held")), in_queues(queues))
    rows: Sequence[Any] = tx.execute(query.group_by(tickets.c.queue)).all()
    return {row.queue: record_of(row, QueueCounts) for row in rows}


def details(tx: Transaction, ticket_id: str) -> TicketDetails:
    ticket = table.get(tx, ticket_id)
    if (brief := _brief(tx, ticket)) is None:
        return TicketDetails(**asdict(ticket), erased=True)
    entries = journal.entries(tx, ticket.conversation, after=ticket.first_entry - 1, kinds=_LOGGED)
    own = (entry for entry in entries if entry.envelope.sequence <= ticket.last_entry)
    changes = [(entry.envelope, entry.read(TicketChange)) for entry in own]
    if ticket.state != "closed":
        # The customer may have signed in since, and a write may have been under way when a workflow was lost.
        parameters = brief.parameters | conversations.get(tx, ticket.conversation).parameters
        brief = replace(brief, parameters=parameters, unknown=brief.unknown + _in_doubt(tx, ticket, brief))
    # For a function that the client runs, the ledger says only that its guards passed.
    done = {write.key: write for write in _writes(tx, ticket, "ok") if not write.use.client}
    return TicketDetails(
        **asdict(ticket),
        **_summary_fields(brief),
        parameters=brief.parameters,
        trusted=brief.trusted,
        stack=brief.stack,
        unknown=tuple(write for write in brief.unknown if write.key not in done),
        done=tuple(done.values())[-MAX_WRITES:],
        approval=brief.approval,
        waits=changes[-1][1].waits,
        log=tuple(
            TicketLogEntry(
                kind=envelope.kind,
                at=envelope.time / 1000,
                actor=envelope.actor,
                queue=change.ticket.queue,
                holder=change.ticket.holder,
                text=change.text,
                event=change.event,
            )
            for envelope, change in changes
        ),
    )


def completed_writes(tx: Transaction, ticket: StoredTicket) -> tuple[CompletedWrite, ...]:
    """The writes that the workflow knows nothing of: people's during this ticket, and those of a lost playbook."""
    if (brief := _brief(tx, ticket)) is None:
        return ()
    made = (
        CompletedWrite(key=call.id, use=_use_of(call), certain=call.state == "ok")
        for call in _companion_calls(tx, ticket.conversation, ticket.first_entry).values()
        if call.write and call.state in ("ok", "running", "unknown")
    )
    lost = (CompletedWrite(key=one.key, use=one.use, certain=False) for one in _in_doubt(tx, ticket, brief))
    return tuple({write.key: write for write in (*made, *lost)}.values())[-MAX_WRITES:]


def _companion_calls(tx: Transaction, conversation: str, after: int = 0) -> dict[str, ToolUse]:
    entries = journal.entries(tx, conversation, after=after, kinds=[CompanionKind.CALL])
    return {call.id: call for call in (entry.read(ToolUse) for entry in entries)}


def _use_of(call: ToolUse) -> UseTool:
    return UseTool(tool=call.tool, action=call.action, arguments=call.arguments, write=True)


def _brief(tx: Transaction, ticket: StoredTicket) -> Brief | None:
    """None once the conversation has been erased."""
    (opening,) = journal.entries(tx, ticket.conversation, after=ticket.first_entry - 1, limit=1)
    return change.brief or Brief() if isinstance(change := body_of(opening), TicketChange) else None


def _summary_fields(brief: Brief | None) -> dict[str, Any]:
    if brief is None:
        return {"erased": True}
    return {"reason": brief.reason, "summary": brief.summary, "language": brief.language}


def _in_doubt(tx: Transaction, ticket: StoredTicket, brief: Brief) -> tuple[Write, ...]:
    """The writes in doubt that only the ledger knows of."""
    known = {write.key for write in brief.unknown}
    return tuple(write for write in _writes(tx, ticket, "sent", "unknown") if write.key not in known)


def _writes(tx: Transaction, ticket: StoredTicket, *statuses: str) -> tuple[Write, ...]:
    query = select(writes.c.key, writes.c.tool, writes.c.action).where(writes.c.status.in_(statuses))
    query = query.filter_by(conversation=ticket.conversation)
    if ticket.state == "closed":  # Those who worked on this ticket must not see later writes.
        query = query.where(writes.c.at <= ticket.updated_at)
    if not (rows := tx.execute(query.order_by(writes.c.at)).all()):
        return ()
    calls = map(body_of, journal.entries(tx, ticket.conversation, kinds=[EventKind.TOOL_CALLED]))
    uses = {call.key: call.use for call in calls if isinstance(call, ToolCalled)}
    uses |= {key: _use_of(call) for key, call in _companion_calls(tx, ticket.conversation).items()}
    return tuple(
        Write(key=key, use=uses.get(key) or UseTool(tool=tool, action=action, write=True))
        for key, tool, action in rows
    )
