"""API keys and customers' tokens. Only digests are kept, so a copy of the database lets nobody in."""

import time
from typing import Literal

import msgspec
from sqlalchemy import JSON, Column, Double, Index, LargeBinary, Table, Text, delete, insert, select, update

from playcall.core.errors import NotFound
from playcall.core.records import Record
from playcall.store.store import Transaction, record_of
from playcall.store.tables import metadata

api_keys = Table(
    "api_keys",
    metadata,
    Column("id", Text, primary_key=True),
    *(Column(name, Text, nullable=False) for name in ("digest", "name", "created_by")),
    *(Column(name, JSON, nullable=False) for name in ("roles", "queues", "skills")),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double),
    Column("revoked_at", Double),
    Column("revoked_by", Text),
    Index("api_keys_by_digest", "digest", unique=True),
)

# `sealed` opens only with the token itself, so there is nothing in it to erase.
customer_tokens = Table(
    "customer_tokens",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("expires_at", Double, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Index("customer_tokens_by_expiry", "expires_at"),
)


class Key(Record, frozen=True, kw_only=True):
    id: str
    name: str
    roles: tuple[str, ...]
    queues: tuple[str, ...]
    skills: tuple[str, ...]
    created_at: float
    created_by: str
    expires_at: float | None
    revoked_at: float | None
    revoked_by: str | None

    @property
    def status(self) -> Literal["active", "expired", "revoked"]:
        if self.revoked_at is not None:
            return "revoked"
        return "expired" if self.expires_at is not None and self.expires_at <= time.time() else "active"


def add_key(tx: Transaction, key: Key, digest: str) -> None:
    tx.execute(insert(api_keys), msgspec.structs.asdict(key) | {"digest": digest})


def find_key(tx: Transaction, digest: str) -> Key | None:
    row = tx.execute(select(api_keys).where(api_keys.c.digest == digest)).first()
    return record_of(row, Key) if row else None


def all_keys(tx: Transaction) -> list[Key]:
    return [record_of(row, Key) for row in tx.execute(select(api_keys).order_by(api_keys.c.created_at))]


def revoke_key(tx: Transaction, key: str, actor: str) -> Key:
    """The row stays, as the record of who had access and when."""
    this, live = api_keys.c.id == key, api_keys.c.revoked_at.is_(None)
    tx.execute(update(api_keys).where(this, live).values(revoked_at=time.time(), revoked_by=actor))
    if (row := tx.execute(select(api_keys).where(this)).first()) is None:
        # Not quoted, since people paste the secret here.
        raise NotFound("No key has that id. `playcall keys list` shows the ids.")
    return record_of(row, Key)


def revoked_keys(tx: Transaction) -> frozenset[str]:
    return frozenset(tx.execute(select(api_keys.c.id).where(api_keys.c.revoked_at.is_not(None))).scalars())


def add_token(tx: Transaction, digest: str, expires_at: float, sealed: bytes) -> None:
    tx.execute(delete(customer_tokens).where(customer_tokens.c.expires_at < time.time()))
    tx.execute(insert(customer_tokens), {"digest": digest, "expires_at": expires_at, "sealed": sealed})


def find_token(tx: Transaction, digest: str) -> bytes | None:
    current = (customer_tokens.c.digest == digest, customer_tokens.c.expires_at > time.time())
    sealed: bytes | None = tx.scalar(select(customer_tokens.c.sealed).where(*current))
    return sealed


def remove_token(tx: Transaction, digest: str) -> None:
    tx.execute(delete(customer_tokens).where(customer_tokens.c.digest == digest))
