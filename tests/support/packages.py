"""Packages outside the repository, laid out as an installer leaves them."""

import re
import sys
import tomllib
from pathlib import Path

import pytest

from playcall.channels.registry import CHANNEL_KINDS
from playcall.models.registry import PROVIDERS
from playcall.tools.registry import TOOL_KINDS

REGISTRIES = (PROVIDERS, TOOL_KINDS, CHANNEL_KINDS)
GUIDE = Path(__file__).parents[2] / "docs/guides/extending.md"


def guide_files():
    """The guide's code blocks, by the path in their first line."""
    return dict(re.findall(r"^```\w+\n# (\S+)\n(.*?)^```", GUIDE.read_text("utf-8"), re.M | re.S))


def install(site, name, entry_points, files=None):
    """`entry_points` is by group, then by name."""
    metadata = f"{name}-1.0.dist-info"
    sections = (
        f"[{group}]\n" + "".join(f"{key} = {value}\n" for key, value in entries.items())
        for group, entries in entry_points.items()
    )
    files = (files or {}) | {
        f"{metadata}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n",
        f"{metadata}/entry_points.txt": "\n".join(sections),
    }
    for path, text in files.items():
        (site / path).parent.mkdir(parents=True, exist_ok=True)
        (site / path).write_text(text, encoding="utf-8")


def install_guide_package(site):
    files = guide_files()
    project = tomllib.loads(files["pyproject.toml"])["project"]
    code = {path: text for path, text in files.items() if path.endswith(".py")}
    install(site, project["name"], project["entry-points"], code)


def forget_packages():
    for registry in REGISTRIES:
        vars(registry).pop("_entry_points", None)
        registry._loaded.clear()
    for name in [name for name in sys.modules if name.partition(".")[0] == "acme"]:
        del sys.modules[name]


@pytest.fixture
def site(tmp_path, monkeypatch):
    """The guide's package, installed for this process."""
    install_guide_package(tmp_path / "site")
    monkeypatch.syspath_prepend(tmp_path / "site")
    forget_packages()
    yield tmp_path / "site"
    forget_packages()
