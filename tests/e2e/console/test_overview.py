import asyncio
import math
import time

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from playwright.async_api import expect
from sqlalchemy import select
from starlette.responses import Response

from playcall.console import charts
from playcall.core.errors import BadInput
from playcall.store.search import index, indexing, overview
from tests.e2e.console.browser import look
from tests.e2e.console.test_desk import APPROVING
from tests.support.model import call, finish

PRIVATE = "zebra"


async def figures(engine, days=1, agent=""):
    return await engine.playcall.overview.figures(time.time() - days * 86400, time.time() + 1, agent)


async def talk(engine, name, *answers):
    engine.model.answers(*answers)
    await engine.playcall.send(engine.id + name, f"About my {PRIVATE}")
    return engine.id + name


async def test_the_charts_count_what_happened_and_the_totals_hold_no_content(console, engine):
    await engine.deploy({"companions/default.yaml": {"trigger": "never"}})
    page = await console.page("/console/overview", "supervisor")
    await expect(page.get_by_text("Nothing happened in this period")).to_be_visible()
    engine.shop.on_order = lambda order: Response(PRIVATE, 404) if order == "none" else {}
    engine.shop.on_refund = lambda body: Response(PRIVATE, 500)
    await talk(engine, "done", call("getOrder", id="A-1"), call("getOrder", id="none"), finish())
    asked = await talk(engine, "asked", call("run_returns"), finish("ESCALATED", PRIVATE))
    await talk(engine, "unknown", call("createRefund", order_id=PRIVATE))
    await talk(engine, "stuck", *[call("nonsense")] * 4)
    await talk(engine, "down", Response(PRIVATE, 400))
    await engine.playcall.desk.take_over(await talk(engine, "taken", "Hello."))
    await engine.playcall.desk.claim(f"{asked}~1")
    await engine.playcall.desk.resolve(f"{asked}~1")

    found = await figures(engine)
    assert found.conversations == {"started": 6, "ended_alone": 1, "ended_helped": 1}
    assert found.outcomes == {"steering": {"OK": 1, "ESCALATED": 3, "FAILED": 1}, "returns": {"ESCALATED": 1}}
    assert found.handovers == {
        "returns": {"chosen": 1},
        "steering": {"unknown_write": 1, "limit": 1, "broke": 1, "takeover": 1},
    }
    assert found.tools == {"orders.getOrder": {"ok": 1, "error": 1}, "orders.createRefund": {"unknown": 1}}
    assert (found.waits["default"].count, found.latency["reply"].count, found.latency["model"].count) == (
        1,
        6,
        11,
    )
    assert found.tokens == {
        "steering": {"input": 1000, "output": 100},
        "returns": {"input": 100, "output": 10},
    }
    assert (await figures(engine, 30)).tools == found.tools and not (
        await figures(engine, agent="other")
    ).tools
    for table in (overview.totals, overview.marks):
        assert PRIVATE not in str(
            await engine.store.read(lambda tx, table=table: tx.execute(select(table)).all())
        )

    await page.get_by_role("link", name="7 days").click()
    outcomes = page.get_by_role("region", name="Outcomes by playbook")
    await expect(outcomes.get_by_role("row", name="steering 1 0 3 1").locator("rect")).to_have_count(3)
    await expect(page.get_by_role("row", name="asked for a person 1 returns")).to_be_visible()
    await expect(page.locator(".headlines")).to_contain_text("50%")
    await look(page, "overview")
    for query in (
        "from=2027-02-01&to=2027-01-01",
        "from=0001-01-01&to=9999-12-31",
        "from=2027-01-01",
        "period=1y",
    ):
        assert (await page.request.get(f"/console/overview?{query}")).status == 400, query
    for day in ("0001-01-01", "9999-12-31"):
        assert (await page.request.get(f"/console/overview?from={day}&to={day}")).status == 200, day


async def test_an_entry_counts_once_across_batches_races_and_a_rebuilt_index(engine):
    await engine.deploy(
        APPROVING | {"agent.yaml": {"parameters": {"pin": {"type": "string", "sensitive": True}}}}
    )
    engine.model.answers(call("run_returns"), "Your pin?", call("createRefund", order_id="A-1"))
    await engine.send("A return")
    await engine.playcall.conversation(engine.id)
    key = await indexing.index_key(engine.store)
    await asyncio.gather(*(indexing.catch_up(engine.store, key) for _ in range(4)))
    await engine.send("Here", parameters={"pin": "9713"})

    found = await figures(engine)

    assert await engine.store.read(lambda tx: tx.scalar(select(index.listings.c.masks))) == 1
    assert (found.conversations, found.latency["model"].count) == ({"started": 1}, 3)
    assert (found.handovers, found.outcomes["returns"]) == ({"returns": {"approval": 1}}, {"ESCALATED": 1})
    with pytest.raises(BadInput, match="at most 366 days"):
        await figures(engine, 400)


@settings(derandomize=True)
@given(st.floats(1, 1e10))
def test_a_bin_is_near_its_durations(milliseconds):
    assert math.isclose(overview.middle_of(overview.bin_of(milliseconds)), milliseconds, rel_tol=0.09)


@settings(derandomize=True)
@given(st.lists(st.dictionaries(st.sampled_from("abc"), st.integers(0, 10**12)), min_size=1))
def test_no_bar_leaves_its_chart(values):
    chart = charts.timeline([("x", each, []) for each in values], charts.short)

    assert all(
        part.start >= 0 and part.start + part.size <= 100.02 for bar in chart.columns for part in bar.parts
    )
    assert all(0 < x < 100 for x, _ in chart.ticks)
