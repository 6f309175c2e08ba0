import re

import httpx
import pytest
from playwright.async_api import expect

from playcall.api.app import create_app
from playcall.console.cookie import COOKIE
from playcall.core.network import ssl_context
from tests.e2e.console.browser import look
from tests.e2e.console.expectations import ROUTES
from tests.support.callers import holding
from tests.support.engine import eventually
from tests.support.routes import faults, routes_of

OWN = {"X-Playcall-Console": "1"}


@pytest.fixture
async def http(engine, console):
    await engine.deploy(worker=False)
    await console.start(origins=["https://shop.example"])
    async with httpx.AsyncClient(base_url=console.url, timeout=60, verify=ssl_context()) as http:
        yield http


async def sign_in(http, credential, **headers):
    return await http.post("/console/api/sign-in", json={"credential": credential}, headers=OWN | headers)


async def test_a_key_signs_in_where_it_was_asked_for_and_out_for_good(engine, console, http):
    key = await engine.playcall.keys.create("agent-1", roles=["author"])
    page = await console.page("/console/tools")
    await page.get_by_label("API key").fill("pck_wrong")
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("alert")).to_have_text("The API key is unknown.")
    await look(page, "sign-in")
    await page.get_by_label("API key").fill(f" {key.secret} ")
    await page.keyboard.press("Enter")

    await expect(page.get_by_role("heading", name="Tools")).to_be_visible()
    sections = page.get_by_role("navigation", name="Sections").get_by_role("link")
    await expect(sections).to_have_text(["Playbooks", "Preview", "Tools", "Companion"])
    (cookie,) = await page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert key.secret not in cookie["value"]
    copied = {"Cookie": f"{COOKIE}={cookie['value']}"}
    assert (await http.get("/v1/me", headers=copied)).json()["name"] == "agent-1"

    await page.goto("/console/desk")
    await expect(page.get_by_text("lacks the desk permission")).to_be_visible()
    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_label("API key")).to_be_visible()
    assert (await http.get("/v1/me", headers=copied)).status_code == 401


async def test_a_sign_in_ends_with_its_key_and_is_not_for_customers(engine, http):
    assert (await sign_in(http, (await engine.playcall.tokens.mint(engine.id)).token)).status_code == 403
    key = await engine.playcall.keys.create("agent-1", roles=["author"])
    assert "secure" not in (await sign_in(http, key.secret)).headers["set-cookie"].lower()
    assert (await http.get("/console/preview")).status_code == 200
    await engine.playcall.keys.revoke(key.id)

    async def asks_to_sign_in():
        return "Sign in to Playcall" in (await http.get("/console/preview")).text

    await eventually(asks_to_sign_in)


async def test_the_cookie_is_secure_behind_tls(engine, http):
    key = await engine.playcall.keys.create("agent-1", roles=["author"])
    answer = await sign_in(http, key.secret, Origin=f"https://{http.base_url.netloc.decode()}")

    assert "Secure" in answer.headers["set-cookie"]


async def test_the_cookie_counts_only_in_the_consoles_own_requests(engine, http):
    key = await engine.playcall.keys.create("agent-1", roles=["admin"])
    assert (await http.post("/console/api/sign-in", json={"credential": key.secret})).status_code == 403
    await sign_in(http, key.secret)
    new = {"name": "admin-2", "roles": ["admin"]}
    elsewhere = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"}

    assert (await http.post("/v1/keys", json=new)).status_code == 401
    assert (
        await http.post("/v1/keys", json=new, headers={"Origin": "https://shop.example"})
    ).status_code == 401
    assert (
        await http.post("/v1/keys", json=new, headers=OWN | {"Origin": "https://x.example"})
    ).status_code == 403
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "x-playcall-console"}
    assert (await http.options("/v1/keys", headers=asking | {"Origin": "https://shop.example"})).is_error
    assert (await http.get("/v1/keys", headers=elsewhere)).status_code == 401
    assert (await http.post("/console/api/sign-out")).status_code == 403
    assert len(await engine.playcall.keys.list()) == 1

    assert (await http.get("/console/playbooks", headers=elsewhere)).status_code == 200
    assert (await http.post("/v1/keys", json=new, headers=OWN)).is_success


async def test_pages_allow_no_inline_code_and_no_frame(http):
    policy = (await http.get("/console/playbooks")).headers["content-security-policy"]

    assert "script-src 'self';" in policy
    assert "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


async def test_every_route_follows_the_table_for_every_caller(engine, console, http):
    routes = routes_of(console.app).keys() - routes_of(create_app(engine.playcall)).keys()

    async def attempt(name, credential, conversation, body):
        method, path = name.split()
        headers = OWN | (holding(credential) if credential else {})
        return (await http.request(method, re.sub(r"{\w+}", conversation, path), headers=headers)).status_code

    assert not (found := await faults(engine, routes, ROUTES, attempt)), "\n".join(found)


async def test_the_api_reference_needs_no_other_site(console):
    page = await console.page("/docs")

    await expect(page.get_by_text("/v1/keys/{key}")).to_be_visible()
