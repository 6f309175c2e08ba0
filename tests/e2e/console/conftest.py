import pytest
from playwright.async_api import async_playwright, expect

from tests.e2e.console.browser import FLAGS, PATIENCE_MS, Console, find_chromium

expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
async def browser():
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(
            executable_path=await find_chromium(playwright), args=FLAGS
        )
        yield browser
        await browser.close()


@pytest.fixture
async def console(engine, browser):
    """Fails the test if a page threw an error or broke the content security policy."""
    console = Console(engine, browser)
    yield console
    await console.close()
    assert not console.faults
