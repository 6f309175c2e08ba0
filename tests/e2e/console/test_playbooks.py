import re

import yaml
from playwright.async_api import expect

from playcall.cli.demo_stack import AGENT
from tests.e2e.console.browser import HOSTILE, look
from tests.support.model import Says, call, finish

RETURNS = """\
# Reviewed by legal.
goal: returns
steps: |
  - Use ${TOOL: orders}.
examples:
  - name: first  # The usual case.
    actions:
      - user: Hello
      - agent: Which order?
"""
FILE = "/console/playbooks#file=playbooks/returns.yaml"


async def save(page):
    await page.get_by_role("button", name="Save", exact=True).click()
    await expect(page.get_by_text("Unsaved changes")).to_be_hidden()


async def test_an_edit_is_completed_checked_saved_and_deployed(engine, console):
    first = await engine.deploy({"playbooks/returns.yaml": RETURNS}, worker=False)
    page = await console.page("/", "author")
    await page.get_by_role("link", name="Playbook: returns").click()
    steps = page.get_by_label("Steps")
    await steps.fill("- Use ${TOOL: order}.\n")
    await save(page)
    await expect(page.locator(".field + .finding.bad")).to_contain_text("Did you mean")
    await look(page, "playbook-error")

    await steps.fill("- Use ${TOOL: orders}, then ")
    await steps.press_sequentially("$ref")
    await expect(page.get_by_role("listbox").get_by_role("option")).to_have_text(["${PLAYBOOK: refund}"])
    await page.keyboard.press("Enter")
    await page.get_by_label("Goal").fill(HOSTILE)
    await page.get_by_role("link", name="Parameters").click()
    await page.get_by_role("button", name="Add input").click()
    await page.get_by_label("Name").fill("order_id")
    await look(page, "parameters")
    await save(page)

    text = (console.folder / "playbooks/returns.yaml").read_text()
    assert text.startswith("# Reviewed by legal.\n")
    assert "  - name: first  # The usual case.\n" in text
    assert (await engine.playcall._backend.releases.current()).id == first.id
    await page.get_by_role("button", name="Deploy").click()
    await page.get_by_role("dialog").get_by_role("button", name="Deploy").click()
    await expect(page.get_by_text("Deployed", exact=True)).to_be_visible()
    playbook = (await engine.playcall._backend.releases.current()).playbooks["returns"]
    assert (playbook.goal, list(playbook.inputs)) == (HOSTILE, ["order_id"])
    assert playbook.steps == "- Use ${TOOL: orders}, then ${PLAYBOOK: refund}"


async def test_a_conflict_overwrites_nothing_and_keeps_the_text(engine, console):
    await engine.deploy({"playbooks/returns.yaml": RETURNS}, worker=False)
    page, file = await console.page(FILE, "author"), console.folder / "playbooks/returns.yaml"
    await page.get_by_label("Goal").fill("Mine")
    file.write_text(theirs := RETURNS.replace("goal: returns", "goal: Theirs"))
    await page.keyboard.press("Control+s")

    await expect(page.get_by_role("alert")).to_contain_text("changed since you opened it")
    await expect(page.get_by_label("Goal")).to_have_value("Mine")
    await page.get_by_role("button", name="Load the new version").click()
    await expect(page.get_by_label("Goal")).to_have_value("Theirs")
    await expect(page.locator("details pre")).to_contain_text("Mine")
    assert file.read_text() == theirs


