import yaml
from playwright.async_api import expect

from tests.e2e.console.browser import HOSTILE, look
from tests.e2e.console.test_playbooks import save
from tests.support.callers import holding
from tests.support.companion import FILES, picks


async def create(page, noun, name):
    await page.get_by_role("button", name=f"New {noun}").click()
    await page.get_by_role("dialog").get_by_label("Name").fill(name)
    await page.keyboard.press("Enter")


async def test_a_new_companion_and_profile_are_tried_in_the_simulator(engine, console):
    await engine.deploy(FILES)
    engine.model.companion = picks("warranty", step=1, reply="So sorry!")
    page = await console.page("/console/companion", "author")
    await create(page, "companion", "billing")
    await page.get_by_label("Overarching guidance").fill("Be brief.")
    await page.get_by_label("playbooks serve as guidance").uncheck()
    await page.get_by_role("link", name="Guidance").click()
    await page.get_by_role("button", name="Add entry").click()
    await page.keyboard.type("warranty")
    await page.get_by_label("Condition").fill("Something broke")
    await page.get_by_role("textbox", name="Step 1").fill("Say sorry.")
    await look(page, "companion")
    await page.get_by_role("navigation", name="Parts").get_by_role("link", name="Tools").click()
    await page.get_by_label("Use of policy").select_option("Questions only")
    await save(page)
    await look(page, "companion-tools")
    await create(page, "profile", "vip")
    await expect(page.get_by_role("combobox", name="Companion")).to_have_value("billing")
    await save(page)
    companion = yaml.safe_load((console.folder / "companions/billing.yaml").read_text())
    assert companion["tools"] == [{"name": "policy", "use": "reactive"}]

    await page.get_by_role("link", name="Simulator").click()
    await page.get_by_role("combobox", name="Profile").select_option("vip")
    await page.get_by_role("button", name="Start simulation").click()
    await page.get_by_role("textbox", name="As the customer").fill(f"My kettle broke {HOSTILE}")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("region", name="Guidance")).to_contain_text("Say sorry.")
    await page.get_by_role("button", name="Use").click()
    await page.keyboard.press("Enter")

    said = page.get_by_role("log", name="Simulation").locator(".text")
    await expect(said).to_have_text([f"My kettle broke {HOSTILE}", "So sorry!"])
    await look(page, "simulator")
    assert "Be brief." in engine.model.companion_asked[-1]
    assert not await engine.playcall.desk.tickets()


async def test_a_simulation_tells_no_webhook_and_its_token_reaches_nothing_else(engine, console):
    notify = [{"url": "http://127.0.0.1:9/hook", "secret": {"env": "HOOK"}}]
    await engine.deploy({"agent.yaml": {"notify": notify}})
    await engine.send("A customer's words")
    http = (await console.page("/console/companion", "author")).request
    started = await http.post(
        "/console/api/draft/simulations", data={"profile": "default"}, headers={"X-Playcall-Console": "1"}
    )
    conversation, token = (await started.json()).values()

    async def status(path):
        return (await http.get(path, headers=holding(token))).status

    assert await status(f"/v1/conversations/{conversation}/messages") == 200
    others = f"/v1/conversations/{engine.id}/messages", "/v1/tickets", "/v1/desk/people", "/v1/answer-records"
    assert [await status(path) for path in others] == [403] * 4
    release = (await engine.playcall.conversation(conversation)).release
    assert not (await engine.playcall._backend.releases.get(release)).agent.notify
