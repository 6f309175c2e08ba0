"""One invocation of a playbook: ask the model, carry out its calls in order, and ask again."""

from typing import assert_never

from msgspec.structs import replace

from playcall.core.messages import Message
from playcall.core.model_messages import ModelMessage, ResultMessage, UserMessage
from playcall.engine import events
from playcall.engine.machine import transcript, triggers
from playcall.engine.machine.child import ChildHandler
from playcall.engine.machine.context import escalation
from playcall.engine.records.effects import (
    Begin,
    CallModel,
    Input,
    ModelResult,
    Summarised,
    ToolResult,
    Upgrade,
)
from playcall.engine.records.flow_effects import HandlersResult, RunHandlers
from playcall.engine.records.requests import ClientCall, ClientResult, Event, Turn
from playcall.engine.records.state import Outcome, Planned, PlaybookFrame, Wait, Write
from playcall.playbooks.definitions.base import State
from playcall.playbooks.flows.records import NO_INPUT
from playcall.playbooks.moves import CancelWait, Finish, Move, Reject, RunChild, SetWait, UseTool
from playcall.playbooks.prompt_notes import (
    CALLED_OFF,
    SCHEDULED,
    WAITING,
    customer_prompt_message,
    done_note,
    event_note,
    returned,
)
from playcall.playbooks.summaries import cut_point

MAX_SNAPSHOT_TOKENS = 32_000
MAX_FIRST_MESSAGE = 1000


def _identity(use: UseTool) -> str:
    return transcript.fingerprint((use.tool, use.action, use.arguments))


