"""Webhooks that are still to be sent. A row is written with the journal entry that it points at.

The rows of one conversation and webhook form a line, and only the first has a `due` time.
"""

import time
from typing import Any

import msgspec
from sqlalchemy import (
    Boolean,
    Column,
    ColumnElement,
    Double,
    Index,
    Integer,
    Row,
    Table,
    Text,
    delete,
    func,
    select,
    update,
)

from playcall.core.records import Record
from playcall.playbooks.definitions.notify import Notify
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations, metadata, releases

OUTBOX = "~outbox"
"""The live topic that wakes the senders."""

outbox = Table(
    "outbox",
    metadata,
    Column("conversation", Text, primary_key=True),
    Column("hook", Integer, primary_key=True),
    Column("sequence", Integer, primary_key=True),
    Column("release", Text, nullable=False),
    Column("event", Text, nullable=False),
    Column("queued_at", Double, nullable=False),
    Column("due", Double),
    Column("attempts", Integer, nullable=False),
    Column("problem", Text, nullable=False),
    Column("given_up", Boolean, nullable=False),
    Index("outbox_by_due", "due"),
)


class Delivery(Record, frozen=True, kw_only=True):
    conversation: str
    hook: int
    """The webhook's place in the release's `notify` list."""
    sequence: int
    release: str
    event: str
    queued_at: float
    due: float | None = None
    attempts: int = 0
    problem: str = ""
    """Why the last attempt failed."""
    given_up: bool = False


class _Agent(Record, frozen=True):
    notify: list[Any] = []


class _Manifest(Record, frozen=True):
    agent: _Agent


def add(tx: Transaction, conversation: str, release: str, sequence: int, event: str) -> None:
    for hook, notify in enumerate(_webhooks(tx, release)):
        if notify.wants(event):
            now = time.time()
            delivery = Delivery(
                conversation=conversation,
                hook=hook,
                sequence=sequence,
                release=release,
                event=event,
                queued_at=now,
            )
            tx.execute(outbox.insert(), msgspec.structs.asdict(delivery))
            _advance(tx, conversation, hook)


def next_due(tx: Transaction) -> float | None:
    due: float | None = tx.scalar(select(func.min(outbox.c.due)))
    return due


def take(tx: Transaction, count: int, lease: float) -> list[Delivery]:
    """Should the sender die, they fall due again when the lease ends."""
    now = time.time()
    query = select(outbox).where(outbox.c.due <= now).order_by(outbox.c.due).limit(count)
    rows = [record_of(row, Delivery) for row in tx.execute(query.with_for_update(skip_locked=True)).all()]
    for row in rows:
        tx.execute(update(outbox).where(_is(row)).values(due=now + lease, attempts=row.attempts + 1))
    return [msgspec.structs.replace(row, attempts=row.attempts + 1) for row in rows]


def done(tx: Transaction, delivery: Delivery) -> None:
    _lock(tx, delivery.conversation)
    tx.execute(delete(outbox).where(_is(delivery)))
    _advance(tx, delivery.conversation, delivery.hook)


def failed(tx: Transaction, delivery: Delivery, problem: str, again_at: float | None) -> None:
    """With no next attempt the row stays, for an operator to see, and its line moves on."""
    _lock(tx, delivery.conversation)
    tx.execute(
        update(outbox).where(_is(delivery)).values(problem=problem, due=again_at, given_up=again_at is None)
    )
    _advance(tx, delivery.conversation, delivery.hook)


def failing(tx: Transaction, limit: int) -> list[Delivery]:
    query = select(outbox).where(outbox.c.problem != "").order_by(outbox.c.queued_at).limit(limit)
    return [record_of(row, Delivery) for row in tx.execute(query)]


def revive(tx: Transaction) -> int:
    """Try again now whatever was given up. Gives how many there were."""
    lines = select(outbox.c.conversation, outbox.c.hook).where(outbox.c.given_up).distinct()
    count = 0
    for conversation, hook in tx.execute(lines.order_by(outbox.c.conversation)).all():
        _lock(tx, conversation)
        dead = update(outbox).where(_line(conversation, hook), outbox.c.given_up)
        count += tx.execute(dead.values(given_up=False, attempts=0, queued_at=time.time())).rowcount
        _advance(tx, conversation, hook)
    return count


def _advance(tx: Transaction, conversation: str, hook: int) -> None:
    """Make the line's first row due, unless one is."""
    living = _line(conversation, hook) & ~outbox.c.given_up
    first, due = tx.execute(select(func.min(outbox.c.sequence), func.min(outbox.c.due)).where(living)).one()
    if first is not None and due is None:
        tx.execute(update(outbox).where(living, outbox.c.sequence == first).values(due=time.time()))
        tx.events.append((OUTBOX, LiveEvent(type="outbox")))


def _lock(tx: Transaction, conversation: str) -> Row[Any] | None:
    """Rows are added under this lock, so none can slip in behind a line that is just ending."""
    return tx.execute(
        select(conversations.c.id).where(conversations.c.id == conversation).with_for_update()
    ).first()


def _line(conversation: str, hook: int) -> ColumnElement[bool]:
    return (outbox.c.conversation == conversation) & (outbox.c.hook == hook)


def _is(delivery: Delivery) -> ColumnElement[bool]:
    """The count of attempts keeps out a sender whose lease has run out."""
    this = (outbox.c.sequence == delivery.sequence) & (outbox.c.attempts == delivery.attempts)
    return _line(delivery.conversation, delivery.hook) & this


def _webhooks(tx: Transaction, release: str) -> list[Notify]:
    """A release never changes, so each connection reads it once."""
    known: dict[str, list[Notify]] = tx.connection.info.setdefault("webhooks", {})
    if release not in known:
        manifest = tx.scalar(select(releases.c.manifest).where(releases.c.id == release))
        declared = msgspec.json.decode(manifest, type=_Manifest).agent.notify if manifest else []
        known[release] = [Notify.model_validate(notify) for notify in declared]
    return known[release]
