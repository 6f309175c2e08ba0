"""Keeps the tables that are derived from the journal in step with it, in the same transaction."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Row

from playcall.core.journal import EventKind, JournalEvent, TicketEvent
from playcall.engine.records.requests import CUSTOMERS_OWN, Command, Reply
from playcall.engine.tickets.changes import TicketChange
from playcall.engine.tickets.lifecycle import OWNERS
from playcall.playbooks.definitions.notify import UNASKED
from playcall.store import companion_jobs, outbox, pending_commands, vault
from playcall.store.desk import people, tickets
from playcall.store.store import Transaction

_OF_TICKETS = frozenset(TicketEvent)


def apply(tx: Transaction, conversation: Row[Any], events: Sequence[JournalEvent]) -> dict[str, Any]:
    """Gives the changes to the conversation's own row."""
    changes: dict[str, Any] = {}
    for sequence, recorded in enumerate(events, conversation.entries + 1):
        event = ""
        match recorded.kind:
            case EventKind.REPLY:
                reply = msgspec.convert(recorded.body, Reply)
                changes |= {"owner": reply.owner, "state": reply.state.value}
                # A customer's token is not shown a function call, so the client application must be told.
                unseen = reply.tool_call and (reply.unasked or reply.id.startswith(CUSTOMERS_OWN))
                event = UNASKED if unseen or (reply.unasked and reply.messages) else ""
            case EventKind.ESCALATED:
                changes |= {"owner": "queue", "state": str(recorded.body["state"])}
            case EventKind.ENDED:
                changes |= {"owner": "nobody", "state": str(recorded.body["state"])}
                vault.forget_secrets(tx, conversation.id)
                event = EventKind.ENDED
            case EventKind.MOVED:
                changes["release"] = recorded.body["release"]
            case EventKind.COMMAND:
                pending_commands.lift(tx, conversation.id, msgspec.convert(recorded.body, Command).id)
            case kind if kind in _OF_TICKETS:
                changes |= _file(tx, conversation, recorded, sequence)
                event = kind
        if event:
            outbox.add(
                tx, conversation.id, changes.get("release", conversation.release), sequence, str(event)
            )
    companion_jobs.project(tx, conversation, events)
    return changes


def _file(tx: Transaction, conversation: Row[Any], event: JournalEvent, sequence: int) -> dict[str, Any]:
    ticket = msgspec.convert(event.body, TicketChange).ticket
    if (
        event.actor == ticket.holder
    ):  # Before the ticket's row, which is the order in which reservations lock.
        people.saw(tx, event.actor, event.at)
    tickets.put(tx, conversation.agent, ticket, sequence, event.at)
    return {} if ticket.stranded else {"owner": OWNERS[ticket.state]}
