"""Flows and handlers on a real Temporal server."""

import asyncio

from playcall.core.journal import EventKind
from tests.support.engine import said
from tests.support.model import call, finish
from tests.support.sandbox import sandboxed_replayer

AGENT = {
    "agent.yaml": {"name": "desk", "start": "menu", "limits": {"turns_per_run": 2}},
    "intents/claim.yaml": {"phrases": ["my parcel is damaged"]},
    "intents/hours.yaml": {"phrases": ["when are you open"]},
    "webhooks/claims.yaml": {"url": {"env": "CLAIMS_URL"}},
    "flows/menu.yaml": {
        "routes": [{"intent": "claim", "playbook": "help"}, {"intent": "hours", "say": "Nine to five."}]
    },
    "playbooks/help.yaml": {
        "goal": "Help.",
        "steps": "Run ${FLOW: claim}.",
        "handlers": [{"trigger": "start", "say": "I am a bot."}],
    },
    "flows/claim.yaml": {
        "inputs": {"name": "string"},
        "outputs": {"claim": "string"},
        "form": {"amount": {"entity": "sys.number", "ask": {"say": "How much, $session.params.name?"}}},
        "routes": [
            {"when": "$page.params.status = FINAL", "webhook": "claims", "say": "Filed.", "end_flow": "OK"}
        ],
    },
}


async def reach_the_form(engine, server, *answers):
    engine.environ["CLAIMS_URL"] = server.url
    await engine.deploy(base=AGENT)
    engine.model.answers(call("run_claim", name="Firstname"), *answers)
    reply = await engine.send("My parcel is damaged")
    assert (said(reply), reply.playbooks) == (
        ["I am a bot.", "How much, Firstname?"],
        ("menu", "help", "claim"),
    )


async def test_flows_and_a_playbook_run_each_other_as_child_workflows(engine, server):
    await reach_the_form(engine, server, "Anything else?", finish("CANCELLED"))
    handles = [engine.temporal.get_workflow_handle(f"playcall/{engine.id}/{number}") for number in (1, 2, 3)]
    assert [(await handle.describe()).workflow_type for handle in handles] == ["flow", "playbook", "flow"]

    for _ in range(2):
        assert said(await engine.send("no idea")) == ["How much, Firstname?"]
    await engine.stop_worker()
    await engine.start_worker()
    server.answer(200, {"sessionInfo": {"parameters": {"claim": "C-7"}}})
    for _ in range(2):
        assert said(await engine.send("twenty", id="same")) == ["Filed.", "Anything else?"]
    assert [request.json["sessionInfo"]["parameters"] for request in server.requests] == [
        {"name": "Firstname", "amount": 20}
    ]
    assert engine.model.asked[-1].result == {"state": "OK", "claim": "C-7"}

    reply = await engine.send("when are you open?")
    assert (said(reply), reply.playbooks) == (["Nine to five."], ("menu",))
    assert (await engine.events(EventKind.FLOW))[-1]["result"]["heard"][0]["intent"] == "hours"

    replayer = sandboxed_replayer()
    for history in await asyncio.gather(*(handle.fetch_history() for handle in handles)):
        await replayer.replay_workflow(history)


async def test_a_webhook_whose_answer_is_lost_is_not_sent_again(engine, server):
    await reach_the_form(engine, server)
    server.then("drop")
    reply = await engine.send("20")
    assert (reply.state, len(server.requests)) == ("ESCALATED", 1)
    assert "Filed." not in said(reply)
    assert (await engine.events(EventKind.ESCALATED))[0]["playbooks"] == ["menu", "help", "claim"]


async def test_a_read_only_webhook_is_tried_again(engine, server):
    engine.environ["CLAIMS_URL"] = server.url
    changes = {"agent.yaml": {"start": "claim"}, "webhooks/claims.yaml": {"read_only": True}}
    await engine.deploy(changes, AGENT)
    server.then("drop")
    reply = await engine.send("hello", parameters={"amount": 5})
    assert (said(reply), reply.state, len(server.requests)) == (["Filed."], "OK", 2)
