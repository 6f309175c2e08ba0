"""Imported agents hold conversations on the real engine."""

from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from tests.support.engine import said
from tests.support.exports import AGENT, FLOW, HOOK, SCHEMA, SPEC, ZERO, Imported
from tests.support.model import call


async def deploy(engine, answer, changes):
    """`changes` is a function of the mock's URL. Gives the bodies that the mock receives."""
    bodies = []

    async def mock(request):
        bodies.append(await request.json())
        return JSONResponse(answer)

    url = await engine.serve(Starlette(routes=[Route("/{path:path}", mock, methods=["POST"])]))
    await engine.playcall.operations.deploy(Imported(engine.folder, changes(url)).release)
    await engine.start_worker()
    return bodies


async def test_a_playbook_uses_its_api_and_a_data_store_that_is_still_empty(engine):
    bodies = await deploy(engine, {"days": 4}, lambda url: {SCHEMA: SPEC.replace("http://127.0.0.1:9", url)})
    engine.model.answers(call("find_order", id="A1"), call("faq", query="documents folder"), "Four days.")
    assert said(await engine.send("Where is A1?")) == ["Four days."]
    assert bodies == [{"id": "A1"}]
    assert engine.model.asked[-1].result["snippets"] == []


async def test_a_flow_fills_its_form_and_follows_a_webhook_that_names_a_page_by_id(engine):
    answer = {"targetPage": f"{AGENT}/flows/{ZERO}/pages/page-2"}

    def changes(url):
        return {
            "agent.json": {"startPlaybook": "", "startFlow": "Claim"},
            HOOK: {"genericWebService": {"uri": url}},
        }

    bodies = await deploy(engine, answer, changes)
    # The phrases in en-gb must not take the place of those in en.
    assert said(await engine.send("my package is broken")) == ["Which size?"]
    assert said(await engine.send("big")) == ["Filed: L.", "Done."]
    assert (bodies[0]["fulfillmentInfo"]["tag"], bodies[0]["sessionInfo"]["parameters"]) == (
        "file",
        {"size": "L"},
    )


async def test_a_message_in_another_language_alone_is_not_said(engine):
    greeting = {"messages": [{"text": {"text": ["Bonjour"]}, "languageCode": "fr"}]}
    route = {"intent": "claim.start", "triggerFulfillment": greeting, "targetPage": "Size"}
    changes = {"agent.json": {"startPlaybook": "", "startFlow": "Claim"}, FLOW: {"transitionRoutes": [route]}}
    await deploy(engine, {}, lambda url: changes)
    assert said(await engine.send("my package is broken")) == ["Which size?"]
