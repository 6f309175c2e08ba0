"""Tickets of conversations whose workflows are gone. With no workflow to arbitrate, the store's lock does."""

import time

from msgspec.structs import asdict, replace

from playcall.core.journal import ENGINE, EventKind, JournalEvent, TicketEvent
from playcall.engine.records.requests import Command
from playcall.engine.tickets import lifecycle as machine
from playcall.engine.tickets.changes import Brief, OpenPlaybook, TicketChange
from playcall.engine.tickets.lifecycle import TRANSITIONS, Order, Ticket
from playcall.playbooks.queues.routing import DEFAULT, DeskRules
from playcall.store.desk import tickets
from playcall.store.journal import conversations, journal
from playcall.store.store import Transaction

_GONE = "The conversation's workflow was terminated, or Temporal has lost it."


def abandon(tx: Transaction, conversation: str, why: str = _GONE) -> None:
    """End a conversation whose workflows are gone, and leave it to people, since the customer may be waiting."""
    if journal.lock(tx, conversation).owner == "nobody":
        return
    now, last = time.time(), tickets.latest(tx, conversation)
    if last and last.state != "closed":
        kind, change = TicketEvent.ANNOTATED, TicketChange(ticket=_stranded(last), text=why)
    else:
        known = conversations.get(tx, conversation)
        ticket = Ticket(
            id=machine.ticket_id(conversation, int(last.id.partition("~")[2]) + 1 if last else 1),
            conversation=conversation,
            cause="failed",
            queue=DEFAULT,
            opened_at=now,
            since=now,
            stranded=True,
        )
        stack = tuple(OpenPlaybook(name=name) for name in known.playbooks)
        brief = Brief(reason=why, parameters=known.parameters, stack=stack)
        kind, change = TicketEvent.OPENED, TicketChange(ticket=ticket, brief=brief)
    journal.annotate(tx, conversation, JournalEvent(kind=kind, actor=ENGINE, at=now, body=change))
    ended = {"state": "FAILED", "reason": why}
    journal.annotate(tx, conversation, JournalEvent(kind=EventKind.ENDED, actor=ENGINE, at=now, body=ended))


def apply_command(tx: Transaction, command: Command, order: Order, rules: DeskRules) -> None:
    conversation, now = machine.conversation_of(order.ticket), time.time()
    journal.lock(tx, conversation)
    ticket = _stranded(tickets.get(tx, order.ticket))
    after = machine.apply(ticket, command.name, command.actor, order, rules, now)
    kind, change = TRANSITIONS[command.name].happened, TicketChange(ticket=after, text=order.text)
    event = JournalEvent(kind=kind, actor=command.actor, at=now, body=change, answers=f"~{command.id}")
    journal.annotate(tx, conversation, event)


def _stranded(filed: tickets.Filed) -> Ticket:
    fields = {name: value for name, value in asdict(filed).items() if name in Ticket.__struct_fields__}
    return replace(Ticket(**fields), stranded=True, due=None)
