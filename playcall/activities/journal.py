"""Activities that store a workflow's facts. They are regular ones, so they see only what is committed."""

from temporalio import activity

from playcall.activities.attempts import heartbeats
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine import work
from playcall.playbooks.machine.context import ENGINE
from playcall.store import journal
from playcall.store.store import Store, Transaction


class JournalActivities:
    def __init__(self, store: Store) -> None:
        self._store = store

    @activity.defn(name=work.FLUSH)
    async def flush(self, facts: work.Facts) -> int:
        with heartbeats():
            await self._store.write(journal.append, facts.conversation, facts.journal)
        return facts.journal.total

    @activity.defn(name=work.RECOVER)
    async def recover(self, loss: work.Loss) -> int:
        with heartbeats():
            return await self._store.write(_record_loss, loss)


def _record_loss(tx: Transaction, loss: work.Loss) -> int:
    journal.append(tx, loss.facts.conversation, loss.facts.journal)
    body = {"workflow": loss.workflow}
    fact = Fact(kind=Kind.LOST, actor=ENGINE, at=loss.at, body=body, answers=f"~lost:{loss.workflow}")
    return journal.annotate(tx, loss.facts.conversation, fact, numbered=True)
