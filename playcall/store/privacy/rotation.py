"""Encrypts stored content again, under the newest key."""

from collections.abc import Callable
from typing import Any

from sqlalchemy import Column, delete, select, tuple_, update

from playcall.core.errors import SetupError
from playcall.store import tables
from playcall.store.blobs import SHARED
from playcall.store.keyring import KEYS
from playcall.store.store import Store, Transaction

ENCRYPTED = (
    tables.bodies.c.body,
    tables.blobs.c.content,
    tables.vault.c.value,
    tables.holds.c.command,
    tables.writes.c.result,
)
"""Each value is bound to the name of its table and to its primary key."""

_BATCH = 200


async def rotate(store: Store, on_progress: Callable[[int], object] = lambda count: None) -> int:
    """Gives the number of values changed. It works in short transactions, and may be stopped and run again."""
    if not store.keys.ids:
        raise SetupError(f"{KEYS} is not set. Make a key with `playcall privacy key`.")
    total = 0
    for column in ENCRYPTED:
        after: tuple[Any, ...] | None = ()
        while after is not None:
            count, after = await store.write(_rotate_batch, column, after)
            total += count
            on_progress(total)
    keys = tables.encryption_keys
    await store.write(lambda tx: tx.execute(delete(keys).where(keys.c.id != store.keys.ids[0])))
    await store.scrub()
    return total


def _rotate_batch(
    tx: Transaction, column: Column[bytes], after: tuple[Any, ...]
) -> tuple[int, tuple[Any, ...] | None]:
    table, count = column.table, 0
    key = tuple_(*table.primary_key)
    query = select(column, *table.primary_key).where(column.is_not(None)).order_by(*table.primary_key)
    if table is tables.blobs:
        query = query.where(table.c.scope != SHARED)
    rows = tx.execute((query.where(key > after) if after else query).limit(_BATCH).with_for_update()).all()
    for stored, *place in rows:
        if not tx.keys.is_current(stored):
            sealed = tx.keys.seal(tx.keys.open(stored, table.name, *place), table.name, *place)
            tx.execute(update(table).where(key == tuple(place)).values({column: sealed}))
            count += 1
    return count, tuple(rows[-1][1:]) if rows else None
