"""Another package's tool kind in a flow and in the companion, and what a worker without the package does."""

import sqlite3
import sys
from contextlib import closing

import pytest

from playcall.store import outbox
from tests.support.companion import answered, begin
from tests.support.engine import eventually, said
from tests.support.model import call
from tests.support.packages import forget_packages, guide_files

CREDIT = {"name": "credits", "input": {"order_id": "A-1", "amount": 20}}


@pytest.fixture
def credits(site, monkeypatch):
    monkeypatch.chdir(site)
    with closing(sqlite3.connect("credits.db")) as database:
        database.execute("CREATE TABLE credits (order_id, amount)")
        yield lambda: database.execute("SELECT * FROM credits").fetchall()


def flow_agent():
    route = {"when": "true", "tool": CREDIT, "say": "Credited.", "end_flow": "OK"}
    return {
        "agent.yaml": {"name": "desk", "start": "goodwill"},
        "flows/goodwill.yaml": {"routes": [route]},
        "tools/credits.yaml": guide_files()["tools/credits.yaml"],
    }


async def test_a_flow_asks_before_the_write(credits, engine):
    await engine.deploy(base=flow_agent())
    assert (said(await engine.send("Hello")), credits()) == (["Credit 20 for A-1?"], [])
    assert said(await engine.send("yes"))[0] == "Credited."
    assert credits() == [("A-1", 20)]


async def test_the_companion_proposes_only_what_the_guards_allow(credits, engine):
    async def proposals(amount):
        credit = call("credit", order_id="A-1", amount=amount)
        engine.model.companion = lambda asked: "No." if asked.after_call else credit
        return [use for use in (await answered(engine, "Credit it")).calls if use.state == "proposed"]

    files = {"tools/credits.yaml": guide_files()["tools/credits.yaml"]}
    companion = await begin(engine, files | {"companions/default.yaml": {"tools": ["credits"]}})
    assert await proposals(80) == []
    (use,) = await proposals(20)
    assert (await companion.decide(use.id, "confirm")).state == "ok"
    assert credits() == [("A-1", 20)]


async def test_a_worker_without_the_package_sends_nothing_and_says_what_is_missing(credits, site, engine):
    channel = {"channels/audit.yaml": guide_files()["channels/audit.yaml"]}
    await engine.deploy(channel, flow_agent(), worker=False)
    sys.path.remove(str(site))
    forget_packages()
    await engine.start_worker()
    await engine.send("Hello")
    assert ((await engine.send("yes")).owner, credits()) == ("queue", [])
    failing = await eventually(lambda: engine.store.read(outbox.failing, 1))
    assert failing[0].problem.startswith("channels/audit: The channel `logbook` is not installed here.")
