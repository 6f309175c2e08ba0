"""What the checks are given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from playcall.playbooks.release import Release


@dataclass(frozen=True)
class Subject:
    release: Release
    unread: frozenset[tuple[str, str]] = frozenset()
    """Definitions, as (folder, name), whose files have errors already. They may be missing or incomplete,
    so checks say nothing that may only follow from that. `agent.yaml` is `("agent", "agent")`."""
    bound: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """By tool, the session parameters that it needs to be trusted."""

    def names(self, folder: str) -> list[str]:
        """Everything that a folder defines, readable or not."""
        unread = sorted(name for kind, name in self.unread if kind == folder)
        return list(dict.fromkeys([*getattr(self.release, folder, ()), *unread]))

    @property
    def agent_read(self) -> bool:
        return ("agent", "agent") not in self.unread
