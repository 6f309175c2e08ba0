from playwright.async_api import expect

from tests.e2e.console.browser import HOSTILE, look
from tests.support.companion import FILES, RETURNS
from tests.support.engine import write_agent


async def test_actions_of_the_draft_are_tried_from_forms_and_a_write_says_so_first(engine, console):
    await engine.deploy()
    write_agent(console.folder, FILES)
    engine.shop.on_order = lambda order: {"id": order, "item": HOSTILE}
    page = await console.page("/console/tools", "author")
    await page.get_by_label("id", exact=True).fill("A-1")
    await page.keyboard.press("Enter")
    await expect(page.locator("pre")).to_contain_text(HOSTILE)

    await page.get_by_role("navigation", name="Actions").get_by_role("link").last.click()
    await page.get_by_label("query").fill("When can orders be returned?")
    await page.keyboard.press("Enter")
    await expect(page.locator(".item").first).to_contain_text(RETURNS)
    await look(page, "tools")

    await page.get_by_role("link", name="createRefund write").click()
    await page.get_by_label("order_id").fill("007")
    await page.get_by_label("amount").fill("9.5")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("dialog")).to_contain_text("This is a write")
    assert not engine.shop.refunds
    await page.get_by_role("button", name="Really send it").click()
    await expect(page.get_by_text("Succeeded")).to_be_visible()
    assert [body for _, body in engine.shop.refunds] == [{"order_id": "007", "amount": 9.5}]
