"""One run of a flow: ask `flows/advance.py` what comes next, and do that."""

from typing import Any

from msgspec.structs import replace

from playcall.engine import events
from playcall.engine.machine.child import ChildHandler
from playcall.engine.machine.context import escalation
from playcall.engine.records.effects import Input, Returned, ToolResult
from playcall.engine.records.flow_effects import FlowResult, RunFlow
from playcall.engine.records.requests import Event
from playcall.engine.records.state import FlowFrame, Outcome, Write
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows import records
from playcall.playbooks.moves import Reject, RunChild, UseTool


def _purpose(use: UseTool) -> tuple[Any, ...]:
    """No two requests to a standard webhook are alike, so its tag says what it is for."""
    return use.tool, use.action, use.arguments.get("fulfillmentInfo", use.arguments)


class FlowHandler(ChildHandler[FlowFrame]):
    def proceed(self) -> None:
        frame, turn = self.frame, self.turn
        request, fresh, turn.heard = turn.request, not turn.heard, True
        if request and fresh and request.tool_result and not (request.text or request.event):
            return self.end_turn(refusal="No function call waits for a result. It may have timed out.")
        given: records.FlowInput | None = frame.given
        if frame.position is None:
            given = records.FlowStarted(inputs=frame.entry.inputs, heard=frame.entry.heard)
        elif request and fresh and not isinstance(given, records.ToolReturned | records.CalleeReturned):
            given = records.TurnReceived()
        if given is None:
            return self.end_turn()
        position = frame.position or records.FlowPosition(flow=frame.entry.name)
        callers = tuple(opened.name for opened in self.state.stack[:-1])
        context = self.rule_context(position.steps if position.turn == turn.id else 0)
        return self.effects.append(RunFlow(context=context, position=position, given=given, callers=callers))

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
        if isinstance(incoming, FlowResult):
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
                frame.given = records.ToolReturned(output=incoming.output)
            else:
                frame.given = records.ToolReturned(error=str(incoming.output))

    def child_returned(self, outcome: Outcome) -> None:
        if outcome.jump:
            self.set_parameters(outcome.outputs)
            self.run_child(outcome.jump)
        elif not self.frame.running_wait:
            self.frame.given = records.CalleeReturned(
                state=outcome.state, outputs=outcome.outputs, reason=outcome.reason, back_to=outcome.back_to
            )

    def receive_event(self, event: Event) -> None:
        """Only playbooks have waits and follow-ups."""

    def resume_after_hand_back(self, meanwhile: str) -> None:
        # A result that was not yet taken in still counts, or the call would be made again.
        self.frame.given, self.frame.use = self.frame.given or records.HandedBack(), None

    def _advanced(self, result: FlowResult) -> None:
        frame = self.frame
        self.record(events.FlowAdvanced(invocation=frame.id, result=result), actor="bot")
        frame.position, frame.given = result.position, None
        self.set_parameters(result.changes)
        for message in result.said:
            self.say(message)
        match move := result.move:
            case UseTool():
                self._use_tool(move)
            case Reject():
                frame.given = records.ToolReturned(error=move.problem)
            case RunChild():
                # A playbook gets no summary from a flow, so it hears the turn itself.
                request = self.turn.request
                self.turn.heard = move.entry.kind == "flow" or bool(request and request.tool_result)
                self.run_child(replace(move.entry, heard=result.passes_on))
            case records.EndFlow():
                self._end(move, spoke=bool(result.said))

    def _use_tool(self, use: UseTool) -> None:
        if use.write and any(_purpose(write.use) == _purpose(use) for write in self.state.unknown):
            self.end(escalation(f"The flow came back to {use.tool}.{use.action}, whose outcome is unknown."))
        else:
            self.call_tool(self.with_approval_if_in_doubt(use))

    def send(self, use: UseTool) -> None:
        self.frame.use, self.frame.key = use, self.request_tool(self.frame.id, use)

    def call_under_way(self) -> UseTool | None:
        return self.frame.use

    def declined(self, why: str) -> None:
        self.end(Outcome(state=State.CANCELLED, summary=why))

    def _end(self, end: records.EndFlow, *, spoke: bool) -> None:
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
