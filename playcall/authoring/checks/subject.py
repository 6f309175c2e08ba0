"""What every check is given: the release, and what is known about its files."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from playcall.playbooks.release import Release


@dataclass(frozen=True)
class Subject:
    release: Release
    unread: frozenset[tuple[str, str]] = frozenset()
    """The definitions, as (folder, name), whose files already have errors. They may be missing or incomplete,
    so checks skip whatever could be a mere consequence. `agent.yaml` is `("agent", "agent")`."""
    bound: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """For each tool, the session parameters that must be trusted because they fill its arguments."""

    def names(self, folder: str) -> list[str]:
        """Everything that a folder defines, readable or not."""
        unread = sorted(name for kind, name in self.unread if kind == folder)
        return list(dict.fromkeys([*getattr(self.release, folder, ()), *unread]))

    @property
    def agent_read(self) -> bool:
        return ("agent", "agent") not in self.unread
