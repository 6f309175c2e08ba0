"""A conversation's companion: it runs guidance, queries and confirmed calls side by side, and cancels them.

The store says what is to be done, and holds every result. So this workflow can end when it is idle, and a
new one carries on.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio import workflow
from temporalio.client import Client
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from playcall.core.journal import UnstoredEvents
from playcall.engine.companion.records import WORK, Job
from playcall.engine.records.effects import CallTool, Input
from playcall.workflows import calls
from playcall.workflows.contract import root_id

COMPANION, TOOL_PREVIEW = "companion", "tool-trial"
RUN, CANCEL = "run", "cancel"

IDLE = timedelta(seconds=60)
MAX_HISTORY = 500
"""Events after which a run ends as soon as it has nothing to do."""

_TASK_TIMEOUT = timedelta(seconds=5)
"""After this long, a dead worker's jobs move to another."""
# The activity closes its job whatever goes wrong, unless its worker dies or the store is away.
_UNTIL_CLOSED = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=5))


def companion_id(conversation: str) -> str:
    return f"{root_id(conversation)}/companion"


async def signal(temporal: Client, task_queue: str, name: str, job: Job) -> None:
    """Signal the conversation's companion, starting one if need be."""
    await temporal.start_workflow(
        COMPANION,
        id=companion_id(job.conversation),
        task_queue=task_queue,
        task_timeout=_TASK_TIMEOUT,
        start_signal=name,
        start_signal_args=[job],
        rpc_timeout=timedelta(seconds=5),
    )


@workflow.defn(name=COMPANION)
class CompanionWorkflow:
    def __init__(self) -> None:
        self._running: dict[str, tuple[Job, asyncio.Task[None]]] = {}
        self._unfinished: set[asyncio.Task[None]] = set()
        """Cancelled jobs too, since a run that ended before they did would leave them to fail."""

    @workflow.run
    async def run(self) -> None:
        while True:
            await workflow.wait_condition(lambda: not self._unfinished)
            if workflow.info().get_current_history_length() < MAX_HISTORY:
                with suppress(TimeoutError):
                    await workflow.wait_condition(lambda: bool(self._unfinished), timeout=IDLE)
            if not self._unfinished:
                return

    @workflow.signal(name=RUN)
    def start(self, job: Job) -> None:
        """A job may be sent any number of times. Newer guidance stops the older."""
        if (under_way := self._running.get(job.id)) and under_way[0].cursor >= job.cursor:
            return
        # A run that is never idle takes no more, and so ends. Workers send what is still open to the next.
        if workflow.info().get_current_history_length() > 4 * MAX_HISTORY:
            return
        self.cancel(job)
        task = asyncio.create_task(self._do(job))
        self._running[job.id] = job, task
        self._unfinished.add(task)
        task.add_done_callback(self._unfinished.discard)

    @workflow.signal(name=CANCEL)
    def cancel(self, job: Job) -> None:
        if under_way := self._running.pop(job.id, None):
            under_way[1].cancel()

    async def _do(self, job: Job) -> None:
        with suppress(ActivityError):
            await workflow.execute_activity(
                WORK,
                job,
                summary=job.kind,
                start_to_close_timeout=timedelta(hours=2),
                heartbeat_timeout=workflow.info().task_timeout,
                retry_policy=_UNTIL_CLOSED,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        if (under_way := self._running.get(job.id)) and under_way[0] is job:
            del self._running[job.id]


@workflow.defn(name=TOOL_PREVIEW)
class ToolPreviewWorkflow:
    """Runs one tool action outside any conversation, the way that a conversation would."""

    @workflow.run
    async def run(self, call: CallTool) -> Input:
        return await (calls.write(call, UnstoredEvents()) if call.use.write else calls.read(call))
