"""The ticket's state machine. A ticket holds nothing that a customer said, so the store may keep it in a table."""

import math
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from msgspec.structs import replace

from playcall.core.errors import Conflict
from playcall.core.journal import TicketEvent
from playcall.core.records import Record
from playcall.engine.records.requests import Owner
from playcall.playbooks.definitions.queue import Cause
from playcall.playbooks.moves import UseTool
from playcall.playbooks.queues.routing import DEFAULT, DeskRules, Route

TicketState = Literal["waiting", "held", "closed"]
Ending = Literal["resolved", "handed_back", "approved", "rejected", "closed"]
Standing = Literal["colleague", "holder", "supervisor"]
"""Who gives an order: anyone who works in the ticket's queue, its holder, or a supervisor."""


class Ticket(Record, frozen=True, kw_only=True):
    id: str
    conversation: str
    cause: Cause
    queue: str
    state: TicketState = "waiting"
    holder: str = ""
    """Of a closed ticket, whoever held it last."""
    priority: int = 0
    skills: tuple[str, ...] = ()
    opened_at: float
    since: float
    """When it began to wait, or else when its holder's silence began to count."""
    overdue: int = 0
    """How many of its queue's SLA steps have passed in this wait."""
    due: float | None = None
    """When its next timer fires."""
    unanswered: bool = False
    """The customer had the last word."""
    ending: Ending | None = None
    stranded: bool = False
    """Its conversation's workflows are gone, so the customer has to be reached in some other way."""


class CompletedWrite(Record, frozen=True, kw_only=True):
    """A write that a person made through the companion, or that was under way when a workflow was lost."""

    key: str
    use: UseTool
    certain: bool = True


class Order(Record, frozen=True, kw_only=True):
    """The arguments of a desk command."""

    ticket: str = ""
    seen_in: str = ""
    """The queue for which the gateway checked the caller's rights."""
    supervising: bool = False
    text: str = ""
    payload: Any = None
    queue: str = ""
    person: str = ""
    keep: tuple[str, ...] = ()
    speak: bool | None = None
    deeds: tuple[CompletedWrite, ...] = ()


class Transition(NamedTuple):
    happened: TicketEvent
    waiting: tuple[Standing, ...]
    """Who may give the order while the ticket waits."""
    held: tuple[Standing, ...]
    ending: Ending | None = None


_ANYONE: tuple[Standing, ...] = ("colleague", "supervisor")
_IN_CHARGE: tuple[Standing, ...] = ("holder", "supervisor")

# Only the holder speaks to the customer: a supervisor takes over first. A closed ticket takes no orders.
TRANSITIONS = {
    "claim": Transition(TicketEvent.CLAIMED, _ANYONE, ("holder",)),
    "take_over": Transition(TicketEvent.CLAIMED, ("supervisor",), _IN_CHARGE),
    "reply": Transition(TicketEvent.REPLIED, (), ("holder",)),
    "note": Transition(TicketEvent.NOTED, _ANYONE, _IN_CHARGE),
    "transfer": Transition(TicketEvent.TRANSFERRED, _ANYONE, _IN_CHARGE),
    "release": Transition(TicketEvent.RELEASED, (), _IN_CHARGE),
    "resolve": Transition(TicketEvent.CLOSED, ("supervisor",), _IN_CHARGE, "resolved"),
    "hand_back": Transition(TicketEvent.CLOSED, ("supervisor",), _IN_CHARGE, "handed_back"),
    "approve": Transition(TicketEvent.CLOSED, ("supervisor",), _IN_CHARGE, "approved"),
    "reject": Transition(TicketEvent.CLOSED, ("supervisor",), _IN_CHARGE, "rejected"),
}
OWNERS: dict[str, Owner] = {"waiting": "queue", "held": "person", "closed": "bot"}
_WITHOUT_WORKFLOW = ("claim", "take_over", "note", "transfer", "release", "resolve")


def ticket_id(conversation: str, number: int) -> str:
    """No conversation's id has a tilde."""
    return f"{conversation}~{number}"


def conversation_of(ticket: str) -> str:
    return ticket.partition("~")[0]


def opened(
    conversation: str, number: int, cause: Cause, route: Route, rules: DeskRules, now: float
) -> Ticket:
    ticket = Ticket(
        id=ticket_id(conversation, number),
        conversation=conversation,
        cause=cause,
        queue=route.queue,
        priority=route.priority,
        skills=_sorted({*rules.queues[route.queue].skills, *route.skills}),
        opened_at=now,
        since=now,
    )
    return _waiting(ticket, route.queue, rules, now)


def apply(ticket: Ticket, name: str, actor: str, order: Order, rules: DeskRules, now: float) -> Ticket:
    """The ticket after a person's order. Raises `Conflict` if the order does not fit."""
    _check(ticket, name, actor, order)
    if ending := TRANSITIONS[name].ending:
        return closed(ticket, ending)
    if name == "release":
        return _waiting(ticket, ticket.queue, rules, now)
    if name == "transfer":
        if (queue := order.queue or ticket.queue) not in rules.queues:
            raise Conflict(f"There is no queue named {queue}. Choose from: {', '.join(rules.queues)}.")
        if order.person:
            return _held(_moved(ticket, queue, rules), order.person, rules, now)
        return _waiting(ticket, queue, rules, now)
    if name == "note" and actor != ticket.holder:
        return ticket
    return _held(replace(ticket, unanswered=ticket.unanswered and name != "reply"), actor, rules, now)


