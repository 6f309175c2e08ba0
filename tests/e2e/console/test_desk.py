import asyncio
import json

from playwright.async_api import expect
from starlette.responses import Response

from playcall.store.recovery import orphaned
from tests.e2e.console.browser import HOSTILE, look
from tests.e2e.console.controls import box, button, press, say
from tests.support.companion import QUESTION, RETURNS, companion, in_order, stalling
from tests.support.engine import eventually
from tests.support.model import Says, call, finish

DAMAGED = {
    "name": "damaged item",
    "condition": "An item arrived damaged.",
    "steps": ["Say sorry, and ask for a photo.", "Offer a replacement or a refund."],
}
GUIDED = companion(guidance=[DAMAGED], use_playbooks=False)
APPROVING = {"tools/orders.yaml": {"actions": {"createRefund": {"guards": {"approve": {}}}}}}
SUGGESTED = "I am sorry about the dent. Could you send me a photo of it?"


def helping(*answers, reply=SUGGESTED):
    """Gives guidance whenever that is wanted, and these answers to questions."""
    answer = in_order(*answers)

    def script(asked):
        if "choose" in asked.functions:
            return call("choose", procedure="damaged item", reason="The kettle arrived dented.")
        return call("suggest", step=1, reply=reply) if "suggest" in asked.functions else answer(asked)

    return script


async def at_ticket(console, *roles):
    page = await console.page(f"/console/desk?ticket={console.engine.id}~1", *roles or ["agent"])
    await button(page, "Claim").click()
    await expect(button(page, "Send")).to_be_enabled()
    await expect(page.locator("textarea:focus")).to_be_visible()  # Keys pressed before this would be typed.
    return page


