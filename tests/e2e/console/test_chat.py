import asyncio

from playwright.async_api import expect
from starlette.applications import Starlette
from starlette.responses import HTMLResponse

from playcall.gateway.auth.authentication import Authenticator
from tests.e2e.console.browser import look
from tests.e2e.console.controls import box, button, say
from tests.support.callers import holding
from tests.support.model import Says, call, chunks, finish, streamed


async def test_tokens_stream_and_a_reload_in_the_middle_of_a_turn_doubles_nothing(console, engine):
    await engine.deploy()
    rest = asyncio.Event()

    async def slowly():
        first, *others = chunks(Says("It is a kettle."))
        yield first
        await rest.wait()
        yield "".join(others)

    engine.shop.on_order = lambda order: {"item": "kettle", "margin": "secret"}
    engine.model.answers(call("getOrder", id="A-1"), streamed(slowly()), Says("Goodbye.") + finish())
    await console.start(signs_in=False)
    page = await console.page("/chat")
    await expect(page.get_by_text("How can we help?")).to_be_visible()
    await look(page, "chat-empty")
    await say(page, "Message", "What is A-1?")
    await expect(page.locator("[aria-busy] .text")).to_have_text("It")
    await box(page, "Message").fill("Thank")
    await page.reload()
    await expect(page.get_by_text("What is A-1?")).to_be_visible()
    rest.set()
    await expect(page.locator(".message .text")).to_have_text(["What is A-1?", "It is a kettle."])
    await expect(box(page, "Message")).to_have_value("Thank")
    assert "secret" not in await page.content() and "getOrder" not in await page.content()

    await button(page, "Send").click()
    await expect(page.get_by_text("This conversation has ended")).to_be_visible()
    await expect(button(page, "Send")).to_be_disabled()
    assert len(engine.model.asked) == 3
    await button(page, "New chat").click()
    await expect(page.get_by_text("How can we help?")).to_be_visible()


async def test_an_allowed_site_embeds_it_and_renews_its_token_which_reaches_no_url(console, engine):
    await engine.deploy()
    site = Starlette()
    site.add_route("/", lambda request: HTMLResponse("<iframe></iframe>"))
    origin = await engine.serve(site)
    await console.start(origins=[origin])
    backend = await engine.playcall.keys.create("backend", roles=["client"])
    http = await engine.http(authenticate=Authenticator(engine.store))
    minted = await http.post(
        f"/v1/conversations/{engine.id}/tokens", json={}, headers=holding(backend.secret)
    )
    tokens = [minted.json()["token"], (await engine.playcall.tokens.mint(engine.id)).token]
    first, second = (f"{console.url}/chat#conversation={engine.id}&token={token}" for token in tokens)

    page, asked = await console.page("/chat"), []
    await expect(page.get_by_text("This chat cannot start by itself")).to_be_visible()
    policy = (await page.request.get("/chat")).headers["content-security-policy"]
    assert policy.endswith(f"frame-ancestors 'self' {origin}")
    page.on(
        "request",
        lambda request: asked.append(f"{request.url.partition('#')[0]} {request.headers.get('referer')}"),
    )
    await page.goto(origin)
    await page.evaluate(
        """([first, second]) => {
          const frame = document.querySelector("iframe");
          frame.src = first;
          addEventListener("message", ({ data }) => data.type === "playcall:token-expired" && (frame.src = second));
        }""",
        [first, second],
    )
    chat = page.frame_locator("iframe")
    await say(chat, "Message", "one")
    await expect(chat.get_by_text("You said: one")).to_be_visible()
    async with page.expect_request(lambda request: tokens[1] in request.headers.get("authorization", "")):
        await engine.playcall.keys.revoke(backend.id)
    await say(chat, "Message", "two")
    await expect(chat.locator(".message .text")).to_have_text(
        ["one", "You said: one", "two", "You said: two"]
    )
    await expect(chat.get_by_role("alert")).to_be_hidden()
    assert not [url for url in asked for token in tokens if token in url]


async def test_a_file_is_a_link_and_a_button_sends_its_text(console, engine):
    await engine.deploy()
    await console.start(signs_in=False)
    page, markup = await console.page(f"/chat#conversation={engine.id}"), "<a href=x>https://x.example</a>"
    await say(page, "Message", markup)
    await expect(page.get_by_text(f"You said: {markup}")).to_be_visible()
    ticket, http = await engine.playcall.desk.take_over(engine.id), await engine.http()
    url, long = "https://shop.example/label.pdf", "No, thank you, " * 12 + "really"
    parts = [
        {"type": "file", "url": url, "name": "<b>Label</b>"},
        {"type": "buttons", "choices": ["<i>Yes</i>", long]},
    ]
    await http.post(f"/v1/tickets/{ticket.id}/reply", json={"parts": parts})

    await box(page, "Message").fill("A draft")
    await button(page, "<i>Yes</i>").click()
    await expect(page.locator(".message.customer .text")).to_have_text([markup, "<i>Yes</i>"])
    desk = await console.page(f"/console/desk?ticket={ticket.id}")
    await expect(desk.locator(".message.customer .text")).to_have_text([markup, "<i>Yes</i>"])
    await expect(button(desk, "<i>Yes</i>")).to_be_disabled()
    await expect(box(page, "Message")).to_have_value("A draft")
    await look(page, "chat-parts")

    record = await console.page(f"/console/conversations/{engine.id}")
    await engine.playcall.operations.close(engine.id)
    for each in (page, desk, record):
        link = each.locator(".transcript a")
        await expect(link).to_have_text(["<b>Label</b>"])
        await expect(link).to_have_attribute("href", url)
        await expect(link).to_have_attribute("rel", "noopener noreferrer")
        await expect(button(each, "<i>Yes</i>")).to_be_disabled()
