"""Brings the search index and the overview's totals up to date with the journal, away from any turn."""

import asyncio
import time

from playcall.core.logs import log
from playcall.store import vault
from playcall.store.journal import journal
from playcall.store.releases import SIMULATION
from playcall.store.search import counting, index, overview, terms
from playcall.store.search.index import IndexUpdate
from playcall.store.search.overview import Counted
from playcall.store.store import Store, Transaction

PAUSE_SECONDS = 1
QUIET_SECONDS = 3
"""Background indexing waits until a conversation has been quiet this long, so that it delays no turn."""
_CONVERSATIONS = 16
_ENTRIES = 400
"""These bound a transaction, which on SQLite a turn's events may have to wait for."""
_CLOCK_SKEW = 5

Batch = list[tuple[IndexUpdate, Counted | None]]


async def index_key(store: Store) -> bytes:
    return await store.read(index.key_of) or await store.write(index.make_key)


async def catch_up(store: Store, key: bytes, *, background: bool = False) -> None:
    """In the background it takes one quiet conversation at a time, and leaves the store free half the time."""
    changed_before = time.time() + (-QUIET_SECONDS if background else _CLOCK_SKEW)
    more = True
    while more:
        started = time.monotonic()
        batch, more = await store.read(_read, key, changed_before, 1 if background else _CONVERSATIONS)
        if batch and not await store.write(_add, batch):
            more = True
        if background:
            await asyncio.sleep(time.monotonic() - started)


async def keep_indexed(store: Store) -> None:
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        try:
            if await store.read(index.behind, time.time() - QUIET_SECONDS, 1):
                await catch_up(store, await index_key(store), background=True)
        except Exception:
            log.exception("search index not updated")


def _add(tx: Transaction, batch: Batch) -> bool:
    whole = index.add(tx, [update for update, _ in batch])
    overview.add(tx, [counted for _, counted in batch if counted])
    return whole


def _read(tx: Transaction, key: bytes, changed_before: float, limit: int) -> tuple[Batch, bool]:
    """A batch, and whether there may be more."""
    batch: Batch = []
    room = _ENTRIES
    for row in index.behind(tx, changed_before, limit):
        masker = vault.masker(tx, row.id) if row.masking else None
        masks = len(masker.values) if masker else 0
        # A value may have been typed, and indexed, before it was known to be sensitive.
        from_start = row.masks not in (None, masks)
        after = 0 if from_start else row.indexed
        page = journal.entries(tx, row.id, after=after, kinds=terms.KINDS, limit=room)
        found = set[str]().union(*(terms.of_entry(entry.kind, entry.body, masker) for entry in page))
        room -= len(page)
        until = row.entries if room else page[-1].envelope.sequence
        update = IndexUpdate(row.id, row.indexed, until, index.hashed(key, found), masks, from_start)
        simulated = row.release.endswith(SIMULATION)
        batch.append((update, None if simulated else counting.count(tx, row.id, row.agent, until)))
        if not room:
            break
    return batch, not room or len(batch) == limit
