"""Turns a conversation's new entries into counts for the overview."""

from collections.abc import Sequence

import msgspec

from playcall.core.journal import EventKind, TicketEvent
from playcall.core.model_messages import Usage
from playcall.core.records import Record
from playcall.engine import events
from playcall.engine.companion.records import CompanionKind, JobStep
from playcall.engine.events import readable_body
from playcall.engine.records.commands import Attend
from playcall.engine.records.effects import Failed, ModelCall
from playcall.engine.records.requests import Command, Reply, Turn
from playcall.engine.records.state import Outcome, Start
from playcall.engine.tickets.changes import OpenPlaybook, TicketChange
from playcall.engine.tickets.lifecycle import Ticket
from playcall.playbooks.definitions.base import State
from playcall.store.journal import journal
from playcall.store.search import overview
from playcall.store.search.overview import BILLION, Count, Counted, Measure, Reason, bin_of
from playcall.store.store import Transaction

_BY_CAUSE = {"approval": Reason.APPROVAL, "takeover": Reason.TAKEOVER}
_SKIPPED = {EventKind.FLOW, EventKind.HANDLED, TicketEvent.MESSAGE, TicketEvent.REPLIED}
_SKIPPED |= {TicketEvent.NOTED, TicketEvent.ANNOTATED}
_KINDS = [kind for kind in (*EventKind, *TicketEvent, CompanionKind.STEP) if kind not in _SKIPPED]


class CountingState(msgspec.Struct, kw_only=True, omit_defaults=True):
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
    counter = _Counter(msgspec.json.decode(state, type=CountingState))
    for entry in journal.entries(tx, conversation, after=since, kinds=_KINDS, limit=max(until - since, 0)):
        until, counter.at = max(until, entry.envelope.sequence), entry.envelope.time / 1000
        if entry.kind == CompanionKind.STEP:
            if entry.body is not None and (call := entry.read(JobStep).model):
                counter.spent(call.answer.usage, "")
        else:
            counter.take(entry.kind, readable_body(entry))
    return Counted(conversation, agent, since, until, msgspec.json.encode(counter.state), counter.counts)


class _Counter:
    def __init__(self, state: CountingState) -> None:
        self.state, self.at, self.counts = state, 0.0, list[Count]()

    def take(self, kind: str, body: Record | None) -> None:  # noqa: C901
        state = self.state
        match body:
            case Start():
                self._add(Measure.CONVERSATION, "", "started")
            case events.ConversationEnded():
                self._add(Measure.CONVERSATION, "", "ended_helped" if state.helped else "ended_alone")
            case Turn():
                state.asked_at = (body.sent_at or self.at) if body.text else None
            case Reply():
                if state.asked_at is not None and body.messages and not body.unasked:
                    self._add(Measure.LATENCY, "reply", bin_of((self.at - state.asked_at) * 1000))
                state.asked_at = state.trouble = None
            case Command(name=Attend.name):  # Another help desk has it, and no bot takes part.
                state.helped = True
            case events.Invoked(entry=entry):
                state.open[body.invocation], state.trouble = (entry.kind, entry.name), None
            case events.InvocationEnded():
                self._invocation_ended(body.invocation, body.outcome)
            case Failed():
                state.trouble = Reason.INCIDENT if body.on_purpose else Reason.FAILED
            case events.WorkflowLost():
                state.trouble, state.open = Reason.LOST, {}
            case events.ModelCalled(call=call):
                self.spent(call.answer.usage, self._playbook(body.invocation))
                self._add(Measure.LATENCY, "model", bin_of(call.milliseconds))
            case events.TranscriptSummarised():
                self.spent(body.result.usage, self._playbook(body.invocation))
            case events.Dropped(late=ModelCall() as late):  # An answer that came too late is paid for too.
                self.spent(late.answer.usage, self._playbook(max(state.open, default=0)))
            case events.ToolCalled(use=use):
                state.action = f"{use.tool}.{use.action}"
            case events.ToolAnswered(result=result):
                self._add(Measure.TOOL, state.action, result.status, result.milliseconds)
                if result.status == "unknown":
                    state.trouble = Reason.UNKNOWN_WRITE
            case TicketChange() if kind == TicketEvent.OPENED:
                self._ticket_opened(body.ticket, body.brief.stack if body.brief else ())
            case TicketChange():
                self._ticket_changed(body.ticket)

    def spent(self, usage: Usage, playbook: str) -> None:
        spent = {"input": usage.input - usage.cached, "cached": usage.cached, "output": usage.output}
        for detail, tokens in spent.items():
            if tokens > 0:
                self._add(Measure.TOKENS, playbook, detail, tokens)
        priced = "unpriced" if usage.cost is None else "priced"
        self._add(Measure.COST, playbook, priced, round((usage.cost or 0) * BILLION))

    def _playbook(self, invocation: int) -> str:
        return self.state.open.get(invocation, ("", "?"))[1]

    def _invocation_ended(self, invocation: int, outcome: Outcome) -> None:
        state = self.state
        kind, name = state.open.get(invocation, ("", ""))
        state.open = {number: each for number, each in state.open.items() if number < invocation}
        if name and outcome.state != State.PENDING:
            self._add(Measure.OUTCOME, name, outcome.state.value)
        if outcome.state == State.FAILED:
            state.trouble = state.trouble or Reason.GAVE_UP
        elif outcome.state == State.ESCALATED:
            # Only the engine gives a playbook a reason, while a flow always has one.
            limited = kind == "playbook" and outcome.reason
            state.trouble = state.trouble or (Reason.LIMIT if limited else Reason.CHOSEN)

    def _ticket_opened(self, ticket: Ticket, stack: Sequence[OpenPlaybook]) -> None:
        reason = _BY_CAUSE.get(ticket.cause) or self.state.trouble or Reason.FAILED
        playbook = stack[-1].name if stack else ""
        self._add(Measure.HANDOVER, playbook, Reason.LOST if ticket.stranded else reason)
        self.state.helped, self.state.trouble = True, None
        if reason is not Reason.TAKEOVER:
            self._ticket_changed(ticket)

    def _ticket_changed(self, ticket: Ticket) -> None:
        """A wait goes on when its ticket moves, and counts for the queue in which it ends."""
        state = self.state
        if ticket.state == "waiting":
            state.waiting_since, state.queue = state.waiting_since or self.at, ticket.queue
        elif state.waiting_since is not None:
            self._add(Measure.WAIT, state.queue, bin_of((self.at - state.waiting_since) * 1000))
            state.waiting_since, state.queue = None, ""

    def _add(self, measure: Measure, name: str, detail: str, amount: int = 0) -> None:
        self.counts.append(Count(self.at, measure, name, str(detail), amount))
