"""Every method with every role, on both transports."""

import asyncio

import grpc
import httpx
import pytest
from google.api_core import exceptions

from playcall.dialogflow.methods import METHODS
from playcall.dialogflow.wire import fill, message_class
from playcall.gateway.access import Role
from playcall.gateway.authentication import Authenticator
from tests.companion.desk import answered
from tests.dialogflow.clients import AGENT, DIRECT, PROJECT, Assistant, google_apis, kinds, texts
from tests.support.model import call

READERS = {"customer", "client", "agent", "supervisor", "auditor"}
HELPED = {"agent", "supervisor"}
# Who may call each method, beside the administrator, on a conversation with no bot, which is the customer's own.
ALLOWED = {
    "DetectIntent": {"customer", "client"},
    "ServerStreamingDetectIntent": {"customer", "client"},
    "CreateConversation": {"client"},
    "GetConversation": READERS,
    "ListConversations": {"supervisor", "auditor"},
    "CompleteConversation": {"client", "supervisor"},
    "ListMessages": READERS,
    "CreateParticipant": {"client"} | HELPED,
    "GetParticipant": READERS,
    "ListParticipants": READERS,
    "AnalyzeContent": {"customer", "client"},
    "StreamingReactiveCompanionSuggestions": HELPED,
    "GetAnswerRecord": HELPED,
    "ListAnswerRecords": {"auditor"} | HELPED,
    "UpdateAnswerRecord": HELPED,
}


@pytest.fixture
async def google(engine):
    await engine.deploy({"agent.yaml": {"parameters": {"tier": {"trusted": True}, "page": "string"}}})
    async with google_apis(engine.playcall, Authenticator(engine.store)) as google:
        yield google


async def key_for(engine, *roles):
    return await engine.playcall.keys.create("-".join(("some", *roles)), roles=roles)


async def requests_for(engine):
    """The resource that each method is called on, and the rest of its request."""
    playcall, conversation = engine.playcall, f"{PROJECT}/conversations/{engine.id}"
    await playcall.companion.start(engine.id)
    customer, agent = [
        f"{conversation}/participants/{(await playcall.participants.add(engine.id, role)).id}"
        for role in ("customer", "person")
    ]
    engine.model.companion = lambda asked: "Yes."
    record = f"{PROJECT}/answerRecords/{(await answered(engine)).id}"
    turn = f"{AGENT}/sessions/{engine.id}", {"query_input": {"text": {"text": "hi"}}}
    profile = {"conversation_profile": f"{PROJECT}/conversationProfiles/default"}
    return {
        "DetectIntent": turn,
        "ServerStreamingDetectIntent": turn,
        "CreateConversation": (PROJECT, {"conversation": profile, "conversation_id": engine.id}),
        "GetConversation": (conversation, {}),
        "ListConversations": (PROJECT, {}),
        "ListMessages": (conversation, {}),
        "CreateParticipant": (conversation, {"participant": {"role": "HUMAN_AGENT"}}),
        "GetParticipant": (agent, {}),
        "ListParticipants": (conversation, {}),
        "AnalyzeContent": (customer, {"text_input": {}}),
        "StreamingReactiveCompanionSuggestions": (agent, {}),
        "GetAnswerRecord": (record, {}),
        "ListAnswerRecords": (PROJECT, {"filter": f"conversation_id={engine.id}"}),
        "UpdateAnswerRecord": (record, {}),
        "CompleteConversation": (conversation, {}),
    }


async def over_grpc(channel, method, version, name, fields, headers):
    field = method.rest.field if method.rest else "participant"
    named = {"answer_record": {"name": name}} if "." in field else {field: name}
    request = fill((await message_class(version, method.request))(), fields | named)
    call = channel.stream_stream(method.path(version))(
        [request.SerializeToString()], metadata=list(headers.items())
    )
    try:
        [_ async for _ in call]
    except grpc.aio.AioRpcError as error:
        return error.code().name
    return "OK"


