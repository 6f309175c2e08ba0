"""Flows and handlers inside the state machine. Like the rest of it, this knows no definitions."""

from typing import Any

from msgspec.structs import replace

from playcall.core.model_messages import ModelMessage
from playcall.engine import events
from playcall.engine.machine.child import ChildHandler
from playcall.engine.machine.context import StepContext, escalation
from playcall.engine.machine.playbook import PlaybookHandler
from playcall.engine.records.effects import Begin, Input, Returned, ToolResult, Upgrade
from playcall.engine.records.flow_effects import Advance, Advanced, React, Reacted, RuleContext
from playcall.engine.records.requests import Event
from playcall.engine.records.state import FlowRun, Outcome, Planned, Write
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows import records
from playcall.playbooks.moves import Reject, RunChild, UseTool


def _moment(context: StepContext, step: object) -> RuleContext:
    state, turn = context.state, context.turn
    return RuleContext(
        session=state.session,
        turn=turn.id,
        text=turn.request.text if turn.request else "",
        event=turn.request.event if turn.request else None,
        now=state.active_at,
        seed=f"{state.nonce}/{turn.id}/{state.stack[-1].id}/{step}",
    )


def _purpose(use: UseTool) -> tuple[Any, ...]:
    """No two requests to a standard webhook are alike, so its tag says what it is for."""
    return use.tool, use.action, use.arguments.get("fulfillmentInfo", use.arguments)


class FlowHandler(ChildHandler[FlowRun]):
    def proceed(self) -> None:
        frame, turn = self.frame, self.turn
        request, fresh, turn.heard = turn.request, not turn.heard, True
        if request and fresh and request.tool_result and not (request.text or request.event):
            return self.answer(refusal="No function call waits for a result. It may have timed out.")
        given: records.Input | None = frame.given
        if frame.position is None:
            given = records.Begin(inputs=frame.entry.inputs, heard=frame.entry.heard)
        elif request and fresh and not isinstance(given, records.Called | records.Returned):
            given = records.Prompted()
        if given is None:
            return self.answer()
        position = frame.position or records.FlowPosition(flow=frame.entry.name)
        callers = tuple(opened.name for opened in self.state.stack[:-1])
        moment = _moment(self, position.steps if position.turn == turn.id else 0)
        return self.effects.append(Advance(moment=moment, position=position, given=given, callers=callers))

    def receive(self, incoming: Input) -> None:
        # A flow may handle the way in which a flow that it ran has ended, but nothing graver.
        if (
            isinstance(incoming, Returned)
            and incoming.outcome.catchable
            and len(incoming.outcome.suspended) == 1
        ):
            self.child_returned(incoming.outcome)
        else:
            super().receive(incoming)

    def take_result(self, incoming: Input) -> None:
        frame = self.frame
        if isinstance(incoming, Advanced):
            self._advanced(incoming)
        elif isinstance(incoming, ToolResult) and frame.use:
            write, frame.key, frame.use = Write(key=frame.key, use=frame.use), "", None
            if outcome := self.record_result(write, incoming):
                self.end(outcome)
            elif incoming.whole and incoming.status == "ok":
                self.end(
                    escalation(
                        f"{write.use.tool}.{write.use.action} succeeded, but its answer is too long for a flow."
                    )
                )
            elif incoming.status == "ok":
                frame.given = records.Called(output=incoming.output)
            else:
                frame.given = records.Called(error=str(incoming.output))

    def child_returned(self, outcome: Outcome) -> None:
        if outcome.jump:
            self.set_parameters(outcome.outputs)
            self.descend(outcome.jump)
        elif not self.frame.running_wait:
            self.frame.given = records.Returned(
                state=outcome.state, outputs=outcome.outputs, reason=outcome.reason, back_to=outcome.back_to
            )

    def hear_event(self, event: Event) -> None:
        """Only playbooks have errands."""

    def carry_on(self, meanwhile: str) -> None:
        # A result that was not yet taken in still counts, or the call would be made again.
        self.frame.given, self.frame.use = self.frame.given or records.HandedBack(), None

    def _advanced(self, result: Advanced) -> None:
        frame = self.frame
        self.record(events.FlowAdvanced(invocation=frame.id, result=result), actor="bot")
        frame.position, frame.given = result.position, None
        self.set_parameters(result.changes)
        for message in result.said:
            self.say(message)
        match move := result.move:
            case UseTool():
                self._use(move)
            case Reject():
                frame.given = records.Called(error=move.problem)
            case RunChild():
                # A playbook gets no summary from a flow, so it hears the turn itself.
                request = self.turn.request
                self.turn.heard = move.entry.kind == "flow" or bool(request and request.tool_result)
                self.descend(replace(move.entry, heard=result.passes_on))
            case records.End():
                self._end(move, spoke=bool(result.said))

    def _use(self, use: UseTool) -> None:
        if use.write and any(_purpose(write.use) == _purpose(use) for write in self.state.unknown):
            self.end(escalation(f"The flow came back to {use.tool}.{use.action}, whose outcome is unknown."))
        else:
            self.call_tool(self.wary(use))

    def send(self, use: UseTool) -> None:
        self.frame.use, self.frame.key = use, self.request_tool(self.frame.id, use)

    def declined(self, why: str) -> None:
        self.end(Outcome(state=State.CANCELLED, summary=why))

    def _end(self, end: records.End, *, spoke: bool) -> None:
        failed = end.state in (State.FAILED, State.ESCALATED)
        outcome = Outcome(
            state=end.state,
            outputs=end.outputs,
            reason=end.reason if failed else "",
            notified=spoke and end.notified,
            back_to=end.back_to,
            final=end.session and not failed,
            catchable=failed and not end.session,
        )
        self.end(outcome)