async def test_the_whole_path_from_the_customer_to_the_auditor(console, engine):
    queue = {"routes": [{"playbooks": ["returns"]}], "sla": [{"after": "20m"}]}
    await engine.deploy(GUIDED | {"queues/returns.yaml": queue})
    closed = asyncio.Event()
    engine.model.companion = helping(stalling("Let me see ", closed), f"{RETURNS} [1]")
    for number, summary in enumerate(
        ["Was charged twice for one order.", "Wants to change a delivery address."]
    ):
        engine.model.answers(finish("ESCALATED", summary))
        await engine.playcall.send(f"{engine.id}-{number}", "A person, please")
    summary = "The kettle of order A-1001 arrived dented, and the customer wants a person."
    engine.model.answers(
        call("run_returns", order_id="A-1001", summary="A damaged kettle."),
        "I am sorry to hear that. Would you like to return it?",
        finish("ESCALATED", summary),
        "Is there anything else that I can do?",
    )
    token = (await engine.playcall.tokens.mint(engine.id, trusted={"customer_id": "cus_4711"})).token
    customer = await console.page(f"/chat#conversation={engine.id}&token={token}")
    desk = await console.page("/console/desk", "agent", queues=["default", "returns"])
    await expect(desk.get_by_text("Was charged twice")).to_be_visible()

    await say(customer, "Message", "My kettle arrived dented. It is order A-1001.")
    await expect(customer.get_by_text("Would you like to return it?")).to_be_visible()
    await say(customer, "Message", "Can it still be returned? I would rather talk to a person.")
    await expect(customer.get_by_text("Waiting for a person")).to_be_visible()

    waiting = desk.get_by_role("link", name=summary)
    await expect(waiting).to_contain_text("Due in 19 min")
    await look(desk, "desk-queues")
    await waiting.click()
    await expect(desk.locator(".brief")).to_contain_text("steering › returns")
    await expect(desk.locator(".brief")).to_contain_text("cus_4711 trusted")
    await press(desk, "c")
    await expect(box(desk, "Reply")).to_be_focused()
    await expect(desk.get_by_text("Say sorry, and ask for a photo.")).to_be_visible()

    await press(desk, "a")
    await say(desk, "Question", "Is there a warranty?")
    await expect(desk.get_by_text("Let me see")).to_be_visible()
    await press(desk, "s")
    await expect(desk.get_by_text("Stopped.")).to_be_visible()
    await closed.wait()
    await say(desk, "Question", QUESTION)
    await button(desk, "Source 1").click()
    await expect(desk.locator("dialog .passage")).to_contain_text(RETURNS)
    await button(desk, "Close").click()
    await button(desk.locator(".answer"), "Helpful").click()
    await expect(desk.locator(".answer [aria-pressed=true]")).to_be_visible()

    await press(desk, "i")
    await say(desk, "Note", "The second dent this month.")
    await expect(desk.get_by_text("Note by agent-1")).to_be_visible()
    await press(desk, "g")
    await expect(box(desk, "Reply")).to_have_value(SUGGESTED)
    await look(desk, "desk-ticket")
    await box(desk, "Reply").press("Enter")
    await expect(customer.get_by_text(SUGGESTED)).to_be_visible()
    await customer.reload()
    await expect(customer.get_by_text("A person has joined")).to_be_visible()
    await say(customer, "Message", "I have sent it.")
    await expect(desk.get_by_text("I have sent it.")).to_be_visible()

    await press(desk, "h")
    await box(desk, "What you did").fill("A new kettle is on its way.")
    await look(desk, "desk-hand-back")
    await box(desk, "What you did").press("Control+Enter")
    await expect(customer.get_by_text("Is there anything else")).to_be_visible()
    await expect(customer.locator(".message .text")).to_have_text([text for _, text in await engine.texts()])
    await look(customer, "chat")
    assert "A new kettle is on its way." in engine.model.asked[-1]
    assert "second dent" not in await customer.content() and token not in customer.url
    feedback = [
        record.feedback for record in await engine.playcall.companion.records(engine.id) if record.feedback
    ]
    assert {(each.correctness, bool(each.clicked_at)) for each in feedback} == {
        ("fully_correct", False),
        (None, True),
    }

    audit = await console.page("/console/conversations", "auditor", name="aud")
    await audit.get_by_label("Customer or value").fill("cus_4711")
    await button(audit, "Search").click()
    await expect(audit.locator("tbody tr")).to_have_count(1)
    await audit.get_by_role("link", name=engine.id).click()
    await expect(audit.get_by_text("Verified.")).to_be_visible()
    await audit.get_by_role("link", name="Timeline").click()
    told = [
        "Customer: My kettle",
        "Ticket claimed",
        "Companion asked",
        f"Person: {SUGGESTED}",
        "Ticket closed",
    ]
    await expect(audit.locator(".timeline li")).to_contain_text(told)
    await audit.get_by_text("asked for returns").first.click()
    await look(audit, "conversation-timeline")
    await button(audit, "Exact prompt").click()
    await expect(audit.locator("dialog")).to_contain_text("Goal: returns")


async def test_drafts_outlast_a_reload_and_a_reply_whose_answer_was_lost_is_sent_once(console, engine):
    await engine.deploy()
    engine.model.answers(finish("ESCALATED"))
    await engine.send("A person, please")
    page = await at_ticket(console)
    await box(page, "Reply").fill("One moment")
    await box(page, "Question").fill("What about")
    await press(page, "i")
    await page.keyboard.type("Half a note")
    await page.reload()
    await expect(box(page, "Reply")).to_have_value("One moment")
    await expect(box(page, "Question")).to_have_value("What about")

    ids = []

    async def lose_the_answer(route):
        ids.append(route.request.post_data_json["id"])
        await route.fetch()
        await route.abort()

    await page.route("**/reply", lose_the_answer)
    await box(page, "Reply").press("Enter")
    await expect(page.get_by_text("Not confirmed yet")).to_be_visible()
    await eventually(lambda: len(ids) > 1)
    await page.goto("/healthz")
    await page.unroute_all(behavior="ignoreErrors")
    async with page.expect_response("**/reply") as resent:
        await page.go_back()
    assert {(await resent.value).request.post_data_json["id"]} == set(ids)
    await expect(page.locator(".message.person")).to_have_count(1)
    await expect(page.locator(".unsent")).to_have_count(0)
    assert [text for by, text in await engine.texts() if by == "person"] == ["One moment"]

    await page.context.set_offline(True)
    await press(page, "r")
    await say(page, "Reply", "Too late")
    await expect(page.get_by_text("Not confirmed yet")).to_be_visible()
    await engine.playcall.desk.take_over(engine.id)
    await page.context.set_offline(False)
    await expect(page.get_by_text("Not sent. owner has this ticket.")).to_be_visible()
    await expect(box(page, "Reply")).to_have_value("Too late")
    await press(page, "i")
    await expect(box(page, "Note")).to_have_value("Half a note")


