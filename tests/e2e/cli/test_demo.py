from tests.support.model import Says, call, finish


async def test_a_return_passes_through_three_playbooks_and_the_shop_keeps_its_one_refund(cli):
    cli.model.answers(
        call("run_returns"),
        call("getOrder", order_id="A-1001"),
        "Shall I refund it?",
        call("run_refund", order_id="A-1001"),
        call("createRefund", order_id="A-1001"),
        finish(),
        Says("Refunded.") + finish(),
        "Anything else?",
    )
    demo = await cli.run("demo", piped=b"Return A-1001\nyes\n")

    assert demo.out == "Shall I refund it?\nRefunded.\nAnything else?\n"
    assert cli.model.asked[1].messages[-1] == {"role": "user", "content": "[New conversation]\nReturn A-1001"}
    assert cli.model.asked[2].result["returnable"]
    assert "playbook refund\n  tool refunds.createRefund: ok" in demo.err
    assert demo.err.endswith("The shop shows 1 refund.\n  R-1  A-1001  $39.00\n")

    again = await cli.run("demo")
    assert "it has already been refunded" in again.err
    assert "I want to return my desk lamp" in again.err
    assert "The shop shows 0 refunds." in (await cli.run("demo", "--reset")).err


async def test_the_console_edits_a_copy_of_the_agent_which_later_runs_keep(cli):
    assert "/console/" in (await cli.run("demo")).err
    (copy,) = cli.folder.rglob("demo-agent/playbooks/steering.yaml")
    copy.write_text("goal: Sell kettles\n", encoding="utf-8")

    await cli.run("demo", piped=b"Hello\n")
    assert cli.model.asked[0].goal == "Sell kettles"


async def test_a_journey_completes_across_a_full_stop_and_a_new_release(cli):
    copy = cli.folder / "agent/.playcall/demo-journey/playbooks/returns.yaml"
    await cli.run("demo", "--journey")
    copy.write_text(copy.read_text().replace("after: 20s", "after: 300ms"))
    cli.model.answers(
        call("run_returns"), call("getOrder", order_id="A-1001"), call("wait_for_parcel_arrived"), "Post it."
    )
    first = await cli.run("demo", "--journey", piped=b"Return A-1001\n")
    assert (first.out, "The shop shows 0 refunds." in first.err) == ("Post it.\n", True)

    copy.write_text(copy.read_text().replace("Help the customer", "In the new release, help the customer"))
    cli.model.answers(
        *(call("run_refund", order_id="A-1001"), call("createRefund", order_id="A-1001"), finish()),
        *(call("schedule_check_in"), "Refunded.", "Has the money come?"),
    )
    second = await cli.start("demo", "--journey")
    second.process.stdin.write(b"/event parcel_arrived\n")
    await second.shows("Has the money come")
    second.process.stdin.close()
    assert await second.ended() == 0
    assert second.out == "Refunded.\nHas the money come?\n"
    assert "The shop shows 1 refund." in second.err
    assert not any("new release" in asked.system for asked in cli.model.asked)
