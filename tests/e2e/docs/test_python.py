"""The manual's Python runs, with the addresses and ids of a test's engine in place of its own."""

import ast
import asyncio
import base64
import re
from datetime import UTC, datetime
from functools import reduce

import pytest
from standardwebhooks import Webhook

from tests.support.engine import eventually
from tests.support.google_clients import DIRECT, google_apis
from tests.support.manual import SAMPLE_PAGES, loose_blocks, text
from tests.support.model import finish


@pytest.fixture
def sample(engine, temporal_address):
    swaps = {
        "Playcall.connect(": f"Playcall.connect(task_queue={engine.tuning.task_queue!r}, ",
        '"127.0.0.1:7233"': repr(temporal_address),
        '".playcall/playcall.db"': repr(str(engine.database)),
        '"c1"': repr(engine.id),
    }

    async def run(page, **names):
        (code,) = loose_blocks(f"docs/guides/{page}.md", "python")
        compiled = compile(swapped(code, swaps), page, "exec", flags=ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
        if running := eval(compiled, names):
            await running
        return names

    return run


def swapped(code, swaps):
    return reduce(lambda code, pair: code.replace(*pair), swaps.items(), code)


def test_every_page_with_python_is_run_here():
    pages = {page for page in SAMPLE_PAGES if loose_blocks(page, "python")}
    assert pages == {
        f"docs/guides/{name}.md"
        for name in ("api", "companion", "dialogflow", "queues", "replay", "webhooks")
    }


async def test_the_client_and_replay(engine, sample, temporal_address, capsys):
    await engine.deploy()
    await (await sample("api"))["main"](temporal_address, str(engine.database), engine.folder / "agent")
    assert "PENDING ['You said: Hello']" in capsys.readouterr().out
    assert (await sample("replay"))["result"].confirmed


async def test_the_assistant_and_the_desk(engine, sample):
    await engine.deploy()
    engine.model.answers(finish("ESCALATED"))
    engine.model.companion = lambda asked: "Thirty days."
    await engine.send("A person, please")
    await engine.entries()
    assert (await sample("companion", playcall=engine.playcall))["item"].text == "Thirty days."
    await sample("queues")
    assert "Hello, let me look at that." in [said for _, said in await engine.texts()]
    assert (await engine.playcall.conversation(engine.id)).owner == "bot"


async def test_checking_a_webhooks_signature(sample):
    secret, now, body = f"whsec_{base64.b64encode(bytes(32)).decode()}", datetime.now(UTC), '{"type": "a"}'
    headers = {
        "webhook-id": "1",
        "webhook-timestamp": str(int(now.timestamp())),
        "webhook-signature": Webhook(secret).sign("1", now, body),
    }
    assert (await sample("webhooks", secret=secret, raw_body=body, headers=headers))["event"] == {"type": "a"}


async def test_googles_clients(engine):
    await engine.deploy()
    async with google_apis(engine.playcall) as google:
        swaps = {
            '"127.0.0.1:8001"': f"{google.address!r}, {DIRECT}",
            "support.example.com:8443": google.address,
            "http://127.0.0.1:8000": google.url,
            "sessions/s1": f"sessions/{engine.id}",
        }
        *connecting, listening = (
            swapped(code, swaps) for code in loose_blocks("docs/guides/dialogflow.md", "python")
        )
        printed = []
        names = {"api_key": "unused", "print": lambda *values: printed.extend(map(str, values))}
        await asyncio.to_thread(exec, "".join(connecting), names)
        assert printed == ["['You said: hello']"]
        await asyncio.to_thread(names["over_rest"].detect_intent, names["hello"])

        ticket = await engine.playcall.desk.take_over(engine.id, "To help")
        await engine.playcall.desk.reply(ticket.id, "A person here.")
        listener = asyncio.ensure_future(asyncio.to_thread(exec, listening, names))
        await eventually(lambda: "A person here." in printed)
        await engine.playcall.desk.resolve(ticket.id, "Done")
        await listener


def test_the_clients_methods_that_are_named_exist(engine):
    named = []
    for row in re.findall(r"^\|.*?\| (.*?) \|", text("docs/reference/api.md"), re.MULTILINE):
        if heading := re.fullmatch(r"On `(playcall.*)`", row):
            owner = heading[1]
        elif row in ("Holds", "Receive"):
            owner = None
        elif owner:
            named += [f"{owner}.{name}" for name in re.findall(r"(?:^|, )`([a-z_.]+)[(`]", row)]
    assert len(named) > 50
    for name in named:
        assert reduce(getattr, name.split(".")[1:], engine.playcall)
