"""Activities that store a workflow's facts. Those that write are regular ones, so they see only what is committed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import activity
from temporalio.exceptions import ApplicationError

from playcall.activities.attempts import heartbeats
from playcall.core.journal import ENGINE, EventKind, JournalEvent
from playcall.engine.records import activities
from playcall.store.journal import journal
from playcall.store.recovery import disagreement
from playcall.store.store import Store, Transaction


@asynccontextmanager
async def agreeing(store: Store, conversation: str) -> AsyncIterator[None]:
    """If the workflow's facts do not fit the store's, leave the case to a person and fail the workflow."""
    try:
        yield
    except journal.Disagreement as error:
        await store.write(disagreement.give_up, conversation)
        raise ApplicationError(str(error), non_retryable=True) from None


class JournalActivities:
    def __init__(self, store: Store) -> None:
        self._store = store

    @activity.defn(name=activities.FLUSH)
    async def flush(self, events: activities.FlushRequest) -> int:
        with heartbeats():
            async with agreeing(self._store, events.conversation):
                await self._store.write(journal.append, events.conversation, events.journal)
        return events.journal.total

    @activity.defn(name=activities.CONFIRM)
    async def confirm(self, events: activities.FlushRequest) -> bool:
        return await self._store.read(journal.has, events.conversation, events.journal)

    @activity.defn(name=activities.RECOVER)
    async def recover(self, loss: activities.LostChild) -> int:
        with heartbeats():
            async with agreeing(self._store, loss.flush.conversation):
                return await self._store.write(_record_loss, loss)


def _record_loss(tx: Transaction, loss: activities.LostChild) -> int:
    journal.append(tx, loss.flush.conversation, loss.flush.journal)
    if journal.lock(tx, loss.flush.conversation).owner == "nobody":
        raise journal.Disagreement("The store has ended this conversation.")
    body = {"workflow": loss.workflow}
    event = JournalEvent(
        kind=EventKind.LOST, actor=ENGINE, at=loss.at, body=body, answers=f"~lost:{loss.workflow}"
    )
    return journal.annotate(tx, loss.flush.conversation, event, numbered=True)
