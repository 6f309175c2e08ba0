"""Opening hours, and the timers that follow from them."""

from datetime import datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from playcall.engine.tickets.lifecycle import expired, opened
from playcall.playbooks.definitions.agent import Agent
from playcall.playbooks.definitions.queue import Queue
from playcall.playbooks.queues.routing import RouteRule, desk_rules, hours_of
from playcall.playbooks.release import Release

AGENT = Agent(name="shop", start="steering", time_zone="Europe/Berlin")
OFFICE = {"fri": "9:00 – 12:00", "Monday-Friday": "09:00-12:00, 13:00-17:00"}


def at(text):
    return datetime.fromisoformat(text).timestamp()


def hours(spec, **fields):
    return hours_of(Queue(hours=spec, **fields), AGENT)


@pytest.mark.parametrize(
    ("since", "due"),
    [
        ("2026-03-23T11:30+01:00", "2026-03-23T13:30+01:00"),
        ("2026-03-23T03:00+01:00", "2026-03-23T10:00+01:00"),
        ("2026-03-27T11:30+01:00", "2026-03-30T09:30+02:00"),  # A short Friday, and the clocks go forward.
        ("2026-04-02T16:30+02:00", "2026-04-07T09:30+02:00"),  # Easter.
    ],
)
def test_an_hour_counts_only_while_the_queue_is_open(since, due):
    assert hours(OFFICE, holidays=["2026-04-03", "2026-04-06"]).after(at(since), 3600) == at(due)


def test_a_night_shift_belongs_to_the_day_on_which_it_begins():
    night = hours({"sat-sun": "22:00-06:00"})
    assert night.is_open(at("2026-03-23T05:59+01:00"))
    assert not night.is_open(at("2026-03-23T06:00+01:00"))
    assert not night.is_open(at("2026-03-21T05:00+01:00"))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.integers(1_770_000_000, 1_800_000_000), st.integers(1, 200_000), st.integers(1, 200_000))
def test_waits_add_up(since, first, second):
    shifts = hours({"mon-fri": "08:00-14:00, 12:00-18:00", "sat": "22:00-02:30"})
    assert shifts.after(shifts.after(since, first), second) == shifts.after(since, first + second)
    assert shifts.is_open(shifts.after(since, first) - 0.5)


def test_a_waiting_ticket_follows_the_sun():
    queues = {
        "default": Queue(hours={"mon-fri": "09:00-17:00"}, when_closed="lima"),
        "lima": Queue(hours={"mon-fri": "12:00-18:00"}, time_zone="America/Lima", when_closed="default"),
    }
    rules = desk_rules(Release(id="r", agent=AGENT, queues=queues))
    ticket = opened("c", 1, "escalated", RouteRule(queue="default"), rules, at("2026-01-09T16:00+01:00"))
    moves = []
    for _ in range(2):
        due = ticket.due
        _, ticket, _ = expired(ticket, rules, due)
        moves.append((due, ticket.queue))
    assert moves == [(at("2026-01-09T12:00-05:00"), "lima"), (at("2026-01-12T09:00+01:00"), "default")]
