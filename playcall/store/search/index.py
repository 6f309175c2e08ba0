"""The search index: for each term, the conversations that have it, in the order in which they began.

A term is stored as a keyed hash, and the key lies in the vault. So the index is as unreadable as the journal's
bodies are, and is plain SQL on any database. `conversations.indexed` says how far it has read each journal.
"""

import hashlib
import secrets
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Row, bindparam, func, select

from playcall.store import vault
from playcall.store.journal import journal
from playcall.store.journal.conversations import ConversationSummary
from playcall.store.store import Transaction, record_of
from playcall.store.tables import conversations, listings, terms

SCOPE = "~search"
"""Where the vault has the key. No conversation's id starts with a tilde."""
_COPIED = ("id", "agent", "release", "owner", "state")
_COMMON = 2000
"""Counting a term's conversations stops here."""


_THIS = conversations.c.id == bindparam("conversation")
_ADVANCE = conversations.update().where(_THIS)
_POSITION = select(listings.c.position).where(listings.c.id == bindparam("conversation"))
_RELIST = listings.update().where(listings.c.id == bindparam("conversation"))
_CLEAR = terms.delete().where(terms.c.position == bindparam("position"))
_SAMPLE = select(terms.c.position).where(terms.c.term == bindparam("term")).order_by(terms.c.position.desc())
_RARITY = select(func.count(), func.min((_sample := _SAMPLE.limit(_COMMON).subquery()).c.position))


class ListedConversation(ConversationSummary, frozen=True, kw_only=True):
    position: int


class IndexUpdate(NamedTuple):
    """The terms of a conversation's entries, from after `since` up to `until`."""

    conversation: str
    since: int
    until: int
    terms: Collection[int]
    masks: int
    from_start: bool
    """These terms cover the whole journal, and replace all earlier ones."""


def position_of(seconds: float) -> int:
    return round(seconds * 1_000_000)


def hashed(key: bytes, words: Iterable[str]) -> set[int]:
    digests = (
        hashlib.blake2b(word.encode(errors="replace"), digest_size=8, key=key).digest() for word in words
    )
    return {int.from_bytes(digest, signed=True) for digest in digests}


def key_of(tx: Transaction) -> bytes | None:
    key = vault.secret(tx, SCOPE, "key")
    return None if key is None else bytes.fromhex(key)


def make_key(tx: Transaction) -> bytes:
    """Processes race to insert a marker row, and only the winner makes the key."""
    marker = tx.insert(terms).values(term=0, position=0).on_conflict_do_nothing()
    if tx.execute(marker.returning(terms.c.term)).first():
        vault.put_secrets(tx, SCOPE, {"key": secrets.token_hex(32)})
    key = key_of(tx)
    assert key is not None, "the marker and the key are written together"
    return key


def behind(tx: Transaction, changed_before: float, limit: int) -> Sequence[Any]:
    """The conversations with entries that the index has not read."""
    columns = conversations.c
    query = (
        select(*columns["id", "agent", "release", "indexed", "entries", "masking"], listings.c.masks)
        .outerjoin(listings, listings.c.id == columns.id)
        .where(columns.indexed < columns.entries, columns.updated_at <= changed_before)
    )
    return tx.execute(query.order_by(columns.updated_at).limit(limit)).all()


def add(tx: Transaction, batch: Iterable[IndexUpdate]) -> bool:
    """False if some was out of date: another process was quicker, or the content has been erased since."""
    rows, whole = [], True
    for change in sorted(batch, key=lambda change: change.conversation):
        row = journal.lock(tx, change.conversation)
        if row.indexed != change.since:
            whole = False
        else:
            position = _advance(tx, row, change.until, change.masks)
            if change.from_start:
                tx.execute(_CLEAR, {"position": position})
            rows += [{"term": term, "position": position} for term in change.terms]
    if rows:
        tx.execute(tx.insert(terms).on_conflict_do_nothing(), rows)
    return whole


def forget(tx: Transaction, conversation: str) -> None:
    """Erase a conversation's terms. It stays listed, as its envelopes stay in the journal."""
    row = journal.lock(tx, conversation)
    tx.execute(_CLEAR, {"position": _advance(tx, row, row.entries, 0)})


def find(
    tx: Transaction, wanted: Collection[int], fields: Mapping[str, str], span: range, limit: int
) -> list[ListedConversation]:
    """Conversations with all these terms and fields, and a position in the span, newest first."""
    source: Any = listings
    position: ColumnElement[int] = listings.c.position
    conditions = [listings.c[name] == value for name, value in fields.items()]
    if wanted:
        rarest, *others = sorted(wanted, key=lambda term: tuple(tx.execute(_RARITY, {"term": term}).one()))
        # Subqueries, unlike joins, leave the planner one way: down the rarest term, until the page is full.
        source, position = terms, terms.c.position
        listed = select(1).where(listings.c.position == position, *conditions).exists()
        conditions = [terms.c.term == rarest, *([listed] if fields else [])]
        for term in others:
            other = terms.alias()
            conditions.append(select(1).where(other.c.term == term, other.c.position == position).exists())
    within = position.between(span.start, span.stop - 1)
    page = select(position).select_from(source).where(within, *conditions)
    positions = tx.execute(page.order_by(position.desc()).limit(limit)).scalars().all()
    query = (
        select(conversations, listings.c.position)
        .join(listings, listings.c.id == conversations.c.id)
        .where(listings.c.position.in_(positions))
    )
    rows = tx.execute(query.order_by(listings.c.position.desc()))
    return [record_of(row, ListedConversation) for row in rows]


def _advance(tx: Transaction, row: Row[Any], until: int, masks: int) -> int:
    """Bring a locked conversation's listing up to date, and give its position."""
    this, fields = {"conversation": row.id}, {name: getattr(row, name) for name in _COPIED} | {"masks": masks}
    tx.execute(_ADVANCE, this | {"indexed": until})
    if row.indexed:
        tx.execute(_RELIST, this | fields)
        return int(tx.scalar(_POSITION, this) or 0)
    position = position_of(row.started_at)
    listing = tx.insert(listings).on_conflict_do_nothing(index_elements=["position"]).returning(listings.c.id)
    while not tx.scalar(listing, fields | {"position": position}):
        position += 1
    return position
