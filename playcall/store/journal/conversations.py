"""Reads conversations as their customers saw them."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec
from sqlalchemy import select

from playcall.core.errors import NotFound
from playcall.core.journal import EventKind
from playcall.core.records import Record
from playcall.engine.records.requests import ClientCall, Owner, Reply, Turn
from playcall.playbooks.definitions.base import State
from playcall.store.journal import journal
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations


class Conversation(Record, frozen=True, kw_only=True):
    id: str
    agent: str
    release: str
    owner: Owner
    state: State
    started_at: float
    updated_at: float
    erased_at: float | None = None
    legal_hold: bool = False
    playbooks: tuple[str, ...] = ()
    parameters: dict[str, Any] = {}
    tool_call: ClientCall | None = None
    """The function call that waits for the client's result."""


class TranscriptMessage(Record, frozen=True, kw_only=True):
    """One message of a transcript."""

    cursor: int
    """Read on from here with `after`. The messages of one reply share it."""
    at: float
    turn: str
    by: Literal["customer", "bot", "person", "system"]
    text: str = ""
    payload: Any = None
    unasked: bool = False


def get(tx: Transaction, conversation: str, *, masked: bool = False) -> Conversation:
    if (row := tx.execute(select(conversations).where(conversations.c.id == conversation)).first()) is None:
        raise NotFound(f"There is no conversation {conversation}.")
    found = record_of(row, Conversation)
    for entry in journal.entries(
        tx, conversation, kinds=[EventKind.REPLY], limit=1, newest_first=True, masked=masked
    ):
        if entry.body is not None:
            last = entry.read(Reply)
            return msgspec.structs.replace(
                found, playbooks=last.playbooks, parameters=last.parameters, tool_call=last.tool_call
            )
    return found


def transcript(
    tx: Transaction, conversation: str, after: int = 0, limit: int | None = None, *, masked: bool = False
) -> list[TranscriptMessage]:
    """The messages after a cursor. With a limit, about that many; none means that there are no more."""
    lines: list[TranscriptMessage] = []
    while not lines and (
        page := journal.entries(
            tx, conversation, after=after, kinds=[EventKind.TURN, EventKind.REPLY], limit=limit, masked=masked
        )
    ):
        lines = [line for entry in page if entry.body is not None for line in _lines(entry)]
        after = page[-1].envelope.sequence
    return lines


def _lines(entry: journal.JournalEntry) -> Iterator[TranscriptMessage]:
    cursor, at = entry.envelope.sequence, entry.envelope.time / 1000
    if entry.envelope.kind == EventKind.TURN:
        if (turn := entry.read(Turn)).text:
            yield TranscriptMessage(cursor=cursor, at=at, turn=turn.id, by="customer", text=turn.text)
    else:
        reply = entry.read(Reply)
        for said in reply.messages:
            yield TranscriptMessage(
                cursor=cursor,
                at=at,
                turn=reply.id,
                by=said.by,
                text=said.text,
                payload=said.payload,
                unasked=reply.unasked,
            )
