"""Turns a conversation's new entries into counts for the overview."""

from collections.abc import Callable
from typing import Any

import msgspec

from playcall.core.journal import EventKind, TicketEvent
from playcall.engine.companion.records import CompanionKind
from playcall.engine.spending import usage_in
from playcall.store.journal import journal
from playcall.store.search import overview
from playcall.store.search.overview import BILLION, Count, Counted, Measure, Reason, bin_of
from playcall.store.store import Transaction

_BY_CAUSE = {"approval": Reason.APPROVAL, "takeover": Reason.TAKEOVER}


class UnderWay(msgspec.Struct, kw_only=True, omit_defaults=True):
    """What later entries refer back to. It is stored, and outlasts an erasure, so it holds no content."""

    open: dict[int, tuple[str, str]] = {}
    """The kind and name of each open invocation."""
    action: str = ""
    asked_at: float | None = None
    """When the customer sent the turn that is being answered."""
    trouble: Reason | None = None
    """Why playbooks are ending badly. The first cause stands as the failure rises to the root."""
    waiting_since: float | None = None
    queue: str = ""
    helped: bool = False


def count(tx: Transaction, conversation: str, agent: str, until: int) -> Counted:
    """Counts at least up to the entry `until`."""
    since, state = overview.mark(tx, conversation)
    counter = _Counter(msgspec.json.decode(state, type=UnderWay))
    for entry in journal.entries(
        tx, conversation, after=since, kinds=list(_STEPS), limit=max(until - since, 0)
    ):
        envelope = entry.envelope
        until, counter.at = max(until, envelope.sequence), envelope.time / 1000
        if entry.body is not None:
            body = entry.read(dict)
            counter.spent(envelope.kind, body)
            _STEPS[envelope.kind](counter, body)
    return Counted(conversation, agent, since, until, msgspec.json.encode(counter.state), counter.counts)


class _Counter:
    def __init__(self, state: UnderWay) -> None:
        self.state, self.at, self.counts = state, 0.0, list[Count]()

    def started(self, body: Any) -> None:
        self._add(Measure.CONVERSATION, "", "started")

    def ended(self, body: Any) -> None:
        self._add(Measure.CONVERSATION, "", "ended_helped" if self.state.helped else "ended_alone")

    def turn(self, body: Any) -> None:
        self.state.asked_at = (body.get("sent_at") or self.at) if body.get("text") else None

    def replied(self, body: Any) -> None:
        state = self.state
        if state.asked_at is not None and body.get("messages") and not body.get("unasked"):
            self._add(Measure.LATENCY, "reply", bin_of((self.at - state.asked_at) * 1000))
        state.asked_at = state.trouble = None

    def commanded(self, body: Any) -> None:
        """No bot has a part in a conversation that another help desk attends."""
        self.state.helped |= body["name"] == "attend"

    def invoked(self, body: Any) -> None:
        self.state.open[body["invocation"]] = body["entry"].get("kind", "playbook"), body["entry"]["name"]
        self.state.trouble = None

    def returned(self, body: Any) -> None:
        state, outcome = self.state, body["outcome"]
        kind, name = state.open.get(body["invocation"], ("", ""))
        state.open = {number: each for number, each in state.open.items() if number < body["invocation"]}
        if name and outcome["state"] != "PENDING":
            self._add(Measure.OUTCOME, name, outcome["state"])
        if outcome["state"] == "FAILED":
            state.trouble = state.trouble or Reason.GAVE_UP
        elif outcome["state"] == "ESCALATED":
            # Only the engine gives a playbook a reason, while a flow always has one.
            limited = kind == "playbook" and outcome.get("reason")
            state.trouble = state.trouble or (Reason.LIMIT if limited else Reason.CHOSEN)

    def failed(self, body: Any) -> None:
        self.state.trouble = Reason.INCIDENT if body.get("on_purpose") else Reason.FAILED

    def lost(self, body: Any) -> None:
        self.state.trouble, self.state.open = Reason.LOST, {}

    def thought(self, body: Any) -> None:
        self._add(Measure.LATENCY, "model", bin_of(body["call"].get("milliseconds", 0)))

    def spent(self, kind: str, body: Any) -> None:
        if (used := usage_in(kind, body)) is None:
            return
        usage, deepest = used[1], max(self.state.open, default=0)
        playbook = self.state.open.get(body.get("invocation", deepest), ("", "?"))[1]
        spender = "" if kind == CompanionKind.STEP else playbook
        spent = {"input": usage.input - usage.cached, "cached": usage.cached, "output": usage.output}
        for detail, tokens in spent.items():
            if tokens > 0:
                self._add(Measure.TOKENS, spender, detail, tokens)
        priced = "unpriced" if usage.cost is None else "priced"
        self._add(Measure.COST, spender, priced, round((usage.cost or 0) * BILLION))

    def called(self, body: Any) -> None:
        self.state.action = "{tool}.{action}".format_map(body["use"])

    def answered(self, body: Any) -> None:
        status = body["result"].get("status", "ok")
        self._add(Measure.TOOL, self.state.action, status, body["result"].get("milliseconds", 0))
        if status == "unknown":
            self.state.trouble = Reason.UNKNOWN_WRITE

    def ticket_opened(self, body: Any) -> None:
        state, ticket, stack = self.state, body["ticket"], body.get("brief", {}).get("stack")
        reason = _BY_CAUSE.get(ticket["cause"]) or state.trouble or Reason.FAILED
        self._add(
            Measure.HANDOVER,
            stack[-1]["name"] if stack else "",
            Reason.LOST if ticket.get("stranded") else reason,
        )
        state.helped, state.trouble = True, None
        if reason is not Reason.TAKEOVER:
            self.ticket_changed(body)

    def ticket_changed(self, body: Any) -> None:
        """A wait goes on when its ticket moves, and counts for the queue in which it ends."""
        state, ticket = self.state, body["ticket"]
        if ticket.get("state", "waiting") == "waiting":
            state.waiting_since, state.queue = state.waiting_since or self.at, ticket["queue"]
        elif state.waiting_since is not None:
            self._add(Measure.WAIT, state.queue, bin_of((self.at - state.waiting_since) * 1000))
            state.waiting_since, state.queue = None, ""

    def _add(self, measure: Measure, name: str, detail: str, amount: int = 0) -> None:
        self.counts.append(Count(self.at, measure, name, str(detail), amount))


_CHANGES = (
    TicketEvent.CLAIMED,
    TicketEvent.RELEASED,
    TicketEvent.TRANSFERRED,
    TicketEvent.OVERDUE,
    TicketEvent.CLOSED,
)
_STEPS: dict[str, Callable[[_Counter, Any], None]] = {
    EventKind.STARTED: _Counter.started,
    EventKind.ENDED: _Counter.ended,
    EventKind.TURN: _Counter.turn,
    EventKind.REPLY: _Counter.replied,
    EventKind.COMMAND: _Counter.commanded,
    EventKind.INVOKED: _Counter.invoked,
    EventKind.RETURNED: _Counter.returned,
    EventKind.FAILED: _Counter.failed,
    EventKind.LOST: _Counter.lost,
    EventKind.MODEL: _Counter.thought,
    **dict.fromkeys(
        (EventKind.SUMMARISED, EventKind.DROPPED, CompanionKind.STEP), lambda counter, body: None
    ),
    EventKind.TOOL_CALLED: _Counter.called,
    EventKind.TOOL_ANSWERED: _Counter.answered,
    TicketEvent.OPENED: _Counter.ticket_opened,
    **dict.fromkeys(_CHANGES, _Counter.ticket_changed),
}
