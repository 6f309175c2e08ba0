"""The names that things get in the agent folder, and how the export's references lead to them."""

import re
import unicodedata
from collections.abc import Callable

MAX_NAME = 60
_FUNCTION = re.compile(rf"[A-Za-z_][A-Za-z0-9_-]{{0,{MAX_NAME - 1}}}")
_RESERVED_ON_WINDOWS = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\..*)?", re.IGNORECASE)


def _without_accents(text: str) -> str:
    """Only of Latin letters: the marks of other scripts are part of the spelling."""
    plain = re.sub(r"(?<=[A-Za-z])[\u0300-\u036f]+", "", unicodedata.normalize("NFKD", text))
    return unicodedata.normalize("NFC", plain)


def slug(text: str) -> str:
    """Lower-case words with `_` between them, in any script."""
    letters = re.sub("['’]", "", _without_accents(text).lower())
    words = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in letters).split()
    return "_".join(words)[:MAX_NAME].rstrip("_")


def callable_name(text: str) -> str:
    """The name of a playbook or flow. One that is already a valid function name is kept."""
    return text if _FUNCTION.fullmatch(text) else slug(text)


def function_name(text: str) -> str:
    """The name of a tool or webhook, which has to be ASCII."""
    name = re.sub(r"[^A-Za-z0-9_-]+", "_", callable_name(text)).strip("_")
    return f"tool_{name}" if name[:1].isdigit() else name


def file_name(text: str) -> str:
    """Webhooks and clients compare the names of intents, so a name is kept if it is a valid file name."""
    return text if re.fullmatch(rf"\w[\w .,&()'+-]{{0,{MAX_NAME - 1}}}(?<![ .])", text) else slug(text)


def variable(*words: str) -> str:
    return "_".join(function_name(word).replace("-", "_") or "X" for word in words).upper()


class NameTable:
    """The names given to one kind of resource. Kinds whose names must not clash share `taken`."""

    def __init__(self, kind: str, style: Callable[[str], str], taken: set[str] | None = None) -> None:
        self.kind = kind
        self._style = style
        self._taken = set() if taken is None else taken
        self._exact: dict[str, str] = {}
        self._loose: dict[str, set[str]] = {}

    def add(self, display_name: str, identifier: str = "") -> str:
        name = wanted = self._style(display_name) or slug(self.kind)
        number = 1
        is_file = self._style is not str
        # File systems may ignore case.
        while name.casefold() in self._taken or (is_file and _RESERVED_ON_WINDOWS.fullmatch(name)):
            number += 1
            name = f"{wanted.replace('.', '_')[: MAX_NAME - 6]}_{number}"
        self._taken.add(name.casefold())
        for key in filter(None, (display_name, identifier)):
            self._exact.setdefault(key, name)
        self._loose.setdefault(_loosely(display_name), set()).add(name)
        return name

    def has(self, name: str) -> bool:
        return any(name in names for names in self._loose.values())

    def find(self, reference: str) -> str | None:
        """A reference is a display name, an id or a resource's path."""
        key = reference
        if reference.startswith("projects/"):
            key = re.sub(r"/versions/\d+$", "", reference).rpartition("/")[2]
        near = self._loose.get(_loosely(key), set())
        return self._exact.get(key) or (next(iter(near)) if len(near) == 1 else None)


def _loosely(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
