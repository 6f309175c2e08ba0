"""Which queue a ticket goes to, and what its timers do."""

import pytest

from playcall.engine.records.commands import AddNote, Claim, SendReply
from playcall.engine.records.effects import Wake
from tests.support.staff import ESCALATE, TO_REFUND
from tests.support.talk import Talk

HOUR = 3600
CLOSED = {"hours": {"mon-sun": "closed"}}
ROUTES = {
    "agent.yaml": {"parameters": {"tier": {"type": "string", "trusted": True}}},
    "queues/billing.yaml": {"routes": [{"playbooks": "refund"}], "priority": 1},
    "queues/default.yaml": {
        "routes": [{"languages": "de", "skills": "german"}, {"when": 'tier = "gold"', "priority": 5}]
    },
}
CLOSING_IN_AN_HOUR = {
    "queues/default.yaml": {
        "hours": {"mon-sun": "07:00-09:00"},
        "time_zone": "UTC",
        "when_closed": ["night"],
    },
    "queues/night.yaml": {"description": "Always open"},
}


async def escalated(tmp_path, changes, *first, **fields):
    talk = Talk(tmp_path, changes)
    await talk.say("a person, please", *first, ESCALATE, **fields)
    return talk


@pytest.mark.parametrize(
    ("first", "fields", "place"),
    [
        ((), {}, ("default", 0, ())),
        ((), {"language": "de-AT"}, ("default", 0, ("german",))),
        ((), {"trusted": {"tier": "gold"}}, ("default", 5, ())),
        (TO_REFUND, {}, ("billing", 1, ())),
    ],
)
async def test_routes_go_by_language_parameter_and_playbook(tmp_path, first, fields, place):
    ticket = (await escalated(tmp_path, ROUTES, *first, **fields)).ticket
    assert (ticket.queue, ticket.priority, ticket.skills) == place


async def test_sla_steps_raise_the_priority_and_overflow_and_idleness_closes_nothing(tmp_path):
    changes = {
        "agent.yaml": {"idle": {"nudge_after": 10, "close_after": 20}},
        "queues/default.yaml": {"sla": [{"after": 60, "priority": 4}, {"after": 300, "overflow": "backup"}]},
        "queues/backup.yaml": {"description": "Whoever is free"},
    }
    talk = await escalated(tmp_path, changes)
    assert await talk.skip(299) == []
    assert (talk.ticket.queue, talk.ticket.priority) == ("default", 4)
    await talk.skip(1)
    assert (talk.ticket.queue, talk.ticket.priority, talk.ticket.state) == ("backup", 4, "waiting")


@pytest.mark.parametrize("sign_of_life", [AddNote(text="Looking."), SendReply(text="One moment."), Claim()])
async def test_a_quiet_holders_ticket_returns_to_the_queue(tmp_path, sign_of_life):
    talk = await escalated(tmp_path, {"queues/default.yaml": {"quiet_after": 100}})
    await talk.do(Claim(), by="agent1")
    await talk.skip(99)
    await talk.do(sign_of_life, by="agent1")
    await talk.skip(99)
    assert talk.ticket.holder == "agent1"
    await talk.skip(1)
    (released,) = talk.bodies("ticket.released")
    assert (released.text, released.ticket.state) == ("agent1 went quiet.", "waiting")


async def test_a_closed_queue_says_so(tmp_path):
    talk = Talk(tmp_path, {"queues/default.yaml": CLOSED | {"closed_message": "We are back on Monday."}})
    assert await talk.say("a person", ESCALATE) == ["We are back on Monday."]


async def test_a_ticket_moves_to_the_stand_in_when_its_queue_closes(tmp_path):
    talk = await escalated(tmp_path, CLOSING_IN_AN_HOUR)
    await talk.skip(HOUR - 1)
    assert talk.ticket.queue == "default"
    await talk.skip(1)
    assert talk.ticket.queue == "night"


async def test_a_ticket_stays_if_no_worker_ran_until_its_queue_had_opened_again(tmp_path):
    talk = await escalated(tmp_path, CLOSING_IN_AN_HOUR)
    talk.now += 24 * HOUR
    talk.give(Wake())
    assert (talk.ticket.queue, talk.waiting.until) == ("default", talk.now + HOUR)
