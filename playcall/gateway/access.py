"""Who may do what. This is the one table of permissions, for every front end."""

from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from playcall.playbooks.errors import Forbidden


class Role(StrEnum):
    CUSTOMER = "customer"
    CLIENT = "client"
    AGENT = "agent"
    SUPERVISOR = "supervisor"
    AUTHOR = "author"
    AUDITOR = "auditor"
    ADMIN = "admin"


class Permission(StrEnum):
    CHAT = "chat"
    """Send a customer's turns."""
    READ = "read"
    """Read the messages that a customer sees."""
    VOUCH = "vouch"
    """Set trusted parameters and secrets, send outside events, and mint customers' tokens."""
    TRACE = "trace"
    """See parameters, open playbooks and tool progress."""
    DESK = "desk"
    """Work on tickets, in the caller's own queues."""
    SUGGEST = "suggest"
    """Get guidance from the companion, and question it."""
    SUPERVISE = "supervise"
    """Work in every queue, on anyone's tickets, and take over from the bot."""
    OPERATE = "operate"
    """List, search, close and move conversations."""
    AUTHOR = "author"
    """Edit, preview and deploy agents."""
    AUDIT = "audit"
    """Read, verify, export and replay journals."""
    ADMINISTER = "administer"
    """Manage keys, erase conversations and act in incidents."""


_P = Permission
GRANTS: dict[Role, frozenset[Permission]] = {
    Role.CUSTOMER: frozenset({_P.CHAT, _P.READ}),
    Role.CLIENT: frozenset({_P.CHAT, _P.READ, _P.VOUCH, _P.TRACE}),
    Role.AGENT: frozenset({_P.DESK, _P.SUGGEST}),
    Role.SUPERVISOR: frozenset({_P.READ, _P.TRACE, _P.DESK, _P.SUGGEST, _P.SUPERVISE, _P.OPERATE}),
    Role.AUTHOR: frozenset({_P.AUTHOR}),
    Role.AUDITOR: frozenset({_P.READ, _P.TRACE, _P.AUDIT}),
    Role.ADMIN: frozenset(Permission),
}


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who is calling."""

    name: str
    roles: frozenset[Role]
    conversation: str | None = None
    """The one conversation that the caller is confined to. A customer always is."""
    trusted: dict[str, Any] = field(default_factory=dict)
    """What the client application vouches for, when it made this customer's token."""
    queues: frozenset[str] = frozenset()
    """The queues that a human agent works in."""
    skills: frozenset[str] = frozenset()

    @property
    def actor(self) -> str:
        """The name in the journal. Envelopes cannot be erased, so a customer's never goes there."""
        return "customer" if Role.CUSTOMER in self.roles else self.name

    def may(self, permission: Permission, conversation: str | None = None) -> bool:
        confined = self.conversation is not None or Role.CUSTOMER in self.roles
        if confined and (conversation is None or conversation != self.conversation):
            return False
        return any(permission in GRANTS[role] for role in self.roles)

    def require(self, permission: Permission, conversation: str | None = None) -> None:
        if not self.may(permission, conversation):
            where = f" in conversation {conversation}" if conversation else ""
            raise Forbidden(f"This caller lacks the {permission} permission{where}.")


OWNER = Principal(name="owner", roles=frozenset({Role.ADMIN}))
"""Whoever holds the database itself, as a program using the Python client does."""
