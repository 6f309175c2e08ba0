"""What every check is given, and the checks of names and syntax that several of them use."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from zoneinfo import ZoneInfo, available_timezones

from playcall.core.errors import DefinitionError
from playcall.playbooks.problem import Keys, Problem, Problems, error, nearest, suggest
from playcall.playbooks.release import Release


@dataclass(frozen=True)
class CheckContext:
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


def check_name(at: Keys, kind: str, name: str, known: Collection[str], otherwise: str = "") -> Problems:
    """`otherwise` is the advice to give if no known name is close."""
    if name not in known:
        yield error(at, f"No {kind} is named `{name}`.", suggest(name, known, otherwise))


def check_time_zone(at: Keys, zone: str) -> Problems:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        like = nearest(zone, available_timezones())
        fix = f"Did you mean `{like}`?" if like else "Use an IANA name, such as Europe/Berlin."
        yield error(at, f"No time zone is named `{zone}`.", fix)


def check_syntax(at: Keys, parser: Callable[[str], object], source: str) -> Problems:
    try:
        parser(source)
    except ValueError as failure:
        yield error(at, f"{failure}.")
    except DefinitionError as failure:
        yield Problem.of(failure, "error", at)
