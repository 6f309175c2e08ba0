"""Records in a journal who has read it."""

import time

from playcall.core import hash_chain
from playcall.core.journal import JournalEvent
from playcall.store.journal import journal
from playcall.store.store import Transaction


def note_read(tx: Transaction, conversation: str, actor: str, what: str) -> None:
    """Commit this before showing anything, so that no read goes unrecorded."""
    kind = hash_chain.EXPORTED if what == "bundle" else hash_chain.READ
    event = JournalEvent(kind=kind, actor=actor, at=time.time(), body={"what": what})
    journal.annotate(tx, conversation, event)


def note_reads(tx: Transaction, ids: list[str], actor: str, what: str) -> None:
    """One transaction for all, which also finds an unknown id before any work is done."""
    for conversation in ids:
        note_read(tx, conversation, actor, what)


def note_transcript_read(tx: Transaction, conversation: str, actor: str) -> None:
    """Once an hour for each reader, since a page that follows a conversation reads it again and again."""
    now = time.time()
    key = f"~read:{actor}:{now // 3600:.0f}"
    event = JournalEvent(kind=hash_chain.READ, actor=actor, at=now, body={"what": "transcript"}, answers=key)
    journal.annotate(tx, conversation, event)
