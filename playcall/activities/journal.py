"""Activities that store a workflow's facts. Those that write are regular ones, so they see only what is committed."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from temporalio import activity
from temporalio.exceptions import ApplicationError

from playcall.activities.attempts import heartbeats
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine import work
from playcall.playbooks.machine.context import ENGINE
from playcall.store import disagreement, journal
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

    @activity.defn(name=work.FLUSH)
    async def flush(self, facts: work.Facts) -> int:
        with heartbeats():
            async with agreeing(self._store, facts.conversation):
                await self._store.write(journal.append, facts.conversation, facts.journal)
        return facts.journal.total

    @activity.defn(name=work.CONFIRM)
    async def confirm(self, facts: work.Facts) -> bool:
        return await self._store.read(journal.has, facts.conversation, facts.journal)

    @activity.defn(name=work.RECOVER)
    async def recover(self, loss: work.Loss) -> int:
        with heartbeats():
            async with agreeing(self._store, loss.facts.conversation):
                return await self._store.write(_record_loss, loss)


def _record_loss(tx: Transaction, loss: work.Loss) -> int:
    journal.append(tx, loss.facts.conversation, loss.facts.journal)
    if journal.lock(tx, loss.facts.conversation).owner == "nobody":
        raise journal.Disagreement("The store has ended this conversation.")
    body = {"workflow": loss.workflow}
    fact = Fact(kind=Kind.LOST, actor=ENGINE, at=loss.at, body=body, answers=f"~lost:{loss.workflow}")
    return journal.annotate(tx, loss.facts.conversation, fact, numbered=True)
