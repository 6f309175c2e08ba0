"""The journal: seals events into each conversation's hash chain, and reads them back.

The chain is built here and not in the workflow, so salts never enter a workflow's history, and events from
outside the workflow (a suggestion, an export, an erasure) join the same chain.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar

import msgspec
from sqlalchemy import Row, Text, bindparam, cast, insert, literal, select, update

from playcall.core.errors import Erased, NotFound, PlaycallError
from playcall.core.hash_chain import ABOUT_THE_RECORD, Envelope
from playcall.core.journal import EventKind, JournalEvent, UnstoredEvents
from playcall.core.masking import Masker
from playcall.engine.records.requests import Reply
from playcall.engine.records.state import Start
from playcall.store import tables, vault
from playcall.store.journal import projections
from playcall.store.journal.sealing import Sealed, seal
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction, record_of
from playcall.store.tables import bodies, conversations, journal

T = TypeVar("T")

# The statements of every turn are built once, which saves SQLAlchemy most of its work.
_HAS_BODY = (bodies.c.conversation == journal.c.conversation) & (bodies.c.sequence == journal.c.sequence)
_HAS_ORIGINAL = (tables.vault.c.conversation == journal.c.conversation) & (
    tables.vault.c.name == literal(vault.BODY) + cast(journal.c.sequence, Text)
)
_CONTENT = (bodies.c.salt, bodies.c.body, tables.vault.c.value.label("vaulted"))
_THIS = conversations.c.id == bindparam("conversation")
_LOCK = select(conversations).where(_THIS).with_for_update()
_ADVANCE = update(conversations).where(_THIS)
_ADD_ENTRIES = insert(journal)
_ADD_BODIES = insert(bodies)
_IS_REPLY = (journal.c.conversation == conversations.c.id) & (journal.c.key == bindparam("request"))
_LOOK_UP = (
    select(
        *conversations.c["facts", "last_event", "owner", "release"],
        *journal.c["conversation", "sequence"],
        *_CONTENT,
    )
    .select_from(conversations)
    .outerjoin(journal, _IS_REPLY)
    .outerjoin(bodies, _HAS_BODY)
    .outerjoin(tables.vault, _HAS_ORIGINAL)
    .where(_THIS)
)
_NUMBERED = (
    select(journal.c.kind, journal.c.time)
    .where(journal.c.conversation == bindparam("conversation"))
    .where(journal.c.sequence >= bindparam("number"), journal.c.fact == bindparam("number"))
    .order_by(journal.c.sequence)
    .limit(1)
)
_ENTRIES = (
    select(journal, *_CONTENT)
    .select_from(journal)
    .outerjoin(bodies, _HAS_BODY)
    .outerjoin(tables.vault, _HAS_ORIGINAL)
)


class Disagreement(PlaycallError):
    """The store and a workflow have different pasts, as after restoring only one of them from a backup."""


class JournalEntry(NamedTuple):
    envelope: Envelope
    salt: bytes | None
    """With `body` it gives the envelope's digest. None if this is not the body that was hashed."""
    body: bytes | None
    """None once erased."""
    number: int | None
    """Its number among the events of the conversation's workflows; None if it came from elsewhere."""
    masked: bool = False
    """The body has tokens in place of sensitive values."""

    @property
    def kind(self) -> str:
        return self.envelope.kind

    def read(self, kind: type[T]) -> T:
        if self.body is None:
            raise Erased(self.envelope.conversation)
        return msgspec.json.decode(self.body, type=kind)


class Known(NamedTuple):
    """What the store knows of a conversation and of one request to it, at one instant."""

    events: int
    owner: str
    release: str
    reply: Reply | None
    last_event: str
    """The mark of the last of its `events`."""


def append(tx: Transaction, conversation: str, unstored: UnstoredEvents) -> None:
    """Store a workflow's events. Those that the store already has are passed over."""
    if not unstored.events:
        return
    row = tx.execute(_LOCK, {"conversation": conversation}).first()
    if row is None and unstored.stored == 0:
        row = _create(tx, conversation, unstored.events[0])
    if row is None or row.facts < unstored.stored:
        raise Disagreement(f"The store lacks events of conversation {conversation} that it once had.")
    repeated = unstored.events[: row.facts - unstored.stored]
    if repeated and not _is_stored(tx, conversation, number := unstored.stored + len(repeated), repeated[-1]):
        raise Disagreement(f"The store has another event {number} for conversation {conversation}.")
    _extend(tx, row, unstored.events[len(repeated) :], numbered=True)


def has(tx: Transaction, conversation: str, unstored: UnstoredEvents) -> bool:
    return _is_stored(tx, conversation, unstored.total, unstored.events[-1])


def lock(tx: Transaction, conversation: str) -> Row[Any]:
    """The conversation's row. Nobody else adds to its journal until this transaction ends."""
    if (row := tx.execute(_LOCK, {"conversation": conversation}).first()) is None:
        raise NotFound(f"There is no conversation {conversation}.")
    return row


def annotate(tx: Transaction, conversation: str, event: JournalEvent, *, numbered: bool = False) -> int:
    """Add an event that no workflow holds, once if it has a key in `answers`. Gives the count of numbered events."""
    row = lock(tx, conversation)
    same = select(journal.c.sequence).where(
        journal.c.conversation == conversation, journal.c.key == event.answers
    )
    if event.answers and tx.scalar(same):
        return int(row.facts)
    _extend(tx, row, [event], numbered=numbered)
    return int(row.facts) + numbered


