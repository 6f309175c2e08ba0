"""The HTTP routes and the WebSocket."""

import asyncio
import json

import pytest
from httpx_sse import aconnect_sse
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from playcall.engine.companion.records import BUSY, CANCELLED
from playcall.gateway.auth.authentication import Authenticator
from tests.support.companion import (
    QUESTION,
    RETURNS,
    answered,
    begin,
    companion,
    in_order,
    stalling,
)
from tests.support.model import call, finish


def socket_to(http, conversation, **options):
    url = http.base_url.copy_with(scheme="ws", path=f"/v1/conversations/{conversation}/companion/socket")
    return connect(str(url), proxy=None, **options)


async def exchange(socket, frame, **wanted):
    await socket.send(frame if isinstance(frame, str) else json.dumps(frame))
    while not wanted.items() <= (received := json.loads(await socket.recv())).items():
        assert received["type"] != "error", received
    return received


async def test_the_socket_stays_open_through_a_refusal_a_cancel_bad_frames_and_a_write(engine):
    await begin(engine)
    closed = asyncio.Event()
    engine.model.companion = in_order(
        stalling("Let me think", closed), RETURNS, call("createRefund", order_id="A-1")
    )
    query = {"type": "query", "text": QUESTION}
    async with socket_to(await engine.http(), engine.id) as socket:
        await exchange(socket, query, type="chunk")
        assert (await exchange(socket, query, type="error"))["error"] == {"type": "conflict", "message": BUSY}
        assert (await exchange(socket, {"type": "cancel"}, state="cancelled"))["error"] == CANCELLED
        await closed.wait()
        for bad in (
            "{",
            "[]",
            {"type": "cancel"},
            {"type": "query", "text": " "},
            {"type": "query", "text": "x" * 200_000},
        ):
            await exchange(socket, bad, type="error")
        answer = await exchange(socket, query, state="answered")
        assert answer["citations"] == [{"start": 0, "end": len(RETURNS), "text": RETURNS, "sources": [0]}]
        use = (await exchange(socket, query, state="answered"))["calls"][-1]
        done = await exchange(
            socket, {"type": "decision", "record": use["id"], "decision": "confirm"}, type="call"
        )
        assert done["state"] == "ok"


async def test_a_help_desk_drives_both_sides_over_http(engine):
    await engine.deploy(companion(use_playbooks=False))
    http, here = await engine.http(), f"/v1/conversations/{engine.id}"
    engine.model.companion = lambda asked: RETURNS
    assert [profile["name"] for profile in (await http.get("/v1/profiles")).json()] == ["default"]
    assert (await http.post(f"{here}/companion/start", json={})).status_code == 204
    await http.post(f"{here}/turns", json={"id": "m1", "text": QUESTION})
    suggestion = (await http.get(f"{here}/companion/guidance", params={"message": "m1"})).json()["suggestion"]
    assert suggestion["reply"] == RETURNS
    await http.post(f"{here}/companion/replies", json={"id": "m1", "text": "One moment."})
    assert (await engine.texts())[-1] == ("person", "One moment.")
    assert (await http.post(f"{here}/companion/queries", json={"text": QUESTION})).json()[
        "text"
    ] == f"{RETURNS} [1]"
    async with aconnect_sse(
        http, "POST", f"{here}/companion/queries/stream", json={"text": QUESTION}
    ) as source:
        events = [event async for event in source.aiter_sse()]
    assert (
        "".join(event.json()["text"] for event in events if event.event == "chunk")
        == events[-1].json()["text"]
    )

    await http.patch(f"/v1/answer-records/{suggestion['id']}/feedback", json={"relevant": True})
    records = (await http.get("/v1/answer-records")).json()["records"]
    assert [record["content"]["type"] for record in records] == ["suggestion", "answer", "answer"]
    assert records[0]["feedback"]["relevant"] is True
    assert (await http.get("/v1/answer-records", params={"after": records[1]["cursor"]})).json()[
        "records"
    ] == records[2:]

    newest = await http.get(
        "/v1/answer-records", params={"newest_first": True, "after": records[2]["cursor"]}
    )
    assert newest.json()["records"] == records[1::-1]

    await engine.playcall.operations.close(engine.id)
    async with aconnect_sse(http, "GET", f"{here}/companion/stream") as source:
        assert [event.event async for event in source.aiter_sse()] == [
            "suggestion",
            "answer",
            "answer",
            "end",
        ]
    tried = await http.post(
        "/v1/tools/orders/trials", json={"action": "getOrder", "arguments": {"id": "A-1"}}
    )
    assert tried.json()["output"]["item"] == "kettle"


async def test_only_people_who_may_work_on_the_conversation_get_in(engine):
    await engine.deploy(companion() | {"queues/billing.yaml": {}})
    engine.model.answers(finish("ESCALATED"))
    await engine.send("A person!")
    answer, http = await answered(engine), await engine.http(authenticate=Authenticator(engine.store))
    keys = engine.playcall.keys
    own = (await keys.create("agent1", roles=["agent"], queues=["default"])).secret
    outsiders = [
        (await keys.create("agent2", roles=["agent"], queues=["billing"])).secret,
        (await engine.playcall.tokens.mint(engine.id)).token,
    ]
    for credential in (own, *outsiders):
        headers = {"Authorization": f"Bearer {credential}"}
        for path in (f"/v1/answer-records/{answer.id}", f"/v1/answer-records?conversation={engine.id}"):
            assert (await http.get(path, headers=headers)).status_code == (200 if credential == own else 403)
    for credential in outsiders:
        with pytest.raises(InvalidStatus, match="403"):
            await socket_to(http, engine.id, subprotocols=["playcall", f"bearer.{credential}"])
