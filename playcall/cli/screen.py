"""What commands show. Replies go to standard output, and all else to standard error."""

import re
import sys
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from rich.console import Console
from rich.text import Text

from playcall.authoring.findings import Finding

# Control characters but for tab and line feed, those that reorder text, and halves of surrogate pairs.
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")

aside = Console(stderr=True, soft_wrap=True)


def plain(text: str, style: str = "") -> Text:
    """Text from a model, a tool or a customer, which must neither control the terminal nor be read as markup."""
    return Text(_CONTROL.sub("", text), style)


def note(text: str, style: str = "dim") -> None:
    aside.print(plain(text, style))


def show_reply(speaker: str, text: str) -> None:
    if sys.stdout.isatty():
        Console(soft_wrap=True).print(plain(f"{speaker}>", "bold cyan"), plain(text))
    else:
        print(plain(text).plain, flush=True)


def show_findings(folder: Path, findings: Iterable[Finding]) -> None:
    for finding in findings:
        located = replace(finding, file=str(folder / finding.file))
        note(str(located), "red" if finding.severity == "error" else "yellow")
