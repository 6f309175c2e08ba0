"""API keys and customers' tokens. Only digests are kept, so a copy of the database lets nobody in."""

import time
from typing import Literal

import msgspec
from sqlalchemy import delete, insert, select, update

from playcall.core.errors import NotFound
from playcall.core.records import Record
from playcall.store.store import Transaction, record_of
from playcall.store.tables import api_keys, customer_tokens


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
