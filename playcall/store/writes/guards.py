"""The guards of a write that need the store: once for each thing, and only with values that have a source."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import Column, Table, Text, delete, select

from playcall.core.journal import EventKind
from playcall.engine.records.effects import CallTool
from playcall.playbooks.guards import done_before, groundless, sources
from playcall.store.companion import answer_records
from playcall.store.journal import journal
from playcall.store.store import Transaction
from playcall.store.tables import metadata

SOURCES = 1000
"""How many of a conversation's latest turns and tool entries a value may come from."""

# A claim is a hash, and outlives the erasure of its conversation so that the guard does too.
claims = Table(
    "claims", metadata, Column("thing", Text, primary_key=True), Column("key", Text, nullable=False)
)


def refusal(tx: Transaction, call: CallTool) -> str:
    """Why the write must not be sent. If nothing speaks against it, it has its claim."""
    use = call.use
    if refused := groundless(use, _sources(tx, call)):
        return refused
    if use.once:
        tx.execute(tx.insert(claims).on_conflict_do_nothing(), {"thing": use.once, "key": call.key})
        if tx.scalar(select(claims.c.key).where(claims.c.thing == use.once)) != call.key:
            return done_before(use)
    return ""


def release(tx: Transaction, call: CallTool) -> None:
    """The write certainly did not happen."""
    if call.use.once:
        tx.execute(delete(claims).where(claims.c.thing == call.use.once, claims.c.key == call.key))


def _sources(tx: Transaction, call: CallTool) -> Iterator[tuple[Any, Any]]:
    conversation, kinds = (
        call.session.conversation,
        [EventKind.TURN, EventKind.TOOL_CALLED, EventKind.TOOL_ANSWERED],
    )
    entries = journal.entries(tx, conversation, kinds=kinds, limit=SOURCES, newest_first=True)
    yield from sources(call.session, ((entry.envelope.kind, entry.read(dict)) for entry in reversed(entries)))
    yield from answer_records.evidence(tx, conversation, SOURCES)
