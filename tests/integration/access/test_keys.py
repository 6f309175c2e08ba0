import asyncio
import time

import pytest
from fastapi import WebSocket
from hypothesis import given, settings
from hypothesis import strategies as st
from sqlalchemy import Engine, event
from websockets.asyncio.client import connect

from playcall.api.app import create_app
from playcall.api.caller import Caller
from playcall.core.errors import BadInput, Unauthenticated
from playcall.gateway.auth.authentication import FRESH_SECONDS, Authenticator
from playcall.gateway.auth.keys import Keys
from playcall.gateway.auth.permissions import OWNER
from playcall.gateway.auth.sign_ins import SignIns
from playcall.store.store import Store
from playcall.store.tables import customer_tokens
from tests.support.callers import holding, staff
from tests.support.engine import eventually


@pytest.fixture(scope="module")
async def store(tmp_path_factory):
    async with Store.open(tmp_path_factory.mktemp("keys") / "playcall.db", migrate=True) as store:
        yield store


async def test_a_key_is_shown_once_and_stored_only_as_a_hash(engine, http):
    admin = await staff(engine, "admin")
    wanted = {
        "name": " Employé ",
        "roles": ["Agent"],
        "queues": ["billing"],
        "skills": ["de"],
        "expires_in": "90d",
    }

    made = await http.post("/v1/keys", json=wanted, headers=admin)

    secret = made.json()["secret"]
    assert (made.status_code, made.headers["cache-control"]) == (201, "no-store")
    me = (await http.get("/v1/me", headers=holding(secret))).json()
    assert (me["name"], me["roles"], me["queues"], me["skills"]) == (
        "Employé",
        ["agent"],
        ["billing"],
        ["de"],
    )
    assert me["expires_at"] == made.json()["created_at"] + 90 * 86400
    listed = await http.get("/v1/keys", headers=admin)
    assert [(key["name"], key["created_by"]) for key in listed.json()["keys"]][1] == ("Employé", "some-admin")
    stored = b"".join(file.read_bytes() for file in engine.folder.glob("playcall.db*"))
    assert secret[4:] not in listed.text
    assert secret[4:].encode() not in stored
    mistaken = await http.delete(f"/v1/keys/{secret}", headers=admin)
    assert mistaken.status_code == 404
    assert secret not in mistaken.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"roles": []}, "needs a role"),
        ({"roles": ["customer"]}, "minted token"),
        ({"roles": ["root"]}, "not one of the roles"),
        ({"name": "Bot"}, "for itself"),
        ({"name": "retention"}, "for itself"),
        ({"name": "a\nb"}, "printable"),
        ({"queues": [""]}, "queue is named"),
        ({"expires_in": 0}, "above zero"),
        ({"expires_in": float("nan")}, "above zero"),
    ],
)
async def test_a_key_that_makes_no_sense_is_refused(store, change, cause):
    with pytest.raises(BadInput, match=cause):
        await Keys(store, OWNER).create(**{"name": "agent-1", "roles": ["agent"]} | change)


async def test_an_expired_key_is_refused(store):
    key = await Keys(store, OWNER).create("agent-1", roles=["agent"], expires_in=0.001)
    await eventually(lambda: key.status == "expired")

    with pytest.raises(Unauthenticated, match="expired"):
        await Authenticator(store)(key.secret)


async def test_no_other_text_passes_for_a_key(store):
    secret, loop = (
        (await Keys(store, OWNER).create("agent-1", roles=["admin"])).secret,
        asyncio.get_running_loop(),
    )
    authenticate = Authenticator(store)

    @settings(derandomize=True, max_examples=60, deadline=None, database=None)
    @given(st.integers(0, len(secret)), st.integers(0, 3), st.text(max_size=3))
    def check(at, cut, added):
        if (other := secret[:at] + added + secret[at + cut :]) != secret:
            with pytest.raises(Unauthenticated):
                asyncio.run_coroutine_threadsafe(authenticate(other), loop).result()

    assert (await authenticate(secret)).name == "agent-1"
    await asyncio.to_thread(check)


async def test_callers_share_one_read_of_the_store_a_second(store):
    key, authenticate = await Keys(store, OWNER).create("agent-1", roles=["client"]), Authenticator(store)
    await authenticate(key.secret)
    reads, started = [], time.monotonic()

    def count(connection, cursor, statement, *rest):
        reads.extend([statement] if "api_keys" in statement else [])

    event.listen(Engine, "before_cursor_execute", count)
    try:
        await asyncio.gather(*(authenticate(key.secret) for _ in range(500)))
    finally:
        event.remove(Engine, "before_cursor_execute", count)

    assert len(reads) <= 1 + (time.monotonic() - started) / FRESH_SECONDS


async def test_revoking_a_key_elsewhere_ends_its_tokens_streams_and_sockets(engine, http):
    app = create_app(engine.playcall, authenticate=Authenticator(engine.store))

    @app.websocket("/socket")
    async def greet(socket: WebSocket, playcall: Caller):
        await socket.accept()
        await socket.send_text(playcall.principal.name)
        await socket.receive()

    url = (await engine.serve(app)).replace("http", "ws") + "/socket"
    key, path = await engine.playcall.keys.create("shop", roles=["client"]), f"/v1/conversations/{engine.id}"
    token = (await http.post(f"{path}/tokens", headers=holding(key.secret))).json()["token"]
    await engine.send("hello")
    async with (
        connect(url, subprotocols=["playcall", f"bearer.{key.secret}"], proxy=None) as socket,
        http.stream("GET", f"{path}/messages/stream", headers=holding(token)) as stream,
        Store.open(engine.database) as elsewhere,
    ):
        assert (socket.subprotocol, await socket.recv()) == ("playcall", "shop")

        await Keys(elsewhere, OWNER).revoke(key.id)

        last = (await stream.aread()).decode().strip().split("\n\n")[-1]
        await socket.wait_closed()
    assert last.startswith("event: error\n")
    assert "revoked" in last
    assert (socket.close_code, socket.close_reason) == (1008, "The credential has been revoked.")
    for credential in (key.secret, token):
        refused = await http.get(path, headers=holding(credential))
        assert (refused.status_code, refused.headers["www-authenticate"]) == (401, "Bearer")


async def test_a_credential_counts_only_as_a_bearer_header(engine, http):
    secret = (await engine.playcall.keys.create("agent-1", roles=["admin"])).secret

    for options in (
        {"params": {"access_token": secret}},
        {"headers": {"Authorization": secret}},
        {"headers": {"Authorization": f"Basic {secret}"}},
        {"headers": {"Authorization": "Bearer é".encode()}},
    ):
        assert (await http.get("/v1/me", **options)).status_code == 401
    assert (await http.get("/v1/me", headers={"authorization": f"bearer  {secret}"})).status_code == 200


async def test_a_sign_in_ends_at_its_time_although_its_key_goes_on(store):
    key, sign_ins = (
        await Keys(store, OWNER).create("agent-1", roles=["agent"]),
        SignIns(store, Authenticator(store)),
    )
    cookie = await sign_ins.open(key.secret)
    assert await sign_ins.credential(cookie) == key.secret
    await store.write(lambda tx: tx.execute(customer_tokens.update().values(expires_at=1)))
    assert await sign_ins.credential(cookie) is None
