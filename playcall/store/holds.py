"""Commands that wait to take a conversation from the bot.

A workflow hears nothing while a local activity runs, so the gateway puts such a command here as well.
Activities look before a write starts and after a model answers, and hand the command to the workflow.
"""

import msgspec
from sqlalchemy import bindparam, delete, exists, select

from playcall.playbooks.machine.requests import Command
from playcall.store import vault
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction
from playcall.store.tables import holds, journal

# A command that is sent twice can be placed again after it was carried out and lifted.
_ANSWERED = exists().where(journal.c.conversation == holds.c.conversation, journal.c.key == holds.c.id)
_FIND = (
    select(holds.c.id, holds.c.command)
    .where(holds.c.conversation == bindparam("conversation"), ~_ANSWERED)
    .limit(1)
)


def place(tx: Transaction, conversation: str, command: Command) -> None:
    if vault.is_erased(tx, conversation):
        return
    sealed = tx.keys.seal(msgspec.json.encode(command), holds.name, conversation, command.id)
    values = {"conversation": conversation, "id": command.id, "command": sealed}
    tx.execute(tx.insert(holds).on_conflict_do_nothing(), values)
    tx.events.append((conversation, LiveEvent(type="hold")))


def find(tx: Transaction, conversation: str) -> Command | None:
    if (row := tx.execute(_FIND, {"conversation": conversation}).first()) is None:
        return None
    return msgspec.json.decode(tx.keys.open(row.command, holds.name, conversation, row.id), type=Command)


def lift(tx: Transaction, conversation: str, command: str) -> None:
    tx.execute(delete(holds).where(holds.c.conversation == conversation, holds.c.id == command))
