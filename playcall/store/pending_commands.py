"""Commands that wait to take a conversation from the bot.

A workflow hears nothing while a local activity runs, so the gateway puts such a command here as well.
Activities look before a write starts and after a model answers, and hand the command to the workflow.

A command that closes a ticket waits here too. It carries the writes that people have made, so until it is
answered they can confirm no more.
"""

import msgspec
from sqlalchemy import bindparam, delete, exists, select

from playcall.engine.records.requests import Command
from playcall.store import vault
from playcall.store.live import LiveEvent
from playcall.store.store import Transaction
from playcall.store.tables import holds, journal

ANNOUNCEMENT = "hold"
"""The type of the live event that stops a model call when a takeover or close is pending."""

# A command that is sent twice can be placed again after it was carried out and lifted.
_ANSWERED = exists().where(journal.c.conversation == holds.c.conversation, journal.c.key == holds.c.id)
_FIND = select(holds.c.id, holds.c.command).where(
    holds.c.conversation == bindparam("conversation"), ~_ANSWERED
)


def place(tx: Transaction, conversation: str, command: Command) -> None:
    if vault.is_erased(tx, conversation):
        return
    sealed = tx.keys.seal(msgspec.json.encode(command), holds.name, conversation, command.id)
    values = {"conversation": conversation, "id": command.id, "command": sealed}
    tx.execute(tx.insert(holds).on_conflict_do_nothing(), values)
    if command.preempts:
        tx.events.append((conversation, LiveEvent(type=ANNOUNCEMENT)))


def find(tx: Transaction, conversation: str) -> Command | None:
    return next((command for command in _waiting(tx, conversation) if command.preempts), None)


def closings(tx: Transaction, conversation: str) -> list[Command]:
    return [command for command in _waiting(tx, conversation) if not command.preempts]


def _waiting(tx: Transaction, conversation: str) -> list[Command]:
    return [
        msgspec.json.decode(tx.keys.open(row.command, holds.name, conversation, row.id), type=Command)
        for row in tx.execute(_FIND, {"conversation": conversation})
    ]


def lift(tx: Transaction, conversation: str, command: str) -> None:
    tx.execute(delete(holds).where(holds.c.conversation == conversation, holds.c.id == command))
