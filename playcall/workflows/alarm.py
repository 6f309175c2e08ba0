"""One Temporal timer that serves every deadline of a workflow."""

import asyncio

from temporalio import workflow


def now() -> float:
    """The workflow's time, in the whole milliseconds that the journal keeps."""
    return round(workflow.time(), 3)


class Alarm:
    """A deadline that moves later leaves the timer alone, so a busy conversation adds no timer a turn."""

    def __init__(self) -> None:
        self._due: float | None = None
        self._timer: asyncio.TimerHandle | None = None
        self.rang = False

    def ring_by(self, due: float) -> None:
        if self._due is None or due < self._due:
            self.cancel()
            self._due, self.rang = due, False
            self._timer = asyncio.get_running_loop().call_later(max(due - now(), 0.001), self._ring)

    def cancel(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._due, self._timer, self.rang = None, None, False

    def _ring(self) -> None:
        self._due, self._timer, self.rang = None, None, True
