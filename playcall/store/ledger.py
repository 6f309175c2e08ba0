"""The ledger of writes. A row is committed before a write is sent, so no attempt can send it unawares."""

import time
from typing import Literal

import msgspec
from sqlalchemy import select, update

from playcall.playbooks.machine.effects import CallTool, Seized, ToolResult
from playcall.store import holds, vault
from playcall.store.store import Transaction
from playcall.store.tables import writes

Permit = Literal["first", "again"]
"""To send the write. `again`: an earlier attempt may have sent it, and left no result."""


def begin(tx: Transaction, call: CallTool) -> Permit | ToolResult | Seized:
    """Gives what an earlier attempt settled, or a command that holds the write back, or a permit."""
    conversation = call.session.conversation
    if vault.is_erased(tx, conversation):  # With it went the results that keep a write from being repeated.
        return ToolResult(status="error", output="The conversation has been erased.")
    values = {"key": call.key, "conversation": conversation, "tool": call.use.tool, "action": call.use.action}
    tx.execute(tx.insert(writes).on_conflict_do_nothing(), values | {"status": "unsent", "at": time.time()})
    row = tx.execute(
        select(writes.c.status, writes.c.result).where(writes.c.key == call.key).with_for_update()
    ).one()
    if row.result is not None:
        encoded = tx.keys.open(row.result, writes.name, call.key)
        settled: ToolResult | Seized = msgspec.json.decode(encoded, type=ToolResult | Seized)
        return settled
    if row.status == "sent":
        return "again"
    if command := holds.find(tx, conversation):
        return settle(tx, call.key, Seized(command=command))
    tx.execute(update(writes).where(writes.c.key == call.key).values(status="sent"))
    return "first"


def unsend(tx: Transaction, key: str) -> None:
    """The attempt never reached the other side."""
    tx.execute(update(writes).where(writes.c.key == key, writes.c.status == "sent").values(status="unsent"))


def settle(tx: Transaction, key: str, result: ToolResult | Seized) -> ToolResult | Seized:
    status = result.status if isinstance(result, ToolResult) else "withheld"
    erased = vault.is_erased(tx, tx.scalar(select(writes.c.conversation).where(writes.c.key == key)) or "")
    sealed = None if erased else tx.keys.seal(msgspec.json.encode(result), writes.name, key)
    tx.execute(update(writes).where(writes.c.key == key).values(status=status, result=sealed))
    return result
