"""Checks of queues: their routes, hours and overflows."""

from collections.abc import Iterator

from playcall.playbooks.checks.problem import Keys, Problem, check_time_zone, suggest
from playcall.playbooks.checks.subject import Subject
from playcall.playbooks.definitions.flow import Flow
from playcall.playbooks.definitions.playbook import Playbook
from playcall.playbooks.definitions.queue import Queue, QueueRoute
from playcall.playbooks.desk.conditions import Condition
from playcall.playbooks.desk.hours import DAYS, parse_days
from playcall.playbooks.desk.rules import DEFAULT
from playcall.playbooks.expressions.syntax import ExpressionError, parse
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
    try:
        lookups = parse(route.when).lookups if route.when else []
    except ExpressionError as error:
        yield Problem.of(error, "error", (*at, "when"))
        return
    if route.when and (function := next(Condition.of(route.when).functions(), None)):
        mend = "Compare parameters, or have a handler set one to the result."
        yield Problem("error", (*at, "when"), f"A route cannot call `$sys.func.{function}`.", mend)
    known = _parameters(subject.release)
    for lookup in lookups:
        if not lookup.bare and lookup.path[:2] != ("session", "params"):
            mend = "Name a parameter, as in `amount > 500`."
            yield Problem("error", (*at, "when"), f"A route cannot read `{lookup.text}`.", mend)
        elif lookup.bare and (name := str(lookup.path[0])) not in known and not subject.unread:
            mend = suggest(name, sorted(known), "Put text in quotes, or declare the parameter in agent.yaml.")
            yield Problem("warning", (*at, "when"), f"No parameter is declared as `{name}`.", mend)


def _parameters(release: Release) -> set[str]:
    callees: list[Playbook | Flow] = [*release.playbooks.values(), *release.flows.values()]
    actions = (action for actions in release.actions.values() for action in actions.values())
    return {
        *release.agent.parameters,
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
