"""What the peers on Temporal share: a workflow for each conversation, and an Update named `turn` for each turn."""

import uuid
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.client import (
    Client,
    WithStartWorkflowOperation,
    WorkflowExecutionStatus,
    WorkflowUpdateFailedError,
)
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.service import RPCError
from temporalio.worker import UnsandboxedWorkflowRunner, Worker
from temporalio.worker.workflow_sandbox import SandboxedWorkflowRunner, SandboxRestrictions

from benchmarks.speed.contenders import Terminated, shop

TIMEOUT = timedelta(seconds=60)
get_order, refund_order = activity.defn(shop.get_order), activity.defn(shop.refund_order)


class Conversations:
    def __init__(self, client: Client, workflow: Any, task_queue: str, arguments: Sequence[Any]) -> None:
        self._client, self._workflow, self._task_queue, self._arguments = (
            client,
            workflow,
            task_queue,
            arguments,
        )
        self._started: set[str] = set()

    async def send(self, conversation: str, text: str) -> str:
        if conversation in self._started:
            try:
                return await self._client.get_workflow_handle(conversation).execute_update("turn", text)
            except (RPCError, WorkflowUpdateFailedError):
                if await self._status(conversation) == WorkflowExecutionStatus.TERMINATED:
                    raise Terminated from None
                raise
        self._started.add(conversation)
        start = WithStartWorkflowOperation(
            self._workflow.run,
            args=self._arguments,
            id=conversation,
            task_queue=self._task_queue,
            id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
        )
        return await self._client.execute_update_with_start_workflow(
            "turn", text, start_workflow_operation=start
        )

    async def history(self, conversation: str) -> int:
        return (await self._client.get_workflow_handle(conversation).describe()).raw_info.history_size_bytes

    async def end(self, conversation: str) -> None:
        if await self._status(conversation) == WorkflowExecutionStatus.RUNNING:
            await self._client.get_workflow_handle(conversation).terminate()

    async def _status(self, conversation: str) -> WorkflowExecutionStatus | None:
        return (await self._client.get_workflow_handle(conversation).describe()).status


@asynccontextmanager
async def conversations(
    client: Client,
    workflow: type,
    activities: Sequence[Callable[..., Any]] = (),
    arguments: Sequence[Any] = (),
    *,
    sandbox: bool = True,
) -> AsyncIterator[Conversations]:
    """Where the sandbox is on, as it is by default, it imports nothing again for each workflow."""
    task_queue = uuid.uuid4().hex
    sandboxed = SandboxedWorkflowRunner(
        restrictions=SandboxRestrictions.default.with_passthrough_all_modules()
    )
    worker = Worker(
        client,
        task_queue=task_queue,
        workflows=[workflow],
        activities=activities,
        workflow_runner=sandboxed if sandbox else UnsandboxedWorkflowRunner(),
        sticky_queue_schedule_to_start_timeout=timedelta(seconds=1),
    )
    async with shop.session(), worker:
        yield Conversations(client, workflow, task_queue, arguments)
