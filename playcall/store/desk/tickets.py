"""The table of tickets, kept in step with the journal. It holds nothing that a customer said."""

from collections.abc import Collection
from typing import Any

import msgspec
import sqlalchemy as sa
from sqlalchemy import Column, ColumnElement, Index, Row, Table, select, true

from playcall.core.errors import NotFound
from playcall.engine.tickets.lifecycle import Ticket
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, Waited
from playcall.store.tables import metadata

DESK = "~desk"
"""The live topic that announces each change to a ticket."""

# `first_entry` and `last_entry` bound the ticket's part of its conversation's journal.
# `stranded` means orphaned: the conversation's workflows are gone.
# A reservation only keeps people from racing for one ticket: the conversation's workflow decides.
tickets = Table(
    "tickets",
    metadata,
    Column("id", sa.Text, primary_key=True),
    *(Column(name, sa.Text, nullable=False) for name in ("conversation", "agent", "cause", "state")),
    *(Column(name, sa.Text, nullable=False) for name in ("queue", "holder", "skills")),
    *(Column(name, sa.Integer, nullable=False) for name in ("priority", "overdue")),
    *(Column(name, sa.Integer, nullable=False) for name in ("first_entry", "last_entry")),
    *(Column(name, sa.Double, nullable=False) for name in ("opened_at", "since", "updated_at")),
    *(Column(name, sa.Boolean, nullable=False) for name in ("unanswered", "stranded")),
    Column("due", sa.Double),
    Column("ending", sa.Text),
    Column("reserved_for", sa.Text),
    Column("reserved_until", sa.Double),
    Index("tickets_by_state", "state", "updated_at"),
    Index("tickets_by_conversation", "conversation", "first_entry"),
    Index("tickets_by_reservation", "reserved_for"),
)

QUEUE_ORDER = (tickets.c.priority.desc(), tickets.c.opened_at, tickets.c.id)
"""The order in which tickets are taken. One that comes back to its queue keeps its place."""


class Filed(Ticket, frozen=True, kw_only=True):
    agent: str
    updated_at: float
    first_entry: int
    last_entry: int


def put(tx: Transaction, agent: str, ticket: Ticket, sequence: int, at: float) -> None:
    values, skills = msgspec.structs.asdict(ticket), msgspec.json.encode(sorted(ticket.skills)).decode()
    values |= {"skills": skills, "updated_at": at, "last_entry": sequence}
    before = tx.execute(select(tickets).where(tickets.c.id == ticket.id)).first()
    old_queue = before.queue if before else None
    if before and (before.state, ticket.state) == ("waiting", "held"):
        tx.tallies.append(Waited(before.queue, at - before.since))
    if old_queue is None:
        tx.execute(tickets.insert(), values | {"agent": agent, "first_entry": sequence})
    else:
        tx.execute(tickets.update().where(tickets.c.id == ticket.id), values)
    queues = sorted({ticket.queue, old_queue or ticket.queue})
    change = {"ticket": ticket.id, "state": ticket.state, "holder": ticket.holder, "queues": queues}
    tx.events.append((DESK, LiveEvent(type="ticket", data=change)))


def get(tx: Transaction, ticket: str) -> Filed:
    if (row := tx.execute(select(tickets).where(tickets.c.id == ticket)).first()) is None:
        raise NotFound(f"There is no ticket {ticket}.")
    return ticket_of(row)


def latest(tx: Transaction, conversation: str) -> Filed | None:
    """The conversation's open ticket, or else the last that it had."""
    query = select(tickets).where(tickets.c.conversation == conversation)
    row = tx.execute(query.order_by(tickets.c.first_entry.desc()).limit(1)).first()
    return ticket_of(row) if row else None


def forget(tx: Transaction, conversation: str) -> None:
    """The conversation is being erased, which leaves nothing to work on in an orphaned ticket."""
    still_open = (tickets.c.conversation == conversation) & (tickets.c.state != "closed")
    tx.execute(tickets.update().where(still_open).values(state="closed", ending="closed"))


def in_queues(queues: Collection[str] | None) -> ColumnElement[bool]:
    """None stands for every queue."""
    return true() if queues is None else tickets.c.queue.in_(queues)


def ticket_of(row: Row[Any]) -> Filed:
    columns = dict(zip(map(str, row._fields), row, strict=True))
    return msgspec.convert(columns | {"skills": msgspec.json.decode(row.skills)}, Filed)
