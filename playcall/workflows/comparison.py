"""Runs a comparison on a worker, since only workers have a model."""

from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy

from playcall.core.records import Record

REPLAY = "replay"
"""The workflow and its activity."""


class Replay(Record, frozen=True, kw_only=True):
    conversation: str
    release: str


@workflow.defn(name=REPLAY)
class ReplayWorkflow:
    @workflow.run
    async def run(self, replay: Replay) -> Any:
        """The heartbeat stops the model calls once the workflow's time has run out."""
        info = workflow.info()
        return await workflow.execute_activity(
            REPLAY,
            replay,
            start_to_close_timeout=info.execution_timeout,
            heartbeat_timeout=info.task_timeout,
            retry_policy=RetryPolicy(maximum_attempts=1),
        )
