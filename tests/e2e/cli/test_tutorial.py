"""Follows docs/tutorial.md, with its own files and turns."""

import re

import httpx

from tests.support.engine import write_agent
from tests.support.manual import blocks, files_in, loose_blocks
from tests.support.model import Says, call, finish

PAGE = "docs/tutorial.md"


def script(asked):
    if asked.goal.startswith("Refund"):
        steps = {None: call("find_order", order_id="A-1001"), "find_order": call("refund", order_id="A-1001")}
        return steps.get(asked.called, Says("Refunded.") + finish())
    if asked.after_call:
        return "Anything else?"
    return finish("ESCALATED") if "person" in asked.last else call("run_refunds", order_id="A-1001")


async def test_the_tutorial(cli):
    cli.model.script = script
    await cli.run("init", "shop")
    folder = cli.folder / "agent" / "shop"
    (step,) = loose_blocks(PAGE, "yaml")
    support = (folder / "playbooks/support.yaml").read_text().replace("steps: |\n", f"steps: |\n{step}")
    write_agent(folder, dict(files_in(PAGE)) | {"playbooks/support.yaml": support}, base={})
    checked = await cli.run("check", "shop")
    assert "failing" in checked.out + checked.err

    dev = await cli.start("dev", "shop", "--port", "0")
    url = (await dev.shows(r"(http://127\.0\.0\.1:\d+)\D"))[1]
    async with httpx.AsyncClient(headers={"content-type": "application/json"}, timeout=60) as http:
        turns = re.findall(r"^turn '(.*)'$", "".join(blocks(PAGE, "sh")), re.MULTILINE)
        replies = [
            (await http.post(f"{url}/v1/conversations/first/turns", content=turn)).json() for turn in turns
        ]
    assert [reply["messages"][0]["text"] for reply in replies[:2]] == [
        "Shall I refund order A-1001?",
        "Refunded.",
    ]
    assert replies[2]["state"] == "ESCALATED"

    assert "payments.refund" in (await cli.run("audit", "show", "first")).out
    for command in ("audit verify first", "replay first", "replay --against shop", "test shop"):
        await cli.run(*command.split())
