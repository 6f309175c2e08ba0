"""Lets a stopping worker hand its unfinished turns to the next one."""

import asyncio
from collections.abc import Awaitable, Callable
from datetime import timedelta
from typing import Any

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from playcall.engine.records.activities import TIMER_DELAY


class Draining:
    """Temporal waits for local activities however long they take, and retries them in the same worker.

    So they are failed here, with a delay long enough to take a timer, which any worker can pick up.
    """

    def __init__(self) -> None:
        self._deadline: float | None = None
        self._running: set[asyncio.Timeout] = set()

    def stop_within(self, seconds: float) -> None:
        self._deadline = asyncio.get_running_loop().time() + seconds
        for timeout in self._running:
            timeout.reschedule(self._deadline)

    async def __call__(self, _argument: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        if not activity.info().is_local:
            return await run()
        try:
            async with asyncio.timeout_at(self._deadline) as timeout:
                self._running.add(timeout)
                return await run()
        except TimeoutError:
            if not timeout.expired():
                raise
            raise ApplicationError(
                "The worker is stopping.",
                next_retry_delay=timedelta(seconds=TIMER_DELAY),
                category=ApplicationErrorCategory.BENIGN,
            ) from None
        finally:
            self._running.discard(timeout)
