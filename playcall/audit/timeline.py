"""A conversation's journal as a readable timeline. It is data, which the terminal and the console render."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from playcall.audit.integrity import Fault
from playcall.audit.prompts import model_call_in
from playcall.audit.record import AuditRecord, release_ids
from playcall.core import hash_chain
from playcall.engine import events
from playcall.engine.companion.records import CompanionKind
from playcall.engine.companion.situation import in_words
from playcall.engine.records.effects import ModelCall, Upgrade
from playcall.engine.records.requests import Command, Reply, Turn
from playcall.engine.records.state import Start
from playcall.engine.spending import Spending, in_dollars, usage_in
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection
from playcall.store.journal.journal import JournalEntry

_NAMES_A_REASON = 8
"""How many of the examples that were dropped for one reason are named."""
_TITLES = {
    hash_chain.READ: "Journal read: {what}",
    hash_chain.EXPORTED: "Journal exported",
    hash_chain.ERASED: "Content erased",
}

Description = tuple[str, Mapping[str, Any]]
"""An entry's title and details."""


@dataclass(frozen=True, kw_only=True)
class TimelineItem:
    """One entry. Every text may be a customer's, so escape it for wherever it is shown."""

    sequence: int
    at: float
    kind: str
    actor: str
    depth: int
    """How many playbooks and flows are open."""
    title: str
    details: dict[str, str]
    body: Any
    """As the journal has it, masked. None once erased."""
    masked: bool


@dataclass(frozen=True, kw_only=True)
class Timeline:
    conversation: str
    moments: list[TimelineItem]
    """The entries. The API publishes them under this name."""
    faults: list[Fault]
    """If there are any, the entries cannot be trusted."""
    cost: Spending = field(default_factory=Spending)
    cost_by_playbook: dict[str, Spending] = field(default_factory=dict)
    """The companion's cost is under the empty name."""
    cost_in_words: str = ""


def timeline_of(record: AuditRecord, faults: list[Fault]) -> Timeline:
    describer = _Describer(record.releases)
    items = list(map(describer.item, record.entries))
    cost = Spending.total(describer.spending.values())
    parts = "; ".join(f"{name or 'companion'}: {each}" for name, each in describer.spending.items())
    return Timeline(
        conversation=record.conversation,
        moments=items,
        faults=faults,
        cost=cost,
        cost_by_playbook=describer.spending,
        cost_in_words=f"{cost} ({parts})" if cost.calls > cost.unpriced else str(cost),
    )


