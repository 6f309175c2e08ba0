"""What the runs that passed have exercised.

Nothing shows which sentence a model followed. So a step counts as covered only by its effects: when its
playbook used everything that the step refers to. A step that refers to nothing cannot be measured.
"""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from playcall.playbooks.definitions.playbook import REFERENCE, Reference
from playcall.playbooks.functions import offers
from playcall.playbooks.release import Action, Release
from playcall.simulation.scenarios.running import Attempt

_STEP = re.compile(r"^[ \t]*(?:[-*•]|\d+[.)])[ \t]+", re.MULTILINE)


@dataclass(frozen=True)
class Covered:
    covered: list[str]
    missed: list[str]

    def __str__(self) -> str:
        return f"{len(self.covered)} of {len(self.covered) + len(self.missed)}"


@dataclass(frozen=True)
class Coverage:
    playbooks: Covered
    """Playbooks and flows that were entered."""
    steps: Covered
    unmeasured_steps: int
    tools: Covered
    """Of the actions that a playbook offers, and those of webhooks."""


def coverage(release: Release, attempts: Iterable[Attempt]) -> Coverage:
    passed = [attempt for attempt in attempts if not attempt.failures]
    done = [each for attempt in passed for each in attempt.actions]
    entered = {name for attempt in passed for name in attempt.entered}
    used = {(each.by, Reference(each.kind.upper(), each.name)) for each in done}
    called = {f"{each.name}.{each.detail}" for each in done if each.kind == "tool"}
    steps = [
        (f"{name}: {step}", [(name, Reference.of(found)) for found in REFERENCE.finditer(step)])
        for name, playbook in release.playbooks.items()
        for step in _steps(playbook.steps)
    ]
    offered = [f"{action.tool}.{action.name}" for action in _offered(release)]
    return Coverage(
        playbooks=_share((name, name in entered) for name in (*release.playbooks, *release.flows)),
        steps=_share((step, used.issuperset(uses)) for step, uses in steps if uses),
        unmeasured_steps=sum(not uses for _, uses in steps),
        tools=_share((action, action in called) for action in dict.fromkeys([*offered, *sorted(called)])),
    )


def _steps(text: str) -> list[str]:
    return [" ".join(step.split()) for step in _STEP.split(text) if step.strip()]


def _offered(release: Release) -> Iterator[Action]:
    for name in release.playbooks:
        yield from (target for _, target in offers(release, name).values() if isinstance(target, Action))
    for name in release.webhooks:
        yield from release.actions[f"webhooks/{name}"].values()


def _share(items: Iterable[tuple[str, bool]]) -> Covered:
    both = list(items)
    return Covered([name for name, used in both if used], [name for name, used in both if not used])
