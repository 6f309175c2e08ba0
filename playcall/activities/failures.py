"""The worker's side of `workflows/failures.py`: it counts a failing step, and says how long to wait."""

from temporalio import activity

from playcall.core import metrics
from playcall.core.logs import log
from playcall.engine.records import activities

_SHORTEST_PAUSE, _LONGEST_PAUSE = 1, 30


class FailureActivity:
    def __init__(self, rollback_window: float) -> None:
        self._window = rollback_window

    @activity.defn(name=activities.REPORT_FAILURE)
    async def report(self, failure: activities.StepFailure) -> float:
        """The seconds until the next attempt, or 0 once the window has closed."""
        left = max(self._window - failure.failing_for, 0)
        metrics.ENGINE_FAILURES.labels("step").inc()
        log.error("step failed", conversation=failure.conversation, seconds_until_ticket=round(left))
        return min(max(failure.failing_for / 2, _SHORTEST_PAUSE), _LONGEST_PAUSE, left)
