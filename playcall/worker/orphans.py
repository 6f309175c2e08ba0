"""Finds conversations whose workflows were ended from outside, so that a customer who only waits gets a person."""

import time
from datetime import UTC, datetime, timedelta

from temporalio.client import Client

from playcall.core.logs import log
from playcall.store.journal import journal
from playcall.store.recovery import orphaned
from playcall.store.store import Store
from playcall.workflows.contract import CONVERSATION, root_id

_CUT_SHORT = ("Terminated", "Canceled", "Failed", "TimedOut")
_LAG = 600
"""Seconds by which each look overlaps the last, since Temporal's list lags and its clock may differ."""
_TIMEOUT = timedelta(seconds=10)


class OrphanFinder:
    """One list of the runs that were cut short, so conversations that merely wait cost nothing."""

    def __init__(self, temporal: Client, store: Store) -> None:
        self._temporal, self._store = temporal, store
        self._since = 0.0

    async def rescue(self) -> None:
        began, since = time.time(), datetime.fromtimestamp(self._since, UTC).isoformat()
        query = (
            f"WorkflowType = '{CONVERSATION}' AND ExecutionStatus IN {_CUT_SHORT} AND CloseTime > '{since}'"
        )
        async for run in self._temporal.list_workflows(query, rpc_timeout=_TIMEOUT):
            conversation = run.id.removeprefix(root_id(""))
            known = await self._store.read(journal.look_up, conversation, "")
            if known and known.owner != "nobody" and await self._is_last(run.id, run.run_id):
                await self._store.write(orphaned.abandon, conversation)
                log.warning("conversation's workflow is gone", conversation=conversation)
        self._since = began - _LAG

    async def _is_last(self, workflow: str, run: str) -> bool:
        """A reset terminates a run too, but starts another."""
        handle = self._temporal.get_workflow_handle(workflow)
        return (await handle.describe(rpc_timeout=_TIMEOUT)).run_id == run
