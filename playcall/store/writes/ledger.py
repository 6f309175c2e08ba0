"""The ledger of writes. A row is committed before a write is sent, so every attempt knows of the earlier ones.

A worker that seemed dead may resume at any point. So a row belongs to the newest attempt that has begun, and
keeps the first result that it gets.
"""

import time
from typing import Any, Literal

import msgspec
from sqlalchemy import Row, bindparam, select, update

from playcall.engine.records.effects import CallTool, Preempted, ToolResult
from playcall.store import pending_commands, vault
from playcall.store.store import Transaction
from playcall.store.tables import writes
from playcall.store.writes import guards

Permit = Literal["first", "again"]
"""Permission to send the write. With `again`, an earlier attempt may have sent it, and left no result."""

_LOCK = select(writes).where(writes.c.key == bindparam("write")).with_for_update()
_CHANGE = update(writes).where(writes.c.key == bindparam("write"))


class Overtaken(Exception):
    """A newer attempt has the write. It may have sent it, so this one can say nothing of the outcome."""


def begin(tx: Transaction, call: CallTool, attempt: int) -> Permit | ToolResult | Preempted:
    """Gives what an earlier attempt settled, or a pending command that stops the write, or a permit."""
    conversation = call.session.conversation
    if vault.is_erased(tx, conversation):  # Its earlier results are gone, so a repeat would not show.
        return ToolResult(status="error", output="The conversation has been erased.")
    values = {"key": call.key, "conversation": conversation, "tool": call.use.tool, "action": call.use.action}
    tx.execute(tx.insert(writes).on_conflict_do_nothing(), values | {"status": "unsent", "at": time.time()})
    row = _lock(tx, call)
    if row.result is not None:
        return _settled(tx, row)
    if row.status not in ("unsent", "sent"):
        why = "It has been tried before, and the result has been erased."
        return ToolResult(status="unknown", output=why)
    if attempt <= row.attempt:
        raise Overtaken
    _change(tx, call, status="sent", attempt=attempt)
    if row.status != "unsent":
        return "again"
    if command := pending_commands.find(tx, conversation):
        return settle(tx, call, attempt, Preempted(command=command))
    return "first"


def unsend(tx: Transaction, call: CallTool, attempt: int) -> None:
    """The attempt never reached the other side."""
    if (row := _lock(tx, call)).attempt != attempt or row.status != "sent":
        raise Overtaken
    _change(tx, call, status="unsent")


def settle(
    tx: Transaction, call: CallTool, attempt: int, result: ToolResult | Preempted
) -> ToolResult | Preempted:
    """Gives the result that counts. A success is true whichever attempt saw it, and however late."""
    status, row = result.status if isinstance(result, ToolResult) else "withheld", _lock(tx, call)
    if row.result is not None:
        if status == "ok":  # Too late for the workflow, but not for the person who has to find out.
            _change(tx, call, status=status)
        return _settled(tx, row)
    if row.attempt != attempt and status != "ok":
        raise Overtaken
    if status in ("error", "withheld"):
        guards.free_claim(tx, call)
    erased = vault.is_erased(tx, call.session.conversation)
    sealed = None if erased else tx.keys.seal(msgspec.json.encode(result), writes.name, call.key)
    _change(tx, call, status=status, result=sealed)
    return result


def _lock(tx: Transaction, call: CallTool) -> Row[Any]:
    return tx.execute(_LOCK, {"write": call.key}).one()


def _change(tx: Transaction, call: CallTool, **values: object) -> None:
    tx.execute(_CHANGE, {"write": call.key, **values})


def _settled(tx: Transaction, row: Row[Any]) -> ToolResult | Preempted:
    encoded = tx.keys.open(row.result, writes.name, row.key)
    settled: ToolResult | Preempted = msgspec.json.decode(encoded, type=ToolResult | Preempted)
    return settled
