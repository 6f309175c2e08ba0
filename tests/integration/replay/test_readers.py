"""What reads a journal copes with masked numbers, older engine versions and upgrades."""

from dataclasses import replace

from playcall.audit.bundle import open_bundle
from playcall.audit.replay.exact import replay
from playcall.audit.replay.recording import plain, recording_of
from playcall.audit.scenarios.saving import draft_example, draft_scenario
from playcall.audit.timeline import timeline_of
from playcall.engine.events import event_of
from playcall.engine.records.effects import Upgrade
from playcall.engine.versions import LATEST
from playcall.simulation.replay.comparison import compare
from playcall.simulation.replay.rerun import Rerun
from tests.support.model import call
from tests.support.stories import a_return


async def test_a_bundle_is_read_when_a_sensitive_number_equals_a_count_of_tokens(engine, runner):
    release = await engine.deploy(
        {"agent.yaml": {"parameters": {"pin": {"type": "number", "sensitive": True}}}}
    )
    script = (call("getOrder", id="A-1"), "A kettle.")
    engine.model.answers(*script)
    await engine.send("What is A-1?", parameters={"pin": 100})
    await engine.entries()
    bundle = await engine.playcall.audit.export(engine.id)
    assert '"usage":{"input":100,' in bundle.decode()
    assert '"pin":"⟦pin 1⟧"' in bundle.decode()

    record = open_bundle(bundle)
    titles = [item.title for item in timeline_of(record, []).moments]
    assert {"Read orders.getOrder", "Bot: A kettle."} <= set(titles)
    recording = recording_of(record.entries, record.releases)
    assert replay(recording).difference is None
    assert "getOrder" in draft_example(recording, "kettle").text
    engine.model.answers(*script)
    assert (await compare(recording, release, runner)).verdict == "same"


async def test_an_upgrade_changes_no_comparison_and_no_saved_scenario(engine, recorded, runner):
    await a_return(engine)
    recording = await recorded()
    first, *rest = recording.events
    first.body["version"] = 1
    at = next(index for index, event in enumerate(rest) if event.kind == "model.called")
    upgrade = event_of(plain(Upgrade(version=LATEST)), rest[at].at, kind="engine.upgraded")
    upgraded = replace(recording, events=[first, *rest[:at], upgrade, *rest[at:]])

    assert Rerun(upgraded, engine.release, runner, None).conversation.state.session.version == LATEST
    comparison = await compare(upgraded, engine.release, runner)
    assert (comparison.verdict, comparison.calls_asked) == ("same", 0)
    assert draft_scenario(upgraded, "a").text == draft_scenario(recording, "a").text
