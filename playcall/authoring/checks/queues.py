"""Checks of queues: their routes, hours and overflows."""

from playcall.authoring.checks.context import CheckContext, check_name, check_time_zone
from playcall.authoring.checks.expressions import quoted_references
from playcall.authoring.checks.parameters import session_names
from playcall.core.expressions.functions import FUNCTIONS
from playcall.core.expressions.syntax import Expression, ExpressionError, Operation, parse
from playcall.playbooks.definitions.flow import Flow
from playcall.playbooks.definitions.playbook import Playbook
from playcall.playbooks.definitions.queue import Queue
from playcall.playbooks.opening_hours import DAYS, parse_days
from playcall.playbooks.problem import Keys, Problem, Problems, error, nearest, suggest, warning
from playcall.playbooks.queues.routing import DEFAULT
from playcall.playbooks.release import Release


def check_queues(context: CheckContext) -> Problems:
    callees = [*context.names("playbooks"), *context.names("flows")]
    for name, queue in context.release.queues.items():
        at: Keys = ("queues", name)
        for index, route in enumerate(queue.routes):
            here = (*at, "routes", index)
            for callee in route.playbooks:
                yield from check_name((*here, "playbooks"), "playbook or flow", callee, callees)
            if route.when:
                yield from _condition(context, route.when, (*here, "when"))
        yield from _targets(context, name, queue, at)
        yield from _hours(queue, at)


def _condition(context: CheckContext, source: str, at: Keys) -> Problems:
    try:
        expression = parse(source)
    except ExpressionError as failure:
        yield Problem.of(failure, "error", at)
        return
    operators = (node.operator for node in expression.nodes if isinstance(node, Operation))
    if function := next((name for name in operators if name in FUNCTIONS), None):
        fix = "Compare parameters, or have a handler set one to the result."
        yield error(at, f"A route cannot call `$sys.func.{function}`.", fix)
    yield from quoted_references(at, expression, "warning")
    for lookup in expression.lookups:
        if not lookup.bare and lookup.path[:2] != ("session", "params"):
            fix = "Name a parameter, as in `amount > 500`."
            yield error(at, f"A route cannot read `{lookup.text}`.", fix)
    if not context.unread:
        yield from _undeclared(context.release, expression, at)


def _undeclared(release: Release, expression: Expression, at: Keys) -> Problems:
    session, others = session_names(release), _inputs_and_arguments(release)
    known = {*session, *others}
    for name in sorted(expression.names - known):
        fix = suggest(name, sorted(known), "Put text in quotes, or declare the parameter in agent.yaml.")
        yield warning(at, f"No parameter is declared as `{name}`.", fix)
    paths = (lookup.path for lookup in expression.lookups if not lookup.bare)
    for name in (str(path[2]) for path in paths if len(path) > 2 and path[:2] == ("session", "params")):
        # The client may set any name, so warn only of one that looks like a mistake for another.
        if name not in session and (name in others or nearest(name, session)):
            bare = f"Write `{name}` alone for the input or argument, or declare the parameter in agent.yaml."
            fix = bare if name in others else suggest(name, session)
            yield warning(at, f"No session parameter is declared as `{name}`.", fix)


def _inputs_and_arguments(release: Release) -> set[str]:
    callees: list[Playbook | Flow] = [*release.playbooks.values(), *release.flows.values()]
    actions = (action for actions in release.actions.values() for action in actions.values())
    return {
        *(name for callee in callees for name in (*callee.inputs, *callee.outputs)),
        *(name for action in actions for name in action.parameters.get("properties", ())),
    }


def _targets(context: CheckContext, name: str, queue: Queue, at: Keys) -> Problems:
    known = list(dict.fromkeys([DEFAULT, *context.names("queues")]))
    named: list[tuple[Keys, str]] = [(("when_closed",), target) for target in queue.when_closed]
    named += [(("sla", n, "overflow"), step.overflow) for n, step in enumerate(queue.sla) if step.overflow]
    for keys, target in named:
        yield from check_name((*at, *keys), "queue", target, known, f"Add queues/{target}.yaml.")
    path = [name]
    while (following := _overflow(context.release, path[-1])) and following not in path:
        path.append(following)
    if following == name:
        message = f"A ticket would overflow in a circle: {', '.join([*path, name])}."
        yield error((*at, "sla"), message, "Raise the priority in the last queue instead.")
    if any(step.overflow for step in queue.sla[:-1]):
        yield warning((*at, "sla"), "A ticket that has overflowed takes no later step of this queue.")


def _overflow(release: Release, name: str) -> str:
    steps = release.queues[name].sla if name in release.queues else []
    return next((step.overflow for step in steps if step.overflow), "")


def _hours(queue: Queue, at: Keys) -> Problems:
    yield from check_time_zone((*at, "time_zone"), queue.time_zone or "UTC")
    given: dict[tuple[int, int], str] = {}
    for key in queue.hours:
        days = parse_days(key)
        for day in days:
            if (other := given.setdefault((day, len(days)), key)) != key:
                message = f"Both `{other}` and `{key}` give the hours of {DAYS[day].title()}."
                yield error((*at, "hours", key), message, "Put several spans in one line, with commas.")
                break
    if (queue.when_closed or queue.closed_message) and not (queue.hours or queue.holidays):
        key = "when_closed" if queue.when_closed else "closed_message"
        yield warning((*at, key), "This queue never closes.", "Give it `hours`.")
