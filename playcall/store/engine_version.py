"""Agrees on the engine version that conversations may use: the newest that every running process has."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from sqlalchemy import select, update

from playcall.core import metrics
from playcall.core.concurrency import repeat
from playcall.core.errors import SetupError
from playcall.engine import versions
from playcall.store.store import Store, Transaction
from playcall.store.tables import engine_versions as table

INTERVAL = 15
"""Seconds between a process's announcements. It counts as running until it has missed three."""


@asynccontextmanager
async def announcing(store: Store, rollback_window: float = 0) -> AsyncIterator[None]:
    """Keep `store.engine_version` up to date, and hold back newer versions while this process runs.

    They stay held back for `rollback_window` seconds longer, so that this build can still be brought back.
    """

    async def announce() -> None:
        store.engine_version = await store.write(_announce, 3 * INTERVAL + rollback_window)
        metrics.ENGINE_VERSION.set(store.engine_version)
        if store.engine_version > versions.LATEST:
            raise SetupError(
                f"This database's conversations use engine version {store.engine_version}, "
                f"and this Playcall has only {versions.LATEST:d}. Upgrade Playcall."
            )

    await announce()
    task = asyncio.create_task(repeat(announce, INTERVAL, wait_first=True))
    try:
        yield
    finally:
        task.cancel()


def _announce(tx: Transaction, seconds: float) -> int:
    now = time.time()
    lease = {"needed_until": now + seconds}
    tx.execute(
        tx.insert(table)
        .values(version=int(versions.LATEST), **lease)
        .on_conflict_do_update(
            index_elements=["version"], set_=lease, where=table.c.needed_until < now + seconds
        )
    )
    rows = tx.execute(select(table)).all()
    in_use: int = max((row.version for row in rows if row.in_use), default=0)
    oldest: int = min(row.version for row in rows if row.needed_until > now)
    if oldest > in_use:
        tx.execute(update(table).where(table.c.version == oldest).values(in_use=True))
    return max(in_use, oldest)
