"""Erases a conversation's content from the store, and keeps the legal holds that forbid it."""

import time
from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, Row, delete, exists, insert, select, update

from playcall.core import hash_chain
from playcall.core.errors import BadInput, Conflict
from playcall.core.journal import JournalEvent
from playcall.store import tables
from playcall.store.desk import tickets
from playcall.store.journal import journal
from playcall.store.search import index
from playcall.store.store import Transaction
from playcall.store.tables import conversations, unfinished_erasures, writes

MAX_REASON = 500

Eraser = Callable[[Transaction, str], object]


def _rows(column: Column[str]) -> Eraser:
    """Deletes the rows whose `column` is the conversation's id."""
    return lambda tx, conversation: tx.execute(delete(column.table).where(column == conversation))


def _results_of_writes(tx: Transaction, conversation: str) -> None:
    tx.execute(update(writes).where(writes.c.conversation == conversation).values(result=None))


ERASERS: tuple[Eraser, ...] = (
    _rows(tables.bodies.c.conversation),
    _rows(tables.blobs.c.scope),
    _rows(tables.vault.c.conversation),
    _rows(tables.holds.c.conversation),
    _rows(tables.unanswered.c.conversation),
    _results_of_writes,
    index.forget,
    tickets.forget,
)
"""One for every table that holds anything of a customer's."""


def check_erasable(tx: Transaction, conversation: str, reason: str) -> Row[Any]:
    _check(reason)
    row = journal.lock(tx, conversation)
    if row.legal_hold:
        raise Conflict(f"Conversation {conversation} is under a legal hold. Lift it before erasing.")
    return row


def erase(tx: Transaction, conversation: str, actor: str, reason: str) -> None:
    """Erasing again changes nothing. `playcall.audit.erasing` deals with the copies outside the tables."""
    row, now = check_erasable(tx, conversation, reason), time.time()
    if row.erased_at is not None:
        return
    if row.owner != "nobody":
        raise Conflict(
            f"Conversation {conversation} is open. Close it first, as `playcall conversations close` does."
        )
    for eraser in ERASERS:
        eraser(tx, conversation)
    tx.execute(update(conversations).filter_by(id=conversation).values(erased_at=now, masking=False))
    tx.execute(insert(unfinished_erasures), {"conversation": conversation, "at": now})
    _record(tx, conversation, hash_chain.ERASED, actor, reason, now)


def erase_expired(tx: Transaction, agent: str, ended_before: float, limit: int) -> list[str]:
    """A ticket that outlived its conversation's workflows keeps the content until somebody has dealt with it."""
    ticket = tables.tickets.c
    query = select(conversations.c.id).where(
        tables.TO_ERASE,
        conversations.c.agent == agent,
        conversations.c.updated_at < ended_before,
        ~conversations.c.legal_hold,
        ~exists().where(ticket.conversation == conversations.c.id, ticket.state != "closed"),
    )
    expired = list(tx.execute(query.limit(limit).with_for_update(skip_locked=True)).scalars())
    for conversation in expired:
        erase(tx, conversation, "retention", "The retention period has passed.")
    return expired


def erase_previews(tx: Transaction, before: float) -> None:
    """Erase the results of previews and tool trials. The ledger's rows stay, so that no write is sent again."""
    tx.execute(update(writes).where(tables.SETTLED_PREVIEW_WRITES, writes.c.at < before).values(result=None))
    values = {"conversation": f"{tables.PREVIEW_PREFIX}trials-{before}", "at": before}
    tx.execute(tx.insert(unfinished_erasures).on_conflict_do_nothing(), values)


def any_previews(tx: Transaction, before: float) -> bool:
    return bool(tx.scalar(select(exists().where(tables.SETTLED_PREVIEW_WRITES, writes.c.at < before))))


def set_legal_hold(tx: Transaction, conversation: str, held: bool, actor: str, reason: str) -> None:
    _check(reason)
    row = journal.lock(tx, conversation)
    if held and row.erased_at is not None:
        raise Conflict(f"Conversation {conversation} has already been erased.")
    if row.legal_hold != held:
        tx.execute(update(conversations).filter_by(id=conversation).values(legal_hold=held))
        kind = hash_chain.HELD if held else hash_chain.RELEASED
        _record(tx, conversation, kind, actor, reason, time.time())


def _record(tx: Transaction, conversation: str, kind: str, actor: str, reason: str, at: float) -> None:
    journal.annotate(tx, conversation, JournalEvent(kind=kind, actor=actor, at=at, body={"reason": reason}))


def _check(reason: str) -> None:
    if len(reason) > MAX_REASON or not reason.isprintable():
        raise BadInput(f"A reason is one line of at most {MAX_REASON} characters.")


def unfinished(tx: Transaction) -> dict[str, float]:
    """The conversations of which copies may remain, and when each was erased."""
    return {row.conversation: row.at for row in tx.execute(select(unfinished_erasures))}


def finish(tx: Transaction, conversation: str) -> None:
    _rows(unfinished_erasures.c.conversation)(tx, conversation)
