"""What every step can do: record events, speak, reply, call tools, and open and close frames."""

import uuid
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from playcall.core.journal import ENGINE
from playcall.core.messages import Message
from playcall.core.records import Record
from playcall.engine import events, outbound
from playcall.engine.records.effects import (
    Begin,
    CallTool,
    Deliver,
    Effect,
    Flush,
    Invoke,
    Notice,
    Return,
    ToolResult,
)
from playcall.engine.records.requests import ClientCall, Event, Reply
from playcall.engine.records.state import (
    Child,
    ConversationState,
    CurrentTurn,
    FlowFrame,
    OpenInvocation,
    Outcome,
    PlaybookFrame,
    Write,
)
from playcall.playbooks.definitions.base import State
from playcall.playbooks.moves import EntryPoint, UseTool
from playcall.playbooks.prompt_notes import clip

MAX_UNKNOWN_WRITES = 16
MAX_SUMMARY_BYTES = 4000


class StepContext:
    """A step changes `state` and adds effects. It ends when one of them needs a result."""

    def __init__(self, state: ConversationState, now: float) -> None:
        self.state = state
        self.now = now
        self.effects: list[Effect] = []

    @property
    def blocked(self) -> bool:
        return bool(self.effects) and not isinstance(self.effects[-1], Notice)

    @property
    def turn(self) -> CurrentTurn:
        assert self.state.turn is not None, "no turn is in flight"
        return self.state.turn

    def record(self, body: Record, *, actor: str = ENGINE, answers: str = "", kind: str = "") -> None:
        event = events.event_of(body, self.now, actor=actor, answers=answers, kind=kind)
        self.state.journal = self.state.journal.add(event)

    def next_number(self) -> int:
        self.state.counter += 1
        return self.state.counter

    def start_unasked_turn(self) -> None:
        """Start a turn that no request caused. Its id starts with a tilde, as no request's id may."""
        self.state.turn = CurrentTurn(id=f"~{self.next_number()}")

    def say(self, message: Message) -> None:
        """The only way for the bot to put a message into a reply."""
        self.turn.messages += (outbound.checked(message, self.state.session),)

    def say_standard(self, occasion: str) -> None:
        """Say one of the engine's own messages, such as the goodbye, in the customer's language."""
        self.say(Message(text=self.state.rules.say(occasion, self.state.session.language), by="system"))

    def end_turn(self, **fields: Any) -> None:
        """End the turn in flight with what has been said in it."""
        turn, self.state.turn = self.turn, None
        self.reply(turn.id, messages=turn.messages, unasked=turn.request is None, **fields)
        if turn.request is None:
            self.flush()

    def flush(self) -> None:
        self.effects.append(Flush())

    def reply(self, request: str, *, actor: str = ENGINE, **fields: Any) -> None:
        state = self.state
        playbooks = tuple(opened.name for opened in state.stack)
        fields.setdefault("tool_call", self.open_call())
        reply = Reply(id=request, playbooks=playbooks, parameters=state.session.parameters, **fields)
        self.record(reply, actor=actor, answers=request)
        self.effects.append(Deliver(reply=reply))

    def open_call(self) -> ClientCall | None:
        """The function call that waits for the client. Every reply repeats it."""
        return None

    def set_parameters(self, values: Mapping[str, Any], *, trusted: bool = False) -> None:
        """None deletes a parameter. A name that was once trusted can only be set as trusted."""
        session = self.state.session
        if trusted:
            session = replace(session, trusted=tuple(dict.fromkeys([*session.trusted, *values])))
        allowed = {name: value for name, value in values.items() if trusted or name not in session.trusted}
        merged = {name: value for name, value in (session.parameters | allowed).items() if value is not None}
        self.state.session = replace(session, parameters=merged)

    def invoke(self, entry: EntryPoint, *, event: Event | None = None) -> None:
        kind = FlowFrame if entry.kind == "flow" else PlaybookFrame
        self._open(kind(entry=entry, event=event), Begin())

    def resume(self, suspended: tuple[Child, ...], meanwhile: str, *, approved: bool = False) -> None:
        begin = Begin(resumed=True, below=suspended[1:], meanwhile=meanwhile, approved=approved)
        self._open(suspended[0], begin)

    def _open(self, frame: Child, begin: Begin) -> None:
        state, number = self.state, self.next_number()
        parent = state.stack[-1].id if state.stack else 0
        self.record(events.Invoked(invocation=number, parent=parent, entry=frame.entry, resumes=frame.id))
        state.waits = tuple(
            replace(wait, invocation=number) if wait.invocation == frame.id else wait for wait in state.waits
        )
        state.stack += (OpenInvocation(id=number, name=frame.entry.name),)
        self.effects.append(Invoke(frame=replace(frame, id=number), begin=begin))

    def leave(self, frame: Child, outcome: Outcome) -> None:
        """End the frame, and return to its caller."""
        state = self.state
        if frame.entry.shares_outputs and outcome.outputs:
            self.set_parameters(outcome.outputs)
        self.record(events.InvocationEnded(invocation=frame.id, outcome=replace(outcome, suspended=())))
        # A wait or follow-up may run this playbook again, and should then know how it ended.
        summary = f"This playbook has run before. {outcome.summary}\nBefore that: {frame.entry.summary}"
        ended = replace(frame.entry, summary=clip(summary, MAX_SUMMARY_BYTES))
        state.waits = tuple(
            replace(wait, entry=ended) if wait.invocation == frame.id else wait for wait in state.waits
        )
        state.stack = tuple(opened for opened in state.stack if opened.id < frame.id)
        self.effects.append(Return(outcome=outcome))

    def request_tool(self, invocation: int, use: UseTool) -> str:
        """Record the decision to call a tool, and give the call its idempotency key."""
        key = str(uuid.uuid5(uuid.UUID(self.state.nonce), str(self.next_number())))
        self.record(events.ToolCalled(invocation=invocation, key=key, use=use), actor="bot")
        if not use.client or use.needs_store:
            self.effects.append(CallTool(session=self.state.session, turn=self.turn.id, key=key, use=use))
        return key

    def record_result(self, write: Write, result: ToolResult) -> Outcome | None:
        """If nobody knows whether the write happened, gives the outcome that the frame must end with."""
        use = write.use
        self.record(events.ToolAnswered(key=write.key, result=result), actor=f"tool:{use.tool}")
        if result.status == "ok" and use.write:
            done = clip(f"{use.tool}.{use.action} {msgspec.json.encode(use.arguments).decode()}", 300)
            self.state.done = (*self.state.done, done)[-MAX_UNKNOWN_WRITES:]
        if result.status != "unknown":
            return None
        self.mark_unknown(write)
        return escalation(f"The outcome of {use.tool}.{use.action} is unknown: {result.output}")

    def mark_unknown(self, write: Write) -> None:
        self.state.unknown = (*self.state.unknown, write)[-MAX_UNKNOWN_WRITES:]


def escalation(reason: str) -> Outcome:
    return Outcome(state=State.ESCALATED, reason=reason)
