"""Who is at the desk, and reservations, which let many people take tickets at once without conflicts."""

import time
from collections.abc import Collection
from typing import Any, Literal, NamedTuple

import msgspec
from msgspec.structs import replace
from sqlalchemy import ColumnElement, Row, func, select, update

from playcall.core.errors import Conflict, NotFound
from playcall.core.records import Record
from playcall.store.desk.tickets import DESK, QUEUE_ORDER, StoredTicket, in_queues, ticket_of
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import people, tickets

Status = Literal["available", "away", "offline"]

MAX_CHATS = 3
"""Until a supervisor sets another limit for the person."""
OFFLINE_AFTER = 900
"""Seconds without a heartbeat after which a person counts as offline."""
LEASE = 30
"""Seconds for which a reservation outlives the gateway that made it."""


class DeskAccess(NamedTuple):
    """The queues and skills that a person's credential gives. None stands for all."""

    name: str
    queues: list[str] | None
    skills: list[str] | None

    def sees(self, ticket: StoredTicket) -> bool:
        return self.queues is None or ticket.queue in self.queues or ticket.holder == self.name

    def lacks(self, skills: Collection[str]) -> list[str]:
        return [] if self.skills is None else [skill for skill in skills if skill not in self.skills]


class Person(Record, frozen=True, kw_only=True):
    name: str
    status: Status
    chats: int = 0
    max_chats: int
    queues: list[str] | None
    """None for a supervisor, who works in all."""
    skills: list[str] | None
    seen_at: float


def check_in(tx: Transaction, access: DeskAccess, status: Status | None = None) -> Row[Any]:
    """Note a heartbeat. This locks the person's row, so that they take one ticket at a time."""
    seen: dict[str, Any] = {"queues": access.queues, "skills": access.skills, "seen_at": time.time()}
    if status:
        seen["status"] = status
        tx.events.append((DESK, LiveEvent(type="presence", data={"person": access.name})))
    new = {"name": access.name, "status": "available", "max_chats": MAX_CHATS}
    upsert = tx.insert(people).values(new | seen).on_conflict_do_update(index_elements=["name"], set_=seen)
    return tx.execute(upsert.returning(people)).one()


def saw(tx: Transaction, name: str, at: float) -> None:
    tx.execute(update(people).where(people.c.name == name, people.c.seen_at < at).values(seen_at=at))


def set_limit(tx: Transaction, name: str, max_chats: int) -> None:
    unseen = {"name": name, "status": "available", "queues": [], "skills": [], "seen_at": 0}
    limit = {"max_chats": max_chats}
    tx.execute(
        tx.insert(people).values(unseen | limit).on_conflict_do_update(index_elements=["name"], set_=limit)
    )
    tx.events.append((DESK, LiveEvent(type="presence", data={"person": name})))


def everyone(tx: Transaction) -> list[Person]:
    held = select(tickets.c.holder, func.count()).where(tickets.c.state == "held").group_by(tickets.c.holder)
    chats = dict(tx.execute(held).all())
    return [
        replace(record_of(row, Person), status=_status(row), chats=chats.get(row.name, 0))
        for row in tx.execute(select(people).order_by(people.c.name))
    ]


def reserve_next(
    tx: Transaction, access: DeskAccess, queues: list[str] | None, tried: Collection[str]
) -> StoredTicket | None:
    _check_free(tx, check_in(tx, access))
    waiting = (tickets.c.state == "waiting") & in_queues(queues) & _unreserved() & tickets.c.id.not_in(tried)
    if access.skills is not None:
        needs = tx.execute(select(tickets.c.skills).where(waiting).distinct()).scalars()
        met = [need for need in needs if not access.lacks(msgspec.json.decode(need))]
        waiting &= tickets.c.skills.in_(met)
    query = select(tickets).where(waiting).order_by(*QUEUE_ORDER).limit(1).with_for_update(skip_locked=True)
    if (row := tx.execute(query).first()) is None:
        return None
    _reserve(tx, row.id, access.name)
    return ticket_of(row)


def reserve(tx: Transaction, access: DeskAccess, ticket: StoredTicket) -> None:
    _check_free(tx, check_in(tx, access), ticket.id)
    _reserve(tx, ticket.id, access.name)


def reserve_for(
    tx: Transaction, name: str, ticket: StoredTicket, queue: str, skills: Collection[str]
) -> None:
    """For a transfer to someone who must be able to take the ticket themselves."""
    if (row := tx.execute(select(people).where(people.c.name == name).with_for_update()).first()) is None:
        raise NotFound(f"Nobody named {name} has been at the desk.")
    _check_free(tx, row, ticket.id)
    if row.queues is not None and queue not in row.queues:
        raise Conflict(f"{name} does not work in the queue {queue}.")
    if lacking := DeskAccess(name, row.queues, row.skills).lacks(skills):
        raise Conflict(f"{name} lacks the skills: {', '.join(lacking)}.")
    _reserve(tx, ticket.id, name)


def renew(tx: Transaction, ticket: str, name: str) -> None:
    mine = (tickets.c.id == ticket) & (tickets.c.reserved_for == name)
    tx.execute(update(tickets).where(mine).values(reserved_until=time.time() + LEASE))


def unreserve(tx: Transaction, ticket: str, name: str) -> None:
    mine = (tickets.c.id == ticket) & (tickets.c.reserved_for == name)
    tx.execute(update(tickets).where(mine).values(reserved_for=None, reserved_until=None))


def _reserve(tx: Transaction, ticket: str, name: str) -> None:
    free = (tickets.c.id == ticket) & (_unreserved() | (tickets.c.reserved_for == name))
    change = update(tickets).where(free).values(reserved_for=name, reserved_until=time.time() + LEASE)
    if not tx.execute(change).rowcount:
        raise Conflict("Someone else is taking this ticket.")


def _unreserved() -> ColumnElement[bool]:
    return func.coalesce(tickets.c.reserved_until, 0) <= time.time()


def _status(person: Row[Any]) -> Status:
    status: Status = person.status
    return status if person.seen_at > time.time() - OFFLINE_AFTER else "offline"


def _check_free(tx: Transaction, person: Row[Any], besides: str = "") -> None:
    if (status := _status(person)) != "available":
        raise Conflict(f"{person.name} is {status}. Only someone who is available can take a ticket.")
    held = (tickets.c.state == "held") & (tickets.c.holder == person.name)
    coming = (tickets.c.reserved_for == person.name) & ~_unreserved()
    chats = tx.scalar(select(func.count()).where(held | coming, tickets.c.id != besides)) or 0
    if chats >= person.max_chats:
        raise Conflict(f"{person.name} is at the limit of {person.max_chats} open chats.")
