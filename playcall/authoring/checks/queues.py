"""Checks of queues: their routes, hours and overflows."""

from collections.abc import Iterator

from playcall.authoring.checks.scopes import quoted_references
from playcall.authoring.checks.session import session_names
from playcall.authoring.checks.subject import Subject
from playcall.core.expressions.syntax import Expression, ExpressionError, parse
from playcall.playbooks.definitions.flow import Flow
from playcall.playbooks.definitions.playbook import Playbook
from playcall.playbooks.definitions.queue import Queue, QueueRoute
from playcall.playbooks.opening_hours import DAYS, parse_days
from playcall.playbooks.problem import Keys, Problem, check_time_zone, nearest, suggest
from playcall.playbooks.queues.conditions import Condition
from playcall.playbooks.queues.routing import DEFAULT
from playcall.playbooks.release import Release


def check_queues(subject: Subject) -> Iterator[Problem]:
    for name, queue in subject.release.queues.items():
        at: Keys = ("queues", name)
        for index, route in enumerate(queue.routes):
            yield from _route(subject, route, (*at, "routes", index))
        yield from _targets(subject, name, queue, at)
        yield from _hours(queue, at)


def _route(subject: Subject, route: QueueRoute, at: Keys) -> Iterator[Problem]:
    callees = [*subject.names("playbooks"), *subject.names("flows")]
    for name in route.playbooks:
        if name not in callees:
            message = f"There is no playbook or flow `{name}`."
            yield Problem("error", (*at, "playbooks"), message, suggest(name, callees))
    if route.when:
        yield from _condition(subject, route.when, (*at, "when"))


def _condition(subject: Subject, source: str, at: Keys) -> Iterator[Problem]:
    try:
        expression = parse(source)
    except ExpressionError as error:
        yield Problem.of(error, "error", at)
        return
    if function := next(Condition.of(source).functions(), None):
        mend = "Compare parameters, or have a handler set one to the result."
        yield Problem("error", at, f"A route cannot call `$sys.func.{function}`.", mend)
    yield from quoted_references(at, expression, "warning")
    for lookup in expression.lookups:
        if not lookup.bare and lookup.path[:2] != ("session", "params"):
            mend = "Name a parameter, as in `amount > 500`."
            yield Problem("error", at, f"A route cannot read `{lookup.text}`.", mend)
    if not subject.unread:
        yield from _undeclared(subject.release, expression, at)


def _undeclared(release: Release, expression: Expression, at: Keys) -> Iterator[Problem]:
    session, others = session_names(release), _inputs_and_arguments(release)
    known = {*session, *others}
    for name in sorted(expression.names - known):
        mend = suggest(name, sorted(known), "Put text in quotes, or declare the parameter in agent.yaml.")
        yield Problem("warning", at, f"No parameter is declared as `{name}`.", mend)
    paths = (lookup.path for lookup in expression.lookups if not lookup.bare)
    for name in (str(path[2]) for path in paths if len(path) > 2 and path[:2] == ("session", "params")):
        # The client may set any name, so only one that resembles something else is in doubt.
        if name not in session and (name in others or nearest(name, session)):
            bare = f"Write `{name}` alone for the input or argument, or declare the parameter in agent.yaml."
            mend = bare if name in others else suggest(name, session)
            yield Problem("warning", at, f"No session parameter is declared as `{name}`.", mend)


def _inputs_and_arguments(release: Release) -> set[str]:
    callees: list[Playbook | Flow] = [*release.playbooks.values(), *release.flows.values()]
    actions = (action for actions in release.actions.values() for action in actions.values())
    return {
        *(name for callee in callees for name in (*callee.inputs, *callee.outputs)),
        *(name for action in actions for name in action.parameters.get("properties", ())),
    }


def _targets(subject: Subject, name: str, queue: Queue, at: Keys) -> Iterator[Problem]:
    known = list(dict.fromkeys([DEFAULT, *subject.names("queues")]))
    named: list[tuple[Keys, str]] = [(("when_closed",), target) for target in queue.when_closed]
    named += [(("sla", n, "overflow"), step.overflow) for n, step in enumerate(queue.sla) if step.overflow]
    for keys, target in named:
        if target not in known:
            mend = suggest(target, known, f"Add queues/{target}.yaml.")
            yield Problem("error", (*at, *keys), f"There is no queue `{target}`.", mend)
    path = [name]
    while (following := _overflow(subject.release, path[-1])) and following not in path:
        path.append(following)
    if following == name:
        message = f"A ticket would overflow in a circle: {', '.join([*path, name])}."
        yield Problem("error", (*at, "sla"), message, "Raise the priority in the last queue instead.")
    if any(step.overflow for step in queue.sla[:-1]):
        yield Problem(
            "warning", (*at, "sla"), "A ticket that has overflowed takes no later step of this queue."
        )


def _overflow(release: Release, name: str) -> str:
    steps = release.queues[name].sla if name in release.queues else []
    return next((step.overflow for step in steps if step.overflow), "")


def _hours(queue: Queue, at: Keys) -> Iterator[Problem]:
    yield from check_time_zone((*at, "time_zone"), queue.time_zone or "UTC")
    given: dict[tuple[int, int], str] = {}
    for key in queue.hours:
        days = parse_days(key)
        for day in days:
            if (other := given.setdefault((day, len(days)), key)) != key:
                message = f"Both `{other}` and `{key}` give the hours of {DAYS[day].title()}."
                yield Problem(
                    "error", (*at, "hours", key), message, "Put several spans in one line, with commas."
                )
                break
    if (queue.when_closed or queue.closed_message) and not (queue.hours or queue.holidays):
        key = "when_closed" if queue.when_closed else "closed_message"
        yield Problem("warning", (*at, key), "This queue never closes.", "Give it `hours`.")
