"""Keeps the tables that are derived from the journal in step with it, in the same transaction."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Row

from playcall.playbooks.definitions.notify import UNASKED
from playcall.playbooks.desk.kinds import Happened
from playcall.playbooks.desk.records import Change
from playcall.playbooks.desk.ticket import OWNERS
from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine.requests import CUSTOMERS_OWN, Command, Reply
from playcall.store import companion_jobs, holds, outbox, people, tickets, vault
from playcall.store.store import Transaction

_OF_TICKETS = frozenset(Happened)


def apply(tx: Transaction, conversation: Row[Any], facts: Sequence[Fact]) -> dict[str, Any]:
    """Gives the changes to the conversation's own row."""
    changes: dict[str, Any] = {}
    for sequence, fact in enumerate(facts, conversation.entries + 1):
        event = ""
        match fact.kind:
            case Kind.REPLY:
                reply = msgspec.convert(fact.body, Reply)
                changes |= {"owner": reply.owner, "state": reply.state.value}
                # A customer's token is not shown a function call, so the client application must be told.
                unseen = reply.tool_call and (reply.unasked or reply.id.startswith(CUSTOMERS_OWN))
                event = UNASKED if unseen or (reply.unasked and reply.messages) else ""
            case Kind.ESCALATED:
                changes |= {"owner": "queue", "state": str(fact.body["state"])}
            case Kind.ENDED:
                changes |= {"owner": "nobody", "state": str(fact.body["state"])}
                vault.forget_secrets(tx, conversation.id)
                event = Kind.ENDED
            case Kind.MOVED:
                changes["release"] = fact.body["release"]
            case Kind.COMMAND:
                holds.lift(tx, conversation.id, msgspec.convert(fact.body, Command).id)
            case kind if kind in _OF_TICKETS:
                changes |= _file(tx, conversation, fact, sequence)
                event = kind
        if event:
            outbox.add(
                tx, conversation.id, changes.get("release", conversation.release), sequence, str(event)
            )
    companion_jobs.project(tx, conversation, facts)
    return changes


def _file(tx: Transaction, conversation: Row[Any], fact: Fact, sequence: int) -> dict[str, Any]:
    ticket = msgspec.convert(fact.body, Change).ticket
    if fact.actor == ticket.holder:  # Before the ticket's row, which is the order in which reservations lock.
        people.saw(tx, fact.actor, fact.at)
    tickets.put(tx, conversation.agent, ticket, sequence, fact.at)
    return {} if ticket.stranded else {"owner": OWNERS[ticket.state]}
