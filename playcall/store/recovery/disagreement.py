"""What happens when the store and Temporal have different pasts, as after restoring them from backups.

Neither can say what the customer has been told or paid, so the bot stops and a person takes the case.
"""

import time

from playcall.core.journal import ENGINE, EventKind, JournalEvent, UnstoredEvents
from playcall.store import releases
from playcall.store.journal import journal
from playcall.store.recovery import orphaned
from playcall.store.store import Transaction

WHY = (
    "The store and Temporal disagree about this conversation, as after a restore from backup. "
    "Messages or writes may be missing from its record."
)


def give_up(tx: Transaction, conversation: str) -> None:
    if journal.look_up(tx, conversation, "") is None:  # It began after the store's backup was made.
        begin = releases.start_of(conversation, releases.load(tx, releases.current(tx)))
        started = JournalEvent(kind=EventKind.STARTED, actor=ENGINE, at=time.time(), body=begin)
        journal.append(tx, conversation, UnstoredEvents(events=(started,)))
    orphaned.abandon(tx, conversation, WHY)
