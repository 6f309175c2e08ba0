"""Lets a stopping worker hand its unfinished turns to the next one."""

import asyncio
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from playcall.playbooks.machine.work import TIMER_DELAY


class Draining(Interceptor):
    """Temporal waits for local activities however long they take, and retries them in the same worker.

    So they are failed here, with a delay long enough to take a timer, which any worker can pick up.
    """

    def __init__(self) -> None:
        self.deadline: float | None = None
        self.running: set[asyncio.Timeout] = set()

    def stop_within(self, seconds: float) -> None:
        self.deadline = asyncio.get_running_loop().time() + seconds
        for timeout in self.running:
            timeout.reschedule(self.deadline)

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Bounded(next, self)


class _Bounded(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, draining: Draining) -> None:
        super().__init__(next)
        self._draining = draining

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        if not activity.info().is_local:
            return await self.next.execute_activity(input)
        try:
            async with asyncio.timeout_at(self._draining.deadline) as timeout:
                self._draining.running.add(timeout)
                return await self.next.execute_activity(input)
        except TimeoutError:
            if not timeout.expired():
                raise
            raise ApplicationError(
                "The worker is stopping.",
                next_retry_delay=timedelta(seconds=TIMER_DELAY),
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        finally:
            self._draining.running.discard(timeout)