async def over_rest(http, method, version, name, fields, headers):
    binding = method.rest
    body = fields if binding.body == "*" else fields.get(binding.body)
    query = {key: value for key, value in fields.items() if isinstance(value, str)}
    url = f"/{version}/{name}{binding.suffix}"
    response = await http.request(binding.verb, url, params=query, json=body, headers=headers)
    if response.status_code == 401:
        return "UNAUTHENTICATED"
    return "OK" if response.is_success else response.json()["error"]["status"]


async def test_every_method_refuses_whoever_lacks_its_permission(engine, google):
    requests, methods = await requests_for(engine), {method.name: method for method in METHODS}
    assert requests.keys() == ALLOWED.keys() == methods.keys()
    callers = {
        role.value: (await key_for(engine, role.value)).secret for role in Role if role != Role.CUSTOMER
    }
    callers |= {
        "customer": (await engine.playcall.tokens.mint(engine.id)).token,
        "another customer": (await engine.playcall.tokens.mint("other")).token,
    }
    callers = {who: {"authorization": f"Bearer {secret}"} for who, secret in callers.items()}
    strangers = {"nobody": {}, "forger": {"authorization": "Bearer forged"}}
    async with (
        grpc.aio.insecure_channel(google.address, DIRECT) as channel,
        httpx.AsyncClient(base_url=google.url, trust_env=False, verify=False) as http,
    ):
        for name, request in requests.items():
            method = methods[name]
            ways = [(over_grpc, channel), *([(over_rest, http)] if method.rest else [])]
            for version, (send, by) in [(version, way) for version in method.versions for way in ways]:
                got = {
                    who: await send(by, method, version, *request, h)
                    for who, h in (callers | strangers).items()
                }
                assert {who for who in got if got[who] == "UNAUTHENTICATED"} == set(strangers), (name, got)
                let_in = {who for who in callers if got[who] != "PERMISSION_DENIED"}
                assert let_in == ALLOWED[name] | {"admin"}, (name, version, send.__name__, got)
                assert {got[who] for who in let_in} <= {"OK", "ALREADY_EXISTS", "INVALID_ARGUMENT"}, (
                    name,
                    got,
                )


async def test_a_customer_sees_no_trace_and_vouches_for_nothing(engine, google):
    token = (await engine.playcall.tokens.mint(engine.id, trusted={"tier": "gold"})).token
    session = google.session(engine.id, "v3beta1", credential=token)
    engine.model.answers(call("getOrder", id="A-1"), "Found it.")
    *partial, final = await session.stream("my order", 1, parameters={"page": "home"})
    result = final.query_result
    assert (texts(result), kinds(result)) == (["Found it."], ["text"])
    assert not (result.parameters or result.trace_blocks or "generative_info" in result)
    assert not any(word in str([*partial, final]) for word in ("getOrder", "kettle", "gold", "steering"))
    for settings in ({"parameters": {"tier": "top"}}, {"payload": {"a": 1}}, {"current_playbook": "refund"}):
        with pytest.raises(exceptions.PermissionDenied):
            await session.say("hi", **settings)
    assert kinds(await session.listen(wait=0)) == []

    centre = google.centre(credential=token)
    agent = await google.centre(credential=(await key_for(engine, "client")).secret).join(
        engine.id, "HUMAN_AGENT"
    )
    with pytest.raises(exceptions.PermissionDenied):
        await centre.say(agent, "I approve my own refund")
    await engine.playcall.operations.close(engine.id)
    with pytest.raises(exceptions.FailedPrecondition, match="has ended"):
        await session.say("hi")


async def test_revoking_a_key_ends_its_stream(engine, google):
    key = await key_for(engine, "client", "agent")
    centre = google.centre(credential=key.secret)
    await centre.create(engine.id)
    engine.model.companion = lambda asked: "Yes."
    async with Assistant(await centre.join(engine.id, "HUMAN_AGENT")).open(
        google, "Why?", credential=key.secret
    ) as stream:
        await stream.until("answer_record")
        await engine.playcall.keys.revoke(key.id)
        with pytest.raises(exceptions.Unauthenticated, match="revoked"):
            await asyncio.wait_for(stream.rest(), 60)
