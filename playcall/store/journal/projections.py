"""Keeps the tables that are derived from the journal in step with it, in the same transaction."""

from collections.abc import Sequence
from typing import Any

from sqlalchemy import Row

from playcall.core.journal import EventKind, JournalEvent, TicketEvent
from playcall.engine.events import ConversationEnded, Escalated, Moved, body_of
from playcall.engine.records.requests import CUSTOMERS_OWN, Command, Reply
from playcall.engine.tickets.changes import TicketChange
from playcall.engine.tickets.lifecycle import OWNERS
from playcall.playbooks.definitions.channel import REPLIED, UNASKED
from playcall.store import companion_jobs, outbox, pending_commands, vault
from playcall.store.desk import people, tickets
from playcall.store.store import Transaction

_PROJECTED = {
    EventKind.REPLY,
    EventKind.ESCALATED,
    EventKind.ENDED,
    EventKind.MOVED,
    EventKind.COMMAND,
    *TicketEvent,
}
"""Other events are not decoded here, which spares every turn the work."""


def apply(tx: Transaction, conversation: Row[Any], events: Sequence[JournalEvent]) -> dict[str, Any]:
    """Gives the changes to the conversation's own row."""
    changes: dict[str, Any] = {}
    for sequence, event in enumerate(events, conversation.entries + 1):
        webhook = ""
        match body := body_of(event) if event.kind in _PROJECTED else None:
            case Reply():
                changes |= {"owner": body.owner, "state": body.state.value}
                # A customer's token is not shown a function call, so the client application must be told.
                unseen = body.tool_call and (body.unasked or body.id.startswith(CUSTOMERS_OWN))
                if unseen or (body.unasked and body.messages):
                    webhook = UNASKED
                elif body.messages:
                    webhook = REPLIED
            case Escalated():
                changes |= {"owner": "queue", "state": body.state.value}
            case ConversationEnded():
                changes |= {"owner": "nobody", "state": body.state.value}
                vault.forget_secrets(tx, conversation.id)
                webhook = event.kind
            case Moved():
                changes["release"] = body.release
            case Command():
                pending_commands.lift(tx, conversation.id, body.id)
            case TicketChange(ticket=ticket):
                # The person's row is locked before the ticket's, in the same order as reservations lock them.
                if event.actor == ticket.holder:
                    people.saw(tx, event.actor, event.at)
                tickets.put(tx, conversation.agent, ticket, sequence, event.at)
                changes |= {} if ticket.stranded else {"owner": OWNERS[ticket.state]}
                webhook = event.kind
        if webhook:
            release = changes.get("release", conversation.release)
            outbox.add(tx, conversation.id, release, sequence, str(webhook))
    companion_jobs.project(tx, conversation, events)
    return changes