async def test_hostile_text_stays_text_and_a_proposed_write_waits_for_the_person(console, engine):
    await engine.deploy(GUIDED | {"knowledge/returns.md": f"# {HOSTILE}\n\n{RETURNS} {HOSTILE}\n"})
    engine.shop.on_refund = lambda body: {"said": HOSTILE}
    refunds = [Says(HOSTILE) + call("createRefund", order_id=order) for order in ("A-1", HOSTILE)]
    engine.model.companion = helping(f"{RETURNS} {HOSTILE} [1]", *refunds, reply=f"{SUGGESTED} {HOSTILE}")
    engine.model.answers(finish("ESCALATED", HOSTILE))
    await engine.send(HOSTILE, trusted={"name": HOSTILE})
    page = await at_ticket(console, "admin")
    await expect(page.locator("blockquote")).to_contain_text(HOSTILE)
    await say(page, "Question", f"{QUESTION} {HOSTILE}")
    await button(page, "Source 1").first.click()
    await expect(page.locator("dialog .passage")).to_contain_text("{{7*7}}")
    await button(page, "Close").click()

    card = page.get_by_role("article", name="orders.createRefund").last
    await say(page, "Question", "Refund A-1")
    await button(card, "Reject").click()
    await expect(card).to_contain_text("Rejected")
    await say(page, "Question", "Refund the other")
    await button(card, "Revise").click()
    await box(page, "Arguments, as JSON").fill("{")
    await button(page.locator("dialog"), "Revise").click()
    await expect(page.get_by_text("That is not JSON")).to_be_visible()
    await box(page, "Arguments, as JSON").fill(json.dumps({"order_id": HOSTILE, "amount": 2**53 + 1}))
    await button(page.locator("dialog"), "Revise").click()
    await expect(card).to_contain_text(str(2**53 + 1))
    await look(page, "desk-hostile")
    assert not engine.shop.refunds
    await button(card, "Confirm").click()
    await expect(card).to_contain_text("Done")
    assert [body for _, body in engine.shop.refunds] == [{"order_id": HOSTILE, "amount": 2**53 + 1}]
    await expect(page.locator("main :is(img, b)")).to_have_count(0)

    token = (await engine.playcall.tokens.mint(engine.id)).token
    here = f"/console/conversations/{engine.id}"
    for address in (
        "/console/conversations",
        here,
        f"{here}#timeline",
        f"/chat#conversation={engine.id}&token={token}",
    ):
        await page.goto(address)
        await expect(page.locator("main")).to_contain_text(HOSTILE)
        await expect(page.locator("main :is(img, b)")).to_have_count(0)