class PlaybookHandler(ChildHandler[PlaybookFrame]):
    def proceed(self) -> None:
        frame, turn, rules = self.frame, self.turn, self.state.rules
        unread = None if turn.heard else turn.request
        if not unread and (occasion := triggers.due(frame, rules)):
            if turn.steps >= rules.steps_per_turn:  # No action may slip past its handler.
                self.end(escalation(f"The turn took more than {rules.steps_per_turn} steps."))
            else:
                self.effects.append(
                    RunHandlers(context=self.rule_context(turn.steps), frame=frame, occasion=occasion)
                )
            return
        frame.handlers_ran = False
        if unread:
            turn.heard = True
            self._read_turn(unread)
        elif frame.client_call:
            self.end_turn()
        elif frame.agenda:
            self._make_move(frame.agenda[0].move)
        elif frame.repeats + 1 >= rules.repeats:
            self._escalate_for_no_progress()
        elif turn.steps >= rules.steps_per_turn:
            self.end(escalation(f"The turn took more than {rules.steps_per_turn} model calls."))
        else:
            waits = tuple(e for e in self.state.waits if e.entry.name == frame.entry.name)
            self.effects.append(CallModel(session=self.state.session, turn=turn.id, frame=frame, waits=waits))

    def receive(self, incoming: Input) -> None:
        if isinstance(incoming, Begin) and not incoming.resumed:
            triggers.note(self.frame, self.state.rules, "start")
        super().receive(incoming)

    def upgrade(self, upgrade: Upgrade) -> None:
        super().upgrade(upgrade)
        if self.state.turn:  # It came in place of a model call, for which the handlers have already run.
            self.frame.handlers_ran = True

    def take_result(self, incoming: Input) -> None:
        frame = self.frame
        match incoming:
            case ModelResult():
                self._model_result(incoming)
            case Summarised():
                self.record(events.TranscriptSummarised(invocation=frame.id, result=incoming), actor="bot")
                self.turn.steps += 1
                frame.earlier, frame.transcript = incoming.summary, frame.transcript[incoming.count :]
            case ToolResult():
                self._tool_result(incoming)
            case HandlersResult():
                triggers.take_result(self, frame, incoming)

    def child_returned(self, outcome: Outcome) -> None:
        result = returned(outcome.state, outcome.summary, outcome.outputs)
        self.frame.may_rest = outcome.state is not State.PENDING
        if outcome.state is not State.OK and self.state.done:
            result["already_done"] = list(self.state.done)
        # The caller has to deal with a change of subject, which a summary may leave out.
        if (
            outcome.state is State.CANCELLED
            and (turn := self.state.turn)
            and turn.request
            and turn.request.text
        ):
            result["customer_said"] = turn.request.text
        if self.frame.running_wait:
            transcript.add(self.frame, event_note("follow-up ended", result))
            return
        transcript.add_result(self.frame, result)
        if outcome.state is State.PENDING:
            transcript.abandon_agenda(self.frame, "Not run, because an event came first.")

    def receive_event(self, event: Event) -> None:
        if event is self.frame.event and self.state.done:  # It starts afresh, with no transcript to go by.
            transcript.add(self.frame, done_note(self.state.done))
        transcript.add(self.frame, event_note(event.name, event.data))
        occasion = "no_input" if event.name.startswith(NO_INPUT) else f"event:{event.name}"
        triggers.note(self.frame, self.state.rules, occasion)

    def resume_after_hand_back(self, meanwhile: str) -> None:
        frame = self.frame
        frame.client_call, frame.corrections, frame.repeats, frame.last_step = None, 0, 0, ""
        transcript.abandon_agenda(self.frame, "No result, because a person took the conversation.")
        transcript.add(self.frame, UserMessage(text=meanwhile, note=True))

    def snapshot(self) -> PlaybookFrame:
        messages = self.frame.transcript
        return replace(self.frame, transcript=messages[cut_point(messages, MAX_SNAPSHOT_TOKENS) :])

    def open_call(self) -> ClientCall | None:
        return self.frame.client_call

    def deadline(self) -> float | None:
        return self.frame.client_call.deadline if self.frame.client_call else None

    def due_waits(self) -> list[Wait]:
        return [] if self.frame.client_call else super().due_waits()

    def expire(self) -> None:
        self.start_unasked_turn()
        write = isinstance(move := self.frame.agenda[0].move, UseTool) and move.write
        self._tool_result(
            ToolResult(status="unknown" if write else "error", output="The client gave no result.")
        )

    def _read_turn(self, turn: Turn) -> None:
        frame = self.frame
        if not (turn.text or turn.event or turn.tool_result):
            triggers.note(frame, self.state.rules, "no_input")
        if turn.text:
            frame.first_message = frame.first_message or turn.text[:MAX_FIRST_MESSAGE]
            transcript.add(self.frame, customer_prompt_message(turn.text))
        if turn.event:
            self.receive_event(turn.event)
        if turn.tool_result:
            self._client_result(turn.tool_result)

    def _client_result(self, result: ClientResult) -> None:
        call = self.frame.client_call
        if not call or result.id not in ("", call.id) or result.action not in ("", call.action):
            self.end_turn(refusal="No such function call waits for a result. It may have timed out.")
        elif result.error:
            self._tool_result(ToolResult(status="error", output=result.error))
        else:
            self._tool_result(ToolResult(output=result.output))

    def _model_result(self, result: ModelResult) -> None:
        frame, turn, message = self.frame, self.turn, result.call.answer.message
        self.record(events.ModelCalled(invocation=frame.id, call=result.call), actor="bot")
        turn.steps += 1
        may_rest, frame.may_rest = frame.may_rest, False
        text = (message.text if result.text is None else result.text).strip()
        if problems := [move.problem for move in result.moves if isinstance(move, Reject)]:
            frame.transcript += (replace(message, text=""),)
            frame.agenda = tuple(map(Planned.of, message.calls, result.moves))
            transcript.abandon_agenda(
                self.frame, "Not run, because another call in the same message was refused."
            )
            self._count_correction(problems[0])
        elif message.calls:
            frame.transcript += (message,)
            frame.agenda, frame.corrections = tuple(map(Planned.of, message.calls, result.moves)), 0
            if text:
                self.say(Message(text=text))
        elif result.call.answer.truncated:
            transcript.add(
                self.frame,
                UserMessage(text="[Your answer was too long, and was not sent. Be brief.]", note=True),
            )
            self._count_correction("The answer ran into `model.max_output_tokens`.")
        elif text:
            self._speak(replace(message, text=text))
        elif (may_rest and turn.request is None) or (turn.messages and (may_rest or frame.corrections)):
            frame.corrections = 0
            self.end_turn()
        else:
            transcript.add(
                self.frame, UserMessage(text="[Your answer was empty. Reply, or call a function.]", note=True)
            )
            self._count_correction("The answer was empty.")

    def _speak(self, message: ModelMessage) -> None:
        self.frame.transcript += (message,)
        self.frame.corrections = 0
        transcript.count_repeats(self.frame, " ".join(message.text.casefold().split()))
        if self.frame.repeats + 1 >= self.state.rules.repeats:
            self._escalate_for_no_progress()
        else:
            self.say(Message(text=message.text))
            self.end_turn()

    def _count_correction(self, problem: str) -> None:
        frame = self.frame
        frame.corrections += 1
        if frame.corrections > self.state.rules.corrections:
            self.end(escalation(f"The model gave {frame.corrections} unusable answers in a row. {problem}"))

    def _escalate_for_no_progress(self) -> None:
        self.end(escalation(f"No progress: the same step came {self.frame.repeats + 1} times in a row."))

    def _make_move(self, move: Move) -> None:
        match move:
            case UseTool():
                self._use_tool(move)
            case RunChild():
                self.run_child(move.entry)
            case Finish():
                self._finish(move)
            case SetWait():
                self._set_wait(move)
            case CancelWait():
                self._cancel_wait(move.name)
                transcript.add_result(self.frame, CALLED_OFF)
            case Reject():
                transcript.add_result(self.frame, move.problem, error=True)
            case _:
                assert_never(move)

    def _use_tool(self, use: UseTool) -> None:
        if use.write and any(_identity(write.use) == _identity(use) for write in self.state.unknown):
            transcript.add_result(
                self.frame,
                "Refused: this was tried before, and nobody knows whether it happened.",
                error=True,
            )
            self.end(
                escalation(f"The model tried to repeat {use.tool}.{use.action}, whose outcome is unknown.")
            )
        elif use.write and _identity(use) in self.turn.written:
            transcript.add_result(
                self.frame, "Not sent again: this same call has just succeeded.", error=True
            )
        elif not (use.question and self.take_preempting_command()):
            self.call_tool(self.with_approval_if_in_doubt(use))

    def send(self, use: UseTool) -> None:
        self.frame.key = self.request_tool(self.frame.id, use)
        if use.client and not use.needs_store:
            self._ask_client(use)

    def call_under_way(self) -> UseTool | None:
        move = self.frame.agenda[0].move if self.frame.key and self.frame.agenda else None
        return move if isinstance(move, UseTool) else None

    def declined(self, why: str) -> None:
        transcript.add_result(self.frame, why, error=True)
        transcript.abandon_agenda(self.frame, "Not run, because the call before it was not.")

    def _ask_client(self, use: UseTool) -> None:
        deadline = self.now + self.state.rules.client_tool_timeout
        self.frame.client_call = ClientCall(
            id=self.frame.key, tool=use.tool, action=use.action, input=use.arguments, deadline=deadline
        )

    def _tool_result(self, result: ToolResult) -> None:
        frame, use = self.frame, self.frame.agenda[0].move
        assert isinstance(use, UseTool), "a result answers the tool call at the head of the agenda"
        if use.client and not frame.client_call and result.status == "ok":  # A worker has checked its guards.
            self.record(events.ToolAnswered(key=frame.key, result=result))
            self._ask_client(use)
            return
        write, frame.key, frame.client_call = Write(key=frame.key, use=use), "", None
        outcome = self.record_result(write, result)
        transcript.add_result(
            self.frame,
            f"Outcome unknown: {result.output}" if outcome else result.output,
            error=result.status != "ok",
        )
        if outcome:
            self.end(outcome)
        elif result.status == "ok" and use.write:
            self.turn.written += (_identity(use),)
        elif (
            use.verbatim
            and isinstance(result.output, dict)
            and not (frame.agenda or self.take_preempting_command())
        ):
            self._speak(ModelMessage(text=result.output["answer"]))

    def _finish(self, move: Finish) -> None:
        frame = self.frame
        if len(frame.agenda) > 1 or isinstance(frame.transcript[-1], ResultMessage):
            transcript.add_result(
                self.frame,
                "Not finished: read the other calls' results, then make this call alone.",
                error=True,
            )
            return
        last = frame.transcript[-1]
        notified = isinstance(last, ModelMessage) and bool(last.text.strip())
        transcript.add_result(self.frame, "finished")
        self.end(
            Outcome(
                state=move.state,
                summary=move.summary,
                outputs=move.outputs,
                jump=move.jump,
                notified=notified,
            )
        )

    def _set_wait(self, move: SetWait) -> None:
        state, frame = self.state, self.frame
        self._cancel_wait(move.name)
        if move.awaits_event and (early := next((e for e in state.early if e.name == move.name), None)):
            state.early = tuple(event for event in state.early if event is not early)
            transcript.add_result(self.frame, "It has already come.")
            self.receive_event(early)
            return
        wait = Wait(
            name=move.name,
            awaits_event=move.awaits_event,
            due=self.now + move.after,
            note=move.note,
            invocation=frame.id,
            entry=frame.entry,
        )
        state.waits += (wait,)
        self.record(wait, actor="bot")
        transcript.add_result(self.frame, WAITING if move.awaits_event else SCHEDULED)

    def _cancel_wait(self, name: str) -> None:
        for wait in self.state.waits:
            if wait.name == name:
                self.state.waits = tuple(other for other in self.state.waits if other is not wait)
                self.state.early += (wait.arrived,) if wait.arrived else ()
                self.record(events.WaitCancelled(name=name), actor="bot")
