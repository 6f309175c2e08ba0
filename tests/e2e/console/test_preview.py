import asyncio
import re

import yaml
from playwright.async_api import expect
from sqlalchemy import func, select

from playcall.store.tables import conversations
from tests.e2e.console.browser import HOSTILE, look
from tests.support.companion import stalling
from tests.support.engine import write_agent
from tests.support.model import call, finish


async def say(page, text):
    await page.get_by_label("Message").fill(text)
    await page.keyboard.press("Enter")


def chat(page):
    return page.get_by_role("log")


async def test_a_preview_is_saved_as_an_example_which_the_next_prompt_uses(engine, console):
    deployed = await engine.deploy()
    write_agent(console.folder, {"playbooks/returns.yaml": {"goal": "returns, as drafted"}})
    engine.shop.on_order = lambda order: {"item": HOSTILE}
    answers = call("run_returns", summary="Wants a return"), call("getOrder", id="A-1"), f"It is {HOSTILE}"
    engine.model.answers(*answers, call("run_returns", summary="Again"), "Hello again")
    page = await console.page("/console/preview", "author")
    await say(page, f"Return A-1 {HOSTILE}")
    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    await expect(chat(page).locator(".text")).to_have_text([f"Return A-1 {HOSTILE}", f"It is {HOSTILE}"])
    assert engine.model.asked[1].goal == "returns, as drafted"

    await page.reload()
    returns = page.get_by_role("region", name="steering").get_by_role("region", name="returns")
    await returns.get_by_text("orders.getOrder").click()
    await expect(returns.locator("pre").last).to_contain_text(HOSTILE)
    await look(page, "preview")
    await returns.get_by_role("button", name="Save as example").click()
    await expect(page.get_by_label("What will be stored")).to_have_value(re.compile("getOrder"))
    await page.get_by_label("Name").fill("kettle")
    await look(page, "save-example")
    assert not (console.folder / "playbooks/returns").exists()
    await page.keyboard.press("Enter")
    await expect(page.get_by_text("The draft has changed")).to_be_visible()

    await page.get_by_role("button", name="New preview").click()
    await say(page, "Another one")
    await expect(chat(page)).to_contain_text("Hello again")
    assert f"It is {HOSTILE}" in engine.model.asked[-1]
    assert f"It is {HOSTILE}" not in engine.model.asked[2]
    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    await returns.get_by_role("button", name="Prompt").click()
    await expect(page.get_by_role("row", name="kettle used")).to_be_visible()
    await expect(page.get_by_role("dialog")).to_contain_text(engine.model.asked[-1].system)
    await look(page, "prompt")
    assert (await engine.playcall._backend.releases.current()).id == deployed.id


async def test_a_write_waits_for_the_author_and_nothing_is_stored(engine, console):
    await engine.deploy()
    refund = call("createRefund", order_id="A-1"), call("createRefund", order_id="A-2")
    engine.model.answers(*refund, finish("ESCALATED", "Wants a person"))
    page = await console.page("/console/preview", "author")
    await say(page, "Refund both")
    asked = page.get_by_role("form", name="about to write")
    await asked.get_by_label("Output").fill('{"made": "up"}')
    await look(page, "preview-write")
    await asked.get_by_role("button", name="Pretend").click()
    await expect(asked).to_contain_text("A-2")
    assert (engine.model.asked[1].result, engine.shop.refunds) == ({"made": "up"}, [])

    await asked.get_by_role("button", name="Really send it").click()
    await expect(chat(page)).to_contain_text("A preview makes no ticket")
    assert [body for _, body in engine.shop.refunds] == [{"order_id": "A-2"}]
    assert await engine.store.read(lambda tx: tx.scalar(select(func.count()).select_from(conversations))) == 0

    await expect(page.get_by_role("button", name="Send", exact=True)).to_be_enabled()
    await page.get_by_role("button", name="Save all as a test").click()
    await page.get_by_label("Name").fill("both")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("link", name="tests/both.yaml")).to_be_visible()
    assert (
        yaml.safe_load((console.folder / "tests/both.yaml").read_text())["turns"][0]["user"] == "Refund both"
    )


async def test_a_preview_starts_anywhere_and_plays_the_client_and_the_clock(engine, console):
    returns = {
        "tools": ["browser"],
        "follow_ups": {"check_in": {"after": "2h"}},
        "steps": "- Use ${FLOW: survey}.",
    }
    await engine.deploy(
        {
            "playbooks/returns.yaml": returns,
            "tools/browser.yaml": {"function": {"input": {"type": "object"}}},
            "flows/survey.yaml": {"entry": {"say": "How did we do?"}},
        }
    )
    engine.model.answers(call("browser"), call("schedule_check_in"), "I will check in.", call("run_survey"))
    page = await console.page("/console/preview", "author")
    await page.get_by_role("button", name="Set up").click()
    await page.get_by_label("Start in").select_option("returns")
    await page.get_by_label("Session parameters").fill('{"order_id": "B-7"}')
    await page.get_by_role("button", name="Start").click()
    await expect(page.get_by_role("dialog")).to_have_count(0)
    await say(page, "Hello")
    await page.get_by_label("Output").fill("the cart")
    await page.get_by_role("button", name="Give this result").click()
    await page.get_by_role("button", name="Skip 2 h").click()

    await expect(chat(page)).to_contain_text("How did we do?")
    first, second, *_ = engine.model.asked
    assert (first.goal, "B-7" in first, second.result) == ("returns", True, "the cart")


async def test_a_reply_streams_and_a_new_preview_drops_it(engine, console):
    await engine.deploy()
    engine.model.answers(stalling("One moment, while I look that up", asyncio.Event()), "Afresh")
    page = await console.page("/console/preview", "author")
    await say(page, "First")
    await expect(chat(page).locator("[aria-busy]")).to_contain_text("One")

    await page.get_by_role("button", name="New preview").click()
    await say(page, "Second")
    await expect(chat(page).locator(".text")).to_have_text(["Second", "Afresh"])
