"""Answers `RunHandlers`: a playbook's handlers say, set and act, whatever the model would do."""

from collections.abc import Sequence
from typing import Any

from msgspec.structs import replace

from playcall.core.expressions.language import holds
from playcall.core.expressions.templates import render
from playcall.core.expressions.values import Scope
from playcall.core.model_messages import Call, ModelMessage, PromptMessage, ResultMessage
from playcall.engine.flows.advance import context_of
from playcall.engine.interpret import move_of
from playcall.engine.prompting import visible_parameters
from playcall.engine.records.effects import CallModel
from playcall.engine.records.flow_effects import HandlersResult, RunHandlers
from playcall.engine.records.state import Planned
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.handler import NextAction
from playcall.playbooks.definitions.playbook import Reference
from playcall.playbooks.flows.context import FlowSession, SessionOverflow, arguments_of
from playcall.playbooks.functions import FINISH, offers
from playcall.playbooks.moves import Finish
from playcall.playbooks.release import Action, Release


def react(release: Release, asked: RunHandlers) -> HandlersResult:
    """Runs every handler that holds, in order, up to the first that forces an action."""
    try:
        return _react(release, asked)
    except SessionOverflow as error:
        call = Call(id="rule", name=FINISH, arguments={"state": State.FAILED.value})
        move = Finish(state=State.FAILED, summary=f"A handler {error}")
        return HandlersResult(occasion=asked.occasion, forced=Planned(call=call, move=move))


def _react(release: Release, asked: RunHandlers) -> HandlersResult:
    frame, context = asked.frame, asked.context
    effect = CallModel(session=context.session, turn=context.turn, frame=frame)
    session = FlowSession(context_of(release, context))
    spoken = (m.text for m in reversed(frame.transcript) if isinstance(m, ModelMessage) and m.text)
    session.values |= {
        "playbook": {"name": frame.entry.name, "input": visible_parameters(release, effect)},
        "last-action": _last_action(frame.transcript),
        "next-action": _described(frame.agenda[0].call) if frame.agenda else None,
        "last-agent-utterance": next(spoken, None),
    }
    fired, forced = [], None
    for index, handler in enumerate(release.playbooks[frame.entry.name].handlers):
        if handler.occasion == asked.occasion and holds(handler.when, session.scope):
            fired.append(index)
            session.preset(handler.set)
            session.say(handler.say)
            if handler.then:
                call = _call(release, frame.entry.name, handler.then, session.scope)
                effect = replace(effect, session=replace(context.session, parameters=session.parameters))
                forced = Planned(call=call, move=move_of(release, effect, call))
                break
    said = tuple(session.said)
    return HandlersResult(
        occasion=asked.occasion, fired=tuple(fired), changes=session.changes, said=said, forced=forced
    )


def _described(call: Call) -> dict[str, Any]:
    return {"name": call.name, "input": call.arguments}


def _last_action(transcript: Sequence[PromptMessage]) -> dict[str, Any] | None:
    result = None
    for message in reversed(transcript):
        if isinstance(message, ResultMessage):
            result = result or message
        elif result and isinstance(message, ModelMessage):
            call = next(call for call in message.calls if call.id == result.call_id)
            return _described(call) | {
                "output": result.output,
                "status": "ERROR" if result.error else "SUCCESS",
            }
    return None


def _call(release: Release, playbook: str, then: NextAction, scope: Scope) -> Call:
    """The call that the model would have made, so that it is checked, guarded and recorded as any other."""
    target: Action | Reference | None = None
    arguments = arguments_of(then.tool.input if then.tool else then.parameters, scope)
    if then.tool:
        target = release.action(then.tool.name, then.tool.action)
        assert target is not None, "the release has been checked"
    elif then.finish:
        arguments["state"] = then.finish
    else:
        target = Reference("FLOW", then.flow) if then.flow else Reference("PLAYBOOK", then.playbook)
    if then.summary and (then.finish or then.playbook):
        arguments["summary"] = render(then.summary, scope)
    name = next(name for name, offer in offers(release, playbook).items() if offer.target == target)
    return Call(id="rule", name=name, arguments=arguments)
