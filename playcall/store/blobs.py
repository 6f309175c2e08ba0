"""Large content, stored under its hash."""

from collections.abc import Sequence

from sqlalchemy import select

from playcall.playbooks.thinking import digest
from playcall.store.store import Transaction
from playcall.store.tables import blobs

SHARED = ""
"""The scope of content that is about no customer. Any other scope is a conversation, and is erased with it."""


def put(tx: Transaction, scope: str, contents: Sequence[bytes]) -> list[str]:
    rows = [{"scope": scope, "digest": digest(content), "content": content} for content in contents]
    if rows:
        tx.execute(tx.insert(blobs).on_conflict_do_nothing(), rows)
    return [str(row["digest"]) for row in rows]


def get(tx: Transaction, scope: str, name: str) -> bytes | None:
    content: bytes | None = tx.scalar(
        select(blobs.c.content).where(blobs.c.scope == scope, blobs.c.digest == name)
    )
    return content