def closed(ticket: Ticket, ending: Ending) -> Ticket:
    return replace(ticket, state="closed", ending=ending, due=None)


def heard(ticket: Ticket, rules: DeskRules, now: float) -> Ticket:
    """The customer wrote. A holder who was waiting for that gets the whole time to answer."""
    restarts = ticket.state == "held" and not ticket.unanswered
    return _timed(replace(ticket, unanswered=True, since=now if restarts else ticket.since), rules, now)


def expired(ticket: Ticket, rules: DeskRules, now: float) -> tuple[TicketEvent | None, Ticket, str]:
    """What comes of the ticket's timer, and why."""
    if ticket.state == "held":
        return (
            TicketEvent.RELEASED,
            _waiting(ticket, ticket.queue, rules, now),
            f"{ticket.holder} went quiet.",
        )
    if _step_due(ticket, rules) > now:
        if rules.stand_in(ticket.queue, now) == ticket.queue:  # No worker ran until it had opened again.
            return None, _timed(ticket, rules, now), ""
        after = _waiting(ticket, ticket.queue, rules, now)
        return TicketEvent.TRANSFERRED, after, f"The queue {ticket.queue} is closed."
    step = rules.queues[ticket.queue].sla[ticket.overdue]
    priority = ticket.priority if step.priority is None else max(ticket.priority, step.priority)
    after = _timed(replace(ticket, priority=priority, overdue=ticket.overdue + 1), rules, now)
    if step.overflow and rules.stand_in(step.overflow, now) != ticket.queue:
        after = _waiting(after, step.overflow, rules, now)
    return TicketEvent.OVERDUE, after, f"It waited {step.after:g} s in the queue {ticket.queue}."


def rehomed(ticket: Ticket, rules: DeskRules, now: float) -> Ticket:
    """The conversation has moved to a release with other queues."""
    if ticket.queue not in rules.queues:
        ticket = replace(_moved(ticket, DEFAULT, rules), since=now, overdue=0)
    return _timed(ticket, rules, now)


def _check(ticket: Ticket, name: str, actor: str, order: Order) -> None:
    if ticket.state == "closed":
        raise Conflict(f"Ticket {ticket.id} is closed.")
    if ticket.stranded and name not in _WITHOUT_WORKFLOW:
        raise Conflict(
            "This conversation's workflow is gone. Reach the customer in another way, then resolve."
        )
    if name in ("approve", "reject") and ticket.cause != "approval":
        raise Conflict("This ticket asks for no approval.")
    standings = {"holder": actor == ticket.holder, "supervisor": order.supervising}
    standings["colleague"] = order.seen_in == ticket.queue
    transition = TRANSITIONS[name]
    if any(standings[who] for who in (transition.held if ticket.state == "held" else transition.waiting)):
        return
    if ticket.state == "held":
        raise Conflict(f"{ticket.holder} has this ticket.")
    if "colleague" in transition.waiting:
        raise Conflict("This ticket has just moved to another queue.")
    raise Conflict("This ticket is waiting in its queue. Claim it first.")


def _moved(ticket: Ticket, queue: str, rules: DeskRules) -> Ticket:
    """In another queue a ticket needs that queue's skills, and loses no priority."""
    if queue == ticket.queue:
        return ticket
    target = rules.queues[queue]
    priority = max(ticket.priority, target.priority)
    return replace(ticket, queue=queue, skills=_sorted(target.skills), priority=priority)


def _waiting(ticket: Ticket, queue: str, rules: DeskRules, now: float) -> Ticket:
    ticket = _moved(ticket, rules.stand_in(queue, now), rules)
    return _timed(replace(ticket, state="waiting", holder="", since=now, overdue=0), rules, now)


def _held(ticket: Ticket, holder: str, rules: DeskRules, now: float) -> Ticket:
    return _timed(replace(ticket, state="held", holder=holder, since=now), rules, now)


def _timed(ticket: Ticket, rules: DeskRules, now: float) -> Ticket:
    if ticket.stranded:
        return ticket
    if ticket.state == "held":
        due = ticket.since + (rules.queues[ticket.queue].quiet_after or math.inf)
    else:
        due = min(_step_due(ticket, rules), rules.next_stand_in(ticket.queue, now))
    return replace(ticket, due=due if due < math.inf else None)


def _step_due(ticket: Ticket, rules: DeskRules) -> float:
    queue = rules.queues[ticket.queue]
    steps = queue.sla[ticket.overdue :]
    return queue.hours.after(ticket.since, steps[0].after) if steps else math.inf


def _sorted(skills: Iterable[str]) -> tuple[str, ...]:
    return tuple(sorted(set(skills)))
