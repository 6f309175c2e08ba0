"""What a check finds."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple
from zoneinfo import ZoneInfo, available_timezones

from playcall.core.errors import DefinitionError

Severity = Literal["error", "warning"]
Keys = tuple[str | int, ...]


class Problem(NamedTuple):
    severity: Severity
    at: Keys
    """The path inside the release, such as `("playbooks", "returns", "steps")`."""
    message: str
    mend: str = ""
    quote: str = ""
    """The words at fault, to find their line inside a long text."""

    @classmethod
    def of(cls, error: DefinitionError, severity: Severity, inside: Keys) -> "Problem":
        return cls(severity, inside + error.at, _sentence(str(error)), _sentence(error.mend))


def _sentence(text: str) -> str:
    if text.partition(" ")[0].isalpha() and text.partition(" ")[0].islower():
        text = text[0].upper() + text[1:]
    return f"{text}." if text[-1:].isalnum() else text


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    found = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[found[0]] if found else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """A mend for an unknown name: the nearest known one, or else the choices."""
    names = list(dict.fromkeys(known))
    if found := nearest(word, names):
        return f"Did you mean `{found}`?"
    choices = f"Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else ''}." if names else ""
    return (
        f"{choices} Or {otherwise[0].lower()}{otherwise[1:]}"
        if choices and otherwise
        else choices or otherwise
    )


def line_around(text: str, position: int) -> str:
    """A quote for a fault whose own words may also be part of something sound."""
    return (text[text.rfind("\n", 0, position) + 1 :].partition("\n")[0]).strip()


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."


def check_time_zone(at: Keys, zone: str) -> Iterator[Problem]:
    try:
        ZoneInfo(zone)
    except (KeyError, ValueError, OSError):
        like = nearest(zone, available_timezones())
        mend = f"Did you mean `{like}`?" if like else "Use an IANA name, such as Europe/Berlin."
        yield Problem("error", at, f"No time zone is named `{zone}`.", mend)
