"""Gives a step that fails because of a bug time for a fixed worker to take it over.

Each failure is written to the workflow's history as a patch marker. A fixed worker, on which the step would
succeed, finds the markers when it replays that history, and so takes the same path up to the latest attempt.
"""

from collections.abc import Callable
from contextlib import suppress
from typing import TypeVar

from temporalio import workflow

from playcall.engine.records.activities import StepFailure
from playcall.engine.versions import TooNew, Version
from playcall.workflows import calls
from playcall.workflows.alarm import now

T = TypeVar("T")


class Failures:
    def __init__(self, conversation: str, interrupted: Callable[[], bool]) -> None:
        self._conversation, self._interrupted = conversation, interrupted
        self._attempts = 0

    async def step(self, take: Callable[[], T], version: int) -> T | None:
        """Take a step of the state machine. None if it still fails when the rollback window closes."""
        since = now()
        while True:
            marker, replaying = self._next_marker(), workflow.unsafe.is_replaying()
            if not (replaying and workflow.patched(marker)):
                try:
                    return take()
                except Exception as error:
                    # A step that fails only on replay must fail the workflow task, and change nothing.
                    if isinstance(error, TooNew) or (replaying and version > Version.FIRST):
                        raise
                    workflow.logger.exception("The state machine failed")
                    if not workflow.patched(marker):  # Playcall 0.1.0 wrote no marker, and did not wait.
                        return None
            if not await self._pause(since):
                return None

    async def activity_failed(self, since: float) -> bool:
        """Wait after an activity has failed in a way that it did not foresee. True if it is to be tried again."""
        return workflow.patched(self._next_marker()) and await self._pause(since)

    def _next_marker(self) -> str:
        self._attempts += 1
        return f"failed-{self._attempts}"

    async def _pause(self, since: float) -> bool:
        failure = StepFailure(conversation=self._conversation, failing_for=now() - since)
        if not (seconds := await calls.report_failure(failure)):
            return False
        with suppress(TimeoutError):
            await workflow.wait_condition(self._interrupted, timeout=seconds)
        return not self._interrupted()
