"""Reads conversations as their customers saw them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from msgspec.structs import asdict, replace
from sqlalchemy import select

from playcall.core.errors import NotFound
from playcall.core.journal import EventKind
from playcall.core.messages import Message, Sender
from playcall.core.records import Record
from playcall.engine.events import body_of
from playcall.engine.records.requests import ClientCall, Owner, Reply, Turn
from playcall.playbooks.definitions.base import State
from playcall.store.journal import journal
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations


class ConversationSummary(Record, frozen=True, kw_only=True):
    id: str
    agent: str
    release: str
    owner: Owner
    state: State
    started_at: float
    updated_at: float


class Conversation(ConversationSummary, frozen=True, kw_only=True):
    erased_at: float | None = None
    legal_hold: bool = False
    playbooks: tuple[str, ...] = ()
    """The open playbooks and flows, outermost first."""
    parameters: dict[str, Any] = {}
    tool_call: ClientCall | None = None
    """The function call that waits for the client's result."""


class TranscriptMessage(Message, frozen=True, kw_only=True):
    """A message with its place in the journal."""

    by: Sender
    cursor: int
    """Read on from here with `after`. The messages of one reply share it."""
    at: float
    turn: str
    unasked: bool = False
    """It was not the reply to a turn of the customer's."""


def get(tx: Transaction, conversation: str, *, masked: bool = False) -> Conversation:
    if (row := tx.execute(select(conversations).where(conversations.c.id == conversation)).first()) is None:
        raise NotFound(f"There is no conversation {conversation}.")
    found = record_of(row, Conversation)
    latest = journal.entries(
        tx, conversation, kinds=[EventKind.REPLY], limit=1, newest_first=True, masked=masked
    )
    if latest and isinstance(last := body_of(latest[0]), Reply):
        return replace(found, playbooks=last.playbooks, parameters=last.parameters, tool_call=last.tool_call)
    return found


def transcript(
    tx: Transaction, conversation: str, after: int = 0, limit: int | None = None, *, masked: bool = False
) -> list[TranscriptMessage]:
    """The messages after a cursor. With a limit, about that many; an empty list means that there are no more."""
    messages: list[TranscriptMessage] = []
    read = partial(journal.entries, kinds=[EventKind.TURN, EventKind.REPLY], limit=limit, masked=masked)
    while not messages and (page := read(tx, conversation, after=after)):
        messages = [message for entry in page for message in _messages_in(entry)]
        after = page[-1].envelope.sequence
    return messages


def _messages_in(entry: journal.JournalEntry) -> Iterator[TranscriptMessage]:
    placed = partial(TranscriptMessage, cursor=entry.envelope.sequence, at=entry.envelope.time / 1000)
    match body := body_of(entry):
        case Turn() if body.text:
            yield placed(turn=body.id, by="customer", text=body.text)
        case Reply():
            yield from (placed(turn=body.id, unasked=body.unasked, **asdict(each)) for each in body.messages)
