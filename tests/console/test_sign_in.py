from playwright.async_api import expect

from tests.console.browser import look


async def test_a_key_signs_in_and_out(engine, console):
    await engine.deploy(worker=False)
    key = await engine.playcall.keys.create("ana", roles=["client"])
    page = await console.page("/")
    await page.get_by_label("API key").fill("pck_wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("The API key is unknown.")
    await look(page, "sign-in")
    await page.get_by_label("API key").fill(key.secret)
    await page.keyboard.press("Enter")
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("API key")).to_be_visible()
