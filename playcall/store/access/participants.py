"""The parties that a client has named in a conversation."""

from typing import Literal

import msgspec
from sqlalchemy import insert, select

from playcall.core.errors import Conflict
from playcall.core.records import Record
from playcall.store.journal import journal
from playcall.store.store import Transaction, record_of
from playcall.store.tables import participants

MAX_PARTICIPANTS = 1000


Party = Literal["customer", "person", "bot"]


class Participant(Record, frozen=True, kw_only=True):
    conversation: str
    id: str
    role: Party
    at: float


def add(tx: Transaction, participant: Participant) -> None:
    journal.lock(tx, participant.conversation)
    if len(of(tx, participant.conversation)) >= MAX_PARTICIPANTS:
        raise Conflict(f"A conversation has at most {MAX_PARTICIPANTS:,} participants.")
    tx.execute(insert(participants), msgspec.structs.asdict(participant))


def of(tx: Transaction, conversation: str) -> list[Participant]:
    query = select(participants).where(participants.c.conversation == conversation)
    rows = tx.execute(query.order_by(participants.c.at, participants.c.id))
    return [record_of(row, Participant) for row in rows]