class _Describer:
    """Describes a journal's entries, in order."""

    def __init__(self, releases: Mapping[str, Release]) -> None:
        self._releases, self._release = releases, ""
        self.spending: dict[str, Spending] = {}
        self._open: dict[int, str] = {}
        self._calls: dict[str, str] = {}

    def item(self, entry: JournalEntry) -> TimelineItem:
        envelope, before, body = entry.envelope, len(self._open), None
        title = entry.kind.replace(".", " ").replace("_", " ").capitalize()
        details: Mapping[str, Any] = {}
        if entry.body is None:
            title += " (erased)"
        else:
            body = entry.read(object)
            details = fields = _without(body, "type") if isinstance(body, dict) else {"body": body}
            self._release = next(iter(release_ids([entry])), self._release)
            # A body that does not decode, as when a mask stands for a number, is shown field by field.
            with suppress(LookupError, msgspec.ValidationError):
                if described := self._describe(entry, fields):
                    title, details = described
                elif call := model_call_in(entry):  # A companion's step, or an answer that came too late.
                    details = _without(fields, "late", "model") | {"model": call.model} | _model_call(call)
            with suppress(msgspec.ValidationError):
                details = {**details, **self._spent(entry.kind, body)}
        return TimelineItem(
            sequence=envelope.sequence,
            at=envelope.time / 1000,
            kind=envelope.kind,
            actor=envelope.actor,
            depth=min(before, len(self._open)),
            title=title,
            details={key: _text(value) for key, value in details.items() if value not in (None, "", [], {})},
            body=body,
            masked=entry.masked,
        )

    def _spent(self, kind: str, body: Any) -> dict[str, str]:
        if (used := usage_in(kind, body)) is None:
            return {}
        spender = "" if kind == CompanionKind.STEP else self._open.get(max(self._open, default=0), "?")
        self.spending.setdefault(spender, Spending()).add(usage := used[1])
        return {} if usage.cost is None else {"cost": in_dollars(usage.cost)}

    def _describe(self, entry: JournalEntry, fields: dict[str, Any]) -> Description | None:
        if entry.kind in _TITLES:
            return _TITLES[entry.kind].format_map(fields), _without(fields, "what")
        match body := events.body_of(entry):
            case Start():
                return f"Conversation started with {body.agent}", {"release": body.release}
            case events.ConversationEnded():
                return f"Conversation ended {body.state}", _without(fields, "state")
            case events.Escalated():
                return f"Handed to people, {body.state}", _without(fields, "state")
            case Upgrade():
                return f"Upgraded to engine version {body.version}", {}
            case Turn():
                title = "Result from the client" if body.tool_result else "Customer"
                title = "Event" if body.event else title
                details = _without(fields, "id", "actor", "text", "sent_at")
                return f"{title}: {body.text}" if body.text else title, details
            case Reply():
                details = _only(fields, "state", "owner", "unasked", "tool_call", "refusal", "parameters")
                said = [f"{m.by.capitalize()}: {in_words(m) or _text(m.payload)}" for m in body.messages]
                silence = "Refused" if body.refusal else "Answered, with no message"
                return "\n".join(said) or silence, details
            case Command():
                return f"Command: {body.name}", _without(body.arguments, "rules")
        return self._describe_step(body)

    def _describe_step(self, body: object) -> Description | None:
        match body:
            case events.Invoked(entry=entry):
                self._open[body.invocation] = entry.name
                title = f"{entry.kind.capitalize()} {entry.name} {'resumed' if body.resumes else 'started'}"
                return title, {"summary": entry.summary, "inputs": entry.inputs}
            case events.InvocationEnded(outcome=outcome):
                name = self._open[body.invocation]
                self._open = {number: each for number, each in self._open.items() if number < body.invocation}
                details = _only(msgspec.structs.asdict(outcome), "summary", "outputs", "reason", "approval")
                return f"{name} ended {outcome.state}", details
            case events.ModelCalled(call=call):
                playbook = self._open[body.invocation]
                details = _model_call(call) | {"release": self._release}
                with suppress(LookupError):
                    details |= self._examples(playbook, call.prompt.examples) if call.prompt.examples else {}
                return f"Model {call.model} asked for {playbook}", details
            case events.ToolCalled(use=use):
                name = self._calls[body.key] = f"{use.tool}.{use.action}"
                title = f"{'Write' if use.write else 'Read'} {name}{', by the client' if use.client else ''}"
                return title, {"arguments": use.arguments, "key": body.key if use.write else None}
            case events.ToolAnswered(result=result):
                attempts = {f"attempt {number}": why for number, why in enumerate(result.retried, 1)}
                title = f"{self._calls[body.key]}: {result.status}, {result.milliseconds:,} ms"
                return title, attempts | {"output": result.output, "whole output": result.whole}
        return None

    def _examples(self, playbook: str, selection: Selection) -> dict[str, str]:
        used = (
            f"{each.name} ({each.reason}{'' if each.score is None else f' {each.score:.2f}'})"
            for each in selection.used
        )
        dropped: dict[str, list[str]] = {}
        for verdict in selection.expand(self._releases[self._release].playbooks[playbook].examples):
            if not verdict.used:
                dropped.setdefault(f"dropped ({verdict.why})", []).append(verdict.name)
        details = {"examples": ", ".join(used)}
        for why, names in dropped.items():
            more = len(names) - _NAMES_A_REASON
            details[why] = ", ".join(names[:_NAMES_A_REASON]) + (f" and {more:,} more" if more > 0 else "")
        return details


def _model_call(call: ModelCall) -> dict[str, Any]:
    usage, message = call.answer.usage, call.answer.message
    return {
        "text": message.text,
        "calls": "\n".join(f"{each.name} {_text(each.arguments)}" for each in message.calls),
        "tokens": f"{usage.input:,} in ({usage.cached:,} cached), {usage.output:,} out; {call.milliseconds:,} ms",
        "attempts": call.attempts if call.attempts > 1 else None,
        "prompt": " ".join(call.prompt.blocks),
    }


def _only(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values.get(name) for name in names}


def _without(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
