"""Values of a conversation that must stay out of its histories and its journal."""

from collections.abc import Mapping

from sqlalchemy import delete, select

from playcall.store.store import Transaction
from playcall.store.tables import vault


def put_secrets(tx: Transaction, conversation: str, secrets: Mapping[str, str]) -> None:
    statement = tx.insert(vault)
    rows = [
        {"conversation": conversation, "name": f"secret:{name}", "value": value.encode()}
        for name, value in secrets.items()
    ]
    tx.execute(
        statement.on_conflict_do_update(
            index_elements=["conversation", "name"], set_={"value": statement.excluded.value}
        ),
        rows,
    )


def forget_secrets(tx: Transaction, conversation: str) -> None:
    tx.execute(delete(vault).where(vault.c.conversation == conversation, vault.c.name.startswith("secret:")))


def secret(tx: Transaction, conversation: str, name: str) -> str | None:
    value: bytes | None = tx.scalar(
        select(vault.c.value).where(vault.c.conversation == conversation, vault.c.name == f"secret:{name}")
    )
    return None if value is None else value.decode()
