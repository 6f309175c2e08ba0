"""Figures beside their targets, as text and as JSON."""

import json
import os
import platform
from argparse import Namespace
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Target:
    what: str
    value: float
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self) -> bool | None:
        if self.at_most is not None:
            return self.value <= self.at_most
        return None if self.at_least is None else self.value >= self.at_least

    def __str__(self) -> str:
        line = f"{self.value:9.2f}  {self.what}"
        if self.met is None:
            return line
        bound = f"<= {self.at_most:g}" if self.at_most is not None else f">= {self.at_least:g}"
        return f"{line}: target {bound}, {'met' if self.met else 'MISSED'}"


def conclude(targets: list[Target], options: Namespace, **more: Any) -> None:
    """Say what the figures were taken on, and write the JSON if it is wanted."""
    machine = {"cores": os.cpu_count(), "python": platform.python_version(), "load": os.getloadavg()[1]}
    print("{cores} cores, Python {python}, load over five minutes {load:.1f}".format_map(machine))
    if options.json:
        judged = [asdict(target) | {"met": target.met} for target in targets]
        whole = {"machine": machine, "options": vars(options), **more, "targets": judged}
        Path(options.json).write_text(json.dumps(whole, indent=2) + "\n")