def look_up(tx: Transaction, conversation: str, request: str) -> Known | None:
    if (row := tx.execute(_LOOK_UP, {"conversation": conversation, "request": request}).first()) is None:
        return None
    sealed = content_of(tx, row)
    reply = msgspec.json.decode(sealed.original, type=Reply) if sealed else None
    number, _, mark = (row.last_event or "").partition(
        " "
    )  # Playcall 0.1.0 adds events and leaves this as it is.
    return Known(row.facts, row.owner, row.release, reply, mark if number == str(row.facts) else "")


def entries(
    tx: Transaction,
    conversation: str,
    *,
    after: int = 0,
    kinds: Collection[str] = (),
    limit: int | None = None,
    newest_first: bool = False,
    masked: bool = False,
) -> list[JournalEntry]:
    """With the bodies as they were given, or else `masked` for someone who has no part in the conversation."""
    query = (
        _ENTRIES.where(journal.c.conversation == conversation, journal.c.sequence > after)
        .order_by(journal.c.sequence.desc() if newest_first else journal.c.sequence)
        .limit(limit)
    )
    found = tx.execute(query.where(journal.c.kind.in_(kinds)) if kinds else query).all()
    if masked:
        return list(mask(tx, found, vault.masker(tx, conversation), hide_hashes=True))
    return [_entry(row, sealed := content_of(tx, row), sealed.original if sealed else None) for row in found]


def rows(tx: Transaction, conversation: str) -> Sequence[Row[Any]]:
    """The whole journal as stored, for checking it."""
    return tx.execute(
        _ENTRIES.where(journal.c.conversation == conversation).order_by(journal.c.sequence)
    ).all()


def content_of(tx: Transaction, row: Row[*tuple[Any, ...]]) -> Sealed | None:
    if row.body is None:
        return None
    body = tx.keys.open(row.body, bodies.name, row.conversation, row.sequence)
    if row.vaulted is None:
        return Sealed(row.salt, body)
    name = f"{vault.BODY}{row.sequence}"
    return Sealed(row.salt, body, tx.keys.open(row.vaulted, tables.vault.name, row.conversation, name))


def mask(
    tx: Transaction, found: Iterable[Row[Any]], masker: Masker, *, hide_hashes: bool = False
) -> Iterator[JournalEntry]:
    """Masks afresh, since a value may have been stored before it was known to be sensitive.

    The hashes of prompts are hidden from the first masked value on.
    """
    for row in found:
        sealed = content_of(tx, row)
        if sealed is None or not (masker.names or masker.values):
            yield _entry(row, sealed, sealed.body if sealed else None)
            continue
        value = msgspec.json.decode(sealed.original)
        hide_hashes = (
            hide_hashes or sealed.vaulted is not None or masker.body(value, hide_hash=False) != value
        )
        shown = masker.body(value, hide_hash=hide_hashes)
        yield _entry(row, sealed, sealed.body if shown == value else msgspec.json.encode(shown))


def _entry(row: Row[Any], sealed: Sealed | None, body: bytes | None) -> JournalEntry:
    salt = sealed.salt if sealed and body == sealed.body else None
    return JournalEntry(
        record_of(row, Envelope), salt, body, row.fact, bool(sealed and body != sealed.original)
    )


def _create(tx: Transaction, conversation: str, first: JournalEvent) -> Row[Any]:
    assert first.kind == EventKind.STARTED, "a journal begins with the conversation"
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


def _is_stored(tx: Transaction, conversation: str, number: int, event: JournalEvent) -> bool:
    row = tx.execute(_NUMBERED, {"conversation": conversation, "number": number}).first()
    return row is not None and f"{row.kind}@{row.time}" == event.mark


def _extend(tx: Transaction, row: Row[Any], events: Sequence[JournalEvent], *, numbered: bool) -> None:
    if not events:
        return
    changes: dict[str, Any] = {}
    if row.erased_at is None or all(event.kind in ABOUT_THE_RECORD for event in events):
        sealed, changes["masking"] = seal(tx, row, events)
        _keep(tx, row.id, dict(enumerate(sealed, row.entries + 1)))
        digests = [each.digest for each in sealed]
    else:  # What comes late must not bring content back.
        digests = [""] * len(events)
    head, envelopes = row.head, []
    for count, (event, digest) in enumerate(zip(events, digests, strict=True), 1):
        envelope = Envelope(
            conversation=row.id,
            sequence=row.entries + count,
            previous=head,
            kind=str(event.kind),
            actor=event.actor,
            time=round(event.at * 1000),
            digest=digest,
        )
        head = envelope.hash
        number = row.facts + count if numbered else None
        envelopes.append(msgspec.structs.asdict(envelope) | {"fact": number, "key": event.answers or None})
    tx.execute(_ADD_ENTRIES, envelopes)
    if row.erased_at is None:
        changes |= projections.apply(tx, row, events)
    changes |= {"entries": row.entries + len(events), "head": head}
    if numbered:
        changes |= {
            "facts": row.facts + len(events),
            "last_event": f"{row.facts + len(events)} {events[-1].mark}",
            "updated_at": events[-1].at,
        }
    tx.execute(_ADVANCE, {"conversation": row.id, **changes})
    tx.events.append((row.id, LiveEvent(type="journal")))
    tx.tallies += events


def _keep(tx: Transaction, conversation: str, sealed: dict[int, Sealed]) -> None:
    kept = [
        {
            "conversation": conversation,
            "sequence": sequence,
            "salt": each.salt,
            "body": tx.keys.seal(each.body, bodies.name, conversation, sequence),
        }
        for sequence, each in sealed.items()
    ]
    tx.execute(_ADD_BODIES, kept)
    originals = {f"{vault.BODY}{sequence}": each.vaulted for sequence, each in sealed.items() if each.vaulted}
    vault.put(tx, conversation, originals)