async def test_a_write_of_unknown_outcome_stands_out_and_only_ticked_waits_are_kept(console, engine):
    await engine.deploy(
        {
            "playbooks/steering.yaml": {
                "waits": {"parcel": {"deadline": "9d"}},
                "follow_ups": {"survey": {"after": "2d"}},
            }
        }
    )
    engine.shop.on_refund = lambda body: Response(status_code=504) if body["order_id"] == "A-1" else {}
    engine.model.answers(
        call("wait_for_parcel") + call("schedule_survey"),
        call("createRefund", order_id="A-0"),
        call("createRefund", order_id="A-1"),
    )
    await engine.send("Refund A-1")
    page = await at_ticket(console)
    await expect(page.get_by_role("alert")).to_contain_text(
        "Nobody knows whether orders.createRefund happened"
    )
    await expect(page.get_by_role("alert")).to_contain_text(engine.shop.refunds[1][0])
    await expect(page.locator(".done")).to_contain_text('orders.createRefund order_id: "A-0"')
    await look(page, "desk-unknown")
    await press(page, "e")
    await expect(page.get_by_role("checkbox", checked=False)).to_have_count(2)
    await page.get_by_role("checkbox", name="parcel").check()
    await button(page.locator("dialog"), "Resolve").click()
    await expect(page.get_by_text("No ticket is open")).to_be_visible()
    assert [wait.name for wait in (await engine.playcall.desk.ticket_of(engine.id)).waits] == ["parcel"]


async def test_taking_releasing_transferring_approving_and_rejecting_from_the_keyboard(console, engine):
    await engine.deploy(APPROVING | {"queues/billing.yaml": {"description": "Invoices"}})
    engine.model.script = lambda asked: (
        "Done." if asked.after_call or "rejected" in asked else call("createRefund", order_id=asked.last)
    )
    for order in ("A-1", "A-2", "A-3"):
        await engine.playcall.send(engine.id + order, order)
    page = await console.page("/console/desk", "agent")
    dialog = page.locator("dialog")

    async def take(order):
        await expect(page.get_by_text("No ticket is open")).to_be_visible()
        await press(page, "n")
        await expect(page.get_by_role("alert")).to_contain_text(order)
        await expect(box(page, "Reply")).to_be_focused()

    await expect(page.locator("#listed .ticket")).to_have_count(3)
    for key, order in (("j", "A-1"), ("j", "A-2"), ("k", "A-1")):
        await press(page, key)
        await expect(page.get_by_role("alert")).to_contain_text(order)
    await page.goto("/console/desk")
    await expect(page.locator("#listed .ticket")).to_have_count(3)
    await page.get_by_label("Your status").select_option("away")
    await expect(page.locator("#people")).to_contain_text("away")
    await press(page, "n")
    await expect(page.locator("#toasts")).to_contain_text("away")
    await page.get_by_label("Your status").select_option("available")
    await expect(page.locator("#people")).to_contain_text("available")
    await take("A-1")
    await look(page, "desk-approval")
    await press(page, "l")
    await button(dialog, "Release").click()
    await take("A-1")
    await press(page, "t")
    await dialog.get_by_label("Queue").select_option("billing")
    await button(dialog, "Transfer").click()
    await take("A-2")
    await press(page, "x")
    await box(page, "Reason").fill("Too old.")
    await button(dialog, "Reject").click()
    await take("A-3")
    await press(page, "p")
    await button(dialog, "Approve").click()
    await eventually(lambda: engine.shop.refunds)

    assert [body for _, body in engine.shop.refunds] == [{"order_id": "A-3"}]
    cases = [await engine.playcall.desk.ticket_of(engine.id + order) for order in ("A-1", "A-2", "A-3")]
    assert [(case.queue, case.ending) for case in cases] == [
        ("billing", None),
        ("default", "rejected"),
        ("default", "approved"),
    ]
    await page.goto(f"/console/desk?ticket={cases[0].id}")
    await expect(page.get_by_text("a queue that the caller does not work in")).to_be_visible()


async def test_a_ticket_whose_workflow_is_gone_still_shows_its_transcript(console, engine):
    await engine.deploy()
    engine.model.answers(finish("ESCALATED"))
    await engine.send("my kettle is dented")
    page = await at_ticket(console)
    await engine.store.write(orphaned.abandon, engine.id)
    await page.reload()
    await expect(page.get_by_text("Orphaned: The conversation's workflow was terminated")).to_be_visible()
    await expect(page.get_by_text("my kettle is dented").first).to_be_visible()
