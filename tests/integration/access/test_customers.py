import asyncio
import time

import pytest

from playcall.api.guard import origin_of
from playcall.core.errors import SetupError
from playcall.gateway.auth.authentication import WATCH_SECONDS, Authenticator
from playcall.store.store import Store
from tests.support.callers import customer, holding, staff
from tests.support.engine import eventually
from tests.support.model import call


@pytest.fixture
def path(engine):
    return f"/v1/conversations/{engine.id}"


async def test_a_token_carries_its_trusted_parameters_and_agent_to_any_gateway(engine, http, path):
    body = {"trusted": {"customer_id": "cus_4711"}}
    token = (await http.post(f"{path}/tokens", json=body, headers=await staff(engine, "client"))).json()[
        "token"
    ]
    stored = b"".join(file.read_bytes() for file in engine.folder.glob("playcall.db*"))
    await engine.deploy({"agent.yaml": {"name": "newer"}})

    async with Store.open(engine.database) as store:
        other = await engine.http(authenticate=Authenticator(store))
        reply = await other.post(f"{path}/turns", json={"text": "hello"}, headers=holding(token))
        me = await other.get("/v1/me", headers=holding(token))

    standing = await engine.playcall.conversation(engine.id)
    assert (standing.agent, standing.parameters) == ("shop", {"customer_id": "cus_4711"})
    assert reply.status_code == me.status_code == 200
    assert me.headers["cache-control"] == "no-store"
    assert "cus_4711" not in token + reply.text + me.text
    assert b"cus_4711" not in stored
    assert token[4:].encode() not in stored


async def test_a_customer_cannot_say_what_only_the_client_may(engine, http, path):
    unvouched, vouched = await customer(engine), await customer(engine, trusted={"page": "checkout"})
    attempts = [
        (unvouched, {"text": "hi", "trusted": {"customer_id": "mine"}}),
        (unvouched, {"text": "hi", "parameters": {"customer_id": "mine"}}),
        (unvouched, {"text": "hi", "parameters": {"customer_id": None}}),
        (unvouched, {"text": "hi", "parameters": {"vouched_later": "mine"}}),
        (vouched, {"text": "hi", "parameters": {"page": "mine"}}),
        (unvouched, {"text": "hi", "secrets": {"token": "mine"}}),
        (unvouched, {"text": "hi", "agent": "shop"}),
        (unvouched, {"event": {"name": "parcel_arrived"}}),
        (unvouched, {"tool_result": {"output": "paid"}}),
    ]

    for headers, turn in attempts:
        assert (await http.post(f"{path}/turns", json=turn, headers=headers)).status_code == 403, turn

    await http.post(f"{path}/turns", json={"text": "hi", "parameters": {"page": "faq"}}, headers=unvouched)
    assert (await engine.playcall.conversation(engine.id)).parameters == {"page": "faq"}


async def test_a_customer_sees_messages_and_nothing_behind_them(engine, http, path):
    engine.model.answers(call("run_returns", summary="-"), call("getOrder", id="A-1"), "It is on its way.")
    headers, turn = (
        await customer(engine, trusted={"customer_id": "cus_4711"}),
        {"id": "t1", "text": "Where?"},
    )

    answers = [
        await http.post(f"{path}/turns/stream", json=turn, headers=headers),
        await http.post(f"{path}/turns", json=turn, headers=headers),
        await http.get(f"{path}/messages", headers=headers),
        await http.get(path, headers=headers),
    ]

    assert all("It is on its way." in answer.text for answer in answers[:3])
    assert answers[3].json()["owner"] == "bot"
    assert len(engine.shop.reads) == 1
    for hidden in ("returns", "steering", "getOrder", "orders", "A-1", "kettle", "cus_4711"):
        assert all(hidden not in answer.text for answer in answers), hidden


async def test_minting_refuses_what_could_never_work(engine, http, path):
    headers = await staff(engine, "client")
    await engine.send("hello")
    await engine.deploy({"agent.yaml": {"name": "newer"}})

    for at, body, status in [
        (path, {"expires_in": "2h"}, 400),
        (path, {"trusted": {"customer_id": 7}}, 400),
        (path, {"trusted": {"essay": "x" * 9000}}, 413),
        (path, {"agent": "newer"}, 409),
        (f"{path}-new", {"agent": "missing"}, 404),
    ]:
        assert (await http.post(f"{at}/tokens", json=body, headers=headers)).status_code == status, body


async def test_a_token_does_not_outlive_the_key_that_minted_it(engine, http, path):
    key = await engine.playcall.keys.create("shop", roles=["client"], expires_in=300)

    minted = await http.post(f"{path}/tokens", headers=holding(key.secret))

    assert minted.json()["expires_at"] == key.expires_at


async def test_a_turn_that_was_let_in_is_answered_though_its_token_expires(engine, http, path):
    token = await engine.playcall.tokens.mint(engine.id, expires_in=1.5)

    async def slow(asked):
        await eventually(lambda: time.time() > token.expires_at + WATCH_SECONDS)
        return "At last."

    engine.model.script = slow
    reply = await http.post(f"{path}/turns", json={"text": "hello"}, headers=holding(token.token))

    assert reply.json()["messages"][0]["text"] == "At last."
    assert "expired" in (await http.get(path, headers=holding(token.token))).text


async def test_only_pages_of_configured_origins_may_call(engine):
    http = await engine.http(authenticate=Authenticator(engine.store), origins=["HTTPS://Shop.example:443/"])
    asking = {"Access-Control-Request-Method": "POST", "Access-Control-Request-Headers": "authorization"}
    admin = await staff(engine, "admin")

    async def answers(origin):
        return await asyncio.gather(
            http.options("/v1/search", headers={"Origin": origin} | asking),
            http.get("/v1/me", headers={"Origin": origin} | admin),
            http.get("/v1/me", headers={"Origin": origin} | holding("pct_expired")),
        )

    allowed = await answers("https://shop.example")
    assert [answer.status_code for answer in allowed] == [200, 200, 401]
    assert all(answer.headers["access-control-allow-origin"] == "https://shop.example" for answer in allowed)
    assert all("access-control-allow-credentials" not in answer.headers for answer in allowed)
    for origin in ("https://shop.example.other.example", "http://shop.example", "null"):
        for answer in await answers(origin):
            assert (answer.status_code, answer.headers.get("access-control-allow-origin")) == (403, None)


@pytest.mark.parametrize(
    "origin", ["*", "https://*.example", "shop.example", "https://shop.example/chat", "null"]
)
def test_an_origin_must_be_one_site(origin):
    with pytest.raises(SetupError, match="not an origin"):
        origin_of(origin)
