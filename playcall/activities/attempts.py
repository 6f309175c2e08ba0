"""What activities share about being one attempt of several."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError, ApplicationErrorCategory

from playcall.engine.records.activities import MAX_ATTEMPTS, MAX_PATIENCE


def retry_if_worthwhile(reason: str, retry_after: float | None = None) -> None:
    """Raise, so that Temporal tries again after its backoff or `retry_after`, unless attempts or time are up."""
    info = activity.info()
    waited = time.time() - info.scheduled_time.timestamp() + (retry_after or 0)
    if info.attempt < MAX_ATTEMPTS and waited < MAX_PATIENCE:
        delay = timedelta(seconds=retry_after) if retry_after else None
        raise ApplicationError(
            reason, next_retry_delay=delay, category=ApplicationErrorCategory.BENIGN
        ) from None


@contextmanager
def heartbeats() -> Iterator[None]:
    """Tell Temporal that this worker lives. An activity that ends quickly sends none."""
    if not (timeout := activity.info().heartbeat_timeout):
        yield
        return

    timer: asyncio.TimerHandle

    def beat(first: bool = False) -> None:
        nonlocal timer
        if not first:
            activity.heartbeat()
        timer = asyncio.get_running_loop().call_later(timeout.total_seconds() / 8, beat)

    beat(first=True)
    try:
        yield
    finally:
        timer.cancel()
