"""Large content, stored under its hash. A conversation's is masked and encrypted like its journal."""

from collections.abc import Sequence

from sqlalchemy import select

from playcall.engine.prompting import digest
from playcall.store import vault
from playcall.store.store import Transaction
from playcall.store.tables import PREVIEW_PREFIX, blobs

SHARED = ""
"""The scope of content that is about no customer. Any other scope is a conversation, and is erased with it."""


def put(tx: Transaction, scope: str, contents: Sequence[bytes]) -> list[str]:
    names = [digest(content) for content in contents]
    kept = dict(zip(names, contents, strict=True))
    if scope.startswith(PREVIEW_PREFIX):  # No journal points at it, so nobody could read it.
        return names
    if scope != SHARED:
        kept = {} if vault.is_erased(tx, scope) else _protect(tx, scope, kept)
    if rows := [{"scope": scope, "digest": name, "content": content} for name, content in kept.items()]:
        tx.execute(tx.insert(blobs).on_conflict_do_nothing(), rows)
    return names


def get(tx: Transaction, scope: str, name: str, *, masked: bool = False) -> bytes | None:
    content: bytes | None = tx.scalar(select(blobs.c.content).filter_by(scope=scope, digest=name))
    if content is None or scope == SHARED:
        return content
    original = vault.get(tx, scope, vault.BLOB + name) or tx.keys.open(content, blobs.name, scope, name)
    return vault.masker(tx, scope).document(original) if masked else original


def names_in(tx: Transaction, scope: str) -> list[str]:
    query = select(blobs.c.digest).where(blobs.c.scope == scope).order_by(blobs.c.digest)
    return list(tx.execute(query).scalars())


def _protect(tx: Transaction, conversation: str, contents: dict[str, bytes]) -> dict[str, bytes]:
    masker = vault.masker(tx, conversation)
    masked = {name: masker.document(content) for name, content in contents.items()}
    changed = {vault.BLOB + name: content for name, content in contents.items() if content != masked[name]}
    vault.put(tx, conversation, changed)
    return {name: tx.keys.seal(content, blobs.name, conversation, name) for name, content in masked.items()}
