"""Whether turns can be served: the one check behind every /healthz."""

import asyncio
from collections.abc import Callable
from datetime import timedelta

from sqlalchemy import select
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.service import RPCError

from playcall.core.errors import NotFound, Unavailable
from playcall.store.engine_version import outdated
from playcall.store.store import Store, Transaction

_PATIENCE = 3


async def check_services(
    temporal: Client,
    store: Store,
    task_queue: str,
    probe: Callable[[Transaction], object] = lambda tx: tx.scalar(select(1)),
) -> None:
    """Raise `Unavailable`, with the cause, unless the database and Temporal answer and a worker polls."""
    if problem := outdated(store):
        raise Unavailable(problem)
    request = DescribeTaskQueueRequest(
        namespace=temporal.namespace,
        task_queue=TaskQueue(name=task_queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
    )
    try:
        async with asyncio.timeout(_PATIENCE):
            await store.read(probe)
        timeout = timedelta(seconds=_PATIENCE)
        queue = await temporal.workflow_service.describe_task_queue(request, timeout=timeout)
    except NotFound as error:
        raise Unavailable(str(error)) from error
    except TimeoutError:
        raise Unavailable("The database does not answer.") from None
    except RPCError as error:
        raise Unavailable("Temporal does not answer.") from error
    if not queue.pollers:
        raise Unavailable("No worker is running.")
