"""The queues as the state machine knows them, and the choice of a queue for a new ticket."""

import math
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from msgspec import field

from playcall.core.languages import plain_tag
from playcall.core.records import Record
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.queue import Cause, Queue
from playcall.playbooks.opening_hours import Hours, parse_days, parse_spans
from playcall.playbooks.queues.conditions import Condition
from playcall.playbooks.release import Release

DEFAULT = "default"


class RouteRule(Record, frozen=True, kw_only=True):
    queue: str
    playbooks: tuple[str, ...] = ()
    languages: tuple[str, ...] = ()
    causes: tuple[Cause, ...] = ()
    when: Condition | None = None
    priority: int = 0
    skills: tuple[str, ...] = ()


class SlaRule(Record, frozen=True, kw_only=True):
    after: float
    priority: int | None = None
    overflow: str = ""


class QueueRules(Record, frozen=True, kw_only=True):
    priority: int = 0
    skills: tuple[str, ...] = ()
    hours: Hours = Hours()
    when_closed: tuple[str, ...] = ()
    closed_message: str | dict[str, str] = ""
    sla: tuple[SlaRule, ...] = ()
    quiet_after: float | None = None


class RoutingInput(NamedTuple):
    """What routes look at."""

    cause: Cause
    playbooks: Collection[str]
    language: str
    names: Mapping[str, Any]
    session: Mapping[str, Any]
    now: float


class DeskRules(Record, frozen=True, kw_only=True):
    queues: dict[str, QueueRules] = field(default_factory=lambda: {DEFAULT: QueueRules()})
    routes: tuple[RouteRule, ...] = ()
    """In the order in which they are tried."""

    def route(self, routing: RoutingInput, wanted: str = "") -> RouteRule:
        """The route for a new ticket. A `wanted` queue gets it even if none of that queue's routes fits."""
        wanted = wanted if wanted in self.queues else ""
        fitting = (route for route in self.routes if wanted in ("", route.queue) and _fits(route, routing))
        queue = wanted or DEFAULT
        return next(fitting, RouteRule(queue=queue, priority=self.queues[queue].priority))

    def stand_in(self, queue: str, now: float) -> str:
        """The queue that serves this one's tickets now: itself, unless it is closed and another is open."""
        choices = (queue, *self.queues[queue].when_closed)
        return next((name for name in choices if self.queues[name].hours.is_open(now)), queue)

    def next_stand_in(self, queue: str, now: float) -> float:
        """When another queue will next serve this one's tickets."""
        if others := [self.queues[name].hours for name in self.queues[queue].when_closed]:
            for closes, opens in self.queues[queue].hours.closures(now):
                moment = min(hours.opening(closes) for hours in others)
                if moment < opens or moment == math.inf:
                    return moment
        return math.inf


def _fits(route: RouteRule, routing: RoutingInput) -> bool:
    language = f"{plain_tag(routing.language)}-"
    return (
        (not route.causes or routing.cause in route.causes)
        and (not route.playbooks or any(name in routing.playbooks for name in route.playbooks))
        and (not route.languages or any(language.startswith(f"{tag}-") for tag in route.languages))
        and (not route.when or route.when.holds(routing.names, routing.session, routing.now))
    )


def queues_of(release: Release) -> dict[str, Queue]:
    return {DEFAULT: Queue()} | release.queues


def desk_rules(release: Release) -> DeskRules:
    queues = queues_of(release)
    routes = [
        RouteRule(
            queue=name,
            playbooks=tuple(route.playbooks),
            languages=tuple(map(plain_tag, route.languages)),
            causes=tuple(route.causes),
            when=Condition.of(route.when) if route.when else None,
            priority=queue.priority if route.priority is None else route.priority,
            skills=tuple(route.skills),
        )
        for name, queue in queues.items()
        for route in queue.routes
    ]
    return DeskRules(
        queues={name: _queue_rules(queue, release.agent) for name, queue in queues.items()},
        routes=tuple(sorted(routes, key=_precedence)),
    )


def _precedence(route: RouteRule) -> tuple[int, int, str]:
    conditions = sum(map(bool, (route.playbooks, route.languages, route.causes, route.when)))
    return -route.priority, -conditions, route.queue


def hours_of(queue: Queue, agent: Agent) -> Hours:
    if not (queue.hours or queue.holidays):
        return Hours()
    week: list[tuple[tuple[int, int], ...]] = [()] * 7 if queue.hours else []
    # Wider ranges come first, so that `fri` overrides `mon-fri` in whichever order they are written.
    for days in sorted(queue.hours, key=lambda days: -len(parse_days(days))):
        for day in parse_days(days):
            week[day] = tuple(sorted(parse_spans(queue.hours[days])))
    return Hours(zone=queue.time_zone or agent.time_zone, week=tuple(week), holidays=tuple(queue.holidays))


def _queue_rules(queue: Queue, agent: Agent) -> QueueRules:
    return QueueRules(
        priority=queue.priority,
        skills=tuple(queue.skills),
        hours=hours_of(queue, agent),
        when_closed=tuple(queue.when_closed),
        closed_message=queue.closed_message or "",
        sla=tuple(SlaRule(after=s.after, priority=s.priority, overflow=s.overflow) for s in queue.sla),
        quiet_after=queue.quiet_after,
    )
