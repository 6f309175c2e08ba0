"""The rows of tickets, kept in step with the journal. They hold nothing that a customer said."""

from collections.abc import Collection
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, Row, select, true

from playcall.core.errors import NotFound
from playcall.engine.tickets.lifecycle import Ticket
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, Waited
from playcall.store.tables import tickets

DESK = "~desk"
"""The live topic that announces each change to a ticket."""


QUEUE_ORDER = (tickets.c.priority.desc(), tickets.c.opened_at, tickets.c.id)
"""The order in which tickets are taken. One that comes back to its queue keeps its place."""


class StoredTicket(Ticket, frozen=True, kw_only=True):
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


def get(tx: Transaction, ticket: str) -> StoredTicket:
    if (row := tx.execute(select(tickets).where(tickets.c.id == ticket)).first()) is None:
        raise NotFound(f"There is no ticket {ticket}.")
    return ticket_of(row)


def latest(tx: Transaction, conversation: str) -> StoredTicket | None:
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


def ticket_of(row: Row[Any]) -> StoredTicket:
    columns = dict(zip(map(str, row._fields), row, strict=True))
    return msgspec.convert(columns | {"skills": msgspec.json.decode(row.skills)}, StoredTicket)
