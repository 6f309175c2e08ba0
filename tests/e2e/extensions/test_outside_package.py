"""The package in the guide to extending, installed outside the repository and used through the commands."""

import json
import os
import shutil
import sqlite3
from contextlib import closing

import pytest

from tests.support.engine import eventually
from tests.support.packages import guide_files, install_guide_package


@pytest.fixture
def site(cli):
    install_guide_package(site := cli.folder / "site")
    cli.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [str(site), cli.environ.get("PYTHONPATH")]))
    cli.environ["PLAYCALL_MODEL"] = "acme:v1"
    files = {path: text for path, text in guide_files().items() if path.endswith(".yaml")}
    playbook = {"goal": "Give credit.", "steps": "- Use ${TOOL: credits}.", "model": {"name": "acme:v1"}}
    cli.write_agent(files | {"playbooks/help.yaml": playbook})
    return site


def query(cli, sql):
    with closing(sqlite3.connect(cli.folder / "agent/credits.db")) as database:
        return database.execute(sql).fetchall()


def credit(order, amount):
    return f"Call credit {json.dumps({'order_id': order, 'amount': amount})}"


async def test_guards_hold_the_channel_gets_every_reply_and_the_conversation_replays(
    cli, site, temporal_address
):
    query(cli, "CREATE TABLE credits (order_id, amount)")
    await cli.run("check")
    chat = await cli.start("chat", "--temporal", temporal_address, "--conversation", "outside")

    async def say(text, answer):
        chat.process.stdin.write(f"{text}\n".encode())
        await chat.shows(answer)

    await say(credit("A-1", 80), "allowed only if amount <= 50")
    await say(credit("A-1", 20), r"Credit 20 for A-1\?")
    assert query(cli, "SELECT * FROM credits") == []
    await say("yes", r"Result: .*\[\[20\]\]")
    await say(credit("a 1", 30), r"Credit 30 for a 1\?")
    await say("yes", "allowed only once")
    assert query(cli, "SELECT * FROM credits") == [("A-1", 20)]

    # The logbook's folder has been missing, so the first reply has failed and the others wait behind it.
    def problems():
        with closing(sqlite3.connect(cli.folder / "agent/.playcall/playcall.db")) as store:
            return store.execute("SELECT problem FROM outbox WHERE problem != ''").fetchall()

    assert await eventually(problems) == [("channels/audit: No such file or directory",)]
    logbook = cli.folder / "agent/logs/messages.txt"
    logbook.parent.mkdir()
    await eventually(lambda: logbook.exists() and "only once" in logbook.read_text())
    expected = ["amount <= 50", "Credit 20 for A-1?", "[[20]]", "Credit 30", "only once"]
    for line, words in zip(logbook.read_text().splitlines(), expected, strict=True):
        assert line.startswith("outside: ") and words in line
    chat.process.stdin.close()
    assert await chat.ended() == 0

    shutil.rmtree(site)
    assert "replays exactly" in (await cli.run("replay", "outside")).out
    await cli.run("audit", "verify")
    findings = (await cli.run("check", status=1)).out
    assert "openapi, python, function, documents, web_search" in findings
    assert "'acme:v1' names no known provider" in findings


async def test_check_schemas_and_doctor_know_the_package(cli, site):
    await cli.run("schemas")
    assert "SqliteTool" in (cli.folder / "agent/.schemas/tools.json").read_text()
    assert "LogbookChannel" in (cli.folder / "agent/.schemas/channels.json").read_text()

    report = (await cli.run("doctor", "--quick")).out
    assert "Model: acme:v1, through Acme." in report and "It called credit in help" in report
    assert "Acme has no model v2." in (await cli.run("doctor", "--quick", "--model", "acme:v2", status=1)).out
