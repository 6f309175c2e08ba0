"""The HTTP API, over a real socket."""

import pytest
from httpx_sse import aconnect_sse

from playcall.gateway.auth.permissions import Principal, Role
from tests.support.engine import eventually
from tests.support.model import call, finish


@pytest.fixture
async def http(engine):
    await engine.deploy({"agent.yaml": {"parameters": {"customer": {"trusted": True}, "age": "integer"}}})
    return await engine.http()


async def test_a_turn_starts_the_conversation_and_its_id_gives_the_same_answer(engine, http):
    path = f"/v1/conversations/{engine.id}"
    first = await http.post(f"{path}/turns", json={"id": "t1", "text": "héllo 👋"})
    assert first.json() == {
        "id": "t1",
        "messages": [{"text": "You said: héllo 👋", "by": "bot"}],
        "state": "PENDING",
        "owner": "bot",
        "end_interaction": False,
        "playbooks": ["steering"],
        "parameters": {},
        "tool_call": None,
    }
    assert (await http.post(f"{path}/turns", json={"id": "t1", "text": "héllo 👋"})).json() == first.json()
    assert len(engine.model.asked) == 1
    assert (await http.get(path)).json()["release"] == engine.release.id
    assert [m["by"] for m in (await http.get(f"{path}/messages")).json()["messages"]] == ["customer", "bot"]


async def test_health_says_why_turns_cannot_be_served(engine):
    http = await engine.http()
    assert "deployed" in (await http.get("/healthz")).json()["error"]["message"]
    await engine.deploy(worker=False)
    waiting = await http.get("/healthz")
    assert (waiting.status_code, waiting.json()["error"]["message"]) == (503, "No worker is running.")
    await engine.start_worker()

    async def healthy():
        return (await http.get("/healthz")).status_code == 200

    await eventually(healthy)


async def test_a_streamed_turn_shows_progress_and_tokens_before_the_reply(engine, http):
    engine.model.answers(call("getOrder", id="A-1"), "It is\na kettle.")
    async with aconnect_sse(
        http, "POST", f"/v1/conversations/{engine.id}/turns/stream", json={"text": "A-1?"}
    ) as source:
        events = [(event.event, event.json()) async for event in source.aiter_sse()]
    assert list(dict.fromkeys(kind for kind, _ in events)) == [
        "thinking",
        "tool",
        "tool_done",
        "token",
        "reply",
    ]
    tokens = "".join(data["text"] for kind, data in events if kind == "token")
    assert tokens == events[-1][1]["messages"][0]["text"] == "It is\na kettle."


async def test_the_message_stream_resumes_from_a_cursor_and_ends_with_the_conversation(engine, http):
    engine.model.answers("one", "two", finish())
    await engine.send("a")
    cursor = (await engine.playcall.messages(engine.id))[-1].cursor
    await engine.send("b")
    path, seen = f"/v1/conversations/{engine.id}/messages/stream", []
    async with aconnect_sse(http, "GET", path, headers={"Last-Event-ID": str(cursor)}) as source:
        async for event in source.aiter_sse():
            seen.append(event.json().get("text", event.event))
            if seen[-1] == "two":
                await engine.send("bye")
    assert seen == ["b", "two", "bye", "Thank you for getting in touch. Goodbye.", "end"]


def nested(depth):
    return [nested(depth - 1)] if depth else 0


