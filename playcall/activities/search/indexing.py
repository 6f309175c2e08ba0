"""Brings the search index up to date with the journal, away from any turn."""

import asyncio
import time

from playcall.activities.search import terms
from playcall.logs import log
from playcall.store import journal, search, vault
from playcall.store.search import Progress
from playcall.store.store import Store, Transaction

PAUSE_SECONDS = 5
QUIET_SECONDS = 30
"""The background waits for a lull in a conversation, so that it indexes many turns with one write."""
_CONVERSATIONS = 16
_ENTRIES = 400
"""These bound a transaction, which on SQLite a turn's facts may have to wait for."""
_CLOCK_SKEW = 60


async def index_key(store: Store) -> bytes:
    return await store.read(search.key_of) or await store.write(search.make_key)


async def catch_up(store: Store, key: bytes, *, quiet: float = -_CLOCK_SKEW) -> None:
    """Index the conversations that have not changed for `quiet` seconds: by default, all."""
    changed_before, more = time.time() - quiet, True
    while more:
        batch, more = await store.read(_read, key, changed_before)
        if batch:
            await store.write(search.add, batch)


async def keep_indexed(store: Store) -> None:
    while True:
        await asyncio.sleep(PAUSE_SECONDS)
        try:
            await catch_up(store, await index_key(store), quiet=QUIET_SECONDS)
        except Exception:
            log.exception("search index not updated")


def _read(tx: Transaction, key: bytes, changed_before: float) -> tuple[list[Progress], bool]:
    """A batch, and whether there may be more."""
    batch: list[Progress] = []
    room = _ENTRIES
    for row in search.behind(tx, changed_before, _CONVERSATIONS):
        masks = len(vault.masker(tx, row.id).values) if row.masking else 0
        # A value may have been typed, and indexed, before it was known to be sensitive.
        afresh = row.masks not in (None, masks)
        after = 0 if afresh else row.indexed
        page = journal.entries(tx, row.id, after=after, kinds=terms.KINDS, limit=room, masked=True)
        found: set[str] = set()
        for entry in page:
            if entry.body is not None:
                found |= terms.of_entry(entry.envelope.kind, entry.read(dict))
        room -= len(page)
        until = row.entries if room else page[-1].envelope.sequence
        batch.append(Progress(row.id, row.indexed, until, search.hashed(key, found), masks, afresh))
        if not room:
            break
    return batch, not room or len(batch) == _CONVERSATIONS
