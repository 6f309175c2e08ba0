"""Two things that happen around a turn's activities: the switch that stops the bot, and tracing."""

import math
import time
from collections.abc import Awaitable, Callable
from typing import Any

from temporalio import activity
from temporalio.worker import ActivityInboundInterceptor, ExecuteActivityInput, Interceptor

from playcall.core.traces import Tracer
from playcall.engine.companion.records import Job
from playcall.engine.records import activities
from playcall.engine.records.effects import CallModel, CallTool, Failed, ModelResult, ToolResult
from playcall.engine.records.flow_effects import RunFlow, RunHandlers
from playcall.store import incidents
from playcall.store.store import Store
from playcall.workflows.contract import root_id

Around = Callable[[Any, Callable[[], Awaitable[Any]]], Awaitable[Any]]
"""Is given an activity's argument, and the function that runs it."""

_FRESH = 1
"""Seconds for which a worker takes the bot to be on, since live events can be lost."""


class Intercepting(Interceptor):
    def __init__(self, around: Around) -> None:
        self._around = around

    def intercept_activity(self, next: ActivityInboundInterceptor) -> ActivityInboundInterceptor:
        return _Intercepted(next, self._around)


class _Intercepted(ActivityInboundInterceptor):
    def __init__(self, next: ActivityInboundInterceptor, around: Around) -> None:
        super().__init__(next)
        self._around = around

    async def execute_activity(self, input: ExecuteActivityInput) -> Any:
        return await self._around(
            input.args[0] if input.args else None, lambda: self.next.execute_activity(input)
        )


class BotSwitch:
    """While the bot is off, a conversation's next step hands it to people. An author's preview goes on."""

    def __init__(self, store: Store) -> None:
        self._store, self._why, self._read_at = store, "", -math.inf

    def forget(self, _event: object) -> None:
        self._read_at = -math.inf

    async def __call__(self, effect: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        if isinstance(effect, CallModel | RunFlow | RunHandlers):
            if (now := time.monotonic()) - self._read_at > _FRESH or self._why:
                self._why, self._read_at = await self._store.read(incidents.why_bot_is_off), now
            if self._why and (activity.info().workflow_id or "").startswith(root_id("")):
                return Failed(reason=self._why, on_purpose=True)
        return await run()


def traced(tracer: Tracer) -> Around:
    async def around(argument: Any, run: Callable[[], Awaitable[Any]]) -> Any:
        if (about := _about(argument)) is None:
            return await run()
        conversation, turn, attributes = about
        info = activity.info()
        name = activities.READ if isinstance(argument, CallTool) else info.activity_type
        with tracer.step(name, conversation, turn) as span:
            span.set_attributes(attributes | {"playcall.attempt": info.attempt})
            result = await run()
            span.set_attributes(_outcome(result))
            return result

    return around


def _about(argument: Any) -> tuple[str, str, dict[str, Any]] | None:
    match argument:
        case activities.WriteRequest(call=call):
            return _about(call)
        case CallTool(session=session, turn=turn, use=use):
            return session.conversation, turn, {"gen_ai.tool.name": f"{use.tool}.{use.action}"}
        case CallModel(session=session, turn=turn, frame=frame):
            return session.conversation, turn, {"playcall.playbook": frame.entry.name}
        case RunFlow(context=context) | RunHandlers(context=context):
            return context.session.conversation, context.turn, {}
        case Job():
            return argument.conversation, f"~{argument.record}", {"playcall.job": argument.kind}
    return None


def _outcome(result: Any) -> dict[str, Any]:
    match result:
        case ModelResult(call=call):
            return {
                "gen_ai.response.model": call.model,
                "gen_ai.usage.input_tokens": call.answer.usage.input,
                "gen_ai.usage.output_tokens": call.answer.usage.output,
            } | ({} if (cost := call.answer.usage.cost) is None else {"playcall.cost_usd": cost})
        case ToolResult(status=status):
            return {"playcall.status": status}
        case Failed():
            return {"playcall.status": "failed"}
    return {}
