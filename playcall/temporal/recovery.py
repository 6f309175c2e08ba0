"""Ends a conversation whose workflows cannot go on, and leaves it to people."""

import time
from contextlib import suppress
from itertools import takewhile

from temporalio.api.common.v1 import WorkflowExecution
from temporalio.api.enums.v1 import EventType
from temporalio.api.workflowservice.v1 import GetWorkflowExecutionHistoryReverseRequest
from temporalio.client import Client
from temporalio.service import RPCError

from playcall.core.logs import log
from playcall.store.recovery import disagreement
from playcall.store.store import Store
from playcall.workflows.contract import root_id


async def give_up(temporal: Client, store: Store, conversation: str, why: str) -> None:
    """Open a ticket, and terminate the workflows so that no timer makes the bot act behind the person's back."""
    await store.write(disagreement.give_up, conversation, why)
    log.error("conversation left to people", conversation=conversation, why=why)
    with suppress(RPCError):  # They may have ended already.
        await temporal.get_workflow_handle(root_id(conversation)).terminate(why)


async def failing_for(temporal: Client, workflow: str, run: str) -> float:
    """For how many seconds the run's workflow tasks have been failing. Only its history knows of all workers."""
    request = GetWorkflowExecutionHistoryReverseRequest(
        namespace=temporal.namespace, execution=WorkflowExecution(workflow_id=workflow, run_id=run)
    )
    newest_first = (
        await temporal.workflow_service.get_workflow_execution_history_reverse(request)
    ).history.events
    since_success = takewhile(
        lambda event: event.event_type != EventType.EVENT_TYPE_WORKFLOW_TASK_COMPLETED, newest_first
    )
    failures = [
        event for event in since_success if event.event_type == EventType.EVENT_TYPE_WORKFLOW_TASK_FAILED
    ]
    return time.time() - failures[-1].event_time.ToMilliseconds() / 1000 if failures else 0
