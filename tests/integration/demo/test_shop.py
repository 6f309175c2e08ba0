import asyncio
from contextlib import closing

import httpx
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from jsonschema import validate

from playcall.cli.demo_stack import AGENT
from playcall.cli.serving import address_of, listen, serving
from playcall.core.errors import Conflict
from playcall.demo.api import shop_api
from playcall.demo.shop import ORDERS, Shop

SCHEMAS = yaml.safe_load((AGENT / "shop.openapi.yaml").read_text())["components"]["schemas"]


@pytest.fixture
async def shop(tmp_path):
    with closing(Shop(tmp_path / "shop.db")) as shop, listen() as listener:
        http = httpx.AsyncClient(base_url=f"http://{address_of(listener)}", trust_env=False)
        async with serving(shop_api(shop), listener), http:
            yield http


def refund(shop, order, key):
    return shop.post("/refunds", json={"order_id": order}, headers={"Idempotency-Key": key})


async def test_an_order_is_refunded_exactly_when_it_says_it_is_returnable(shop):
    for order in ORDERS:
        events = (await shop.get(f"/orders/{order.id}")).json()
        validate(events, SCHEMAS["Order"])
        assert (await refund(shop, order.id, order.id)).status_code == (201 if events["returnable"] else 409)
    paid = (await shop.get("/refunds")).json()
    validate(paid, {"items": SCHEMAS["Refund"]})
    assert [each["order_id"] for each in paid] == ["A-1001", "A-1002", "A-1006"]


async def test_a_key_gives_the_same_refund_again_and_another_key_none(shop):
    first, again = await asyncio.gather(refund(shop, "A-1002", "k"), refund(shop, "#1002", "k"))
    assert first.json() == again.json() == {"refund_id": "R-1", "order_id": "A-1002", "amount": "$54.50"}
    assert (await refund(shop, "a1002", "other")).status_code == 409
    assert (await refund(shop, "A-1001", "k")).status_code == 409
    assert len((await shop.get("/refunds")).json()) == 1


async def test_unknown_orders_missing_keys_and_foreign_hosts_are_refused(shop):
    assert (await refund(shop, "B-1001", "k")).status_code == 404
    assert (await shop.post("/refunds", json={"order_id": "A-1001"})).status_code == 422
    assert (await shop.get("/refunds", headers={"Host": "shop.example"})).status_code == 400
    assert (await shop.get("/refunds")).json() == []


@settings(derandomize=True, deadline=None, max_examples=50)
@given(st.lists(st.tuples(st.sampled_from(ORDERS), st.sampled_from("abcd")), max_size=20))
def test_no_sequence_of_requests_pays_an_order_twice(requests):
    answers = {}
    with closing(Shop(":memory:")) as shop:
        for order, key in requests:
            try:
                paid = shop.refund(order.id, key)
            except Conflict:
                continue
            assert answers.setdefault(order.id, (key, paid)) == (key, paid)
        assert shop.refunds() == [paid for _, paid in answers.values()]
