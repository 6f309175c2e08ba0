"""How each effect becomes an activity: local or regular, with which timeouts and retries."""

from datetime import timedelta
from typing import Any, TypeVar

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from playcall.playbooks.facts import Unstored
from playcall.playbooks.flows.effects import Advance, Advanced, React, Reacted
from playcall.playbooks.machine import work
from playcall.playbooks.machine.effects import (
    Broke,
    CallTool,
    Input,
    Seized,
    ToolResult,
)

T = TypeVar("T")

# Activities give up by themselves at MAX_ATTEMPTS. The attempts beyond it are for workers that die.
_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_attempts=work.MAX_ATTEMPTS + 4)
_UNTIL_STORED = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=5))
_LOCAL_RETRY = timedelta(seconds=work.TIMER_DELAY * 0.9)
_THINK_TIMEOUT = timedelta(minutes=31)
_RULES_TIMEOUT = timedelta(minutes=1)
_ADVANCING: Any = Advanced | Broke
_REACTING: Any = Reacted | Broke
_WRITING: Any = ToolResult | Seized
# A local activity's failure arrives bare.
_FAILURES = (ActivityError, ApplicationError)


async def _locally(activity: str, effect: object, result_type: Any, timeout: timedelta, failure: T) -> T:
    try:
        result: T = await workflow.execute_local_activity(
            activity,
            effect,
            result_type=result_type,
            start_to_close_timeout=timeout,
            retry_policy=_RETRY,
            local_retry_threshold=_LOCAL_RETRY,
        )
    except _FAILURES:
        return failure
    return result


async def think(stretch: work.Stretch) -> list[work.Step]:
    broke = Broke(reason="The model call broke inside the engine. The worker's log has the cause.")
    failure = [work.Step(at=stretch.at, result=broke)]
    return await _locally(work.THINK, stretch, list[work.Step], _THINK_TIMEOUT, failure)


async def follow_rules(effect: Advance | React) -> Input:
    name, answer = (work.ADVANCE, _ADVANCING) if isinstance(effect, Advance) else (work.REACT, _REACTING)
    failure = Broke(reason="A flow or handler broke inside the engine. The worker's log has the cause.")
    return await _locally(name, effect, answer, _RULES_TIMEOUT, failure)


async def read(effect: CallTool) -> Input:
    failure = ToolResult(status="error", output="The tool could not be run.")
    if work.is_quick(effect):
        return await _locally(work.READ, effect, ToolResult, _allowance(effect), failure)
    try:
        result: Input = await workflow.execute_activity(
            work.READ,
            effect,
            result_type=ToolResult,
            start_to_close_timeout=_allowance(effect),
            heartbeat_timeout=_heartbeat(),
            retry_policy=_RETRY,
        )
    except _FAILURES:
        return failure
    return result


async def write(effect: CallTool, journal: Unstored) -> Input:
    """Tried until the ledger has a result, which costs nothing in safety: the ledger decides what is sent."""
    result: Input = await workflow.execute_activity(
        work.WRITE,
        work.WriteOrder(call=effect, journal=journal),
        result_type=_WRITING,
        start_to_close_timeout=_allowance(effect),
        heartbeat_timeout=_heartbeat(),
        retry_policy=_UNTIL_STORED,
    )
    return result


async def confirm(facts: work.Facts) -> bool:
    """Whether the store has them all."""
    return await _locally(work.CONFIRM, facts, bool, _RULES_TIMEOUT, False)


async def store(activity: str, argument: work.Facts | work.Loss) -> int:
    """Gives the number of facts that the store then has."""
    count: int = await workflow.execute_activity(
        activity,
        argument,
        result_type=int,
        start_to_close_timeout=timedelta(minutes=1),
        heartbeat_timeout=_heartbeat(),
        retry_policy=_UNTIL_STORED,
    )
    return count


def _allowance(effect: CallTool) -> timedelta:
    return timedelta(seconds=effect.use.timeout + 60)


def _heartbeat() -> timedelta:
    """Shorter than the task timeout, since a dead worker's activity then waits for a retry and a new task too."""
    return workflow.info().task_timeout * 0.75
