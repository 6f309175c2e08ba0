"""Values of a conversation that must stay out of its journal: its secrets, and whatever is masked."""

from collections.abc import Mapping

import msgspec
from sqlalchemy import bindparam, delete, select

from playcall.core.masking import Masker
from playcall.store.store import Transaction
from playcall.store.tables import conversations, vault

BODY = "body:"
"""With an entry's sequence number, the name of its body as it was before masking."""
BLOB = "blob:"
MASKER = "masker"
_SECRET = "secret:"

_GET = select(vault.c.value).filter_by(conversation=bindparam("conversation"), name=bindparam("name"))
_ERASED = select(conversations.c.erased_at).where(conversations.c.id == bindparam("id")).with_for_update()


def is_erased(tx: Transaction, conversation: str) -> bool:
    """Ask before storing content. The lock keeps an erasure from passing between the answer and the commit."""
    return tx.scalar(_ERASED, {"id": conversation}) is not None


def put(tx: Transaction, conversation: str, values: Mapping[str, bytes]) -> None:
    if not values:
        return
    sealed = {name: tx.keys.seal(value, vault.name, conversation, name) for name, value in values.items()}
    rows = [{"conversation": conversation, "name": name, "value": value} for name, value in sealed.items()]
    insert = tx.insert(vault)
    newer = {"value": insert.excluded.value}
    tx.execute(insert.on_conflict_do_update(index_elements=vault.primary_key, set_=newer), rows)


def get(tx: Transaction, conversation: str, name: str) -> bytes | None:
    value = tx.scalar(_GET, {"conversation": conversation, "name": name})
    return None if value is None else tx.keys.open(value, vault.name, conversation, name)


def masker(tx: Transaction, conversation: str) -> Masker:
    """It knows every sensitive value that the conversation has had so far."""
    stored = get(tx, conversation, MASKER)
    return Masker() if stored is None else msgspec.json.decode(stored, type=Masker)


def put_secrets(tx: Transaction, conversation: str, secrets: Mapping[str, str]) -> None:
    if not is_erased(tx, conversation):
        put(tx, conversation, {_SECRET + name: value.encode() for name, value in secrets.items()})


def forget_secrets(tx: Transaction, conversation: str) -> None:
    tx.execute(delete(vault).where(vault.c.conversation == conversation, vault.c.name.startswith(_SECRET)))


def secret(tx: Transaction, conversation: str, name: str) -> str | None:
    value = get(tx, conversation, _SECRET + name)
    return None if value is None else value.decode()