async def test_an_example_is_edited_and_carried_on_without_a_write(engine, console):
    await engine.deploy({"playbooks/returns.yaml": RETURNS})
    engine.shop.on_order = lambda order: {"id": 12345678901234567890, "item": HOSTILE}
    engine.model.answers(
        call("getOrder", id="A-1"),
        call("createRefund", order_id="A-1"),
        Says("Refunded.") + finish(summary="Paid"),
    )
    page = await console.page(f"{FILE}&tab=Examples", "author")
    await expect(page.get_by_role("row", name="first dynamic")).to_contain_text(re.compile(r"\d\d"))
    await page.get_by_role("link", name="first").click()
    action = lambda number: page.get_by_role("group", name=f"Action {number}")  # noqa: E731

    await page.get_by_label("Next user input").fill("A-1")
    await page.keyboard.press("Enter")
    await action(5).get_by_label("Output").fill('{"refunded": true}')
    seen = [message["content"] for message in engine.model.asked[0].messages[1:]]
    assert seen == ["Hello", "Which order?", "A-1"]
    await page.get_by_role("button", name="Generate").click()
    await expect(action(6).get_by_label("Agent response")).to_have_value("Refunded.")
    assert engine.model.asked[2].result == {"refunded": True}

    await action(2).get_by_label("Insert an action above").select_option("Agent response")
    await page.keyboard.type("Welcome.")
    await action(2).get_by_role("button", name="Move up").click()
    await page.get_by_label("Strategy").select_option("always")
    await page.get_by_label("Word match").fill("user:refund")
    await save(page)
    await look(page, "example")

    (example,) = yaml.safe_load((console.folder / "playbooks/returns.yaml").read_text())["examples"]
    assert example["actions"][:2] == [{"agent": "Welcome."}, {"user": "Hello"}]
    assert example["actions"][4]["tool"]["output"] == {"id": 12345678901234567890, "item": HOSTILE}
    assert [example[key] for key in ("selection", "match", "state")] == ["always", "user:refund", "OK"]
    assert not engine.shop.refunds


async def test_a_new_playbook_gets_an_example_with_every_kind_of_action(engine, console):
    await engine.deploy({"flows/survey.yaml": {"entry": {"say": "Hi"}}}, worker=False)
    page = await console.page("/console/playbooks", "author")
    for button, name in (("New playbook", "billing"), ("New example", "all")):
        await page.get_by_role("button", name=button).click()
        await page.get_by_role("dialog").get_by_label("Name").fill(name)
        await page.keyboard.press("Enter")
        if name == "billing":
            await page.get_by_label("Goal").fill("Explain a bill")
            await save(page)
            await page.get_by_role("link", name="Examples").click()
    kinds = ["user", "agent", "tool", "playbook", "flow", "event", "wait", "schedule", "cancel"]
    for kind in kinds:
        await page.get_by_label("Add an action").select_option(kind)
        if kind not in ("tool", "playbook", "flow"):
            await page.keyboard.type("text")
    await save(page)

    example = yaml.safe_load((console.folder / "playbooks/billing/all.yaml").read_text())
    assert [next(iter(action)) for action in example["actions"]] == kinds
    await page.get_by_role("button", name="Delete file").click()
    await page.get_by_role("dialog").get_by_role("button", name="Delete").click()
    await expect(page.get_by_text("Who calls what")).to_be_visible()
    assert not (console.folder / "playbooks/billing/all.yaml").exists()


async def test_a_file_that_cannot_be_read_is_mended_as_text(engine, console):
    await engine.deploy(worker=False)
    (console.folder / "playbooks/returns.yaml").write_text("goal: [\n")
    page = await console.page("/console/playbooks", "author")
    await page.get_by_role("link", name="playbooks/returns.yaml:").click()
    await page.get_by_role("textbox", name="YAML").fill(RETURNS)
    await look(page, "yaml")
    await save(page)

    await expect(page.get_by_label("Goal")).to_have_value("returns")


async def test_without_a_folder_the_deployed_release_is_shown_read_only(engine, console):
    files = {str(path.relative_to(AGENT)): path.read_text() for path in AGENT.rglob("*.*")}
    await engine.deploy(base=files, worker=False)
    await console.start(editable=False)
    page = await console.page("/console/playbooks", "author")
    await expect(page.locator(".edge", has_text="returns calls refund")).to_have_count(1)
    await look(page, "picture")
    await page.get_by_role("link", name="Playbook: returns").click()

    await expect(page.get_by_label("Goal")).to_be_disabled()
    edit = {"path": "playbooks/x.yaml", "text": "goal: x"}
    refused = await page.request.put(
        "/console/api/draft/file", data=edit, headers={"X-Playcall-Console": "1"}
    )
    assert "--agent DIR" in await refused.text()
