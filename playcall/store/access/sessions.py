"""Sessions: names that a client reuses for one conversation after another, and what it has been sent."""

import time
from typing import NamedTuple

from sqlalchemy import Text, bindparam, select

from playcall.core.journal import EventKind
from playcall.engine.records.requests import Owner
from playcall.store import tables
from playcall.store.journal import conversations, journal
from playcall.store.journal.conversations import TranscriptMessage
from playcall.store.store import Transaction
from playcall.store.tables import deliveries, sessions, unanswered

RESEND_SECONDS = 300
"""How long a turn whose reply never left can be asked for again. Google's clients try for 220."""


_ID = bindparam("id", type_=Text)
_OF_SESSION = select(sessions.c.conversation, sessions.c.follows, sessions.c.number).where(
    sessions.c.session == bindparam("name"), sessions.c.agent == bindparam("of")
)
_LATEST = _OF_SESSION.order_by(sessions.c.number.desc()).limit(1)
_CONVERSATION = select(*tables.conversations.c["agent", "release", "owner"]).filter_by(id=_ID)
_EXPIRE = unanswered.delete().where(unanswered.c.at < bindparam("before"))
_UNANSWERED = select(unanswered).where(unanswered.c.conversation == _ID)
_ANSWERED = unanswered.delete().where(unanswered.c.conversation == _ID, unanswered.c.at <= bindparam("since"))
_DELIVERED = select(deliveries).where(deliveries.c.conversation == _ID).with_for_update()
_DELIVER = deliveries.update().where(deliveries.c.conversation == _ID)


class SessionConversation(NamedTuple):
    """The conversation that a session's turns go to. It may not have begun yet."""

    conversation: str
    follows: str = ""
    number: int = 1


class Attempt(NamedTuple):
    turn: str
    at: float


class Unseen(NamedTuple):
    messages: list[TranscriptMessage]
    cursor: int
    owner: Owner
    handed_over: bool
    """People have taken the conversation since the client last heard about it."""


def latest(tx: Transaction, session: str, agent: str) -> SessionConversation | None:
    row = tx.execute(_LATEST, {"name": session, "of": agent}).first()
    return SessionConversation(*row) if row else None


def current(tx: Transaction, session: str, agent: str, ended: str = "") -> SessionConversation:
    """The session's conversation, or the next one if that is `ended`.

    Gateways that race try the same ids in the same order, so they all end up in one conversation.
    """
    last = latest(tx, session, agent)
    if last and last.conversation != ended:
        return last
    number = last.number if last else 0
    while True:
        number += 1
        id = session if number == 1 else f"{session}={number}"
        found = SessionConversation(id, last.conversation if last else "", number)
        if (existing := tx.execute(_CONVERSATION, {"id": id}).first()) and existing.agent != agent:
            continue
        values = found._asdict() | {"session": session, "agent": agent}
        tx.execute(tx.insert(sessions).on_conflict_do_nothing(), values)
        if (taken := latest(tx, session, agent)) and taken != last:
            return taken


def release_of(tx: Transaction, conversation: str) -> str | None:
    existing = tx.execute(_CONVERSATION, {"id": conversation}).first()
    return existing.release if existing else None


def attempt(tx: Transaction, conversation: str, digest: bytes, new_turn: str) -> Attempt:
    """The turn of the same request if that has had no answer, or else `new_turn`."""
    now = time.time()
    tx.execute(_EXPIRE, {"before": now - RESEND_SECONDS})
    for row in tx.execute(_UNANSWERED, {"id": conversation}).all():
        if tx.keys.open(row.digest, unanswered.name, row.turn) == digest:
            return Attempt(row.turn, row.at)
    sealed = tx.keys.seal(digest, unanswered.name, new_turn)
    tx.execute(unanswered.insert().values(conversation=conversation, turn=new_turn, digest=sealed, at=now))
    return Attempt(new_turn, now)


def answered(tx: Transaction, conversation: str, done: Attempt) -> None:
    """Turns are answered in order, so the client has moved on from the earlier ones too."""
    tx.execute(_ANSWERED, {"id": conversation, "since": done.at})


def refused(tx: Transaction, conversation: str, turn: str) -> None:
    tx.execute(unanswered.delete().filter_by(conversation=conversation, turn=turn))


def take_unseen(
    tx: Transaction, at: SessionConversation, owner: Owner | None = None, after: int | None = None
) -> Unseen:
    """What the client has not seen yet, each thing once. `owner` is that of the accompanying reply."""
    this, messages = {"id": at.conversation}, []
    if (delivered := tx.execute(_DELIVERED, this).first()) is None:
        values = {"conversation": at.conversation, "cursor": 0, "owner": "bot"}
        tx.execute(tx.insert(deliveries).on_conflict_do_nothing(), values)
        delivered = tx.execute(_DELIVERED, this).one()
        if at.follows:
            messages = take_unseen(tx, SessionConversation(at.follows), "nobody").messages
    said = conversations.transcript(tx, at.conversation, delivered.cursor if after is None else after)
    cursor = max([delivered.cursor, *(message.cursor for message in said)])
    if owner is None:
        existing, recent = tx.execute(_CONVERSATION, this).first(), time.time() - RESEND_SECONDS
        # A turn that is under way may be what escalates, and then its own reply must report the handover.
        waiting = any(row.at > recent for row in tx.execute(_UNANSWERED, this).all())
        owner = (
            existing.owner if existing and (existing.owner == "nobody" or not waiting) else delivered.owner
        )
    tx.execute(_DELIVER, this | {"cursor": cursor, "owner": owner})
    handed_over = delivered.owner == "bot" and owner in ("queue", "person")
    return Unseen([*messages, *filter(is_pushed, said)], cursor, owner, handed_over)


def is_pushed(message: TranscriptMessage) -> bool:
    """Whether the client can get it only by listening, and not as the reply to a turn."""
    return message.unasked or message.by == "person"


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