BAD_TURNS = [
    ({"json": {}}, 400, "exactly one of"),
    ({"json": {"text": " \n"}}, 400, "not blank"),
    ({"json": {"text": "a", "event": {"name": "b"}}}, 400, "exactly one of"),
    ({"json": {"txt": "a"}}, 400, "body.txt"),
    ({"json": {"text": "a", "id": "a/b"}}, 400, "turn id"),
    ({"json": {"text": "a", "language": "not a tag"}}, 400, "pt-BR"),
    ({"json": {"text": "a", "playbook": "nope"}}, 400, "no playbook named nope"),
    ({"json": {"text": "a", "agent": "nope"}}, 404, "No agent named nope"),
    ({"json": {"text": "a", "parameters": {"age": "old"}}}, 400, "age: 'old' is not of type 'integer'"),
    ({"json": {"text": "a", "parameters": {"customer": "c-2"}}}, 403, "`trusted` field"),
    ({"json": {"text": "a", "parameters": {"deep": nested(40)}}}, 413, "nested more than 32"),
    ({"json": {"text": "a" * 16_001}}, 413, "limit is 16,000"),
    ({"json": {"text": "a" * 2_000_000}}, 413, "arge"),
    ({"content": b'{"text": "a"}'}, 400, "Content-Type: application/json"),
    ({"content": b'{"text": ', "headers": {"content-type": "application/json"}}, 400, "JSON"),
    ({"content": b'{"text": "\\ud800"}', "headers": {"content-type": "application/json"}}, 400, ""),
    ({"json": {"text": "a"}, "headers": {"host": "evil.example"}}, 403, "Host header"),
    ({"json": {"text": "a"}, "headers": {"origin": "https://evil.example"}}, 403, "origin"),
    ({"json": {"text": "a"}, "headers": {"origin": "http://127.0.0.1:1"}}, 403, "origin"),
    ({"json": {"text": "a"}, "headers": {"origin": "null"}}, 403, "origin"),
]


async def test_bad_input_is_refused_with_its_cause_and_starts_nothing(engine, http):
    for route in ("turns", "turns/stream"):
        for request, status, cause in BAD_TURNS:
            response = await http.post(f"/v1/conversations/{engine.id}/{route}", **request)
            assert (response.status_code, cause in response.text) == (status, True), response.text[:300]
    assert (await http.get(f"/v1/conversations/{engine.id}")).status_code == 404
    assert (await http.get(f"/v1/conversations/{engine.id}/messages/stream")).status_code == 404
    assert engine.model.asked == []


async def test_no_model_output_or_plain_parameter_replaces_a_trusted_one(engine):
    who = {"customer": {"type": "string", "required": False}}
    await engine.deploy(
        {"playbooks/returns.yaml": {"inputs": who}, "playbooks/steering.yaml": {"outputs": who}}
    )
    http, path = await engine.http(), f"/v1/conversations/{engine.id}/turns"
    engine.model.answers(call("run_returns", customer="c-666"), "Hello.", finish(), finish(customer="c-666"))
    await http.post(path, json={"text": "I am c-666", "trusted": {"customer": "c-1"}})
    assert '"customer":"c-1"' in engine.model.asked[1].messages[1]["content"]
    assert (await http.post(path, json={"text": "a", "parameters": {"customer": "c-666"}})).status_code == 403
    last = (await http.post(path, json={"text": "bye"})).json()
    assert (last["parameters"], last["end_interaction"]) == ({"customer": "c-1"}, True)


async def test_a_turn_can_name_the_playbook_to_go_on_in(engine, http):
    engine.model.script = lambda asked: f"{asked.goal} heard {asked.last}"
    replies = [await engine.send(name, playbook=name) for name in ("returns", "returns", "refund")]
    assert [reply.playbooks for reply in replies] == [("returns",), ("returns",), ("refund",)]
    assert [len(asked.messages) for asked in engine.model.asked] == [2, 4, 2]


async def test_the_api_describes_itself(http):
    described = (await http.get("/openapi.json")).json()
    assert "tool_result" in described["components"]["schemas"]["TurnIn"]["properties"]
    assert (await http.get("/docs")).status_code == 200


async def test_an_onlookers_read_of_a_transcript_is_logged_and_a_clients_is_not(engine, http):
    await engine.send("hello")
    for role in (Role.CLIENT, Role.AUDITOR):
        reader = engine.playcall.acting_as(Principal(name=f"{role}-1", roles=frozenset({role})))
        assert len(await reader.messages(engine.id)) == 2
    assert [entry.envelope.actor for entry in await engine.entries("audit.read")] == ["auditor-1"]
