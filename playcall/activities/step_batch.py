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
from playcall.engine.records.effects import CallModel, CallTool, Upgrade
from playcall.store.store import Store

MAX_STEPS = 5
MAX_SECONDS = 1
"""No further step begins after this long, which bounds what a crash makes another worker repeat."""
_MAX_FAILURES = 1000

T = TypeVar("T")
Perform = Callable[[Any], Awaitable[Any]]


class StepBatchActivity:
    def __init__(self, store: Store, call_model: Perform, read: Perform, arounds: Sequence[Around]) -> None:
        self._store, self._call_model, self._read, self._arounds = store, call_model, read, arounds
        self._failures: LruCache[tuple[str, str], Exception] = LruCache(_MAX_FAILURES)

    @activity.defn(name=activities.CALL_MODEL)
    async def run(self, batch: activities.StepBatch) -> list[activities.StepResult]:
        # A turn that a timer began has met no gateway, which would have brought the new version.
        if batch.state and (version := self._store.engine_version) > batch.state.session.version:
            return [activities.StepResult(at=batch.at, result=Upgrade(version=version))]
        position = Position(batch.effect.frame, batch.state) if batch.state else None
        began, steps = time.monotonic(), []
        result, answers = await self._perform(batch.effect), activities.describe(batch.effect)
        while True:
            elapsed = time.monotonic() - began
            steps.append(
                _as_sent(
                    activities.StepResult(at=round(batch.at + elapsed, 3), result=result, answers=answers)
                )
            )
            if (
                not position
                or elapsed > MAX_SECONDS
                or len(steps) == MAX_STEPS
                or activity.info().attempt > 1
            ):
                return steps
            try:
                position, (effect, *others) = step(position, steps[-1].result, steps[-1].at)
            except Exception:  # The workflow will meet the same error, and deal with it.
                return steps
            if others or not (
                isinstance(effect, CallModel)
                or (isinstance(effect, CallTool) and activities.is_quick(effect))
            ):
                return steps
            try:
                result, answers = await self._perform(effect), activities.describe(effect)
            except Exception as failure:
                self._failures.put(_place(effect), failure)
                return steps

    async def fail_again(self, argument: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        """The workflow asks again for a step that failed inside a batch. Raise that failure as its first attempt.

        So Temporal counts it, and waits as long as the failure says.
        """
        effect = argument.effect if isinstance(argument, activities.StepBatch) else argument
        if isinstance(effect, CallModel | CallTool) and (failure := self._failures.pop(_place(effect))):
            raise failure
        return await run()

    def _perform(self, effect: CallModel | CallTool) -> Awaitable[Any]:
        run = (
            partial(self._call_model, effect)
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
