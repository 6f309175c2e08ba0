from playwright.async_api import expect

from playcall.audit.bundle import open_bundle
from playcall.store.tables import bodies
from tests.e2e.console.browser import look
from tests.e2e.console.controls import button
from tests.support.engine import write_agent
from tests.support.model import call, finish


async def test_searching_exporting_and_replaying_against_the_draft(console, engine):
    await engine.deploy()
    engine.model.script = lambda asked: (
        finish() if "bye" in asked.last
        else "That is done." if asked.after_call
        else "I cannot refund that." if "Never refund" in asked.system
        else call("createRefund", order_id="A-1")
    )  # fmt: skip
    await engine.send("Refund the dented kettle to 4242 4242 4242 4242", trusted={"customer_id": "cus_1"})
    await engine.playcall.send("other", "bye, kettle", trusted={"friend": "cus_1"})
    page = await console.page("/console/conversations", "auditor")
    rows = page.locator("tbody a")
    await expect(rows).to_have_text(["other", engine.id])
    await look(page, "conversations")

    async def search(found, **fields):
        await button(page, "Clear").click()
        await expect(rows).to_have_count(2)
        for name, value in fields.items():
            control = page.locator(f"form [name={name}]")
            await (control.select_option if name == "outcome" else control.fill)(value)
        await button(page, "Search").click()
        await expect(rows).to_have_text(found)

    await search(["other"], outcome="OK")
    await search([], until="2001-01-01")
    await search([engine.id], parameter="customer_id", value="cus_1")
    await search([engine.id], text="DENTED kettle")
    assert "4242 4242" not in await page.content() and "kettle" not in page.url.lower()
    await rows.click()
    await expect(page.get_by_text("Verified.")).to_be_visible()
    await expect(button(page, "Close")).to_have_count(0)
    async with page.expect_download() as exported:
        await button(page, "Export").click()
    assert open_bundle((await (await exported.value).path()).read_bytes()).conversation == engine.id

    await page.get_by_role("link", name="Replay").click()
    await button(page, "Replay against the current draft").click()
    await expect(page.get_by_text("The same actions and messages.")).to_be_visible()
    write_agent(
        console.folder, {"playbooks/steering.yaml": {"steps": "- Never refund with ${TOOL: orders}."}}
    )
    await button(page, "Replay against the current draft").click()
    await expect(page.get_by_text("different outcome")).to_be_visible()
    await expect(page.locator("del").first).to_contain_text("createRefund")
    await expect(page.locator("ins").first).to_contain_text("I cannot refund that.")
    await look(page, "conversation-replay")
    assert len(engine.shop.refunds) == 1 and "4242 4242" not in await page.content()
    reads = await engine.entries("audit.read")
    assert [(entry.envelope.actor, entry.read(dict)["what"]) for entry in reads] == [
        ("agent-1", what) for what in ("transcript", "replay", "replay")
    ]

    await engine.store.write(
        lambda tx: tx.execute(bodies.update().where(bodies.c.sequence == 2).values(salt=b"other"))
    )
    await page.reload()
    await expect(page.get_by_role("alert")).to_contain_text(
        "The journal does not verify. Entry 2 was changed"
    )


async def test_a_supervisor_moves_takes_over_and_closes(console, engine):
    await engine.deploy()
    await engine.send("Hello")
    newer = await engine.deploy({"playbooks/steering.yaml": {"goal": "newer"}})
    page = await console.page(here := f"/console/conversations/{engine.id}", "supervisor")
    await expect(page.get_by_text("You said: Hello")).to_be_visible()
    await expect(page.get_by_role("link", name="Timeline")).to_have_count(0)
    await look(page, "conversation")

    async def order(name):
        await button(page, name).click()
        await button(page.locator("dialog"), name).click()

    await order("Move")
    await expect(page.get_by_text(newer.id)).to_be_visible()
    await order("Take over")
    await expect(page.locator("#ticket .head")).to_contain_text("Yours")
    await page.goto(here)
    await order("Close")
    await expect(page.get_by_text("Nobody: it is closed")).to_be_visible()
    assert (await page.goto("/console/conversations/missing")).status == 404


async def test_with_no_draft_a_replay_is_against_the_deployed_release(engine):
    await engine.deploy()
    await engine.send("Hello")
    newer = await engine.deploy({"playbooks/steering.yaml": {"goal": "newer"}})
    engine.model.answers("Good day.")

    replayed = await engine.playcall.replays.compare(engine.id)

    assert (replayed.release, replayed.draft, replayed.comparison["verdict"]) == (newer.id, False, "reworded")
