"""Keeps the tables that are derived from the journal in step with it, in the same transaction."""

from collections.abc import Sequence
from typing import Any

import msgspec
from sqlalchemy import Row

from playcall.playbooks.facts import Fact, Kind
from playcall.playbooks.machine.requests import Command, Reply
from playcall.store import holds, vault
from playcall.store.store import Transaction


def apply(tx: Transaction, conversation: Row[Any], facts: Sequence[Fact]) -> dict[str, Any]:
    """Gives the changes to the conversation's own row."""
    changes: dict[str, Any] = {}
    for fact in facts:
        match fact.kind:
            case Kind.REPLY:
                reply = msgspec.convert(fact.body, Reply)
                changes |= {"owner": reply.owner, "state": reply.state.value}
            case Kind.ESCALATED:
                changes |= {"owner": "queue", "state": str(fact.body["state"])}
            case Kind.ENDED:
                changes |= {"owner": "nobody", "state": str(fact.body["state"])}
                vault.forget_secrets(tx, conversation.id)
            case Kind.MOVED:
                changes["release"] = fact.body["release"]
            case Kind.COMMAND:
                holds.lift(tx, conversation.id, msgspec.convert(fact.body, Command).id)
    return changes
