"""`playcall replay`, `save` and `test`, as processes."""

import asyncio
import json

import pytest

from tests.support.engine import write_agent
from tests.support.stories import a_return


@pytest.mark.sqlite
async def test_replay_save_and_test(engine, command):
    await a_return(engine)
    engine.model.script = lambda asked: "Hello."
    await engine.playcall.send("second", "<script>hi</script>")
    await engine.entries()
    await engine.entries(conversation="second")
    write_agent(engine.folder / "edited", {"playbooks/steering.yaml": {"goal": "Other."}})
    engine.model.script = lambda asked: "<b>No.</b>\x1b[2J"

    one, many, missing, trial, saved = await asyncio.gather(
        command("replay", engine.id),
        command("replay", "--since", "1h", "--json"),
        command("replay", "nope"),
        command("replay", "--against", "edited", "--html", "out.html", "--fail-on", "action"),
        command("save", engine.id, "agent", "--scenario", "a return"),
    )
    assert (one[0], "replays exactly. Confirmed: turns 2, prompts 8" in one[1]) == (0, True)
    assert (many[0], json.loads(many[1])["confirmed"]) == (0, 2)
    assert missing == (1, "Error: There is no conversation nope.\n")
    assert (trial[0], "\x1b" in trial[1]) == (1, False)
    assert "0 same, 1 reworded, 0 different action, 1 different outcome." in trial[1]
    page = (engine.folder / "out.html").read_text()
    assert ("&lt;script&gt;hi" in page, "<script" in page, "<b>No." in page) == (True, False, False)
    assert (saved[0], "Wrote agent/tests/a return.yaml" in saved[1]) == (0, True)
    assert {"what": "replay"} in await engine.events("audit.read")

    write_agent(engine.folder / "agent", {"tests/no.yaml": "turns: [{user: hi, expect: {reply: no}}]"})
    options = ("--model", "openai:scripted")
    failing, passing, empty = await asyncio.gather(
        command("test", "agent", *options, "--junit", "out.xml", "--gaps"),
        command("test", "agent", *options, "--only", "no", "--repeat", "3"),
        command("test", "edited", *options),
    )
    assert (failing[0], passing[0], empty[0]) == (1, 0, 2)
    assert "FAIL a return" in failing[1]
    assert "not called: orders.getOrder" in failing[1]
    assert 'failures="1"' in (engine.folder / "out.xml").read_text()
    assert "pass^1 1.00, pass^2 1.00, pass^3 1.00" in passing[1]


@pytest.mark.sqlite
async def test_a_bundle_replays_without_the_store(engine, command):
    await a_return(engine)
    await engine.entries()
    assert (await command("audit", "export", engine.id, "--output", "it.bundle"))[0] == 0
    status, output = await command("replay", "--bundle", "it.bundle", "--data", "nowhere")
    assert (status, "replays exactly" in output) == (0, True)
