"""Every check."""

from collections.abc import Iterator

from playcall.playbooks.checks.problem import Problem
from playcall.playbooks.checks.references import check_references
from playcall.playbooks.checks.subject import Subject

CHECKS = (check_references,)


def check_release(subject: Subject) -> Iterator[Problem]:
    for check in CHECKS:
        yield from check(subject)
