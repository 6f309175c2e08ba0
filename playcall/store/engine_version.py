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
"""Seconds between a process's announcements."""
LEASE = 3 * INTERVAL
"""Seconds for which a process counts as running after one."""


@asynccontextmanager
async def announcing(store: Store, rollback_window: float = 0) -> AsyncIterator[None]:
    """Keep `store.engine_version` up to date, and hold back newer versions while this process runs.

    They stay held back for `rollback_window` seconds longer, so that this build can still be brought back.
    """

    since = last = time.monotonic()

    async def announce() -> None:
        nonlocal since, last
        # After an outage, or at its own start, a process cannot tell who has gone until they have all had time to call.
        if (now := time.monotonic()) - last > 2 * INTERVAL:
            since = now
        store.engine_version = await store.write(
            _announce, LEASE + rollback_window, may_rise=now - since >= LEASE
        )
        last = now
        metrics.ENGINE_VERSION.set(store.engine_version)
        if problem := outdated(store):
            raise SetupError(problem)

    await announce()
    task = asyncio.create_task(repeat(announce, INTERVAL, wait_first=True))
    try:
        yield
    finally:
        task.cancel()


def outdated(store: Store) -> str:
    """Why this process must not serve. Empty if it has the version in use."""
    if store.engine_version <= versions.LATEST:
        return ""
    return (
        f"This database's conversations use engine version {store.engine_version}, "
        f"and this Playcall has only {versions.LATEST:d}. Upgrade Playcall."
    )


def _announce(tx: Transaction, seconds: float, *, may_rise: bool) -> int:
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
    oldest: int = min(row.version for row in rows if row.needed_until >= now)
    if oldest <= in_use or (in_use and not may_rise):
        return in_use
    tx.execute(update(table).where(table.c.version == oldest).values(in_use=True))
    return oldest
