"""Runs a model call, and the quick reads and model calls that follow it, as one local activity.

Each trip through the workflow costs more CPU than a step itself. The state machine is pure, so the activity
can work out what the workflow would ask for next, and the workflow gets the same answers from the results.
"""

import time
from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import msgspec
from temporalio import activity

from playcall.activities.interceptors import Around
from playcall.core.lru_cache import LruCache
from playcall.engine.machine.step import Position, step
from playcall.engine.records import activities
from playcall.engine.records.effects import CallModel, CallTool

MAX_STEPS = 5
MAX_SECONDS = 1
"""No further step begins after this long, which bounds what a crash makes another worker repeat."""
_MAX_FAILURES = 1000

T = TypeVar("T")
Perform = Callable[[Any], Awaitable[Any]]


class StepBatchActivity:
    def __init__(self, think: Perform, read: Perform, arounds: Sequence[Around]) -> None:
        self._think, self._read, self._arounds = think, read, arounds
        self._failures: LruCache[tuple[str, str], Exception] = LruCache(_MAX_FAILURES)

    @activity.defn(name=activities.CALL_MODEL)
    async def run(self, batch: activities.StepBatch) -> list[activities.BatchStep]:
        position = Position(batch.think.frame, batch.state) if batch.state else None
        began = time.monotonic()
        result, steps = await self._perform(batch.think), []
        while True:
            elapsed = time.monotonic() - began
            steps.append(_as_sent(activities.BatchStep(at=round(batch.at + elapsed, 3), result=result)))
            if (
                not position
                or elapsed > MAX_SECONDS
                or len(steps) == MAX_STEPS
                or activity.info().attempt > 1
            ):
                return steps
            try:
                position, (effect, *others) = step(position, steps[-1].result, steps[-1].at)
            except Exception:  # The workflow will meet it too, and knows what to do.
                return steps
            if others or not (
                isinstance(effect, CallModel)
                or (isinstance(effect, CallTool) and activities.is_quick(effect))
            ):
                return steps
            try:
                result = await self._perform(effect)
            except Exception as failure:
                self._failures.put(_place(effect), failure)
                return steps

    async def fail_again(self, argument: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        """A step that failed inside a stretch is asked for by itself, and that was its first attempt.

        So Temporal counts it, and waits as long as the failure says.
        """
        effect = argument.think if isinstance(argument, activities.StepBatch) else argument
        if isinstance(effect, CallModel | CallTool) and (failure := self._failures.pop(_place(effect))):
            raise failure
        return await run()

    def _perform(self, effect: CallModel | CallTool) -> Awaitable[Any]:
        run = (
            partial(self._think, effect)
            if isinstance(effect, CallModel)
            else partial(self._read, _as_sent(effect))
        )
        for around in reversed(self._arounds):
            run = partial(around, effect, run)
        return run()


def _as_sent(record: T) -> T:
    """A copy made as Temporal's would be, so that an author's tool shares nothing with the state machine."""
    return msgspec.json.decode(msgspec.json.encode(record), type=type(record))


def _place(effect: CallModel | CallTool) -> tuple[str, str]:
    return effect.session.conversation, effect.turn if isinstance(effect, CallModel) else effect.key
