"""Sessions: names that a client reuses for one conversation after another, and what it has been told."""

import time
from typing import NamedTuple

from sqlalchemy import (
    BindParameter,
    Column,
    Double,
    Index,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    delete,
    select,
    update,
)

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Owner
from playcall.store import tables
from playcall.store.journal import conversations, journal
from playcall.store.journal.conversations import TranscriptMessage
from playcall.store.store import Transaction

RESEND_SECONDS = 300
"""How long a turn whose reply never left can be asked for again. Google's clients try for 220."""

sessions = Table(
    "sessions",
    tables.metadata,
    Column("conversation", Text, primary_key=True),
    Column("session", Text, nullable=False),
    Column("agent", Text, nullable=False),
    Column("follows", Text, nullable=False),
    Column("number", Integer, nullable=False),
    Index("sessions_by_name", "session", "agent", "number"),
)

unanswered = Table(
    "unanswered_turns",
    tables.metadata,
    Column("conversation", Text, primary_key=True),
    Column("turn", Text, primary_key=True),
    Column("digest", LargeBinary, nullable=False),
    Column("at", Double, nullable=False),
    Index("unanswered_turns_by_time", "at"),
)

# How far the client has been given the messages that it did not ask for, and whom it takes for the owner.
deliveries = Table(
    "deliveries",
    tables.metadata,
    Column("conversation", Text, primary_key=True),
    Column("cursor", Integer, nullable=False),
    Column("owner", Text, nullable=False),
)

_ID: BindParameter[str] = bindparam("id")
_SEATS = select(sessions.c.conversation, sessions.c.follows, sessions.c.number).where(
    sessions.c.session == bindparam("name"), sessions.c.agent == bindparam("of")
)
_LATEST = _SEATS.order_by(sessions.c.number.desc()).limit(1)
_STANDING = select(*tables.conversations.c["agent", "release", "owner"]).where(
    tables.conversations.c.id == _ID
)
_EXPIRE = delete(unanswered).where(unanswered.c.at < bindparam("before"))
_UNANSWERED = select(unanswered).where(unanswered.c.conversation == _ID)
_ANSWERED = delete(unanswered).where(unanswered.c.conversation == _ID, unanswered.c.at <= bindparam("since"))
_TOLD = select(deliveries).where(deliveries.c.conversation == _ID).with_for_update()
_TELL = update(deliveries).where(deliveries.c.conversation == _ID)


class Seat(NamedTuple):
    """The conversation that a session's turns go to. It may be yet to begin."""

    conversation: str
    follows: str = ""
    number: int = 1


class Attempt(NamedTuple):
    turn: str
    at: float


class News(NamedTuple):
    lines: list[TranscriptMessage]
    cursor: int
    owner: Owner
    handed_over: bool
    """People have taken the conversation since the client was last told of it."""


def latest(tx: Transaction, session: str, agent: str) -> Seat | None:
    row = tx.execute(_LATEST, {"name": session, "of": agent}).first()
    return Seat(*row) if row else None


def seat(tx: Transaction, session: str, agent: str, ended: str = "") -> Seat:
    """The session's conversation, or the next one if that is `ended`.

    Gateways that race try the same ids in the same order, so they all end up in one conversation.
    """
    last = latest(tx, session, agent)
    if last and last.conversation != ended:
        return last
    number = last.number if last else 0
    while True:
        number += 1
        found = Seat(
            session if number == 1 else f"{session}={number}", last.conversation if last else "", number
        )
        if (
            standing := tx.execute(_STANDING, {"id": found.conversation}).first()
        ) and standing.agent != agent:
            continue
        values = found._asdict() | {"session": session, "agent": agent}
        tx.execute(tx.insert(sessions).on_conflict_do_nothing(), values)
        if (taken := latest(tx, session, agent)) and taken != last:
            return taken


def release_of(tx: Transaction, conversation: str) -> str | None:
    standing = tx.execute(_STANDING, {"id": conversation}).first()
    return standing.release if standing else None


def attempt(tx: Transaction, conversation: str, digest: bytes, fresh: str) -> Attempt:
    """The turn of the same request if that has had no answer, or else the `fresh` one."""
    now = time.time()
    tx.execute(_EXPIRE, {"before": now - RESEND_SECONDS})
    for row in tx.execute(_UNANSWERED, {"id": conversation}).all():
        if tx.keys.open(row.digest, unanswered.name, row.turn) == digest:
            return Attempt(row.turn, row.at)
    sealed = tx.keys.seal(digest, unanswered.name, fresh)
    tx.execute(
        unanswered.insert(), {"conversation": conversation, "turn": fresh, "digest": sealed, "at": now}
    )
    return Attempt(fresh, now)


def answered(tx: Transaction, conversation: str, done: Attempt) -> None:
    """Turns are answered in order, so the client has moved on from the earlier ones too."""
    tx.execute(_ANSWERED, {"id": conversation, "since": done.at})


def refused(tx: Transaction, conversation: str, turn: str) -> None:
    tx.execute(delete(unanswered).where(unanswered.c.conversation == conversation, unanswered.c.turn == turn))


def take_news(tx: Transaction, at: Seat, owner: Owner | None = None, after: int | None = None) -> News:
    """What the client has not been told, each thing once. `owner` is that of the reply which this goes with."""
    this, lines = {"id": at.conversation}, []
    if (told := tx.execute(_TOLD, this).first()) is None:
        values = {"conversation": at.conversation, "cursor": 0, "owner": "bot"}
        tx.execute(tx.insert(deliveries).on_conflict_do_nothing(), values)
        told = tx.execute(_TOLD, this).one()
        if at.follows:
            lines = take_news(tx, Seat(at.follows), "nobody").lines
    said = conversations.transcript(tx, at.conversation, told.cursor if after is None else after)
    cursor = max([told.cursor, *(line.cursor for line in said)])
    if owner is None:
        standing, recent = tx.execute(_STANDING, this).first(), time.time() - RESEND_SECONDS
        # A turn that is under way may be what escalates, and then its own reply must tell of it.
        waiting = any(row.at > recent for row in tx.execute(_UNANSWERED, this).all())
        owner = standing.owner if standing and not (waiting and standing.owner != "nobody") else told.owner
    tx.execute(_TELL, this | {"cursor": cursor, "owner": owner})
    handed_over = told.owner == "bot" and owner in ("queue", "person")
    return News([*lines, *filter(is_news, said)], cursor, owner, handed_over)


def is_news(line: TranscriptMessage) -> bool:
    return line.unasked or line.by == "person"


def entries_of_turn(tx: Transaction, conversation: str, turn: str) -> list[journal.JournalEntry]:
    """From the reply before the turn, if there is one, to the turn's own. Sensitive values are masked."""
    column = tables.journal.c
    mine = select(column.sequence).where(column.conversation == conversation)

    def last(kind: EventKind, before: int) -> int:
        found = mine.where(column.kind == kind, column.sequence < before).order_by(column.sequence.desc())
        return int(tx.scalar(found.limit(1)) or 1)

    if (end := tx.scalar(mine.where(column.key == turn))) is None:
        return []
    start = last(EventKind.REPLY, last(EventKind.TURN, end))
    return journal.entries(tx, conversation, after=start - 1, limit=end - start + 1, masked=True)
