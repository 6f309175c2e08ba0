"""Headless Chromium, and the console on the test's engine."""

import asyncio
import os
import shutil
import sys
from pathlib import Path

from playcall.api.app import create_app
from playcall.console.app import add_console
from playcall.gateway.auth.authentication import Authenticator
from playcall.gateway.auth.sign_ins import SignIns

FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]
PATIENCE_MS = int(os.environ.get("PLAYCALL_BROWSER_PATIENCE", 60)) * 1000
LAPTOP, NARROW = {"width": 1366, "height": 820}, {"width": 390, "height": 800}
HOSTILE = "<img src=x onerror=alert(1)></script><b>&amp;</b>{{7*7}}"


async def find_chromium(playwright):
    """PLAYCALL_CHROMIUM, a browser on PATH, or else Playwright's own, which is downloaded once."""
    names = ("chromium", "chromium-browser", "google-chrome")
    if found := os.environ.get("PLAYCALL_CHROMIUM") or next(filter(None, map(shutil.which, names)), None):
        return found
    if not Path(playwright.chromium.executable_path).exists():
        command = (sys.executable, "-m", "playwright", "install", "--no-shell", "chromium")
        failed = await (await asyncio.create_subprocess_exec(*command)).wait()
        assert not failed, "No browser could be downloaded. Install Chromium, or set PLAYCALL_CHROMIUM."
    return playwright.chromium.executable_path


class Console:
    """Served as by `serve`, with the engine's agent folder as the draft."""

    def __init__(self, engine, browser):
        self.engine, self._browser = engine, browser
        self.folder, self.url = engine.folder / "agent", None
        self.faults, self._contexts = [], []

    async def start(self, *, signs_in=True, editable=True, origins=()):
        """`page` calls this with the defaults if the test has not."""
        engine = self.engine
        authenticate = Authenticator(engine.store) if signs_in else None
        self.app = add_console(
            create_app(engine.playcall, authenticate=authenticate, origins=origins),
            engine.playcall,
            sign_ins=SignIns(engine.store, authenticate) if signs_in else None,
            folder=self.folder if editable else None,
            origins=origins,
        )
        self.url = await engine.serve(self.app)

    async def page(self, path, *roles, name="agent-1", **key):
        """A browser of its own, at `path`, signed in if roles are given. `key` goes to `keys.create`."""
        if self.url is None:
            await self.start()
        context = await self._browser.new_context(base_url=self.url, viewport=LAPTOP)
        context.set_default_timeout(PATIENCE_MS)
        self._contexts.append(context)
        if roles:
            secret = (await self.engine.playcall.keys.create(name, roles=list(roles), **key)).secret
            answer = await context.request.post(
                "/console/api/sign-in", data={"credential": secret}, headers={"X-Playcall-Console": "1"}
            )
            assert answer.ok
        page = await context.new_page()
        page.on("pageerror", lambda error: self.faults.append(f"{error}\n{error.stack}"))
        page.on("console", self._heard)
        await page.goto(path)
        return page

    def _heard(self, message):
        """Chromium reports a violation of the content security policy as an error here."""
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.faults.append(message.text)

    async def close(self):
        for context in self._contexts:
            await context.close()


async def look(page, name):
    """Check that the page fits both widths. With PLAYCALL_SCREENSHOTS set to a folder, save pictures there."""
    for width, size in (("narrow", NARROW), ("laptop", LAPTOP)):
        await page.set_viewport_size(size)
        if folder := os.environ.get("PLAYCALL_SCREENSHOTS"):
            for scheme in ("dark", "light"):
                await page.emulate_media(color_scheme=scheme)
                await page.screenshot(path=Path(folder, f"{name}-{width}-{scheme}.png"), full_page=True)
        assert await page.evaluate("document.documentElement.scrollWidth") <= size["width"], width
