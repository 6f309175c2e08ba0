import json
import re

import pytest
from starlette.responses import JSONResponse

from playcall.authoring.folder import build_release
from playcall.cli.demo_stack import AGENT
from playcall.simulation.doctor.examination import Examination
from playcall.simulation.doctor.probes import examine
from tests.integration.providers.prompts import every_provider
from tests.support.model import call
from tests.support.providers.asked import Turn

DEMO = build_release(AGENT)


def able(asked):
    """Calls a function when an example's opening asks for one, and otherwise talks."""
    if "talk to a human" in asked.last:
        return call("run_escalation")
    return "I can track an order or help you return one."


async def outcomes(model, quick=False):
    examination = Examination(model, DEMO, is_default=True)
    return {subject: outcome async for subject, outcome in examine(examination, quick=quick, on_start=len)}


def not_ok(found):
    return {subject: outcome for subject, outcome in found.items() if outcome.status != "ok"}


@every_provider
async def test_a_sound_provider_passes_on_the_agents_real_prompts(providers, name):
    server, model = await providers.start(name)
    server.script = able
    found = await outcomes(model)
    assert not_ok(found) == {} and len(found) >= 6
    assert {asked.goal for asked in server.asked} >= {each.goal for each in DEMO.playbooks.values()}
    assert any("createRefund" in asked.functions for asked in server.asked)


@pytest.mark.parametrize(
    ("script", "subject", "words"),
    [
        (lambda asked: "I would rather talk.", "A call", "no call"),
        (lambda asked: json.dumps({"name": "finish", "arguments": {}}), "A call", "as text"),
        (lambda asked: call("no_such_function"), "A call", "fits no function"),
        (lambda asked: "" if asked.after_call else able(asked), "A call's result", "nothing"),
        (
            lambda asked: (
                JSONResponse({"error": "bad schema"}, 400) if "createRefund" in asked.functions else "Hi"
            ),
            "Prompts and functions",
            "With refund: .*bad schema",
        ),
    ],
)
async def test_a_failure_is_named_with_a_remedy(providers, script, subject, words):
    server, model = await providers.start("deepseek")
    server.script = script
    failed = {
        key: each for key, each in (await outcomes(model, quick=True)).items() if each.status == "failed"
    }
    assert list(failed) == [subject]
    assert re.search(words, failed[subject].detail) and failed[subject].remedy


@pytest.mark.parametrize(
    ("loses", "subject"),
    [
        (lambda turns: turns[-12:], "The whole prompt is read"),
        (lambda turns: [Turn(turn.role, turn.text) for turn in turns], "An example with a call"),
    ],
    ids=["old messages", "calls"],
)
async def test_a_server_that_silently_drops_part_of_the_prompt_is_found_out(
    providers, monkeypatch, loses, subject
):
    server, model = await providers.start("deepseek")
    server.script = able
    (api,) = server.apis.values()
    monkeypatch.setattr(api, "accept", lambda asked: setattr(asked, "turns", loses(asked.turns)))
    assert {key: each.status for key, each in not_ok(await outcomes(model)).items()} == {subject: "failed"}


async def test_reasoning_in_the_text_gets_a_warning(providers):
    server, model = await providers.start("template", "thinks-to-closing-tag")
    server.script = lambda asked: "Hm.</think>" + able(asked) if isinstance(able(asked), str) else able(asked)
    assert "reasoning parser" in (await outcomes(model, quick=True))["Streaming"].remedy
