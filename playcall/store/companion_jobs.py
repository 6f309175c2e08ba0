"""The companion's outstanding work. A row is committed with its cause and deleted with its result.

So the work is done at least once, whichever gateway or worker dies in between. The table is an outbox for
Temporal, which runs the jobs: a transaction cannot send a signal.
"""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import msgspec
from sqlalchemy import Row, delete, insert, select, tuple_, update

from playcall.core.journal import EventKind, JournalEvent
from playcall.engine.companion.records import Cause, Job
from playcall.engine.events import Escalated, body_of
from playcall.engine.records.requests import Reply, Turn
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import jobs

DUE = "~companion"
"""The live topic that tells workers of new guidance to give."""
RESEND_AFTER = 10
"""Seconds after which a job that is still open is sent to its workflow again."""
PEOPLE = ("queue", "person")
_KINDS = (EventKind.TURN, EventKind.REPLY, EventKind.ESCALATED)


def project(tx: Transaction, conversation: Row[Any], events: Sequence[JournalEvent]) -> None:
    """Ask for guidance on these events. The job replaces any that is under way, and keeps that one's causes."""
    if not (found := list(_causes(conversation.owner, events))):
        return
    cursor = conversation.entries + len(events)
    job = Job(conversation=conversation.id, kind="guide", cursor=cursor, causes=int(sum(set(found))))
    statement = tx.insert(jobs).values(msgspec.structs.asdict(job) | {"send_at": 0})
    changes = {"cursor": cursor, "causes": jobs.c.causes.bitwise_or(job.causes), "send_at": 0}
    tx.execute(statement.on_conflict_do_update(index_elements=["conversation", "id"], set_=changes))
    tx.events.append((DUE, LiveEvent(type="due")))


def _causes(owner: str, events: Sequence[JournalEvent]) -> Iterator[Cause]:
    for event in events:
        before = owner
        match body := body_of(event) if event.kind in _KINDS else None:
            case Turn() if body.text and owner in PEOPLE:
                yield Cause.CUSTOMER
            case Reply():
                owner = body.owner
                if any(message.by == "person" for message in body.messages):
                    yield Cause.PERSON
            case Escalated():
                owner = "queue"
        if (owner in PEOPLE) != (before in PEOPLE):
            yield Cause.HANDOVER


def add(tx: Transaction, job: Job) -> Job:
    """The caller sends the job to its workflow."""
    tx.execute(insert(jobs), msgspec.structs.asdict(job) | {"send_at": time.time() + RESEND_AFTER})
    return job


def find(tx: Transaction, conversation: str, id: str = "") -> Job | None:
    return next((job for job in of(tx, conversation) if job.id == id), None)


def of(tx: Transaction, conversation: str) -> list[Job]:
    rows = tx.execute(select(jobs).where(jobs.c.conversation == conversation))
    return [record_of(row, Job) for row in rows]


def close(tx: Transaction, job: Job) -> bool:
    """False if the job was cancelled, replaced or done meanwhile, so that its result must be dropped."""
    this = (jobs.c.conversation == job.conversation, jobs.c.id == job.id, jobs.c.cursor == job.cursor)
    tx.events.append((job.conversation, LiveEvent(type="companion.done")))
    return tx.scalar(delete(jobs).where(*this).returning(jobs.c.kind)) is not None


def any_unsent(tx: Transaction) -> bool:
    return tx.scalar(select(jobs.c.kind).where(jobs.c.send_at <= time.time()).limit(1)) is not None


def claim_unsent(tx: Transaction, limit: int) -> list[Job]:
    """Of several workers, one gets each job to send."""
    now = time.time()
    unsent = select(jobs.c.conversation, jobs.c.id).where(jobs.c.send_at <= now).limit(limit)
    some = tuple_(jobs.c.conversation, jobs.c.id).in_(unsent.with_for_update(skip_locked=True))
    claim = update(jobs).where(some).values(send_at=now + RESEND_AFTER)
    return [record_of(row, Job) for row in tx.execute(claim.returning(jobs))]
