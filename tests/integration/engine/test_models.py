"""What an agent says about its models: which runs where, how it thinks, and what it costs."""

import time

import pytest
from starlette.responses import Response

from playcall.audit.replay import exact, recording
from playcall.authoring.folder import build_release
from playcall.engine.records.requests import Reply
from playcall.simulation.local_models import LocalModels
from playcall.simulation.replay.comparison import compare
from playcall.store.journal import journal
from playcall.store.releases import Releases
from tests.support.companion import asked, begin, companion
from tests.support.engine import said, write_agent
from tests.support.model import Says, call, chunks, finish
from tests.support.providers import REASONING, provider_server

TWO = {
    "agent.yaml": {"name": "two", "start": "lobby"},
    "playbooks/lobby.yaml": {"goal": "Greet.", "steps": "- Use ${PLAYBOOK: expert}."},
    "playbooks/expert.yaml": {"goal": "Advise."},
}


async def recorded(engine):
    await engine.playcall.conversation(engine.id)
    return await recording.load(engine.store, Releases(engine.store), engine.id)


async def streamed(engine, text):
    """The reply, and what a client shows of the stream just before it."""
    shown = ""
    async for event in engine.playcall.stream(engine.id, text):
        if isinstance(event, Reply):
            return said(event), shown
        shown = (
            "" if event.type == "discard" else shown + event.data.get("text", "") * (event.type == "token")
        )
    raise AssertionError("no reply")


async def test_a_playbook_has_its_own_model_and_each_call_its_cost(engine):
    async with provider_server("anthropic") as claude:
        engine.environ |= claude.environ
        changes = {
            "agent.yaml": {
                "model": {"temperature": 0.5, "prices": {"OpenAI: scripted": {"input": 10, "output": 100}}}
            },
            "playbooks/expert.yaml": {"model": {"name": claude.spec, "thinking": "high"}},
        }
        await engine.deploy(changes, TWO)
        engine.model.answers(call("run_expert"), "Anything else?")
        claude.answers(Says("Buy a kettle.") + finish())
        assert said(await engine.send("Advise me")) == ["Buy a kettle.", "Anything else?"]
        assert ([each.goal for each in claude.asked], claude.asked[0].thinking) == (["Advise."], "high")
        assert {each.body["temperature"] for each in engine.model.asked} == {0.5}

        calls = [event["call"] for event in await engine.events("model.called")]
        assert [each["model"] for each in calls] == ["openai:scripted", claude.spec, "openai:scripted"]
        usage = calls[1]["answer"]["usage"]
        listed = (usage["input"] * 2 + usage["output"] * 10) / 1e6
        assert [each["answer"]["usage"]["cost"] for each in calls] == pytest.approx([0.002, listed, 0.002])

        timeline = await engine.playcall.audit.show(engine.id)
        figures = await engine.playcall.overview.figures(time.time() - 60, time.time() + 60, "two")
        for by_playbook in (timeline.cost_by_playbook, figures.cost):
            dollars = {name: each.dollars for name, each in by_playbook.items()}
            assert dollars == pytest.approx({"lobby": 0.004, "expert": listed})
        assert timeline.cost_in_words.startswith("$0.015 (lobby: $0.0040; expert: $0.011)")

        past, runner = await recorded(engine), LocalModels(engine.environ)
        assert exact.replay(past).confirmed
        assert (await compare(past, engine.release, runner)).calls_reused == 3
        changes["playbooks/expert.yaml"]["model"]["thinking"] = "low"
        claude.answers(Says("Buy a kettle.") + finish())
        cheaper = await compare(past, build_release(write_agent(engine.folder / "low", changes, TWO)), runner)
        await runner.aclose()
    assert (cheaper.calls_asked, claude.asked[-1].thinking) == (1, "low")
    assert cheaper.new_cost.dollars < cheaper.recorded_cost.dollars


async def test_a_model_with_no_known_price_is_never_shown_as_free(engine):
    await engine.deploy({}, TWO)
    await engine.send("hello")
    timeline = await engine.playcall.audit.show(engine.id)
    assert (timeline.cost.unpriced, timeline.cost_in_words) == (1, "no known price")


async def test_no_other_model_stands_in_for_one_that_cannot_be_opened(engine):
    await engine.deploy({}, TWO)
    await engine.deploy({"playbooks/lobby.yaml": {"model": "anthropic:any"}}, TWO)
    reply = await engine.send("hello")
    assert (reply.state, engine.model.asked) == ("FAILED", [])
    assert "ANTHROPIC_API_KEY" in (await engine.events("engine.failed"))[0]["reason"]


async def test_a_call_that_is_written_as_text_is_corrected_and_never_run(engine):
    await engine.deploy()
    written = '{"name": "getOrder", "arguments": {"id": "A-2"}}'
    engine.model.answers(
        f"One moment.\n```json\n{written}\n```", call("getOrder", id="A-1"), "It has shipped."
    )
    assert await streamed(engine, "Where is A-1?") == (["It has shipped."], "It has shipped.")
    assert "written as text" in engine.model.asked[1].last
    assert [event["use"]["arguments"] for event in await engine.events("tool.called")] == [{"id": "A-1"}]
    assert exact.replay(await recorded(engine)).confirmed


async def test_reasoning_from_a_model_that_had_shown_none_is_withdrawn(engine):
    await engine.deploy()
    engine.model.answers("Hello.", f"{REASONING} </think> I can offer 10%.")
    await engine.send("hello")
    assert await streamed(engine, "A discount?") == (["I can offer 10%."], "I can offer 10%.")


async def test_reasoning_that_is_kept_for_the_provider_is_masked_in_the_journal(engine):
    card = "4242 4242 4242 4242"
    thinks = f'data: {{"choices": [{{"delta": {{"reasoning_content": "Their card is {card}."}}}}]}}\n\n'
    await engine.deploy()
    engine.model.answers(Response(thinks + "".join(chunks(call("getOrder", id="A-1")))), "It has shipped.")
    await engine.send(f"I paid A-1 with {card}")
    assert card in engine.model.asked[1].messages[-2]["reasoning_content"]
    await engine.playcall.conversation(engine.id)
    stored = b"".join(
        entry.body for entry in await engine.store.read(journal.entries, engine.id, masked=True)
    )
    assert b"Their card is" in stored and b"4242 4242" not in stored


async def test_the_companion_has_its_own_model_and_its_own_cost(engine):
    async with provider_server("gemini") as gemini:
        engine.environ |= gemini.environ
        gemini.answers("Within 30 days.")
        await begin(engine, companion(trigger="never", model=gemini.spec))
        assert (await asked(engine))[-1].text.startswith("Within 30 days.")
    assert engine.model.companion_asked == []
    timeline = await engine.playcall.audit.show(engine.id)
    assert timeline.cost_by_playbook[""].dollars == timeline.cost.dollars > 0


async def test_an_agent_that_names_every_model_may_write_without_the_option(engine):
    files = {
        "tools/pay.yaml": {"python": "pay.py"},
        "tools/pay.py": 'def pay() -> str:\n    """Pays."""\n    return "paid"\n',
        "playbooks/lobby.yaml": {"model": "openai:scripted", "tools": ["pay"]},
        "playbooks/expert.yaml": {"model": "openai:scripted"},
    }
    await engine.deploy(files, TWO, worker=False)
    await engine.start_worker(model_chosen=False)
    engine.model.answers(call("pay"), "Done.")
    await engine.send("Pay")
    assert engine.model.asked[1].last == "paid"
