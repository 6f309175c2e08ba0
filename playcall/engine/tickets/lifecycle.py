"""The ticket's state machine. A ticket holds nothing that a customer said, so the store may keep it in a table."""

import math
from collections.abc import Iterable
from typing import Literal, NamedTuple, assert_never

from msgspec.structs import replace

from playcall.core.errors import Conflict
from playcall.core.journal import TicketEvent
from playcall.core.records import Record
from playcall.engine.records import commands
from playcall.engine.records.requests import Owner
from playcall.playbooks.definitions.queue import Cause
from playcall.playbooks.queues.routing import DEFAULT, DeskRules, RouteRule

TicketState = Literal["waiting", "held", "closed"]
Ending = Literal["resolved", "handed_back", "approved", "rejected", "closed"]
Standing = Literal["colleague", "holder", "supervisor"]
"""Who gives a command: anyone who works in the ticket's queue, its holder, or a supervisor."""


class Ticket(Record, frozen=True, kw_only=True):
    """Every field is also a column of the `tickets` table."""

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
    """It is orphaned: its workflows are gone, so the customer must be reached in some other way."""


class Transition(NamedTuple):
    event: TicketEvent
    waiting: tuple[Standing, ...]
    """Who may give the command while the ticket waits."""
    held: tuple[Standing, ...]
    """Who may give it while someone holds the ticket."""
    ending: Ending | None = None
    needs_workflow: bool = False


_ANYONE: tuple[Standing, ...] = ("colleague", "supervisor")
_SUPERVISOR: tuple[Standing, ...] = ("supervisor",)
_IN_CHARGE: tuple[Standing, ...] = ("holder", "supervisor")

# Only the holder speaks to the customer: a supervisor takes over first. A closed ticket takes no commands.
TRANSITIONS: dict[type[commands.DeskCommand], Transition] = {
    commands.Claim: Transition(TicketEvent.CLAIMED, _ANYONE, ("holder",)),
    commands.TakeOver: Transition(TicketEvent.CLAIMED, _SUPERVISOR, _IN_CHARGE),
    commands.SendReply: Transition(TicketEvent.REPLIED, (), ("holder",), needs_workflow=True),
    commands.AddNote: Transition(TicketEvent.NOTED, _ANYONE, _IN_CHARGE),
    commands.Transfer: Transition(TicketEvent.TRANSFERRED, _ANYONE, _IN_CHARGE),
    commands.ReturnToQueue: Transition(TicketEvent.RELEASED, (), _IN_CHARGE),
    commands.Resolve: Transition(TicketEvent.CLOSED, _SUPERVISOR, _IN_CHARGE, "resolved"),
    commands.HandBack: Transition(TicketEvent.CLOSED, _SUPERVISOR, _IN_CHARGE, "handed_back", True),
    commands.Approve: Transition(TicketEvent.CLOSED, _SUPERVISOR, _IN_CHARGE, "approved", True),
    commands.RejectCall: Transition(TicketEvent.CLOSED, _SUPERVISOR, _IN_CHARGE, "rejected", True),
}
OWNERS: dict[str, Owner] = {"waiting": "queue", "held": "person", "closed": "bot"}


def ticket_id(conversation: str, number: int) -> str:
    """No conversation's id has a tilde."""
    return f"{conversation}~{number}"


def conversation_of(ticket: str) -> str:
    return ticket.partition("~")[0]


def opened(
    conversation: str, number: int, cause: Cause, route: RouteRule, rules: DeskRules, now: float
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


def apply(ticket: Ticket, command: commands.DeskCommand, actor: str, rules: DeskRules, now: float) -> Ticket:
    """The ticket after a person's command. Raises `Conflict` if the command does not fit."""
    _check(ticket, command, actor)
    match command:
        case commands.Closing():
            return replace(ticket, state="closed", ending=TRANSITIONS[type(command)].ending, due=None)
        case commands.ReturnToQueue():
            return _waiting(ticket, ticket.queue, rules, now)
        case commands.Transfer():
            if (queue := command.queue or ticket.queue) not in rules.queues:
                raise Conflict(f"There is no queue named {queue}. Choose from: {', '.join(rules.queues)}.")
            if command.person:
                return _held(_moved(ticket, queue, rules), command.person, rules, now)
            return _waiting(ticket, queue, rules, now)
        case commands.AddNote():  # The holder's note shows that they have not gone quiet.
            return _held(ticket, actor, rules, now) if actor == ticket.holder else ticket
        case commands.SendReply():
            return _held(replace(ticket, unanswered=False), actor, rules, now)
        case commands.Claim() | commands.TakeOver():
            return _held(ticket, actor, rules, now)
        case _:
            assert_never(command)


def closed(ticket: Ticket) -> Ticket:
    """The conversation was closed while the ticket was open."""
    return replace(ticket, state="closed", ending="closed", due=None)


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


def _check(ticket: Ticket, command: commands.DeskCommand, actor: str) -> None:
    transition = TRANSITIONS[type(command)]
    if ticket.state == "closed":
        raise Conflict(f"Ticket {ticket.id} is closed.")
    if ticket.stranded and transition.needs_workflow:
        raise Conflict(
            "This conversation's workflow is gone. Reach the customer in another way, then resolve."
        )
    if isinstance(command, commands.Approve | commands.RejectCall) and ticket.cause != "approval":
        raise Conflict("This ticket asks for no approval.")
    standings = {
        "holder": actor == ticket.holder,
        "supervisor": command.supervising,
        "colleague": command.seen_in == ticket.queue,
    }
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
