"""The copy of the package that a run's processes use, from which a guard can be taken out."""

import shutil
from pathlib import Path
from typing import NamedTuple

import playcall


class Removal(NamedTuple):
    file: str
    guard: str
    instead: str


REMOVALS = {
    "ledger": Removal("store/writes/ledger.py", 'return "again"', 'return "first"'),
    "lookup": Removal("gateway/dispatch.py", "if known and known.reply:", "if False:"),
    "journal-first": Removal(
        "workflows/engine.py",
        "calls.write(effect, journal)\n        self._acknowledge(journal.total)",
        "calls.write(effect, UnstoredEvents())",
    ),
    "holder": Removal("engine/tickets/lifecycle.py", "    _check(ticket, command, actor)\n", ""),
}


def copy_package(folder, without=None):
    """A copy also keeps a long run on one version, whatever is edited meanwhile."""
    copy = shutil.copytree(Path(playcall.__file__).parent, folder / "playcall")
    if without:
        file, guard, instead = REMOVALS[without]
        source = (copy / file).read_text()
        if source.count(guard) != 1:
            raise LookupError(f"{file} no longer has the guard `{without}` as {__file__} knows it.")
        (copy / file).write_text(source.replace(guard, instead))
