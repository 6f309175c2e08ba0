"""Who may do what. This is the one table of permissions, for every front end."""

import unicodedata
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from playcall.core.errors import BadInput, Forbidden

if TYPE_CHECKING:
    from playcall.playbooks.definitions.parameter import SessionParameter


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
    SEARCH = "search"
    """List and search all conversations."""
    OPERATE = "operate"
    """Close and move conversations."""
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
    Role.SUPERVISOR: frozenset({_P.READ, _P.TRACE, _P.DESK, _P.SUGGEST, _P.SUPERVISE, _P.SEARCH, _P.OPERATE}),
    Role.AUTHOR: frozenset({_P.AUTHOR}),
    Role.AUDITOR: frozenset({_P.READ, _P.TRACE, _P.SEARCH, _P.AUDIT}),
    Role.ADMIN: frozenset(Permission),
}


@dataclass(frozen=True, kw_only=True)
class Principal:
    """Who is calling."""

    name: str
    roles: frozenset[Role]
    conversation: str | None = None
    """The one conversation that the caller is confined to. A customer always is."""
    trusted: dict[str, Any] = field(default_factory=dict, repr=False)
    """What the client application vouches for, when it made this customer's token."""
    agent: str | None = None
    """The agent that a customer's conversation begins with."""
    queues: frozenset[str] = frozenset()
    """The queues that a human agent works in."""
    skills: frozenset[str] = frozenset()
    key: str | None = None
    """The id of the API key whose revocation ends this caller's access."""
    expires_at: float | None = None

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

    def require_settable(
        self, conversation: str, names: Iterable[str], declared: Mapping[str, "SessionParameter"]
    ) -> None:
        """A customer sets only what the agent declares as untrusted.

        Any other name may be one that the client application is yet to vouch for, or that a flow relies on.
        """
        if self.may(Permission.VOUCH, conversation):
            return
        allowed = {name for name, parameter in declared.items() if not parameter.trusted} - set(self.trusted)
        if refused := sorted(set(names) - allowed):
            raise Forbidden(
                f"A customer cannot set {', '.join(refused)[:200]}: "
                "only parameters that the agent declares, and that are not trusted."
            )


OWNER = Principal(name="owner", roles=frozenset({Role.ADMIN}))
"""Whoever holds the database itself, as a program using the Python client does."""

_ENGINE_ACTORS = ("bot", "companion", "customer", "engine", "gateway", "retention", "system", OWNER.name)
STAFF_ROLES = {role.value: role for role in Role if role is not Role.CUSTOMER}


def staff_role(name: str) -> Role:
    """A role that a key or an identity provider can give."""
    if (role := STAFF_ROLES.get(name.strip().lower())) is None:
        roles = ", ".join(STAFF_ROLES)
        raise BadInput(
            f"{name[:40]!r} is not one of the roles {roles}. Customers get a minted token instead."
        )
    return role


def check_staff_name(name: str) -> str:
    """The journal says who did what by this name, so it must not pass for one of the engine's own."""
    name = unicodedata.normalize("NFC", name.strip())
    if not (0 < len(name) <= 255 and name.isprintable()):
        raise BadInput("A caller's name has 1 to 255 printable characters.")
    if name.lower() in _ENGINE_ACTORS or name.lower().startswith("tool:"):
        raise BadInput(f"The journal uses the name {name} for itself. Choose another.")
    return name
