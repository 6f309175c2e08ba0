"""Errors and warnings about a definition, and the suggestions that go with them."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from typing import Literal, NamedTuple

from playcall.core.errors import DefinitionError

Severity = Literal["error", "warning"]
Keys = tuple[str | int, ...]


class Problem(NamedTuple):
    severity: Severity
    at: Keys
    """The path inside the release, such as `("playbooks", "returns", "steps")`."""
    message: str
    mend: str = ""
    """How to fix it."""
    quote: str = ""
    """The words at fault, to find their line inside a long text."""

    @classmethod
    def of(cls, cause: DefinitionError, severity: Severity, inside: Keys) -> "Problem":
        return cls(severity, inside + cause.at, _sentence(str(cause)), _sentence(cause.mend))


Problems = Iterator[Problem]


def error(at: Keys, message: str, fix: str = "", quote: str = "") -> Problem:
    return Problem("error", at, message, fix, quote)


def warning(at: Keys, message: str, fix: str = "", quote: str = "") -> Problem:
    return Problem("warning", at, message, fix, quote)


def _sentence(text: str) -> str:
    if text.partition(" ")[0].isalpha() and text.partition(" ")[0].islower():
        text = text[0].upper() + text[1:]
    return f"{text}." if text[-1:].isalnum() else text


def nearest(word: str, known: Iterable[str]) -> str | None:
    by_folded = {name.casefold(): name for name in known}
    found = get_close_matches(word[:100].casefold(), by_folded, n=1, cutoff=0.7)
    return by_folded[found[0]] if found else None


def suggest(word: str, known: Iterable[str], otherwise: str = "") -> str:
    """How to fix an unknown name: the nearest known name, or else the list of them and the advice `otherwise`."""
    names = list(dict.fromkeys(known))
    if found := nearest(word, names):
        return f"Did you mean `{found}`?"
    choices = f"Choose from: {', '.join(names[:15])}{', ...' if len(names) > 15 else ''}." if names else ""
    if choices and otherwise:
        return f"{choices} Or {otherwise[0].lower()}{otherwise[1:]}"
    return choices or otherwise


def line_around(text: str, position: int) -> str:
    """The whole line, to use as a `quote` where the faulty words alone might also match a correct line."""
    return (text[text.rfind("\n", 0, position) + 1 :].partition("\n")[0]).strip()


def shorten(text: str, width: int = 80) -> str:
    return text if len(text) <= width else f"{text[: width - 3]}..."
