"""The journal: seals facts into each conversation's hash chain, and reads them back.

The chain is built here and not in the workflow, so salts never enter a workflow's history, and facts from
outside the workflow (a suggestion, an export, an erasure) join the same chain.
"""

import os
import time
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Row, bindparam, insert, select, update

from playcall.playbooks.chain import Envelope, body_digest
from playcall.playbooks.errors import NotFound, PlaycallError
from playcall.playbooks.facts import Fact, Kind, Unstored
from playcall.playbooks.machine.requests import Reply
from playcall.playbooks.machine.step import Start
from playcall.store import projections
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import bodies, conversations, journal

T = TypeVar("T")

SALT_BYTES = 16

# The statements of every turn are built once, which saves SQLAlchemy most of its work.
_WITH_BODIES = journal.outerjoin(
    bodies, (bodies.c.conversation == journal.c.conversation) & (bodies.c.sequence == journal.c.sequence)
)
_THIS = conversations.c.id == bindparam("conversation")
_LOCK = select(conversations).where(_THIS).with_for_update()
_ADVANCE = update(conversations).where(_THIS)
_ADD_ENTRIES = insert(journal)
_ADD_BODIES = insert(bodies)
_REPLY = (
    select(bodies.c.body)
    .select_from(_WITH_BODIES)
    .where(journal.c.conversation == conversations.c.id, journal.c.key == bindparam("request"))
    .scalar_subquery()
)
_LOOK_UP = select(conversations.c.facts, conversations.c.owner, conversations.c.release, _REPLY).where(_THIS)


class Disagreement(PlaycallError):
    """The store and a workflow have different pasts, as after restoring only one of them from a backup."""


class Entry(NamedTuple):
    envelope: Envelope
    salt: bytes | None
    body: bytes | None
    """None once erased."""
    fact: int | None
    """Its number among the facts of the conversation's workflows; None if it came from elsewhere."""

    def read(self, kind: type[T]) -> T:
        if self.body is None:
            raise NotFound(f"The content of conversation {self.envelope.conversation} has been erased.")
        return msgspec.json.decode(self.body, type=kind)


class Known(NamedTuple):
    """What the store knows of a conversation and of one request to it, at one instant."""

    facts: int
    owner: str
    release: str
    reply: Reply | None


def append(tx: Transaction, conversation: str, unstored: Unstored) -> None:
    """Store a workflow's facts. Those that the store already has are passed over."""
    if not unstored.facts:
        return
    row = tx.execute(_LOCK, {"conversation": conversation}).first()
    if row is None and unstored.stored == 0:
        row = _create(tx, conversation, unstored.facts[0])
    if row is None or row.facts < unstored.stored:
        raise Disagreement(f"The store lacks facts of conversation {conversation} that it once had.")
    if repeated := unstored.facts[: row.facts - unstored.stored]:
        _check_same(tx, conversation, unstored.stored + len(repeated), repeated[-1])
    _extend(tx, row, unstored.facts[len(repeated) :], numbered=True)


def annotate(tx: Transaction, conversation: str, fact: Fact, *, numbered: bool = False) -> int:
    """Add a fact that no workflow holds, once if it has a key in `answers`. Gives the count of numbered facts."""
    if (row := tx.execute(_LOCK, {"conversation": conversation}).first()) is None:
        raise NotFound(f"There is no conversation {conversation}.")
    same = select(journal.c.sequence).where(
        journal.c.conversation == conversation, journal.c.key == fact.answers
    )
    if fact.answers and tx.scalar(same):
        return int(row.facts)
    _extend(tx, row, [fact], numbered=numbered)
    return int(row.facts) + numbered


def abandon(tx: Transaction, conversation: str) -> None:
    """End a conversation whose workflows are gone, unless it has an end."""
    if tx.execute(_LOCK, {"conversation": conversation}).one().owner != "nobody":
        body = {"state": "FAILED", "reason": "Its workflow was terminated, or Temporal has lost it."}
        annotate(tx, conversation, Fact(kind=Kind.ENDED, actor="gateway", at=time.time(), body=body))


def look_up(tx: Transaction, conversation: str, request: str) -> Known | None:
    if (row := tx.execute(_LOOK_UP, {"conversation": conversation, "request": request}).first()) is None:
        return None
    facts, owner, release, body = row
    return Known(facts, owner, release, msgspec.json.decode(body, type=Reply) if body else None)


def entries(
    tx: Transaction,
    conversation: str,
    *,
    after: int = 0,
    kinds: Collection[str] = (),
    limit: int | None = None,
    newest_first: bool = False,
) -> list[Entry]:
    query = (
        select(journal, bodies.c.salt, bodies.c.body)
        .select_from(_WITH_BODIES)
        .where(journal.c.conversation == conversation, journal.c.sequence > after)
        .order_by(journal.c.sequence.desc() if newest_first else journal.c.sequence)
        .limit(limit)
    )
    rows = tx.execute(query.where(journal.c.kind.in_(kinds)) if kinds else query)
    return [Entry(record_of(row, Envelope), row.salt, row.body, row.fact) for row in rows]


def _create(tx: Transaction, conversation: str, first: Fact) -> Row[Any]:
    assert first.kind == Kind.STARTED, "a journal begins with the conversation"
    begin = msgspec.convert(first.body, Start)
    values = {
        "id": conversation,
        "agent": begin.agent,
        "release": begin.release,
        "owner": "bot",
        "state": "PENDING",
        "started_at": first.at,
        "updated_at": first.at,
        "facts": 0,
        "entries": 0,
        "head": "",
    }
    tx.execute(tx.insert(conversations).on_conflict_do_nothing(), values)
    return tx.execute(_LOCK, {"conversation": conversation}).one()


def _check_same(tx: Transaction, conversation: str, number: int, fact: Fact) -> None:
    query = select(journal.c.kind, journal.c.time).where(
        journal.c.conversation == conversation, journal.c.sequence >= number, journal.c.fact == number
    )
    if tuple(tx.execute(query.order_by(journal.c.sequence).limit(1)).one()) != (
        fact.kind,
        round(fact.at * 1000),
    ):
        raise Disagreement(f"The store has another fact {number} for conversation {conversation}.")


def _extend(tx: Transaction, row: Row[Any], facts: Sequence[Fact], *, numbered: bool) -> None:
    if not facts:
        return
    head, sealed, kept = row.head, [], []
    for count, fact in enumerate(facts, 1):
        salt, body = os.urandom(SALT_BYTES), msgspec.json.encode(fact.body)
        envelope = Envelope(
            conversation=row.id,
            sequence=row.entries + count,
            previous=head,
            kind=str(fact.kind),
            actor=fact.actor,
            time=round(fact.at * 1000),
            digest=body_digest(salt, body),
        )
        head = envelope.hash
        number = row.facts + count if numbered else None
        sealed.append(msgspec.structs.asdict(envelope) | {"fact": number, "key": fact.answers or None})
        kept.append({"conversation": row.id, "sequence": envelope.sequence, "salt": salt, "body": body})
    tx.execute(_ADD_ENTRIES, sealed)
    tx.execute(_ADD_BODIES, kept)
    changes = projections.apply(tx, row, facts) | {"entries": row.entries + len(facts), "head": head}
    if numbered:
        changes |= {"facts": row.facts + len(facts), "updated_at": facts[-1].at}
    tx.execute(_ADVANCE, {"conversation": row.id, **changes})
    tx.events.append((row.id, LiveEvent(type="journal")))
