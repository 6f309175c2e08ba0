"""Reads the manual's pages."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = ["README.md", *sorted(page.relative_to(ROOT).as_posix() for page in ROOT.glob("docs/**/*.md"))]
SAMPLE_PAGES = [page for page in PAGES if page != "docs/guides/extending.md"]
"""The samples on that page make a package, which the extensions' own tests install and run."""
_FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
_FILE = re.compile(r"^# (\S+\.(?:yaml|py))(, with one of these)?\n", re.MULTILINE)


def text(page):
    return (ROOT / page).read_text("utf-8")


def prose(page):
    return _FENCED.sub("", text(page))


def spans(page):
    """The inline code."""
    return [" ".join(span.split()) for span in re.findall(r"`([^`]+)`", prose(page))]


def blocks(page, *languages):
    return [code for kind, code in _FENCED.findall(text(page)) if kind in languages]


def shell_lines(page):
    """What a reader types: each line of a `sh` block, and each that follows a prompt in a `console` block."""
    typed, shown = ("".join(blocks(page, kind)).replace("\\\n", " ") for kind in ("sh", "console"))
    return typed.splitlines() + re.findall(r"^\$ (.*)", shown, re.MULTILINE)


def files_in(page):
    """The path and text of each file that a comment names, in order. A later one may replace an earlier."""
    for code in blocks(page, "yaml", "python"):
        parts = _FILE.split(code)[1:]
        for path, choices, content in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
            for each in re.split(r"\n(?=\w)", content) if choices else [content]:
                yield path, each


def loose_blocks(page, language):
    """Those that name no file."""
    return [code for code in blocks(page, language) if not _FILE.match(code)]
