"""Who looked at a journal is part of it."""

import time

from playcall.playbooks import chain
from playcall.playbooks.facts import Fact
from playcall.store import journal
from playcall.store.store import Transaction


def note_read(tx: Transaction, conversation: str, actor: str, what: str) -> None:
    """Commit this before showing anything, so that no read goes unrecorded."""
    kind = chain.EXPORTED if what == "bundle" else chain.READ
    journal.annotate(tx, conversation, Fact(kind=kind, actor=actor, at=time.time(), body={"what": what}))
