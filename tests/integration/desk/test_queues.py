"""Routing and timers, on a real Temporal."""

from datetime import UTC, datetime, timedelta

from playcall.engine.records.requests import Command
from playcall.store.releases import start_of
from tests.integration.desk.race import race
from tests.support.engine import eventually, running_engine, said
from tests.support.staff import ESCALATE, TO_REFUND, escalated, person

CLOSED = {"hours": {"mon-sun": "closed"}, "time_zone": "Asia/Kathmandu"}


async def test_routes_by_playbook_parameter_and_language_and_the_order_of_taking(engine):
    await engine.deploy(
        {
            "agent.yaml": {"parameters": {"tier": {"type": "string", "trusted": True}}},
            "queues/billing.yaml": {"routes": [{"playbooks": "refund"}], "priority": 1},
            "queues/default.yaml": {
                "routes": [{"languages": "de", "skills": "german"}, {"when": 'tier = "gold"', "priority": 5}]
            },
        }
    )
    german = await escalated(engine, f"{engine.id}-de", language="de-AT")
    plain = await escalated(engine, f"{engine.id}-plain")
    gold = await escalated(engine, f"{engine.id}-gold", trusted={"tier": "gold"})
    engine.model.answers(*TO_REFUND, ESCALATE)
    await engine.send("refund")
    desk = engine.playcall.desk
    first = await desk.tickets(limit=2)
    listed = first + await desk.tickets(after=first[-1].id)
    assert [(t.id, t.queue) for t in listed] == [
        (gold, "default"),
        (f"{engine.id}~1", "billing"),
        (german, "default"),
        (plain, "default"),
    ]
    agent1, uwe = person(engine, "agent1"), person(engine, "uwe", skills=["german"])
    assert [(await agent1.take_next()).id, (await agent1.take_next()).id, await agent1.take_next()] == [
        gold,
        plain,
        None,
    ]
    assert (await uwe.take_next()).id == german


async def test_sla_steps_raise_the_priority_and_overflow_and_idleness_closes_nothing(engine):
    steps = [{"after": "50ms", "priority": 4}, {"after": "300ms", "overflow": "backup"}]
    await engine.deploy(
        {
            "agent.yaml": {"idle": {"close_after": "100ms", "nudge_after": "50ms"}},
            "queues/default.yaml": {"sla": steps},
            "queues/backup.yaml": {"description": "Whoever is free"},
        }
    )
    await escalated(engine)
    (listed,) = await eventually(lambda: engine.playcall.desk.tickets(queue="backup"))
    ticket = await engine.playcall.desk.ticket(listed.id)
    assert (ticket.priority, ticket.state) == (4, "waiting")
    assert [entry.kind for entry in ticket.log] == ["ticket.opened", "ticket.overdue", "ticket.overdue"]
    assert len(await engine.texts()) == 2


async def test_a_closed_queue_says_so_or_has_a_stand_in(engine):
    past = (datetime.now(UTC) - timedelta(days=5)).date()
    await engine.deploy(
        {
            "queues/default.yaml": CLOSED | {"closed_message": "We are back on Monday."},
            "queues/german.yaml": CLOSED
            | {"routes": [{"languages": "de"}], "when_closed": ["default", "night"]},
            "queues/night.yaml": {"holidays": [past], "time_zone": "America/Lima"},
        }
    )
    engine.model.script = lambda asked: ESCALATE
    assert said(await engine.send("a person")) == ["We are back on Monday."]
    await escalated(engine, f"{engine.id}-de", language="de")
    loads = [(queue.name, queue.open, queue.waiting) for queue in await engine.playcall.desk.queues()]
    assert loads == [("default", False, 1), ("german", False, 0), ("night", True, 1)]


async def test_the_http_api_and_its_stream(engine):
    await engine.deploy()
    http = await engine.http()
    async with http.stream("GET", "/v1/desk/stream") as stream:
        events = (line async for line in stream.aiter_lines() if line.startswith("event:"))
        assert await anext(events) == "event: ready"
        ticket = await escalated(engine)
        assert await anext(events) == "event: ticket"
    path = f"/v1/tickets/{ticket}"
    assert (await http.post("/v1/tickets/next")).json()["ticket"]["id"] == ticket
    for operation, body, state in [
        ("reply", {"text": "Hello", "id": 1}, "held"),
        ("note", {"text": "Upset"}, "held"),
        ("release", None, "waiting"),
        ("claim", None, "held"),
        ("transfer", {"queue": "default"}, "waiting"),
        ("hand-back", {"speak": False}, "closed"),
    ]:
        assert (await http.post(f"{path}/{operation}", json=body)).json()["state"] == state
    assert (await http.post(f"{path}/resolve")).status_code == 409
    assert (await http.get(f"{path}/messages")).json()["messages"][-1]["by"] == "person"
    taken = (await http.post(f"/v1/conversations/{engine.id}/take-over")).json()
    assert (await http.get(f"/v1/conversations/{engine.id}/ticket")).json() == {"ticket": taken}
    assert (await http.put("/v1/desk/presence", json={"status": "away"})).json()["chats"] == 1
    assert (await http.put("/v1/desk/limit", json={"person": "owner", "max_chats": 9})).json()[
        "status"
    ] == "away"
    assert (await http.get("/v1/desk/people")).json()["people"][0]["max_chats"] == 9
    assert (await http.get("/v1/desk/queues")).json()["queues"][0]["held"] == 1
    assert (await http.post(f"/v1/tickets/{taken['id']}/resolve")).json()["ending"] == "resolved"
    assert len((await http.get("/v1/tickets", params={"state": "closed"})).json()["tickets"]) == 2
    assert (await http.get("/v1/webhooks/failing")).json() == {"deliveries": []}


async def test_a_person_in_another_help_desk_has_no_ticket(engine):
    release = await engine.deploy()
    dispatcher = engine.playcall._backend.dispatcher
    attend = Command(id="a", actor="crm", name="attend", arguments={"parameters": {"tier": "gold"}})
    await dispatcher.command(engine.id, attend, start_of(engine.id, release))
    reply = await engine.send("hello")
    assert (said(reply), reply.owner, reply.parameters) == ([], "person", {"tier": "gold"})
    await dispatcher.command(
        engine.id, Command(id="b", actor="agent1", name="reply", arguments={"text": "Hi"})
    )
    assert await engine.texts() == [("customer", "hello"), ("person", "Hi")]
    assert (await engine.playcall.desk.tickets(), engine.model.asked) == ([], [])


async def test_people_race_for_tickets_while_a_worker_is_killed(temporal, tmp_path):
    async with running_engine(temporal, tmp_path) as engine:
        result = await race(engine, people=5, tickets=15)
    assert (result.taken, result.distinct, result.resolved, result.claimants) == (15, 15, 15, 15)
