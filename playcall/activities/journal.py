"""Activities that store a workflow's events. Those that write are regular ones, so they see only what is committed."""

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import activity
from temporalio.exceptions import ApplicationError

from playcall.activities.attempts import heartbeats
from playcall.engine.events import WorkflowLost, event_of
from playcall.engine.records import activities
from playcall.store.journal import journal
from playcall.store.recovery import disagreement
from playcall.store.store import Store, Transaction
from playcall.store.writes import ledger


class JournalActivities:
    def __init__(self, store: Store, rollback_window: float) -> None:
        self._store, self._window = store, rollback_window

    @activity.defn(name=activities.FLUSH)
    async def flush(self, request: activities.FlushRequest) -> int:
        with heartbeats():
            async with self.storing(request.conversation):
                await self._store.write(journal.append, request.conversation, request.journal)
        return request.journal.total

    @activity.defn(name=activities.CONFIRM)
    async def confirm(self, request: activities.FlushRequest) -> bool:
        return await self._store.read(journal.has, request.conversation, request.journal)

    @activity.defn(name=activities.RECOVER)
    async def recover(self, lost: activities.LostChild) -> int:
        with heartbeats():
            async with self.storing(lost.flush.conversation):
                return await self._store.write(_record_loss, lost)

    @asynccontextmanager
    async def storing(self, conversation: str) -> AsyncIterator[None]:
        """Count each failure to store events or a write's result. If it lasts, open a ticket and fail the workflow."""
        try:
            yield
        except (ledger.Overtaken, ApplicationError):  # These are retries on purpose.
            raise
        except Exception as error:
            cause, info = disagreement.count_failure(conversation, error), activity.info()
            window_closed = time.time() - info.scheduled_time.timestamp() > self._window
            if cause == "disagreement":
                why = disagreement.DISAGREE
            elif cause == "error" and window_closed and info.attempt >= activities.MAX_ATTEMPTS:
                why = disagreement.NOT_STORED
            else:
                raise
            await self._store.write(disagreement.give_up, conversation, why)
            raise ApplicationError(why, non_retryable=True) from None


def _record_loss(tx: Transaction, lost: activities.LostChild) -> int:
    conversation = lost.flush.conversation
    journal.append(tx, conversation, lost.flush.journal)
    if journal.lock(tx, conversation).owner == "nobody":
        raise journal.Disagreement("The store has ended this conversation.")
    event = event_of(WorkflowLost(workflow=lost.workflow), lost.at, answers=f"~lost:{lost.workflow}")
    return journal.annotate(tx, conversation, event, numbered=True)
