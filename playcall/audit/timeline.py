"""A conversation's journal as a readable timeline. It is data, which the terminal and the console render."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import msgspec

from playcall.audit.integrity import Fault
from playcall.audit.record import AuditRecord, release_named
from playcall.core import hash_chain
from playcall.core.journal import EventKind
from playcall.engine.companion.records import CompanionKind
from playcall.engine.spending import Spending, in_dollars, usage_in
from playcall.playbooks.release import Release
from playcall.playbooks.selection import Selection
from playcall.store.journal.journal import JournalEntry

_NAMED_A_REASON = 8

Told = tuple[str, Mapping[str, Any]]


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
    faults: list[Fault]
    """If there are any, the moments cannot be trusted."""
    cost: Spending = field(default_factory=Spending)
    cost_by_playbook: dict[str, Spending] = field(default_factory=dict)
    """With the companion's under no name."""
    cost_in_words: str = ""


def timeline_of(record: AuditRecord, faults: list[Fault]) -> Timeline:
    teller = _Teller(record.releases)
    moments = list(map(teller.moment, record.entries))
    cost = Spending.total(teller.spending.values())
    parts = "; ".join(f"{name or 'companion'}: {each}" for name, each in teller.spending.items())
    return Timeline(
        conversation=record.conversation,
        moments=moments,
        faults=faults,
        cost=cost,
        cost_by_playbook=teller.spending,
        cost_in_words=f"{cost} ({parts})" if cost.calls > cost.unpriced else str(cost),
    )


class _Teller:
    """Bodies are read as plain JSON, since a token may stand where a record expects a number."""

    def __init__(self, releases: Mapping[str, Release]) -> None:
        self._releases, self._release = releases, ""
        self.spending: dict[str, Spending] = {}
        self._open: dict[int, str] = {}
        self._calls: dict[str, str] = {}
        self._tellers: dict[str, Callable[[Any], Told]] = {
            EventKind.STARTED: lambda body: (
                f"Conversation started with {body['agent']}",
                {"release": body["release"]},
            ),
            EventKind.ENDED: lambda body: (f"Conversation ended {body['state']}", _without(body, "state")),
            EventKind.ESCALATED: lambda body: (f"Handed to people, {body['state']}", _without(body, "state")),
            EventKind.TURN: _turn,
            EventKind.REPLY: _reply,
            EventKind.COMMAND: lambda body: (
                f"Command: {body['name']}",
                _without(body.get("arguments", {}), "rules"),
            ),
            EventKind.INVOKED: self._invoked,
            EventKind.RETURNED: self._returned,
            EventKind.MODEL: self._thought,
            EventKind.TOOL_CALLED: self._called,
            EventKind.TOOL_ANSWERED: self._answered,
            hash_chain.READ: lambda body: (f"Journal read: {body['what']}", {}),
            hash_chain.EXPORTED: lambda body: ("Journal exported", {}),
            hash_chain.ERASED: lambda body: ("Content erased", body),
        }

    def moment(self, entry: JournalEntry) -> TimelineItem:
        envelope, before = entry.envelope, len(self._open)
        title, body = envelope.kind.replace(".", " ").replace("_", " ").capitalize(), None
        details: Mapping[str, Any] = {}
        if entry.body is None:
            title += " (erased)"
        else:
            body = msgspec.json.decode(entry.body)
            self._release = release_named(envelope.kind, entry.body) or self._release
            details = _generic(body)
            # A kind that is not known, or not in the known shape, is shown field by field.
            with suppress(LookupError, TypeError, AttributeError, ValueError):
                title, details = self._tellers[envelope.kind](body)
            with suppress(msgspec.ValidationError):
                details = {**details, **self._spent(envelope.kind, body)}
        return TimelineItem(
            sequence=envelope.sequence,
            at=envelope.time / 1000,
            kind=envelope.kind,
            actor=envelope.actor,
            depth=min(before, len(self._open)),
            title=title,
            details={
                name: _text(value) for name, value in details.items() if value not in (None, "", [], {})
            },
            body=body,
            masked=entry.masked,
        )

    def _spent(self, kind: str, body: Any) -> dict[str, str]:
        if (used := usage_in(kind, body)) is None:
            return {}
        spender = "" if kind == CompanionKind.STEP else self._open.get(max(self._open, default=0), "?")
        self.spending.setdefault(spender, Spending()).add(usage := used[1])
        return {} if usage.cost is None else {"cost": in_dollars(usage.cost)}

    def _invoked(self, body: Any) -> Told:
        entry = body["entry"]
        self._open[body["invocation"]] = entry["name"]
        title = f"{entry.get('kind', 'playbook').capitalize()} {entry['name']}"
        return f"{title} {'resumed' if body.get('resumes') else 'started'}", _only(entry, "summary", "inputs")

    def _returned(self, body: Any) -> Told:
        name, outcome = self._open[body["invocation"]], body["outcome"]
        self._open = {number: each for number, each in self._open.items() if number < body["invocation"]}
        return f"{name} ended {outcome['state']}", _only(outcome, "summary", "outputs", "reason", "approval")

    def _thought(self, body: Any) -> Told:
        playbook, call = self._open[body["invocation"]], body["call"]
        details = _model_call(call) | {"release": self._release}
        if (examples := call["prompt"].get("examples")) is not None:
            with suppress(LookupError, msgspec.ValidationError):
                details |= self._examples(playbook, msgspec.convert(examples, Selection))
        return f"Model {call['model']} asked for {playbook}", details

    def _examples(self, playbook: str, selection: Selection) -> dict[str, str]:
        used = (
            f"{each.name} ({each.reason}{'' if each.score is None else f' {each.score:.2f}'})"
            for each in selection.used
        )
        dropped: dict[str, list[str]] = {}
        for verdict in selection.expand(self._releases[self._release].playbooks[playbook].examples):
            if not verdict.used:
                dropped.setdefault(f"dropped ({verdict.why})", []).append(verdict.name)
        return {"examples": ", ".join(used)} | {why: _some(names) for why, names in dropped.items()}

    def _called(self, body: Any) -> Told:
        use = body["use"]
        name = self._calls[body["key"]] = f"{use['tool']}.{use['action']}"
        title = f"{'Write' if use.get('write') else 'Read'} {name}{', by the client' if use.get('client') else ''}"
        return title, {"arguments": use.get("arguments"), "key": body["key"] if use.get("write") else None}

    def _answered(self, body: Any) -> Told:
        result = body["result"]
        attempts = {f"attempt {number}": why for number, why in enumerate(result.get("retried", ()), 1)}
        title = (
            f"{self._calls[body['key']]}: {result.get('status', 'ok')}, {result.get('milliseconds', 0):,} ms"
        )
        return title, attempts | {"output": result.get("output"), "whole output": result.get("whole")}


