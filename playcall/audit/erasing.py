"""Erases conversations, and the copies outside the tables: Temporal's histories and SQLite's free space."""

import json
import time
from datetime import UTC, datetime, timedelta

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.workflowservice.v1 import DeleteWorkflowExecutionRequest
from temporalio.client import Client
from temporalio.service import RPCError, RPCStatusCode

from playcall.core.logs import log
from playcall.store.privacy import erasure
from playcall.store.releases import Releases, agents
from playcall.store.store import Store
from playcall.store.tables import PREVIEW_PREFIX
from playcall.workflows.companion import TOOL_PREVIEW
from playcall.workflows.contract import root_id
from playcall.workflows.preview import PREVIEW

SETTLED_AFTER = 60
"""Seconds by which Temporal's list of workflows is taken to have caught up with them."""
_BATCH = 20
_TIMEOUT = timedelta(seconds=10)
_PAUSE = 100
"""Scrubbing blocks writers, so the sweep pauses this many times as long as the last one took."""


async def delete_histories(temporal: Client, conversation: str) -> int:
    """Ask Temporal to delete every run of every workflow of a conversation. Gives how many it still had.

    Temporal deletes in the background, and its list lags, so the sweep repeats this until none is left.
    """
    root = root_id(conversation)  # An id has no quotes.
    query = f"WorkflowId = '{root}' OR WorkflowId STARTS_WITH '{root}/'"
    runs = {
        (run.id, run.run_id)
        async for run in temporal.list_workflows(query, rpc_timeout=_TIMEOUT)
        if f"{run.id}/".startswith(f"{root}/")  # Some servers match without regard to case.
    }
    return await _delete(temporal, runs)


async def _delete(temporal: Client, runs: set[tuple[str, str]]) -> int:
    for workflow, run in runs:
        request = DeleteWorkflowExecutionRequest(
            namespace=temporal.namespace,
            workflow_execution=WorkflowExecution(workflow_id=workflow, run_id=run),
        )
        try:
            await temporal.workflow_service.delete_workflow_execution(request, retry=True, timeout=_TIMEOUT)
        except RPCError as error:
            if error.status != RPCStatusCode.NOT_FOUND:
                raise
    return len(runs)


class Sweep:
    """Any number of workers may sweep at once, and any step may be repeated."""

    def __init__(self, temporal: Client, task_queue: str, store: Store, releases: Releases) -> None:
        self._temporal, self._task_queue, self._store, self._releases = temporal, task_queue, store, releases
        self._scrubbed: set[str] = set()
        self._paused_until = 0.0

    async def erase_expired(self) -> None:
        """By the retention of each agent's latest release, so that a shorter one reaches old conversations."""
        retentions = []
        for agent in await self._store.read(agents):
            if retention := (await self._releases.current(agent)).agent.privacy.retention:
                retentions.append(retention)
                while erased := await self._store.write(
                    erasure.erase_expired, agent, time.time() - retention, _BATCH
                ):
                    log.info("retention erased conversations", agent=agent, count=len(erased))
        if retentions:  # A preview may be of a draft, which has no retention of its own.
            before = time.time() - min(retentions)
            if await self._store.read(erasure.any_previews, before):
                await self._store.write(erasure.erase_previews, before)
            await self._delete_previews(before)

    async def finish_erasures(self) -> None:
        unfinished = await self._store.read(erasure.unfinished)
        self._scrubbed &= unfinished.keys()
        if unfinished.keys() - self._scrubbed and (started := time.monotonic()) >= self._paused_until:
            if await self._store.scrub():
                self._scrubbed = set(unfinished)
            self._paused_until = started + (time.monotonic() - started) * _PAUSE
        for conversation, at in unfinished.items():
            if conversation.startswith(PREVIEW_PREFIX):
                left = await self._delete_previews(at)
            else:
                left = await delete_histories(self._temporal, conversation)
            if not left and conversation in self._scrubbed and time.time() - at > SETTLED_AFTER:
                await self._store.write(erasure.finish, conversation)

    async def _delete_previews(self, before: float) -> int:
        queue = json.dumps(self._task_queue, ensure_ascii=False)
        until = datetime.fromtimestamp(max(before, 0), UTC).isoformat()
        query = f"WorkflowType IN {TOOL_PREVIEW, PREVIEW} AND TaskQueue = {queue} AND CloseTime < '{until}'"
        listed = self._temporal.list_workflows(query, rpc_timeout=_TIMEOUT)
        if count := await _delete(self._temporal, {(run.id, run.run_id) async for run in listed}):
            log.info("deleting histories of previews and tool trials", count=count)
        return count
