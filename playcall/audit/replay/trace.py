"""What an agent did, read from journal events: the terms in which runs are compared and scenarios are checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec
from msgspec.structs import replace

from playcall.audit.replay.recording import plain
from playcall.core.journal import JournalEvent
from playcall.core.model_messages import Usage
from playcall.core.records import Record
from playcall.engine import events
from playcall.engine.records.effects import ModelCall, Summarised, ToolResult, Upgrade
from playcall.engine.records.requests import Command, Reply, Request, Turn
from playcall.engine.records.state import Wait
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.moves import UseTool


@dataclass
class TracedAction:
    """Two actions are equal when they do the same thing, whatever was said with them."""

    kind: str
    """tool, playbook, flow, finish, wait, schedule, cancel, timer, page, set, escalate, close or say."""
    name: str = ""
    detail: str = ""
    """A tool's action, a flow's page or a state."""
    values: dict[str, Any] = field(default_factory=dict)
    text: str = field(default="", compare=False)
    """A message, a summary or a reason."""
    by: str = field(default="", compare=False)
    """The playbook or flow that did it, or who said it."""
    invocation: int = field(default=0, compare=False)
    """The invocation that it started or ended."""
    write: bool = field(default=False, compare=False)
    guards: tuple[object, ...] = field(default=(), compare=False)
    result: ToolResult | None = field(default=None, compare=False)

    def __str__(self) -> str:
        values = msgspec.json.encode(self.values).decode() if self.values else ""
        if self.kind == "say":
            return " ".join(filter(None, (f"{self.by}:", self.text, values)))
        subject = ("." if self.kind == "tool" else " ").join(filter(None, (self.name, self.detail)))
        reason = f"({self.text})" if self.kind == "escalate" and self.text else ""
        return " ".join(filter(None, (self.kind, subject, values, reason)))


@dataclass
class Exchange:
    """A request, and all that followed until the next one."""

    request: Request
    events: list[JournalEvent] = field(default_factory=list)
    """Their bodies are records."""
    actions: list[TracedAction] = field(default_factory=list)

    @property
    def done(self) -> list[TracedAction]:
        return [action for action in self.actions if action.kind != "say"]

    @property
    def said(self) -> list[tuple[str, dict[str, Any]]]:
        return [(action.text, action.values) for action in self.actions if action.kind == "say"]

    @property
    def model_calls(self) -> list[ModelCall | Summarised]:
        return [
            body.call if isinstance(body, events.ModelCalled) else body.result
            for event in self.events
            if isinstance(body := event.body, events.ModelCalled | events.TranscriptSummarised)
        ]

    @property
    def usages(self) -> list[Usage]:
        return [(call.answer if isinstance(call, ModelCall) else call).usage for call in self.model_calls]


def tool_action(use: UseTool) -> TracedAction:
    """A standard webhook's request also holds the flow's wording, so its tag stands for it."""
    arguments = use.arguments
    if use.tool.startswith("webhooks/") and "fulfillmentInfo" in arguments:
        arguments = arguments["fulfillmentInfo"]
    guards = (use.grounded, use.once)
    return TracedAction("tool", use.tool, use.action, plain(arguments), write=use.write, guards=guards)


def describe(request: Request) -> str:
    if isinstance(request, Command):
        return f"{request.actor}: [{request.name}]"
    if request.event:
        return f"[event {request.event.name}]"
    return "[a function's result]" if request.tool_result else f"customer: {request.text}"


def exchanges(journal: Iterable[JournalEvent]) -> list[Exchange]:
    trace = Trace()
    trace.read(journal)
    return trace.exchanges


class Trace:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.names: dict[int, str] = {0: ""}
        """The playbook or flow of each invocation, by number."""
        self.page = ""
        self._parameters: dict[str, Any] = {}
        self._calls: dict[str, TracedAction] = {}
        self._previous: Record | None = None

    def read(self, journal: Iterable[JournalEvent]) -> list[TracedAction]:
        """Take in further events, and give the actions in them."""
        found = []
        for event in journal:
            # By way of JSON, so that values from a run in memory compare equal to stored ones.
            body = events.body_of(replace(event, body=plain(event.body)))
            if body is None or isinstance(body, Upgrade):
                continue
            if isinstance(body, Turn | Command):
                self.exchanges.append(Exchange(body))
            actions, self._previous = self._control(body) or self._work(body), body
            found += actions
            if self.exchanges:
                self.exchanges[-1].events.append(replace(event, body=body))
                self.exchanges[-1].actions += actions
        return found

    def _control(self, body: Record) -> list[TracedAction]:
        """Leaves out what the engine does by itself: starting, suspending, resuming and passing a failure up."""
        ended = self._previous if isinstance(self._previous, events.InvocationEnded) else None
        match body:
            case events.Invoked(invocation=number, entry=entry):
                self.names[number] = entry.name
                caller = self.names[ended.invocation if ended and ended.outcome.jump else body.parent]
                action = TracedAction(entry.kind, entry.name, "", entry.inputs, entry.summary, caller, number)
                return [action] if caller and not body.resumes else []
            case events.InvocationEnded(invocation=number, outcome=outcome):
                name, state, text = self.names[number], outcome.state, outcome.reason or outcome.summary
                action = TracedAction("finish", name, state.value, outcome.outputs, text, name, number)
                return [] if ended or outcome.jump or state is State.PENDING else [action]
            case events.Escalated():
                return [TracedAction("escalate", detail=body.state.value, text=body.reason)]
            case events.ConversationEnded():
                return [TracedAction("close", detail=body.state.value, text=body.reason)]
        return []

    def _work(self, body: Record) -> list[TracedAction]:
        match body:
            case events.ToolCalled():
                action = self._calls[body.key] = tool_action(body.use)
                action.by = self.names[body.invocation]
                return [action]
            case events.ToolAnswered():
                self._calls[body.key].result = body.result
            case Wait(name=name):
                return [TracedAction("wait" if body.awaits_event else "schedule", name, by=body.entry.name)]
            case events.WaitCancelled():
                return [TracedAction("cancel", body.name)]
            case events.TimerFired():
                return [TracedAction("timer", body.wait or body.timer or "")]
            case events.FlowAdvanced(result=result):
                self.page = result.position.page or START_PAGE
                return [] if result.move else [TracedAction("page", result.position.flow, self.page)]
            case Reply():
                return self._reply(body)
        return []

    def _reply(self, reply: Reply) -> list[TracedAction]:
        before, now = self._parameters, reply.parameters
        self._parameters = now
        changed = {name: now.get(name) for name in before | now if before.get(name) != now.get(name)}
        actions = [TracedAction("set", values=changed)] if changed else []
        for message in reply.messages:
            content = {"payload": message.payload, "parts": plain(message.parts)}
            values = {name: value for name, value in content.items() if value}
            actions.append(TracedAction("say", values=values, text=message.text, by=message.by))
        return actions
