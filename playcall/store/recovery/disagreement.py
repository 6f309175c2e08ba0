"""What happens when a conversation's journal cannot be stored, or its workflow cannot be replayed.

Nobody can then say for sure what the customer has been told or paid, so the bot stops and a person takes over.
"""

import time
from typing import Literal

from playcall.core import metrics
from playcall.core.errors import Unavailable
from playcall.core.journal import UnstoredEvents
from playcall.core.logs import log
from playcall.engine.events import event_of
from playcall.store import releases
from playcall.store.journal import journal
from playcall.store.recovery import orphaned
from playcall.store.store import Transaction

_MAY_BE_MISSING = "Messages or writes may be missing from its record."
DISAGREE = (
    "The store and Temporal disagree about this conversation, as after a restore from backup or a faulty "
    f"upgrade. {_MAY_BE_MISSING}"
)
NOT_STORED = (
    f"This conversation's journal could not be stored. The worker's log has the cause. {_MAY_BE_MISSING}"
)
STUCK = f"No worker could run this conversation's workflow. The worker's log has the cause. {_MAY_BE_MISSING}"

Cause = Literal["disagreement", "unavailable", "error"]


def count_failure(conversation: str, error: Exception) -> Cause:
    """Put a failure to store events in the log and the metrics."""
    cause: Cause = "unavailable" if isinstance(error, Unavailable) else "error"
    cause = "disagreement" if isinstance(error, journal.Disagreement) else cause
    metrics.JOURNAL_FAILURES.labels(cause).inc()
    log.error("journal not stored", conversation=conversation, cause=cause, exc_info=error)
    return cause


def give_up(tx: Transaction, conversation: str, why: str) -> None:
    if journal.look_up(tx, conversation, "") is None:  # Not even its start is stored.
        begin = releases.start_of(conversation, releases.load(tx, releases.current(tx)))
        journal.append(tx, conversation, UnstoredEvents(events=(event_of(begin, time.time()),)))
    orphaned.abandon(tx, conversation, why)
