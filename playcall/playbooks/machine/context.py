"""The working state of one transition, and the moves that every kind of frame shares."""

import uuid
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from playcall.playbooks.definitions.base import State
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine.effects import (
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
from playcall.playbooks.machine.moves import Entry, UseTool
from playcall.playbooks.machine.requests import ClientCall, Event, Reply, Said
from playcall.playbooks.machine.state import (
    Baton,
    Child,
    FlowRun,
    InFlight,
    Invocation,
    Opened,
    Outcome,
    Write,
)
from playcall.playbooks.messages import Record
from playcall.playbooks.results import clip

ENGINE = "engine"
MAX_UNKNOWN_WRITES = 16
MAX_STORY_BYTES = 4000


class Invoked(Record, frozen=True, kw_only=True):
    invocation: int
    parent: int = 0
    entry: Entry
    resumes: int = 0


class Context:
    """A transition changes `baton` and adds effects. It ends when one of them needs a result."""

    def __init__(self, baton: Baton, now: float) -> None:
        self.baton = baton
        self.now = now
        self.effects: list[Effect] = []

    @property
    def blocked(self) -> bool:
        return bool(self.effects) and not isinstance(self.effects[-1], Notice)

    @property
    def turn(self) -> InFlight:
        assert self.baton.turn is not None, "no turn is in flight"
        return self.baton.turn

    def record(self, kind: str, body: object, *, actor: str = ENGINE, answers: str = "") -> None:
        fact = Fact(kind=kind, actor=actor, at=self.now, body=body, answers=answers)
        self.baton.journal = self.baton.journal.add(fact)

    def number(self) -> int:
        self.baton.counter += 1
        return self.baton.counter

    def start_unasked_turn(self) -> None:
        # No request's id starts with a tilde.
        self.baton.turn = InFlight(id=f"~{self.number()}")

    def say(self, message: Said) -> None:
        self.turn.messages += (message,)

    def announce(self, occasion: str) -> None:
        self.say(Said(text=self.baton.rules.say(occasion, self.baton.session.language), by="system"))

    def answer(self, **fields: Any) -> None:
        """End the turn in flight with what has been said in it."""
        turn, self.baton.turn = self.turn, None
        self.reply(turn.id, messages=turn.messages, unasked=turn.request is None, **fields)
        if turn.request is None:
            self.flush()

    def flush(self) -> None:
        self.effects.append(Flush())

    def reply(self, request: str, *, actor: str = ENGINE, **fields: Any) -> None:
        baton = self.baton
        playbooks = tuple(opened.name for opened in baton.stack)
        fields.setdefault("tool_call", self.open_call())
        reply = Reply(id=request, playbooks=playbooks, parameters=baton.session.parameters, **fields)
        self.record(Kind.REPLY, reply, actor=actor, answers=request)
        self.effects.append(Deliver(reply=reply))

    def open_call(self) -> ClientCall | None:
        """The function call that waits for the client. Every reply repeats it."""
        return None

    def set_parameters(self, values: Mapping[str, Any], *, trusted: bool = False) -> None:
        """None deletes a parameter. A name that was once trusted can only be set as trusted."""
        session = self.baton.session
        if trusted:
            session = replace(session, trusted=tuple(dict.fromkeys([*session.trusted, *values])))
        allowed = {name: value for name, value in values.items() if trusted or name not in session.trusted}
        merged = {name: value for name, value in (session.parameters | allowed).items() if value is not None}
        self.baton.session = replace(session, parameters=merged)

    def invoke(self, entry: Entry, *, event: Event | None = None) -> None:
        kind = FlowRun if entry.kind == "flow" else Invocation
        self._open(kind(entry=entry, event=event), Begin())

    def resume(self, suspended: tuple[Child, ...], meanwhile: str, *, approved: bool = False) -> None:
        begin = Begin(resumed=True, below=suspended[1:], meanwhile=meanwhile, approved=approved)
        self._open(suspended[0], begin)

    def _open(self, frame: Child, begin: Begin) -> None:
        baton, number = self.baton, self.number()
        parent = baton.stack[-1].id if baton.stack else 0
        self.record(
            Kind.INVOKED, Invoked(invocation=number, parent=parent, entry=frame.entry, resumes=frame.id)
        )
        baton.errands = tuple(
            replace(errand, invocation=number) if errand.invocation == frame.id else errand
            for errand in baton.errands
        )
        baton.stack += (Opened(id=number, name=frame.entry.name),)
        self.effects.append(Invoke(frame=replace(frame, id=number), begin=begin))

    def leave(self, frame: Child, outcome: Outcome) -> None:
        """End the frame, and return to its caller."""
        baton = self.baton
        if frame.entry.shares_outputs and outcome.outputs:
            self.set_parameters(outcome.outputs)
        self.record(Kind.RETURNED, {"invocation": frame.id, "outcome": replace(outcome, suspended=())})
        # An errand may run this playbook again, and should then know how it ended.
        story = f"This playbook has run before. {outcome.summary}\nBefore that: {frame.entry.summary}"
        ended = replace(frame.entry, summary=clip(story, MAX_STORY_BYTES))
        baton.errands = tuple(
            replace(errand, entry=ended) if errand.invocation == frame.id else errand
            for errand in baton.errands
        )
        baton.stack = tuple(opened for opened in baton.stack if opened.id < frame.id)
        self.effects.append(Return(outcome=outcome))

    def request_tool(self, invocation: int, use: UseTool) -> str:
        """Record the decision to call a tool, and give the call its idempotency key."""
        key = str(uuid.uuid5(uuid.UUID(self.baton.nonce), str(self.number())))
        self.record(Kind.TOOL_CALLED, {"invocation": invocation, "key": key, "use": use}, actor="bot")
        if not use.client or use.needs_store:
            self.effects.append(CallTool(session=self.baton.session, turn=self.turn.id, key=key, use=use))
        return key

    def record_result(self, write: Write, result: ToolResult) -> Outcome | None:
        """If nobody knows whether the write happened, gives the outcome that the frame must end with."""
        use = write.use
        self.record(Kind.TOOL_ANSWERED, {"key": write.key, "result": result}, actor=f"tool:{use.tool}")
        if result.status == "ok" and use.write:
            done = clip(f"{use.tool}.{use.action} {msgspec.json.encode(use.arguments).decode()}", 300)
            self.baton.done = (*self.baton.done, done)[-MAX_UNKNOWN_WRITES:]
        if result.status != "unknown":
            return None
        self.baton.unknown = (*self.baton.unknown, write)[-MAX_UNKNOWN_WRITES:]
        return escalation(f"The outcome of {use.tool}.{use.action} is unknown: {result.output}")


def escalation(reason: str) -> Outcome:
    return Outcome(state=State.ESCALATED, reason=reason)