def _turn(body: Any) -> Told:
    title = "Event" if "event" in body else "Result from the client" if "tool_result" in body else "Customer"
    return title + (f": {body['text']}" if "text" in body else ""), _without(
        body, "type", "id", "actor", "text", "sent_at"
    )


def _reply(body: Any) -> Told:
    messages = body.get("messages", ())
    said = [
        f"{each.get('by', 'bot').capitalize()}: {each.get('text') or _text(each.get('payload'))}"
        for each in messages
    ]
    details = _only(body, "state", "owner", "unasked", "tool_call", "refusal", "parameters")
    return "\n".join(said) or ("Refused" if "refusal" in body else "Answered, with no message"), details


def _model_call(call: Any) -> dict[str, Any]:
    answer = call["answer"]
    usage, message = answer.get("usage", {}), answer["message"]
    tokens = (
        f"{usage.get('input', 0):,} in ({usage.get('cached', 0):,} cached), {usage.get('output', 0):,} out"
    )
    return {
        "text": message.get("text"),
        "calls": "\n".join(
            f"{each['name']} {_text(each.get('arguments', {}))}" for each in message.get("calls", ())
        ),
        "tokens": f"{tokens}; {call.get('milliseconds', 0):,} ms",
        "attempts": call.get("attempts"),
        "prompt": " ".join(call["prompt"]["blocks"]),
    }


def _generic(body: Any) -> dict[str, Any]:
    if not isinstance(body, dict):
        return {"body": body}
    details = _without(body, "type")
    for name, value in body.items():
        with suppress(LookupError, TypeError, AttributeError, ValueError):
            details = _without(details, name) | {"model": value["model"]} | _model_call(value)
    return details


def _some(names: list[str]) -> str:
    more = len(names) - _NAMED_A_REASON
    return ", ".join(names[:_NAMED_A_REASON]) + (f" and {more:,} more" if more > 0 else "")


def _only(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: values.get(name) for name in names}


def _without(values: Mapping[str, Any], *names: str) -> dict[str, Any]:
    return {name: value for name, value in values.items() if name not in names}


def _text(value: Any) -> str:
    return value if isinstance(value, str) else msgspec.json.encode(value).decode()
