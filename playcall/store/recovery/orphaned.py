"""Tickets of conversations whose workflows are gone. The store's lock orders their commands instead."""

import time

from msgspec.structs import asdict, replace

from playcall.core.journal import TicketEvent
from playcall.engine.events import ConversationEnded, event_of
from playcall.engine.records.commands import DeskCommand
from playcall.engine.tickets import lifecycle
from playcall.engine.tickets.changes import Brief, OpenPlaybook, TicketChange
from playcall.engine.tickets.lifecycle import TRANSITIONS, Ticket
from playcall.playbooks.definitions.base import State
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
        kind, change = TicketEvent.ANNOTATED, TicketChange(ticket=_orphaned(last), text=why)
    else:
        known = conversations.get(tx, conversation)
        ticket = Ticket(
            id=lifecycle.ticket_id(conversation, int(last.id.partition("~")[2]) + 1 if last else 1),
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
    journal.annotate(tx, conversation, event_of(change, now, kind=kind))
    journal.annotate(tx, conversation, event_of(ConversationEnded(state=State.FAILED, reason=why), now))


def apply_command(tx: Transaction, command: DeskCommand, id: str, actor: str, rules: DeskRules) -> None:
    conversation, now = lifecycle.conversation_of(command.ticket), time.time()
    journal.lock(tx, conversation)
    after = lifecycle.apply(_orphaned(tickets.get(tx, command.ticket)), command, actor, rules, now)
    change, kind = TicketChange(ticket=after, text=command.text), TRANSITIONS[type(command)].event
    journal.annotate(tx, conversation, event_of(change, now, actor=actor, answers=f"~{id}", kind=kind))


def _orphaned(filed: tickets.StoredTicket) -> Ticket:
    fields = {name: value for name, value in asdict(filed).items() if name in Ticket.__struct_fields__}
    return replace(Ticket(**fields), stranded=True, due=None)
