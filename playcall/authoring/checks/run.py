"""Every check."""

from collections.abc import Iterator

from playcall.authoring.checks.companions import check_companions
from playcall.authoring.checks.costs import check_costs
from playcall.authoring.checks.coverage import check_coverage
from playcall.authoring.checks.examples import check_examples
from playcall.authoring.checks.flows import check_flows
from playcall.authoring.checks.guards import check_guards
from playcall.authoring.checks.models import check_models
from playcall.authoring.checks.parameters import check_parameters
from playcall.authoring.checks.queues import check_queues
from playcall.authoring.checks.references import check_references
from playcall.authoring.checks.subject import Subject
from playcall.playbooks.problem import Problem

CHECKS = (
    check_references,
    check_parameters,
    check_examples,
    check_coverage,
    check_costs,
    check_models,
    check_flows,
    check_companions,
    check_guards,
    check_queues,
)


def check_release(subject: Subject) -> Iterator[Problem]:
    for check in CHECKS:
        yield from check(subject)