class RuledHolder(PlaybookHandler):
    """A playbook whose handlers are asked at each occasion that one of them names."""

    def receive(self, incoming: Input) -> None:
        if isinstance(incoming, Begin) and not incoming.resumed:
            self._note("start")
        if isinstance(incoming, Reacted):
            self._reacted(incoming)
        else:
            super().receive(incoming)

    def upgrade(self, upgrade: Upgrade) -> None:
        super().upgrade(upgrade)
        if self.state.turn:  # It came in place of a model call, for which the handlers have already run.
            self.frame.cleared = True

    def hear_event(self, event: Event) -> None:
        super().hear_event(event)
        self._note("no_input" if event.name.startswith(records.NO_INPUT) else f"event:{event.name}")

    def proceed(self) -> None:
        frame, turn = self.frame, self.turn
        if (request := turn.request) and not turn.heard:
            if not (request.text or request.event or request.tool_result):
                self._note("no_input")
        elif occasion := self._due():
            if turn.steps >= (
                steps := self.state.rules.steps_per_turn
            ):  # No action may slip past its handler.
                self.end(escalation(f"The turn took more than {steps} steps."))
                return
            self.effects.append(React(moment=_moment(self, turn.steps), frame=frame, occasion=occasion))
            return
        frame.cleared = False
        super().proceed()

    def _handles(self, occasion: str) -> bool:
        return occasion in self.state.rules.handlers.get(self.frame.entry.name, ())

    def _note(self, occasion: str) -> None:
        if self._handles(occasion) and occasion not in self.frame.occasions:
            self.frame.occasions += (occasion,)

    def _due(self) -> str | None:
        frame = self.frame
        if frame.client_call:
            return None
        if frame.occasions and not frame.agenda:
            return frame.occasions[0]
        occasion = "before_action" if frame.agenda else "before_model"
        return occasion if self._handles(occasion) and not frame.cleared else None

    def _reacted(self, result: Reacted) -> None:
        frame = self.frame
        if result.fired:
            self.record(events.HandlersRan(invocation=frame.id, result=result), actor="bot")
        frame.occasions = tuple(occasion for occasion in frame.occasions if occasion != result.occasion)
        frame.cleared = result.occasion.startswith("before_")
        self.set_parameters(result.changes)
        for message in result.said:
            self.say(message)
        text = "\n".join(message.text for message in result.said if message.text)
        if result.forced:
            self._force(result.forced, text)
        elif text:
            self._add(ModelMessage(text=text))
        if result.said and not (
            result.forced or frame.cleared or frame.occasions or result.occasion == "start"
        ):
            self.answer()

    def _force(self, forced: Planned, text: str) -> None:
        frame = self.frame
        if frame.agenda:
            self._abandon_agenda("Not run: a rule of this playbook chose another action.")
        call = replace(forced.call, id=f"rule_{self.number()}")
        frame.transcript += (ModelMessage(text=text, calls=(call,)),)
        frame.agenda, frame.cleared = (replace(forced, call=call),), True
        self.turn.steps += 1
