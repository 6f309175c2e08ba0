"""Events that channels have yet to deliver. A row is written with the journal entry that it points at.

The rows of one conversation and channel form a queue, and only the first has a `due` time.
"""

import time
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from sqlalchemy import (
    ColumnElement,
    Row,
    delete,
    func,
    select,
    update,
)

from playcall.core.records import Record
from playcall.playbooks.definitions.channel import StoredChannel
from playcall.playbooks.definitions.notify import Notify
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations, outbox, releases

OUTBOX = "~outbox"
"""The live topic that wakes the senders."""


class Delivery(Record, frozen=True, kw_only=True):
    conversation: str
    hook: int
    """Identifies the channel. See `channels_by_hook`."""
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
    channels: dict[str, Any] = {}


_ByHook = dict[int, tuple[str, StoredChannel]]


def channels_by_hook(notify: Sequence[Notify], channels: Mapping[str, StoredChannel]) -> _ByHook:
    """Each channel with its file's name, which is empty for a `notify` webhook.

    A webhook's hook is its place in that list. A file's is negative, and made from its name, so that its queue
    stays in order when a conversation moves to a release with other channels.
    """
    webhooks = {hook: ("", each.as_channel()) for hook, each in enumerate(notify)}
    return webhooks | {-1 - zlib.crc32(name.encode()) // 2: (name, each) for name, each in channels.items()}


def add(tx: Transaction, conversation: str, release: str, sequence: int, event: str) -> None:
    for hook, (_, channel) in _channels(tx, release).items():
        if channel.wants(event):
            delivery = Delivery(
                conversation=conversation,
                hook=hook,
                sequence=sequence,
                release=release,
                event=event,
                queued_at=time.time(),
            )
            tx.execute(outbox.insert(), msgspec.structs.asdict(delivery))
            _advance(tx, conversation, hook)


def next_due(tx: Transaction) -> float | None:
    due: float | None = tx.scalar(select(func.min(outbox.c.due)))
    return due


def take(tx: Transaction, count: int, lease: float) -> list[Delivery]:
    """Leases the rows that are due. If the sender dies, they fall due again when the lease ends."""
    now = time.time()
    query = select(outbox).where(outbox.c.due <= now).order_by(outbox.c.due).limit(count)
    rows = [record_of(row, Delivery) for row in tx.execute(query.with_for_update(skip_locked=True)).all()]
    for row in rows:
        tx.execute(update(outbox).where(_row(row)).values(due=now + lease, attempts=row.attempts + 1))
    return [msgspec.structs.replace(row, attempts=row.attempts + 1) for row in rows]


def done(tx: Transaction, delivery: Delivery) -> None:
    _lock(tx, delivery.conversation)
    tx.execute(delete(outbox).where(_row(delivery)))
    _advance(tx, delivery.conversation, delivery.hook)


def failed(tx: Transaction, delivery: Delivery, problem: str, again_at: float | None) -> None:
    """With no next attempt the row stays, for an operator to see, and its queue moves on."""
    _lock(tx, delivery.conversation)
    tx.execute(
        update(outbox).where(_row(delivery)).values(problem=problem, due=again_at, given_up=again_at is None)
    )
    _advance(tx, delivery.conversation, delivery.hook)


def failing(tx: Transaction, limit: int) -> list[Delivery]:
    query = select(outbox).where(outbox.c.problem != "").order_by(outbox.c.queued_at).limit(limit)
    return [record_of(row, Delivery) for row in tx.execute(query)]


def revive(tx: Transaction) -> int:
    """Retries every delivery that was given up, and returns their number."""
    queues = select(outbox.c.conversation, outbox.c.hook).where(outbox.c.given_up).distinct()
    count = 0
    for conversation, hook in tx.execute(queues.order_by(outbox.c.conversation)).all():
        _lock(tx, conversation)
        dead = update(outbox).where(_queue(conversation, hook), outbox.c.given_up)
        count += tx.execute(dead.values(given_up=False, attempts=0, queued_at=time.time())).rowcount
        _advance(tx, conversation, hook)
    return count


def _advance(tx: Transaction, conversation: str, hook: int) -> None:
    """Make the queue's first row due, unless one is."""
    waiting = _queue(conversation, hook) & ~outbox.c.given_up
    first, due = tx.execute(select(func.min(outbox.c.sequence), func.min(outbox.c.due)).where(waiting)).one()
    if first is not None and due is None:
        tx.execute(update(outbox).where(waiting, outbox.c.sequence == first).values(due=time.time()))
        tx.events.append((OUTBOX, LiveEvent(type="outbox")))


def _lock(tx: Transaction, conversation: str) -> Row[Any] | None:
    """Rows are added under this lock, so none can slip in behind a queue's last row as that is deleted."""
    return tx.execute(
        select(conversations.c.id).where(conversations.c.id == conversation).with_for_update()
    ).first()


def _queue(conversation: str, hook: int) -> ColumnElement[bool]:
    return (outbox.c.conversation == conversation) & (outbox.c.hook == hook)


def _row(delivery: Delivery) -> ColumnElement[bool]:
    """Matching the count of attempts ignores a sender whose lease has expired."""
    this = (outbox.c.sequence == delivery.sequence) & (outbox.c.attempts == delivery.attempts)
    return _queue(delivery.conversation, delivery.hook) & this


def _channels(tx: Transaction, release: str) -> _ByHook:
    """A release never changes, so each connection reads it once."""
    known: dict[str, _ByHook] = tx.connection.info.setdefault("channels", {})
    if release not in known:
        manifest = tx.scalar(select(releases.c.manifest).where(releases.c.id == release))
        stored = msgspec.json.decode(manifest or b'{"agent": {}}', type=_Manifest)
        known[release] = channels_by_hook(
            [Notify.model_validate(each) for each in stored.agent.notify],
            {name: StoredChannel.model_validate(each) for name, each in stored.channels.items()},
        )
    return known[release]
