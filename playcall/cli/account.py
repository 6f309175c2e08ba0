"""The account that runs a command, which the journal names for whatever the command does."""

import getpass
import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playcall.gateway.auth.permissions import Principal


def local_actor() -> str:
    try:
        return f"local:{getpass.getuser()}"
    except (KeyError, OSError):  # A container may run under an id that has no name.
        return f"local:{os.getuid()}"


def local_principal(name: str | None = None) -> "Principal":
    """Whoever can open the database may do anything."""
    from playcall.gateway.auth.permissions import OWNER, Principal, check_staff_name

    return Principal(name=check_staff_name(name or local_actor()), roles=OWNER.roles)
