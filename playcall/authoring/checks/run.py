"""The list of checks. To add one, write a function from the context to its problems, and list it here."""

from playcall.authoring.checks.companions import check_companions
from playcall.authoring.checks.context import CheckContext
from playcall.authoring.checks.examples import check_coverage, check_examples
from playcall.authoring.checks.flows import check_flows
from playcall.authoring.checks.guards import check_guards
from playcall.authoring.checks.parameters import check_parameters
from playcall.authoring.checks.prompt_size import check_costs, check_function_counts
from playcall.authoring.checks.queues import check_queues
from playcall.authoring.checks.references import check_references
from playcall.playbooks.problem import Problems

CHECKS = (
    check_references,
    check_parameters,
    check_examples,
    check_coverage,
    check_costs,
    check_function_counts,
    check_flows,
    check_companions,
    check_guards,
    check_queues,
)


def check_release(context: CheckContext) -> Problems:
    for check in CHECKS:
        yield from check(context)
