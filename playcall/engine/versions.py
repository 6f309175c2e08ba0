"""Engine versions: how the state machine changes without breaking the conversations that are open.

Temporal rebuilds an open conversation by running its past inputs through today's code, and so does an audit
replay. For the same state and input, today's code must therefore give the same state, journal events and
effects as the code that first ran them. That holds for the machine, and for the pure functions that replay
repeats: `interpret`, the prompt renderer, guards and flows.

So every conversation has a version, in `Session.version`. To change what the engine does:

1. Add a member to `Version`, and say under it what changes.
2. Put the new behaviour behind `session.version >= Version.NAME`, and leave the old behaviour as it is.
3. Record the new version's transitions. docs/design/upgrades.md has the command, and the reasons for all this.

A search for `Version.` finds everything that is kept for older conversations.
"""

from enum import IntEnum


class Version(IntEnum):
    FIRST = 1
    """Playcall 0.1.0."""
    OUTBOUND_GATE = 2
    """The outbound gate removes control characters. A step that fails during a write makes its outcome unknown."""


LATEST = max(Version)


class TooNew(Exception):
    """A conversation is on a version that this build does not have. A newer worker must run it."""


def require(version: int) -> None:
    if version > LATEST:
        raise TooNew(f"This conversation is on engine version {version}; this Playcall has only {LATEST:d}.")
