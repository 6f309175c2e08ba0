"""Answers `RunFlow`: the part of running a flow that needs the release, and that replay repeats."""

from collections.abc import Sequence
from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Any
from zoneinfo import ZoneInfo

from msgspec.structs import replace

from playcall.core.session import Session
from playcall.engine.flows.interpreter import advance
from playcall.engine.interpret import argument_problems, validator_for
from playcall.engine.records.flow_effects import FlowResult, RuleContext, RunFlow
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows.context import FlowContext, SessionOverflow
from playcall.playbooks.flows.records import (
    CalleeReturned,
    EndFlow,
    FlowRequest,
    FlowTask,
    FlowToolCall,
    NluRequest,
    NluResult,
    RunCallee,
    ToolReturned,
)
from playcall.playbooks.guards import use_of
from playcall.playbooks.moves import EntryPoint, Reject, RunChild, UseTool
from playcall.playbooks.release import Release


def context_of(release: Release, given: RuleContext, callers: Sequence[str] = ()) -> FlowContext:
    session, event = given.session, given.event
    flows = list(takewhile(release.flows.__contains__, reversed(callers)))
    return FlowContext(
        release=release,
        parameters=session.parameters,
        trusted=session.trusted,
        language=session.language,
        conversation=session.conversation,
        now=datetime.fromtimestamp(given.now, ZoneInfo(release.agent.time_zone)),
        seed=given.seed,
        turn=given.turn,
        text=given.text,
        event=event.name if event else "",
        payload=event.data if event and event.data is not None else session.parameters.get("payload"),
        callers=tuple(callers[-len(flows) - 1 :]),
    )


def steer(release: Release, asked: RunFlow, heard: Sequence[NluResult] = ()) -> FlowResult | NluRequest:
    """Given `NluRequest`, call again with its answer added to `heard`."""
    context, position = context_of(release, asked.context, asked.callers), asked.position
    if position.page and position.page not in release.flows[position.flow].pages:
        return _failure(asked, f"has no page {position.page} in this release")
    if position.release != release.id:
        if isinstance(asked.given, ToolReturned):
            return _failure(asked, "was moved to another release in the middle of a call")
        waiting = position.agenda[:1] if isinstance(asked.given, CalleeReturned) else ()
        position = replace(position, release=release.id, previous="", agenda=(*waiting, FlowTask(do="ask")))
    try:
        progress = advance(position, asked.given, context, heard)
    except SessionOverflow as error:
        return _failure(asked, str(error))
    if isinstance(need := progress.need, NluRequest):
        return need
    return FlowResult(
        position=progress.position,
        heard=tuple(heard),
        changes=progress.changes,
        said=progress.said,
        move=_move(release, need, asked.context.session),
        passes_on=need.heard if isinstance(need, RunCallee) else None,
    )


def _failure(asked: RunFlow, what: str) -> FlowResult:
    end = EndFlow(state=State.FAILED, reason=f"The flow {asked.position.flow} {what}")
    return FlowResult(position=replace(asked.position, page="", agenda=()), move=end)


@lru_cache(maxsize=1024)
def _validator(release: Release, tool: str, action: str) -> Any:
    return validator_for(release.actions[tool][action].parameters)


def _move(
    release: Release, need: FlowRequest, session: Session
) -> UseTool | RunChild | Reject | EndFlow | None:
    match need:
        case FlowToolCall():
            if problems := argument_problems(_validator(release, need.tool, need.action), need.arguments):
                return Reject(problem=f"the arguments do not fit: {problems}")
            return use_of(release, release.actions[need.tool][need.action], need.arguments, session)
        case RunCallee(kind="FLOW"):
            return RunChild(entry=EntryPoint(kind="flow", name=need.name))
        case RunCallee():
            return RunChild(entry=EntryPoint(name=need.name, inputs=need.inputs))
    return need if isinstance(need, EndFlow) else None
