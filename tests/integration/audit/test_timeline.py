"""Timelines and prompts, as data, over HTTP and in the terminal."""

import json

import pytest
from typer.testing import CliRunner

from playcall.audit import inspection
from playcall.audit.bundle import verify_bundle
from playcall.cli.main import app
from playcall.core.errors import BadInput, NotFound
from playcall.core.journal import JournalEvent
from playcall.core.messages import Buttons, File, Message
from playcall.engine.events import event_of
from playcall.engine.records.effects import Upgrade
from playcall.engine.records.requests import Reply
from playcall.store.journal import journal
from tests.support.model import call


async def test_the_timeline_says_who_did_what_and_why(store):
    moments = (await inspection.show(store, "audited", "auditor-1")).moments
    thought = next(moment for moment in moments if moment.kind == "model.called")
    assert (thought.title, thought.depth) == ("Model openai:scripted asked for steering", 1)
    assert thought.details["release"] == moments[0].details["release"]
    assert (thought.details["examples"], thought.details["dropped (never)"]) == (
        "greeting (always)",
        "retired",
    )
    assert thought.details["tokens"].startswith("100 in (0 cached), 10 out")
    told = [(moment.actor, moment.title) for moment in moments]
    for expected in (
        ("customer", "Customer: My pin. Refund A-1 to ⟦card 1⟧"),
        ("bot", "Write orders.createRefund"),
        ("engine", "returns ended OK"),
        ("engine", "Bot: Refunded.\nBot: Anything else?"),
        ("owner", "Command: close"),
    ):
        assert expected in told
    assert told[-1] == ("auditor-1", "Journal read: timeline")


async def test_unknown_kinds_and_shapes_are_shown_field_by_field(store):
    for kind in ("parcel.lost_again", "tool.called"):
        await store.write(
            journal.annotate,
            "audited",
            JournalEvent(kind=kind, actor="agent-1", at=1, body={"where": ["Oslo"]}),
        )
    *_, unknown, misshapen, _ = (await inspection.show(store, "audited", "auditor-1")).moments
    assert (unknown.title, misshapen.title) == ("Parcel lost again", "Tool called")
    assert unknown.details == misshapen.details == {"where": '["Oslo"]'}


async def test_over_http_the_prompt_is_what_the_model_got(engine):
    await engine.deploy()
    engine.model.answers(call("getOrder", id="A-1"), "A kettle.")
    await engine.send("What is A-1?")
    http, path = await engine.http(), f"/v1/conversations/{engine.id}/audit"
    last = [
        moment for moment in (await http.get(path)).json()["moments"] if moment["kind"] == "model.called"
    ][-1]
    prompt, asked = (await http.get(f"{path}/prompts/{last['sequence']}")).json(), engine.model.asked[-1]
    assert prompt["instructions"] == asked.system
    assert [function["name"] for function in prompt["functions"]] == list(asked.functions)
    assert (prompt["messages"][0]["text"], prompt["messages"][-1]["output"]) == ("What is A-1?", asked.result)
    for sequence in (1, 0, 10**30):
        assert (await http.get(f"{path}/prompts/{sequence}")).status_code == 404
    key = (await http.get("/v1/audit/key")).json()["key"]
    assert verify_bundle((await http.get(f"{path}/bundle")).content, [key]).pinned
    assert (await http.get("/v1/audit/verification")).json()["intact"]
    assert (await http.get("/v1/conversations/nobody/audit")).status_code == 404


def playcall(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_commands_need_only_the_store(data):
    shown = playcall("audit", "show", "audited", "--data", data).stdout
    assert "hello \\x1b[2J" in shown and "│     9  forged" in shown
    assert "\x1b" not in shown and "zq7351" not in shown
    assert "Goal: steering" in playcall("audit", "show", "audited", "--prompt", 4, "--data", data).stdout
    url = f"sqlite:///{data}/playcall.db"
    assert (
        json.loads(playcall("audit", "show", "audited", "--json", "--database", url).stdout)["faults"] == []
    )
    assert "Intact" in playcall("audit", "verify", "--data", data).stdout
    with pytest.raises(NotFound, match="no conversation x"):
        playcall("audit", "show", "x", "--data", data)

    file, key = data / "case.jsonl", playcall("audit", "key", "--data", data).stdout.strip()
    playcall("audit", "export", "audited", "-o", file, "--data", data)
    with pytest.raises(BadInput, match="File exists"):
        playcall("audit", "export", "audited", "-o", file, "--data", data)
    assert "not pinned" in playcall("audit", "verify", file).stdout
    assert "as expected" in playcall("audit", "verify", file, "--key", key).stdout
    assert "Journal exported" in playcall("audit", "show", file).stdout
    file.write_bytes(file.read_bytes().replace(b"Hello.", b"Hullo."))
    failed = playcall("audit", "verify", file)
    assert failed.exit_code == 1 and "Entry 4 was changed" in failed.stdout

    playcall("privacy", "erase", "audited", "--reason", "case 7", "--data", data)
    shown = playcall("audit", "show", "audited", "--data", data).stdout
    assert "Turn received (erased)" in shown and "reason: case 7" in shown and "hello" not in shown


async def test_an_upgrade_and_the_parts_of_a_message_are_shown(store):
    parts = (File(url="https://shop.example/1.pdf", name="label.pdf"), Buttons(choices=("Yes", "No")))
    reply = Reply(id="r", messages=(Message(text="Print it?", by="person", parts=parts),))
    for body in (Upgrade(version=2), reply):
        await store.write(journal.annotate, "audited", event_of(body, 1))
    *_, upgrade, said, _ = (await inspection.show(store, "audited", "auditor-1")).moments
    assert upgrade.title == "Upgraded to engine version 2"
    assert said.title == "Person: Print it? [file: label.pdf] [buttons: Yes | No]"
