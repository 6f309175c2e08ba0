"""How each effect becomes an activity: local or regular, with which timeouts and retries."""

from datetime import timedelta
from typing import Any

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError, ApplicationError

from playcall.core.journal import UnstoredEvents
from playcall.engine.records import activities
from playcall.engine.records.effects import CallModel, CallTool, Failed, Input, Preempted, ToolResult
from playcall.engine.records.flow_effects import FlowResult, HandlersResult, RunFlow, RunHandlers

# Activities give up by themselves at MAX_ATTEMPTS. The attempts beyond it are for workers that die.
_RETRY = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_attempts=activities.MAX_ATTEMPTS + 4)
_UNTIL_STORED = RetryPolicy(initial_interval=timedelta(seconds=0.25), maximum_interval=timedelta(seconds=5))
_LOCAL_RETRY = timedelta(seconds=activities.TIMER_DELAY * 0.9)
_MODEL_TIMEOUT = timedelta(minutes=31)
_RULES_TIMEOUT = timedelta(minutes=1)
_ADVANCING: Any = FlowResult | Failed
_REACTING: Any = HandlersResult | Failed
_WRITING: Any = ToolResult | Preempted
# A local activity's failure arrives bare.
_FAILURES = (ActivityError, ApplicationError)


async def _locally(activity: str, effect: object, result_type: Any, timeout: timedelta) -> Any:
    """None if the activity failed in a way that it did not foresee."""
    try:
        return await workflow.execute_local_activity(
            activity,
            effect,
            result_type=result_type,
            start_to_close_timeout=timeout,
            retry_policy=_RETRY,
            local_retry_threshold=_LOCAL_RETRY,
        )
    except _FAILURES:
        return None


async def call_model(batch: activities.StepBatch) -> list[activities.StepResult] | None:
    steps: list[activities.StepResult] | None = await _locally(
        activities.CALL_MODEL, batch, list[activities.StepResult], _MODEL_TIMEOUT
    )
    return steps


async def follow_rules(effect: RunFlow | RunHandlers) -> Input | None:
    name, answer = (
        (activities.ADVANCE, _ADVANCING) if isinstance(effect, RunFlow) else (activities.REACT, _REACTING)
    )
    result: Input | None = await _locally(name, effect, answer, _RULES_TIMEOUT)
    return result


def failed(effect: CallModel | RunFlow | RunHandlers) -> Failed:
    what = "The model call" if isinstance(effect, CallModel) else "A flow or handler"
    return Failed(reason=f"{what} broke inside the engine. The worker's log has the cause.")


async def report_failure(failure: activities.StepFailure) -> float:
    return await _locally(activities.REPORT_FAILURE, failure, float, _RULES_TIMEOUT) or 0


async def read(effect: CallTool) -> Input:
    failure = ToolResult(status="error", output="The tool could not be run.")
    if activities.is_quick(effect):
        return await _locally(activities.READ, effect, ToolResult, _allowance(effect)) or failure
    try:
        result: Input = await workflow.execute_activity(
            activities.READ,
            effect,
            result_type=ToolResult,
            start_to_close_timeout=_allowance(effect),
            heartbeat_timeout=_heartbeat(),
            retry_policy=_RETRY,
        )
    except _FAILURES:
        return failure
    return result


async def write(effect: CallTool, journal: UnstoredEvents) -> Input:
    """Tried until the ledger has a result, which costs nothing in safety: the ledger decides what is sent."""
    result: Input = await workflow.execute_activity(
        activities.WRITE,
        activities.WriteRequest(call=effect, journal=journal),
        result_type=_WRITING,
        start_to_close_timeout=_allowance(effect),
        heartbeat_timeout=_heartbeat(),
        retry_policy=_UNTIL_STORED,
    )
    return result


async def is_stored(request: activities.FlushRequest) -> bool:
    """Whether the store has all these events."""
    return await _locally(activities.CONFIRM, request, bool, _RULES_TIMEOUT) or False


async def store(activity: str, argument: activities.FlushRequest | activities.LostChild) -> int:
    """Gives the number of events that the store then has."""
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
