"""What an agent did, read from facts: the terms in which runs are compared and scenarios are checked."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import msgspec

from playcall.audit.replay.recording import plain
from playcall.core.journal import EventKind, JournalEvent
from playcall.core.model_messages import Usage
from playcall.engine.records.effects import ToolResult
from playcall.engine.records.requests import Command, Reply, Request, Turn
from playcall.engine.records.state import Outcome
from playcall.engine.spending import usage_in
from playcall.playbooks.definitions.base import State
from playcall.playbooks.definitions.flow import START_PAGE
from playcall.playbooks.moves import EntryPoint, UseTool


@dataclass
class TracedAction:
    """Deeds are equal when they are the same act, whatever words went with it."""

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
        subject = (
            f"{self.name}.{self.detail}" if self.kind == "tool" else f"{self.name} {self.detail}".strip()
        )
        reason = f"({self.text})" if self.kind == "escalate" and self.text else ""
        return " ".join(filter(None, (self.kind, subject, values, reason)))


@dataclass
class Exchange:
    """A request, and all that followed until the next one."""

    request: Request
    events: list[JournalEvent] = field(default_factory=list)
    deeds: list[TracedAction] = field(default_factory=list)

    @property
    def actions(self) -> list[TracedAction]:
        return [deed for deed in self.deeds if deed.kind != "say"]

    @property
    def said(self) -> list[tuple[str, dict[str, Any]]]:
        return [(deed.text, deed.values) for deed in self.deeds if deed.kind == "say"]

    @property
    def usages(self) -> list[Usage]:
        calls = (event for event in self.events if event.kind in (EventKind.MODEL, EventKind.SUMMARISED))
        return [used[1] for event in calls if (used := usage_in(event.kind, event.body))]

    @property
    def tokens(self) -> int:
        return sum(usage.input + usage.output for usage in self.usages)


def tool_deed(use: UseTool) -> TracedAction:
    """A standard webhook's request also holds the flow's wording, so its tag stands for it."""
    arguments = use.arguments
    if use.tool.startswith("webhooks/") and "fulfillmentInfo" in arguments:
        arguments = arguments["fulfillmentInfo"]
    return TracedAction(
        "tool", use.tool, use.action, plain(arguments), write=use.write, guards=(use.grounded, use.once)
    )


def describe(request: Request) -> str:
    if isinstance(request, Command):
        return f"{request.actor}: [{request.name}]"
    if request.event:
        return f"[event {request.event.name}]"
    return "[a function's result]" if request.tool_result else f"customer: {request.text}"


def exchanges(events: Iterable[JournalEvent]) -> list[Exchange]:
    trace = Trace()
    trace.read(events)
    return trace.exchanges


class Trace:
    def __init__(self) -> None:
        self.exchanges: list[Exchange] = []
        self.deeds: list[TracedAction] = []
        self.names: dict[int, str] = {0: ""}
        """Of invocations, by number."""
        self.page = ""
        self._parameters: dict[str, Any] = {}
        self._calls: dict[str, TracedAction] = {}
        self._returned: tuple[str, Outcome] | None = None
        """Who returned what, if that was the fact before."""

    def read(self, events: Iterable[JournalEvent]) -> None:
        for event in events:
            body = plain(event.body)
            if event.kind in (EventKind.TURN, EventKind.COMMAND):
                self.exchanges.append(Exchange(msgspec.convert(body, Turn | Command)))
            returned, self._returned = self._returned, None
            deeds = self._control(event.kind, body, returned) or self._work(event.kind, body)
            self.deeds += deeds
            if self.exchanges:
                self.exchanges[-1].events.append(msgspec.structs.replace(event, body=body))
                self.exchanges[-1].deeds += deeds

    def _control(self, kind: str, body: Any, returned: tuple[str, Outcome] | None) -> list[TracedAction]:
        """Leaves out what the engine does by itself: starting, suspending, resuming and passing a failure up."""
        if kind == EventKind.INVOKED:
            entry, number = msgspec.convert(body["entry"], EntryPoint), body["invocation"]
            self.names[number] = entry.name
            caller = returned[0] if returned and returned[1].jump else self.names[body.get("parent", 0)]
            if caller and not body.get("resumes"):
                return [TracedAction(entry.kind, entry.name, "", entry.inputs, entry.summary, caller, number)]
        elif kind == EventKind.RETURNED:
            outcome, number = msgspec.convert(body["outcome"], Outcome), body["invocation"]
            name = self.names[number]
            self._returned = name, outcome
            if not (returned or outcome.jump or outcome.state is State.PENDING):
                text = outcome.reason or outcome.summary
                return [
                    TracedAction("finish", name, outcome.state.value, outcome.outputs, text, name, number)
                ]
        elif kind in (EventKind.ESCALATED, EventKind.ENDED):
            return [
                TracedAction(
                    "close" if kind == EventKind.ENDED else "escalate", "", body["state"], text=body["reason"]
                )
            ]
        return []

    def _work(self, kind: str, body: Any) -> list[TracedAction]:
        match kind:
            case EventKind.TOOL_CALLED:
                deed = self._calls[body["key"]] = tool_deed(msgspec.convert(body["use"], UseTool))
                deed.by = self.names[body["invocation"]]
                return [deed]
            case EventKind.TOOL_ANSWERED:
                self._calls[body["key"]].result = msgspec.convert(body["result"], ToolResult)
            case EventKind.WAIT_SET:
                verb = "wait" if body.get("awaits_event") else "schedule"
                return [TracedAction(verb, body["name"], by=body["entry"]["name"])]
            case EventKind.WAIT_CANCELLED:
                return [TracedAction("cancel", body["name"])]
            case EventKind.TIMER:
                return [TracedAction("timer", body.get("errand") or body["timer"])]
            case EventKind.FLOW:
                position = body["result"]["position"]
                self.page = position.get("page", START_PAGE)
                if not body["result"].get("move"):
                    return [TracedAction("page", position["flow"], self.page)]
            case EventKind.REPLY:
                return self._reply(msgspec.convert(body, Reply))
        return []

    def _reply(self, reply: Reply) -> list[TracedAction]:
        before, now = self._parameters, reply.parameters
        self._parameters = now
        changed = {name: now.get(name) for name in before | now if before.get(name) != now.get(name)}
        said = [
            TracedAction(
                "say", values={"payload": each.payload} if each.payload else {}, text=each.text, by=each.by
            )
            for each in reply.messages
        ]
        return [TracedAction("set", values=changed), *said] if changed else said
